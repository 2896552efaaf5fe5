"""Gets the records of trials: from the store if they are there, else by measuring them into it."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from typing import Protocol

from ortmem.analysis.compare.bisection import Measure
from ortmem.inputs.builds.catalog import Catalog
from ortmem.jobs.cluster import ClusterExecutor
from ortmem.jobs.local import LocalExecutor
from ortmem.measure.progress import Progress
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import RULES, Record
from ortmem.schema.trial import Trial
from ortmem.storage.store import Store

_OTHER_RULES = (
    "some results in this folder were judged by another version of ortmem. They are kept as they are, and are not "
    "compared with new ones. Use a new --out to measure them again."
)


class Archive(Protocol):
    """Records that outlive one results folder."""

    def get(self, trial: Trial) -> Record | None: ...
    def add(self, record: Record) -> None: ...


@dataclass(frozen=True)
class Batch:
    executor: LocalExecutor | ClusterExecutor
    store: Store
    progress: Progress
    resources: ExitStack
    """Closed after the last trial has been measured."""
    archive: Archive | None = None
    outcome_of: Callable[[Record], str] = lambda record: record.result.verdict

    async def measure(self, trials: Sequence[Trial], orders: Sequence[int] | None = None) -> list[Record]:
        """A record for each trial. `orders` are their places in the store; by default, after all others."""
        first = max((record.order + 1 for record in self.store.records), default=0)
        ids = [trial.id for trial in trials]
        places = dict(zip(ids, orders or range(first, first + len(ids)), strict=True))
        found = {key: record for key, trial in zip(ids, trials, strict=True) if (record := self._known(trial))}
        if orders:
            self.store.reorder(places)

        def done(trial: Trial, record: Record) -> None:
            if record.is_interrupted and not record.result.steps and self.store.records:
                return  # warm-up alone adds nothing to the trials that finished
            found[record.id] = record = record.replace(order=places[record.id])
            if self.archive and record.is_lasting:
                self.archive.add(record)
            self.store.add(record)
            if not record.is_interrupted:
                self.progress.finished(trial, self.outcome_of(record))

        if lacking := [trial for key, trial in zip(ids, trials, strict=True) if key not in found]:
            self.progress.planned(len(lacking))
            await self.executor.measure(lacking, self.progress, done)
        return [found[key] for key in ids]

    async def measure_one(self, trial: Trial) -> Record:
        return (await self.measure([trial]))[0]

    def along(self, trial_of: "TrialOf") -> Measure:
        async def measure(version: str, repeat: int, steps: int | None = None) -> Record:
            trial = await trial_of(self, version, repeat)
            return await self.measure_one(trial.replace(steps=steps) if steps else trial)

        return measure

    async def measure_aside(self, trials: Sequence[Trial]) -> list[Record]:
        """A record for each trial, which is not stored: it only serves to explain another."""
        found: dict[str, Record] = {}

        def done(trial: Trial, record: Record) -> None:
            found[record.id] = record
            self.progress.finished(trial, "done")

        unique = list({trial.id: trial for trial in trials}.values())
        self.progress.planned(len(unique))
        await self.executor.measure(unique, self.progress, done)
        return [found[trial.id] for trial in trials]

    def _known(self, trial: Trial) -> Record | None:
        stored = self.store.get(trial.id)
        if not stored or not stored.is_lasting:
            return self.archive.get(trial) if self.archive else None
        if not trial.is_fully_identified:
            self.progress.warn(f"{trial.subject} is measured again, since ortmem cannot tell whether it has changed.")
            return None
        if stored.rules != RULES:
            self.progress.warn(_OTHER_RULES)
        return stored


TrialOf = Callable[[Batch, str, int], Awaitable[Trial]]
"""Gives the trial of a version or a commit, for its nth try. It may have to build that first."""


def on_versions(trial: ModelTrial, catalog: Catalog) -> TrialOf:
    async def trial_of(_: Batch, version: str, repeat: int) -> Trial:
        return trial.on_build(catalog.published(version), repeat)

    return trial_of
