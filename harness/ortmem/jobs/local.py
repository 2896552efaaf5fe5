"""Measures trials on this machine."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Self

from ortmem.inputs.builds.fetch import Build, fetch
from ortmem.measure.engines.remote import RemoteAccess
from ortmem.measure.progress import Progress
from ortmem.measure.runner import Runner, safe_memory
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.model_trials import WorkloadTrial
from ortmem.schema.record import Record
from ortmem.schema.trial import Trial
from ortmem.util.background import in_thread, start_task, together
from ortmem.util.units import GIB

_LEAST_PER_JOB = GIB
_BUILDS_AHEAD = 2


Done = Callable[[Trial, Record], None]


class LocalExecutor:
    """Measures here, several trials at once if asked. Each job has a browser of its own."""

    def __init__(self, runners: list[Runner]) -> None:
        self.runners = runners

    @classmethod
    @asynccontextmanager
    async def open(cls, browser: str | None, jobs: int, remote: RemoteAccess | None) -> AsyncIterator[Self]:
        async with AsyncExitStack() as stack:
            yield cls([await stack.enter_async_context(Runner.open(browser, remote)) for _ in range(jobs)])

    async def measure(self, trials: Sequence[Trial], progress: Progress, done: Done) -> None:
        room = safe_memory()
        jobs = jobs_that_fit(trials, len(self.runners), room)
        share = room // jobs if jobs > 1 else None
        waiting, too_large = deque(trials), []
        downloads = _Downloads()

        async def work(runner: Runner) -> None:
            while waiting:
                trial = waiting.popleft()
                downloads.look_ahead(trial, waiting)
                progress.started(trial)
                early = partial(progress.answered_early, trial) if progress.wants_an_early_answer else None
                record = await runner.measure(trial, partial(progress.stepped, trial), share, early)
                ending = record.observed.ending
                if share and trial.max_memory is None and ending and ending.cause == "over-budget":
                    # It exceeded only its share of the memory, which says nothing about the build. It is measured again
                    # alone.
                    too_large.append(trial)
                else:
                    done(trial, record)
                if record.is_interrupted:
                    raise asyncio.CancelledError

        try:
            await together(work(runner) for runner in self.runners[:jobs])
        finally:
            downloads.stop()
        for trial in too_large:
            await self.measure([trial], progress, done)


def jobs_that_fit(trials: Sequence[Trial], wanted: int, room: int) -> int:
    """How many trials may run at once, if each is to have its `--max-memory`, or a useful share."""
    if any(isinstance(trial, AppTrial) and trial.app.server for trial in trials):
        return 1  # they may all want the same port
    need = max((trial.max_memory or _LEAST_PER_JOB for trial in trials), default=1)
    return max(1, min(wanted, len(trials), room // need))


class _Downloads:
    """Fetches the next builds into the cache while others are measured."""

    def __init__(self) -> None:
        self._tasks: dict[str, asyncio.Task[Build] | None] = {}

    def look_ahead(self, starting: Trial, waiting: Sequence[Trial]) -> None:
        self._tasks.setdefault(starting.measured_build.label, None)
        ahead: dict[str, WorkloadTrial] = {}
        for trial in (each for each in waiting if each.measured_build != starting.measured_build):
            if isinstance(trial, WorkloadTrial) and trial.build.kind == "published":
                ahead.setdefault(trial.build.label, trial)
            if len(ahead) == _BUILDS_AHEAD:
                break
        for label in ahead.keys() - self._tasks.keys():
            # If that fails, the trial itself tries again, and reports it.
            self._tasks[label] = start_task(in_thread(fetch, ahead[label].build, ahead[label].bundle))

    def stop(self) -> None:
        for task in filter(None, self._tasks.values()):
            task.cancel()
