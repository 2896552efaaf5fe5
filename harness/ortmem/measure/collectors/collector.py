"""What defines a collector."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from typing import Any

from ortmem.measure.subject import Subject
from ortmem.schema.record import Sample
from ortmem.schema.trial import Trial


class Collector(ABC):
    """Gathers what is too costly for every sample, between the end of warm-up and the last step."""

    first_cues: tuple[str, ...] = ()
    """What each probe has to hear before any of the page's code runs."""
    spoils_samples = False
    """It disturbs the meters or is disturbed by them, so only the ends of the measured steps are sampled."""

    @staticmethod
    @abstractmethod
    def applies_to(trial: Trial) -> bool:
        """Whether a trial wants it."""

    async def prepare(self, subject: Subject) -> None:
        """Warm-up has one step to go."""
        return

    async def baseline(self, subject: Subject) -> None:
        """Warm-up has ended."""
        return

    async def checkpoint(self, subject: Subject, samples: Sequence[Sample], *, is_last: bool) -> None:
        """One of a few steps has ended, with a collection. Its sample is the last of these."""
        return

    @abstractmethod
    async def finish(self, subject: Subject) -> list[dict[str, Any]]:
        """What it found, for `Observed.details`."""

    async def after_teardown(self, subject: Subject) -> list[dict[str, Any]]:
        """The same again, if the teardown changed a wasm heap."""
        return []
