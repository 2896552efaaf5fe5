"""Counts the ArrayBuffers of a realm whose bytes swing too much to show a leak among them."""

from collections.abc import Sequence
from typing import Any

from ortmem.analysis.census import CENSUS, swinging_sources
from ortmem.measure.collectors.collector import Collector
from ortmem.measure.subject import Subject
from ortmem.schema.record import Sample
from ortmem.schema.trial import Trial

_SPACING = 1.3
"""Each comes after so many times the steps of the one before."""


class CensusCollector(Collector):
    """See `Collector`."""

    def __init__(self) -> None:
        self._taken: list[dict[str, Any]] = []
        self._last_step = 0

    @staticmethod
    def applies_to(trial: Trial) -> bool:
        return not trial.meters or "array_buffers" in trial.meters

    async def checkpoint(self, subject: Subject, samples: Sequence[Sample], *, is_last: bool) -> None:
        step = samples[-1].step
        if step < _SPACING * self._last_step and not is_last:
            return
        for source in swinging_sources(samples):
            if (sizes := await subject.buffer_sizes(source)) is not None:
                self._taken.append({"name": CENSUS, "source": source, "step": step, "sizes": sizes})
                self._last_step = step

    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        return self._taken
