"""A control experiment: before a page is blamed for a failure, its steps are repeated without the probe."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import AbstractAsyncContextManager
from typing import NamedTuple
from urllib.parse import urlsplit

from ortmem.measure.subject import EndedError, Recorder, Stretch
from ortmem.measure.targets.application.actions import NotReadyError
from ortmem.measure.targets.application.page import AppPage
from ortmem.measure.targets.application.target import AppTarget
from ortmem.schema.app_trial import Control, StepLog
from ortmem.schema.record import Ending, Observed, Record
from ortmem.util.errors import InputError
from ortmem.util.log import get_logger

_LAST_WAIT_S = 1
"""How long to wait at the end, for an error that comes a little later than it did with the probe."""
_SAME_STEP = 1
"""An error that comes late may be logged this many steps after the step that caused it."""
_log = get_logger(__name__)

Observe = Callable[[Callable[[], AbstractAsyncContextManager[AppPage]]], Awaitable[Record]]
Judge = Callable[[Observed], Record]


class _Failures(NamedTuple):
    """The failures of a run that can be seen without the probe."""

    is_broken: bool
    """The page threw an exception, or a step could not be taken."""
    unloaded: set[str]
    thrown_in: int | None
    """The step of the first exception."""

    @classmethod
    def of(cls, log: StepLog, *, has_ended: bool) -> "_Failures":
        unloaded = {urlsplit(each.url).path for each in log.failures if each.url}
        thrown_in = min((each.step for each in log.failures if each.kind == "exception"), default=None)
        return cls(has_ended or thrown_in is not None, unloaded, thrown_in)

    def recur_in(self, other: "_Failures") -> bool:
        """Whether another run failed in the same way.

        A missing file alone does not match an exception, since a library may ask for a file that it does not need.
        """
        return other.is_broken or (not self.is_broken and self.unloaded <= other.unloaded)


class _Deadline(Recorder):
    def __init__(self, seconds: float) -> None:
        self._seconds = seconds

    async def hold(self, work: Awaitable[None]) -> None:
        async with asyncio.timeout(self._seconds) as self._timeout:
            await work

    def keep_alive(self) -> None:
        if not self._timeout.expired():
            self._timeout.reschedule(asyncio.get_running_loop().time() + self._seconds)


async def observe_with_control(target: AppTarget, observe: Observe, judge: Judge) -> Record:
    """Observe a trial. If the page fails, run the control experiment and add its outcome to the record."""
    try:
        record = await observe(target.open)
    except NotReadyError as error:
        control = await _control(target, has_ended=True)
        if not control or control.outcome != "probe-fault":
            raise
        return judge(Observed(ending=Ending(cause="error", text=error.symptom), control=control))
    observed = record.observed
    is_only_seen_by_the_probe = "gpu_error" in observed.facts
    if is_only_seen_by_the_probe or (observed.ending and observed.ending.cause not in ("error", "timeout")):
        return record
    try:
        control = await _control(target, has_ended=observed.ending is not None)
    except asyncio.CancelledError:
        interrupted = Ending(cause="interrupted", text="Interrupted while the steps were repeated without the probe.")
        return judge(observed.replace(ending=interrupted)).replace(environment=record.environment)
    return judge(observed.replace(control=control)).replace(environment=record.environment) if control else record


async def _control(target: AppTarget, *, has_ended: bool) -> Control | None:
    """None if nothing has failed, or the run cannot be repeated."""
    first = target.watched
    if first is None or target.trial.app.attach_url:
        return None
    # A failure that the page catches cannot be seen without the probe.
    visible = [each for each in first.step_log.failures if each.kind != "model"]
    if not visible and (first.step_log.failures or not has_ended):
        return None
    # A missing file may be harmless, so repeat up to the first exception or broken step if there is one.
    broken = [each.step for each in visible if each.kind == "exception"] + [first.step] * has_ended
    step = min(broken or [each.step for each in visible])
    failures = _Failures.of(first.step_log, has_ended=has_ended)
    has_teardown = first.has_begun_teardown and step == first.step
    _log.debug("repeating the run up to step %d without the probe", step)
    if failures.recur_in(await _repeat(target.open(unprobed=first.pace), step, has_teardown=has_teardown)):
        return Control(step=step, outcome="page-fault")
    # One failure and one success could be chance, so the probe has to break the page a second time.
    again = await _repeat(target.open(), step, has_teardown=has_teardown)
    if not failures.recur_in(again):
        return Control(step=step, outcome="not-repeated")
    # A race in the page also fails in two runs of three now and then, but not in the same step.
    is_elsewhere = again.thrown_in is not None and step - again.thrown_in > _SAME_STEP
    return Control(step=step, outcome="by-chance" if is_elsewhere else "probe-fault")


async def _repeat(opening: AbstractAsyncContextManager[AppPage], last_step: int, *, has_teardown: bool) -> _Failures:
    async with opening as page:

        async def mark(_: str = "") -> None:
            if page.is_probed:  # a reading forces a collection, which could be what breaks the page
                await page.read()

        deadline = _Deadline(page.grace + page.pace.longest)
        in_time = deadline.hold
        try:
            await in_time(page.start(mark))
            for step in range(last_step + 1):
                await in_time(page.run_steps(Stretch(step, step, "none", step_fails=False), deadline))
                await in_time(mark())
            if has_teardown:
                await in_time(page.finish(mark))
            if not page.step_log.failures:
                await asyncio.sleep(_LAST_WAIT_S)
            await in_time(page.catch_up(is_last=True))
        except (EndedError, InputError, TimeoutError):
            return _Failures.of(page.step_log, has_ended=True)
        return _Failures.of(page.step_log, has_ended=False)
