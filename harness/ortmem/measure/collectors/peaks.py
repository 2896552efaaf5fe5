"""Has ArrayBuffers read between samples too, where a budget holds them."""

from typing import Any

from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial


class PeaksCollector(Collector):
    """See `Collector`. What it finds is in the samples."""

    first_cues = ("stop-at-peaks",)

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return "array_buffers" in trial.budgets

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        return []
