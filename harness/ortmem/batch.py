"""Gets the records of trials: from the store if they are there, else by measuring them into it."""

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from typing import Protocol

from ortmem.analysis import changes
from ortmem.benches import Bench, LocalBench
from ortmem.errors import InputError
from ortmem.progress import Progress
from ortmem.record import Record
from ortmem.store import Store
from ortmem.trial import Trial

MAX_JOBS = 64
MAX_SHARDS = 10_000


class Archive(Protocol):
    """Records that outlive one results folder."""

    def get(self, trial: Trial) -> Record | None: ...

    def add(self, record: Record) -> None: ...


@dataclass(frozen=True)
class Place:
    """Where to measure."""

    browser: str | None = None
    jobs: int = 1
    scheduler: str | None = None

    def __post_init__(self) -> None:
        if not 1 <= self.jobs <= MAX_JOBS:
            raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {self.jobs}.")
        if self.scheduler and self.jobs > 1:
            raise InputError("--jobs does not go with --scheduler: a cluster runs one trial on each of its workers.")

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Bench]:
        """The bench there."""
        if self.scheduler:
            from ortmem.cluster import ClusterBench

            async with ClusterBench.open(self.scheduler) as cluster:
                yield cluster
        else:
            async with LocalBench.open(self.browser, self.jobs) as local:
                yield local


@dataclass(frozen=True)
class Batch:
    """A bench that writes to a store."""

    bench: Bench
    store: Store
    progress: Progress
    archive: Archive | None = None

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
            found[record.id] = record = record.model_copy(update={"order": places[record.id]})
            if self.archive and record.is_lasting:
                self.archive.add(record)
            self.store.add(record)
            self.progress.finished(trial, record)

        if lacking := [trial for key, trial in zip(ids, trials, strict=True) if key not in found]:
            self.progress.planned(len(lacking))
            await self.bench.measure(lacking, self.progress, done)
        return [found[key] for key in ids]

    async def measure_aside(self, trials: Sequence[Trial]) -> list[Record]:
        """A record for each trial, which is not stored: it only serves to explain another."""
        found: dict[str, Record] = {}

        def done(trial: Trial, record: Record) -> None:
            found[record.id] = record
            self.progress.finished(trial, None)

        unique = list({trial.id: trial for trial in trials}.values())
        self.progress.planned(len(unique))
        await self.bench.measure(unique, self.progress, done)
        return [found[trial.id] for trial in trials]

    def _known(self, trial: Trial) -> Record | None:
        stored = self.store.get(trial.id)
        if stored and stored.is_lasting:
            return stored
        return self.archive.get(trial) if self.archive else None


def parse_shard(text: str | None) -> tuple[int, int]:
    """`I/N`, counted from 1. None is the only shard of one."""
    index, _, count = (part.strip() for part in (text or "1/1").partition("/"))
    if not (index.isdecimal() and count.isdecimal() and 1 <= float(index) <= float(count) <= MAX_SHARDS):
        raise InputError(f'--shard "{text}" is not I/N, as in 1/4, with I from 1 to N and N up to {MAX_SHARDS:,}.')
    return int(index), int(count)


async def sweep(
    trials: Sequence[Trial], shard: tuple[int, int], place: Place, store: Store, progress: Progress
) -> None:
    """Measure one shard of the trials, and note where their versions differ."""
    index, count = shard
    orders = range(index - 1, len(trials), count)
    store.expect([trials[order] for order in orders])
    if count > 1:
        store.describe(shard={"index": index, "count": count, "of": Trial.id_of_all(trials)})
    async with place.open() as bench:
        await Batch(bench, store, progress).measure([trials[order] for order in orders], orders)
    # A shard lacks the versions in between, so it would put a change at the wrong one.
    store.conclude(changes.summary(store.records) if count == 1 else {})
