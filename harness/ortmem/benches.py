"""Where trials run. This is the local machine; `cluster.py` has the other."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Protocol

from ortmem.background import in_thread, together
from ortmem.builds.fetch import fetch
from ortmem.errors import OrtmemError
from ortmem.lab import Lab, safe_memory
from ortmem.progress import Progress
from ortmem.record import Record
from ortmem.trial import Trial
from ortmem.units import GIB

_LEAST_PER_JOB = GIB
_BUILDS_AHEAD = 2


Done = Callable[[Trial, Record], None]


class Bench(Protocol):
    """Something that measures trials."""

    async def measure(self, trials: Sequence[Trial], progress: Progress, done: Done) -> None:
        """Measure each trial, in any order, and hand it to `done` as it ends."""


class LocalBench:
    """Measures here, several trials at once if asked. Each job has a browser of its own."""

    def __init__(self, labs: list[Lab]) -> None:
        self.labs = labs

    @classmethod
    @asynccontextmanager
    async def open(cls, browser: str | Path | None, jobs: int = 1) -> AsyncIterator["LocalBench"]:
        """Start the labs. A browser starts only when its job gets a trial."""
        async with AsyncExitStack() as stack:
            first = await stack.enter_async_context(Lab.open(browser))
            yield cls([first, *[await stack.enter_async_context(first.sibling()) for _ in range(jobs - 1)]])

    async def measure(self, trials: Sequence[Trial], progress: Progress, done: Done) -> None:
        """See `Bench`."""
        room = safe_memory()
        jobs = jobs_that_fit(trials, len(self.labs), room)
        share = room // jobs if jobs > 1 else None
        waiting, too_large = deque(trials), []
        downloads = _Downloads()

        async def work(lab: Lab) -> None:
            while waiting:
                trial = waiting.popleft()
                downloads.look_ahead(trial, waiting)
                progress.started(trial)
                record = await lab.measure(trial, partial(progress.stepped, trial), share)
                ending = record.observed.ending
                if share and trial.max_memory is None and ending and ending.cause == "over-budget":
                    too_large.append(trial)  # only for its share, which is no verdict on the build
                else:
                    done(trial, record)
                if record.is_interrupted:
                    raise asyncio.CancelledError

        try:
            await together(work(lab) for lab in self.labs[:jobs])
        finally:
            downloads.stop()
        for trial in too_large:
            await self.measure([trial], progress, done)


def jobs_that_fit(trials: Sequence[Trial], wanted: int, room: int) -> int:
    """How many trials may run at once, if each is to have its `--max-memory`, or a useful share."""
    need = max((trial.max_memory or _LEAST_PER_JOB for trial in trials), default=1)
    return max(1, min(wanted, len(trials), room // need))


class _Downloads:
    """Fetches the next builds into the cache while others are measured."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[None] | None] = {}

    def look_ahead(self, starting: Trial, waiting: Sequence[Trial]) -> None:
        self._tasks.setdefault(starting.build.label, None)
        ahead: dict[str, Trial] = {}
        for trial in waiting:
            if trial.build.kind == "published" and trial.build != starting.build:
                ahead.setdefault(trial.build.label, trial)
            if len(ahead) == _BUILDS_AHEAD:
                break
        for label in ahead.keys() - self._tasks.keys():
            self._tasks[label] = asyncio.create_task(self._fetch(ahead[label]))

    def stop(self) -> None:
        for task in filter(None, self._tasks.values()):
            task.cancel()

    @staticmethod
    async def _fetch(trial: Trial) -> None:
        with suppress(OrtmemError):  # the trial itself tries again, and reports it
            await in_thread(lambda: fetch(trial.build, trial.bundle))
