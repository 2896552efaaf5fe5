"""The blocks of the largest run, with the nodes of the graph that it went through."""

from typing import Any

from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial


class NodesCollector(Collector):
    """See `Collector`."""

    first_cues = ("trace",)
    spoils_samples = True

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return "nodes" in trial.demands

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        return await subject.details(["nodes"])
