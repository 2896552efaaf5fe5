"""Watches a page after a step seems to have ended, and waits for the late work that this has shown.

`analysis/steps/late_work.py` draws the conclusions.
"""

import asyncio
import time
from collections import Counter
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager, asynccontextmanager
from dataclasses import dataclass, replace

from ortmem.analysis.steps.late_work import Learner, Moment, StepEnd, Watch, parts_of_a_clock
from ortmem.measure.targets.application.waiting import WorkWaiter

WATCH_S = 3.0
_SHORT_WATCH_S = 0.2
"""If a page has no timer, request or socket and does nothing for this long, it has no background activity."""
_POLL_S = 0.02
_WATCH_POLL_S = 0.05
_DEFERRED_SHARE = 1 / 6
"""A timer, sound or animation makes a watch longer by at most this share of the timeout."""

TakeFunctions = Callable[[], Awaitable[frozenset[str]]]
"""Gives the page's functions that have run since it was last called."""
Coverage = Callable[[], AbstractAsyncContextManager[TakeFunctions]]


@asynccontextmanager
async def no_coverage() -> AsyncIterator[TakeFunctions]:
    """For an engine that cannot list the functions that ran. There, only the probe's events reveal late work."""

    async def take() -> frozenset[str]:
        return frozenset()

    yield take


@dataclass(frozen=True)
class _State:
    """The state of all realms together."""

    counts: Counter[str]
    deferred: list[tuple[str, float | None]]
    """Each kind of deferred work, with its remaining seconds: 0 if they are not known, and None if it has no end."""
    intervals: list[float]
    """The periods of the slow intervals that the step has set."""
    is_busy: bool
    tick: float
    is_dormant: bool


@dataclass(frozen=True)
class Outcome:
    not_waited_for: dict[str, float]
    """By kind of deferred work that was not waited for, the fewest seconds that any of it had left."""
    is_endless: bool = False
    """Something still went on at the timeout."""


