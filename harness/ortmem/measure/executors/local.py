"""Measures trials on this machine."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from functools import partial
from typing import Protocol

from ortmem.inputs.builds.fetch import fetch
from ortmem.measure.engines.remote.access import RemoteAccess
from ortmem.measure.progress import Progress
from ortmem.measure.runner import Runner, safe_memory
from ortmem.schema.engines import EngineName
from ortmem.schema.model_trials import WorkloadTrial
from ortmem.schema.record import Record
from ortmem.schema.trial import Trial
from ortmem.util.background import in_thread, together
from ortmem.util.errors import OrtmemError
from ortmem.util.units import GIB

_LEAST_PER_JOB = GIB
_BUILDS_AHEAD = 2


Done = Callable[[Trial, Record], None]


class Executor(Protocol):
    """Something that measures trials."""

    async def measure(self, trials: Sequence[Trial], progress: Progress, done: Done) -> None:
        """Measure each trial, in any order, and hand it to `done` as it ends."""

    async def conditions(self, engines: Sequence[EngineName]) -> str:
        """See `Runner`."""


class LocalExecutor:
    """Measures here, several trials at once if asked. Each job has a browser of its own."""

    def __init__(self, runners: list[Runner]) -> None:
        self._runners = runners

    @classmethod
    @asynccontextmanager
    async def open(
        cls, browser: str | None, jobs: int = 1, remote: RemoteAccess | None = None
    ) -> AsyncIterator["LocalExecutor"]:
        """A browser starts only when its job gets a trial."""
        async with AsyncExitStack() as stack:
            yield cls([await stack.enter_async_context(Runner.open(browser, remote)) for _ in range(jobs)])

    async def conditions(self, engines: Sequence[EngineName]) -> str:
        """See `Runner`."""
        return await self._runners[0].conditions(engines)

    async def measure(self, trials: Sequence[Trial], progress: Progress, done: Done) -> None:
        """See `Executor`."""
        room = safe_memory()
        jobs = jobs_that_fit(trials, len(self._runners), room)
        share = room // jobs if jobs > 1 else None
        waiting, too_large = deque(trials), []
        downloads = _Downloads()

        async def work(runner: Runner) -> None:
            while waiting:
                trial = waiting.popleft()
                downloads.look_ahead(trial, waiting)
                progress.started(trial)
                record = await runner.measure(trial, partial(progress.stepped, trial), share)
                ending = record.observed.ending
                if share and trial.max_memory is None and ending and ending.cause == "over-budget":
                    too_large.append(trial)  # only for its share, which is no verdict on the build
                else:
                    done(trial, record)
                if record.is_interrupted:
                    raise asyncio.CancelledError

        try:
            await together(work(runner) for runner in self._runners[:jobs])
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
        self._tasks.setdefault(starting.measured_build.label, None)
        ahead: dict[str, WorkloadTrial] = {}
        for trial in waiting:
            if (
                isinstance(trial, WorkloadTrial)
                and trial.build.kind == "published"
                and trial.build != starting.measured_build
            ):
                ahead.setdefault(trial.build.label, trial)
            if len(ahead) == _BUILDS_AHEAD:
                break
        for label in ahead.keys() - self._tasks.keys():
            self._tasks[label] = asyncio.create_task(self._fetch(ahead[label]))

    def stop(self) -> None:
        for task in filter(None, self._tasks.values()):
            task.cancel()

    @staticmethod
    async def _fetch(trial: WorkloadTrial) -> None:
        with suppress(OrtmemError):  # the trial itself tries again, and reports it
            await in_thread(lambda: fetch(trial.build, trial.bundle))
