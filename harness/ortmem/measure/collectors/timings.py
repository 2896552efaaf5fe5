"""How long each run takes."""

from typing import Any

from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial


class TimingsCollector(Collector):
    """See `Collector`."""

    spoils_samples = True

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return "time" in trial.demands

    async def baseline(self, subject: Subject) -> None:
        await subject.cue("restart-timing")

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        return await subject.details(["timings"])