class LateWork:
    def __init__(self, waiter: WorkWaiter, coverage: Coverage, timeout: float) -> None:
        self._waiter, self._coverage, self._timeout = waiter, coverage, timeout
        self._longest_deferred = max(WATCH_S, _DEFERRED_SHARE * timeout)
        self.at_rest: frozenset[str] = frozenset()
        self.has_watched = False
        self._learners: dict[int | None, Learner] = {}
        self.keep_alive: Callable[[], None] = lambda: None
        """Is called whenever the page answers, so that the time of a watch is not mistaken for a hang."""

    async def observe_rest(self) -> None:
        """Record what the page does while no step is under way. That background activity never counts as late work."""
        began, activity = time.monotonic(), frozenset[str]()
        async with self._coverage() as take_functions:
            state = await self._state()
            while time.monotonic() - began < (
                WATCH_S if activity or not state.is_dormant else min(_SHORT_WATCH_S, WATCH_S)
            ):
                await asyncio.sleep(_WATCH_POLL_S)
                before, state = state, await self._state()
                activity |= await take_functions() | frozenset(state.counts - before.counts)
        self.at_rest |= activity

    async def wait(self, gesture: int | None, *, is_hurried: bool) -> Outcome:
        """Wait for late work after the gesture with this number, or after the whole step if `gesture` is None.

        The end of a step is always watched at first, but a gesture only if it started deferred work. With `is_hurried`,
        the first watch is left to a later step if the page has nothing going on.
        """
        learner = self._learners.setdefault(gesture, Learner(WATCH_S if gesture is None else 0, WATCH_S))
        state = await self._state()
        if is_hurried and state.is_dormant and not (state.deferred or self.has_watched):
            return Outcome({})
        if min_seconds := learner.stay(self._awaited(state, 0)):
            return await self._watch(learner, state, min_seconds)
        if learner.step_end and not await self._wait_for(learner.step_end, state):
            learner.forget()
            return Outcome({}, is_endless=True)
        return Outcome(self._too_far_off(state))

    async def _watch(self, learner: Learner, first: _State, min_seconds: float) -> Outcome:
        began, state, end, has_slow_timer_fired = time.monotonic(), first, min_seconds, False
        moments = [Moment(0, deferred=self._awaited(first, 0))]
        blind_for = first.tick if first.tick <= WATCH_S else 0
        async with self._coverage() as take_functions:
            while (at := moments[-1].at) < end:
                if at > max(self._timeout, min_seconds) + WATCH_S:
                    return Outcome({}, is_endless=True)
                await asyncio.sleep(_WATCH_POLL_S)
                functions = await take_functions() - self.at_rest
                before, state, at = state, await self._state(), time.monotonic() - began
                events = frozenset(state.counts - before.counts) - self.at_rest
                # `observe_rest` was too short to see what so slow a timer does, so all further activity may be that
                # timer's.
                if has_slow_timer_fired := has_slow_timer_fired or state.tick > WATCH_S:
                    events, functions, blind_for = frozenset(), frozenset(), WATCH_S
                # The functions may belong to a timer that fired in the previous poll interval.
                tick = max(state.tick, 0 if before is first else before.tick)
                moments.append(moment := Moment(at, events, functions, self._awaited(state, at), state.is_busy, tick))
                if at >= WATCH_S and (clock := parts_of_a_clock(moments)):
                    self.at_rest |= clock
                    moments = [replace(each, functions=each.functions - clock) for each in moments]
                    end = max([min_seconds, *(each.at + WATCH_S for each in moments if each.activity)])
                    moment = moments[-1]
                if moment.activity:
                    end = max(end, at + WATCH_S)
                elif moment.deferred or moment.is_busy:
                    end = max(end, at + min(_SHORT_WATCH_S, WATCH_S))
        self.has_watched = True
        learner.add(Watch(moments, state.counts, blind_for))
        unanswered = {kind: moments[-1].at for kind, left in state.deferred if left == 0 and kind != "animation"}
        return Outcome(unanswered | self._too_far_off(first))

    async def _wait_for(self, step_end: StepEnd, first: _State) -> bool:
        """Returns whether the late work has ended within the timeout."""
        began, state, last_active = time.monotonic(), first, 0.0
        has_come = all(first.counts[name] >= count for name, count in step_end.events.items())
        patience = max(WATCH_S, 2 * step_end.longest_delay)
        while (at := time.monotonic() - began) < self._timeout + WATCH_S:
            if state.is_busy or self._awaited(state, at) & step_end.deferred:
                last_active = at
            elif at - last_active >= (step_end.quiet if has_come else patience):
                return True
            await asyncio.sleep(_POLL_S)
            before, state = state, await self._state()
            if (state.counts - before.counts).keys() & step_end.events.keys():
                has_come, last_active = True, time.monotonic() - began
        return False

    def _awaited(self, state: _State, waited: float) -> frozenset[str]:
        limit = self._longest_deferred - waited
        return frozenset(kind for kind, left in state.deferred if left is not None and left <= limit)

    def _too_far_off(self, state: _State) -> dict[str, float]:
        far_off = [(kind, left) for kind, left in state.deferred if left and left > self._longest_deferred]
        far_off += [("interval", period) for period in state.intervals]
        return dict(sorted(far_off, key=lambda each: -each[1]))

    async def _state(self) -> _State:
        answers = await self._waiter.ask("lateState", None)
        self.keep_alive()
        realms = [each for each in answers.values() if each]
        return _State(
            counts=sum((Counter(each["counts"]) for each in realms), Counter[str]()),
            deferred=[
                (thing["kind"], thing["ms"] / 1000 if "ms" in thing else None)
                for each in realms
                for thing in each["deferred"]
            ],
            intervals=[
                thing["period_ms"] / 1000 for each in realms for thing in each["deferred"] if "period_ms" in thing
            ],
            is_busy=self._waiter.is_busy(answers),
            tick=max((each["tick_ms"] for each in realms), default=0) / 1000,
            is_dormant=all(each["is_dormant"] for each in realms),
        )
