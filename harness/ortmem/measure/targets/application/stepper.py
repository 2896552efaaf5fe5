"""The one sequence of an application's step: pause, act, wait for its work, and log what came of it.

Every engine and both fixtures take their steps here. A subclass says how to ask its page, and how to read it.
"""

import asyncio
import time
from abc import abstractmethod
from collections.abc import Awaitable, Callable, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

from ortmem.analysis.steps.pacing import HiddenWork, Pacer
from ortmem.analysis.verdict import failures
from ortmem.measure.engines.engine import Tab
from ortmem.measure.subject import EndedError, Mark, Recorder, Stretch, Subject
from ortmem.measure.targets.application import late_work
from ortmem.measure.targets.application.exceptions import Exceptions
from ortmem.measure.targets.application.inventory import Downloads, SessionLog
from ortmem.measure.targets.application.journal import Journal
from ortmem.measure.targets.application.late_work import Coverage, LateWork, no_coverage
from ortmem.measure.targets.application.model_calls import ModelCalls
from ortmem.measure.targets.application.requests import Requests
from ortmem.measure.targets.application.waiting import AskRealms, Pace, WorkWaiter
from ortmem.schema.app_trial import APP_TIMEOUT_S, CONTROLS, App, StepLog, as_flag
from ortmem.schema.record import BEFORE_STEPS, SETUP, TEARDOWN, Ending, Reading
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util.log import get_logger
from ortmem.util.text import Json

FOLLOW_WORK = "follow-work"
_DEATH_NOTICE_S = 0.3
_WATCHED_LOAD_SHARE = 1 / 3
"""The share of the timeout for which loading is awaited in a page that is only watched.

Such a page often works without end, and that work is what is to be measured.
"""
_log = get_logger(__name__)


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Script:
    app: App
    step: Callable[[int], Awaitable[object]]
    setup: Callable[[], Awaitable[object]] = _nothing
    teardown: Callable[[], Awaitable[object]] = _nothing
    timeout: float = APP_TIMEOUT_S
    """The seconds to wait for the work that an action starts."""
    how_to_answer: str = "Add --dialog accept or --dialog dismiss."


class Activity(NamedTuple):
    """Whether anything more can be expected of a page."""

    is_quiet: bool
    """None of the step's work is under way, loops of timers and frames aside."""
    is_dormant: bool
    """No other work is under way either, and no timer is set."""
    has_step_failed: bool
    has_any_failure: bool


