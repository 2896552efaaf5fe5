"""Measures a list of trials into a store."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from ortmem.lab import Lab
from ortmem.record import Record
from ortmem.store import Store
from ortmem.trial import Trial


class Progress:
    """Told how a batch is getting on. This one ignores it all."""

    def started(self, trial: Trial) -> None:
        """A trial is being fetched and set up."""

    def stepped(self, trial: Trial, done: int, planned: int) -> None:
        """A step has ended. `planned` rises when the verdict needs more."""

    def finished(self, trial: Trial, record: Record) -> None:
        """A trial is in the store."""


async def measure_all(trials: Sequence[Trial], store: Store, browser: str | Path | None, progress: Progress) -> None:
    """Measure each trial, and store it as it ends."""
    async with Lab.open(browser) as lab:
        for order, trial in enumerate(trials):
            progress.started(trial)
            record = await lab.measure(trial, partial(progress.stepped, trial))
            record = record.model_copy(update={"order": order})
            store.add(record)
            progress.finished(trial, record)
