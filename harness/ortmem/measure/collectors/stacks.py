"""The stack of each allocation, GPU buffer and session."""

from typing import Any

from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial


class StacksCollector(Collector):
    """See `Collector`."""

    first_cues = ("trace",)
    spoils_samples = True

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return "trace" in trial.demands

    async def prepare(self, subject: Subject) -> None:
        await subject.cue("prepare")

    async def baseline(self, subject: Subject) -> None:
        await subject.cue("restart-tracing")

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        return await subject.details(["stacks"])
