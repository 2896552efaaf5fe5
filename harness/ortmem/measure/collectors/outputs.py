"""The outputs of the last run, which `advise` compares between variants."""

from typing import Any

from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial


class OutputsCollector(Collector):
    """See `Collector`."""

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return "outputs" in trial.demands

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        return await subject.details(["outputs"])
