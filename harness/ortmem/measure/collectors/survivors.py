"""The wasm blocks that outlive the measured steps, who holds them, and a map of each heap at the end."""

from typing import Any

from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial


class SurvivorsCollector(Collector):
    """See `Collector`."""

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return True

    async def baseline(self, subject: Subject) -> None:
        await subject.cue("measure")

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        return await subject.details(["survivors", "holders", "heap_map"])

    async def after_teardown(self, subject: Subject) -> list[dict[str, Any]]:
        return [each | {"name": "holders_after_teardown"} for each in await subject.details(["holders"])]