class Stepper(Subject):
    def __init__(
        self, tab: Tab, ask: AskRealms, coverage: Coverage = no_coverage, unprobed: Pace | None = None
    ) -> None:
        """With `unprobed` the tab has no probe, and its work is given the time that it took in an earlier run."""
        self.gauges = self._tab = tab
        self._coverage = coverage
        self.is_probed, self.pace = unprobed is None, unprobed or Pace()
        self.has_begun_teardown = False
        self.console_errors: list[str] = []
        """The first few errors that the page logged, including failed requests."""
        self.is_settled = False
        """A script sets this if it ends with a `settle` of its own."""
        self._exceptions, self._requests = Exceptions(), Requests()
        self._downloads, self._sessions = Downloads(), SessionLog()
        self._models = ModelCalls(self._downloads)
        self._journal = Journal(self._exceptions, self._requests, self._models, tab.explain)
        self._waiter = WorkWaiter(ask, self._requests)
        self._is_stepping, self._stage_began = False, time.monotonic()
        self._begin(Script(App(address=""), lambda _: _nothing()))

    @abstractmethod
    def refuse_unanswered(self) -> None:
        """Raises if the page has opened a dialog that nobody answers."""

    async def wasm_memory(self) -> tuple[list[Reading], int | None]:
        """A reading of its linear memories, and how much of the largest can be used."""
        return [], None

    def follow(self, script: Script) -> None:
        """Takes the steps of this script from now on."""
        self._begin(script)

    def _begin(self, script: Script) -> None:
        self.script = script
        self._journal.restart(script.app.ignored_errors)
        self._late_work = LateWork(self._waiter, self._coverage, script.timeout)
        self._pacer = Pacer(late_work.WATCH_S, script.timeout)
        self._hidden_work = HiddenWork()
        self._has_observed_rest = self._has_endless_work = self._steps_run_models = False
        self._step_began = 0.0
        # The script's own deadlines come first, since they can say what was waited for.
        self.grace = script.timeout + 2
        self.has_teardown = script.teardown is not _nothing

    @property
    def step_log(self) -> StepLog:
        # If only the wasm module reported a call, the probe has not found ort's JavaScript, and cannot count runs.
        counts_models = self._models.has_heard or not self._tab.facts.keys() & {"run", "failed_call"}
        return self._journal.log.replace(counts_models=counts_models)

    @property
    def step(self) -> int:
        return self._journal.step

    def hear(self, source: str, event: Json) -> None:
        """An event of the probe's about a model or a session."""
        if event["kind"] == "model call":
            self._models.add(source, event, self.step)
        elif event["kind"] == "output":
            self._sessions.add_output(event)
        else:
            self._sessions.add(source, event)

    async def start(self, mark: Mark) -> None:
        await self._run_and_settle(self.script.setup())
        await mark(SETUP)
        if self.script.app.interval:
            self._tab.note(CONTROLS, "\n".join(await self.controls()))

    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        __tracebackhide__ = True
        if stretch.first == DEFAULT_WARMUP:
            self._journal.refuse_idle_steps(self.script.app)
        self._late_work.keep_alive = recorder.keep_alive
        await self._pause_before(stretch.first, recorder)
        self._journal.begin_step(stretch.first)
        self._is_stepping, self._step_began, had_endless_work = True, time.monotonic(), self._has_endless_work
        # While endless work goes on, even a step after a pause cannot serve as an example of a step that worked.
        counts_calls = self._hidden_work.wants_functions and self._late_work.has_watched and not had_endless_work
        try:
            await self._ask("beginStep")
            async with self._coverage() if counts_calls else nullcontext() as take_functions:
                await self._run_and_settle(self.script.step(stretch.first))
                functions = await take_functions() - self._late_work.at_rest if take_functions else None
            # A realm that is too busy to say, or has no probe, may have done anything.
            signs = [each or {"code_ran": True, "worked": True} for each in (await self._ask("endStep")).values()]
        finally:
            self._is_stepping = False
        run = self._journal.end_step(signs)
        if self._follows_late_work:
            has_worked = any(each.get("worked") or each.get("changed") for each in signs)
            has_worked &= run.has_run_a_model or run.failed or not self._steps_run_models
            if stretch.first:  # the first step may load things, and says nothing about the others
                self._steps_run_models |= run.has_run_a_model
                is_paced = self._pacer.interval > 0
                has_worked = self._hidden_work.add(functions, has_shown_work=has_worked, is_paced=is_paced)
                self._pacer.add(self._step_began, has_worked=has_worked)
            else:
                self._hidden_work.add_first(has_shown_work=has_worked)
            run = run.replace(was_ignored=not has_worked and (had_endless_work or self._pacer.is_throttled))
        self._journal.add_step(run)

    async def finish(self, mark: Mark) -> None:
        self._journal.refuse_idle_steps(self.script.app)
        if self.has_teardown:
            self.has_begun_teardown = True
            await self._run_and_settle(self.script.teardown())
            await mark(TEARDOWN)
        self._tab.check_device()

    async def settle(self, gesture: int | None = None) -> None:
        """Wait for the work that the gesture with this number started, or for all work if `gesture` is None."""
        if not self.is_probed:
            await asyncio.sleep(self.pace.wait_in(self.step))
            return
        began = time.monotonic()
        await self._tab.while_alive(self._wait_for_work(gesture))
        self.pace.waits[self.step] = max(self.pace.waits.get(self.step, 0), time.monotonic() - began)
        self._note_work()

    async def activity(self) -> Activity:
        """Report on the page to a script that is waiting. Raises if a dialog is unanswered or memory has run out."""
        self.refuse_unanswered()
        is_quiet, is_dormant = await self._waiter.look() if self.is_probed else (False, False)
        if not is_dormant:
            self._note_work()
        if is_quiet:
            await self.catch_up()
        has_step_failed = self._is_stepping and self._journal.has_this_step_failed
        return Activity(is_quiet, is_dormant, has_step_failed, bool(self.step_log.failures))

    async def catch_up(self, *, is_last: bool = False) -> None:
        """Puts what has failed meanwhile into the log."""
        errors = await self._journal.catch_up(is_last=is_last)
        await self._end_on_out_of_memory(errors)
        self._end_on_a_trap(errors)

    async def end_if_out_of_memory(self) -> None:
        """Check a page whose work never ended for an out-of-memory error, even one that it caught and logged."""
        await self.catch_up()
        logged = [
            await self._tab.explain(int(text)) or text if text.isdecimal() else text for text in self.console_errors
        ]
        await self._end_on_out_of_memory([*(each.text for each in self._models.incidents), *logged])

    async def controls(self) -> list[str]:
        return [as_flag(each) for found in (await self._ask("controls")).values() for each in found or ()]

    @property
    def _follows_late_work(self) -> bool:
        """A page that is only watched has no step whose end could be learned."""
        return self.is_probed and not self.script.app.interval

    async def _pause_before(self, step: int, recorder: Recorder) -> None:
        began = time.monotonic()
        if not self.is_probed:
            await asyncio.sleep(self.pace.pauses.get(step, 0))
        elif self._follows_late_work:
            if not self._has_observed_rest:
                await self._ask("beginRest")
                await self._tab.while_alive(self._late_work.observe_rest())
                self._has_observed_rest = True
            if (
                self._hidden_work.wants_pause and self._late_work.has_watched
            ):  # Usually the watch after the first step has already been a long enough pause.
                await asyncio.sleep(self._step_began + late_work.WATCH_S - time.monotonic())
            await asyncio.sleep(self._pacer.pause(time.monotonic()))
            self.pace.pauses[step] = time.monotonic() - began
        recorder.keep_alive()
        if self.step == BEFORE_STEPS:  # what failed meanwhile is no fault of the first step
            await self._tab.while_alive(self.catch_up())

    async def _run_and_settle(self, work: Awaitable[object]) -> None:
        __tracebackhide__ = True
        self.is_settled, self._stage_began = False, time.monotonic()
        try:
            await self._tab.while_alive(work)
        except Exception:
            if ending := await self._tab.death_within(_DEATH_NOTICE_S):
                raise EndedError(ending) from None
            self.refuse_unanswered()
            await self._tab.while_alive(self.catch_up())
            raise
        if not self.is_settled:
            await self.settle()
        self.refuse_unanswered()
        await self._tab.while_alive(self.catch_up())
        self._tab.check_device()

    async def _wait_for_work(self, gesture: int | None) -> None:
        interval, timeout = self.script.app.interval, self.script.timeout
        if interval and self._is_stepping:  # nothing was started, but a sample is best taken between two bursts
            await self._waiter.pause(interval / 2)
            return
        timeout *= _WATCHED_LOAD_SHARE if interval else 1
        must_rest = self.is_sampled_next or gesture is not None
        endless = await self._waiter.wait_until_idle(timeout, is_step=self._is_stepping, must_rest=must_rest)
        self._late_work.keep_alive()
        if self._is_stepping and not endless:
            self.refuse_unanswered()
            outcome = await self._late_work.wait(gesture, is_hurried=self.is_hurried)
            for kind, seconds in outcome.not_waited_for.items():
                self._journal.add_deferred(kind, seconds)
            endless = (await self._waiter.abandon() or ["the page's own code"]) if outcome.is_endless else []
        if endless:
            _log.debug("gave up waiting for %s after %g s", ", ".join(endless), timeout)
            self._journal.add_endless(endless, timeout)
            self._has_endless_work |= self._is_stepping
            self._has_observed_rest = False

    def _note_work(self) -> None:
        if self.is_probed:
            self.pace.longest = max(self.pace.longest, time.monotonic() - self._stage_began)

    async def _ask(self, method: str) -> dict[str, Any]:
        return await self._tab.while_alive(self._waiter.ask(method, None))

    async def _end_on_out_of_memory(self, errors: Sequence[str]) -> None:
        readings, limit = await self.wasm_memory() if errors else ([], None)
        for text in (text for text in errors if failures.is_out_of_memory(text, readings, limit)):
            raise EndedError(Ending(cause="thrown", text=text, during=None if "run" in self._tab.facts else "create"))

    def _end_on_a_trap(self, errors: Sequence[str]) -> None:
        """End the trial after a wasm trap, which leaves the module in an undefined state.

        If no step has worked yet, the failure is left to the control experiment.
        """
        trap = next(filter(failures.is_a_trap, errors), None)
        if trap and any(not run.failed for run in self.step_log.runs):
            raise EndedError(Ending(cause="thrown", text=trap))
