"""Waits until the work that a step set going is done. `web/probe/work.js` follows that in each realm."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

from ortmem.measure.targets.application.requests import Requests

AskRealms = Callable[[str, object], Awaitable[dict[str, Any]]]

_POLL_S = 0.02
_IDLE_POLLS = 2
"""The idle polls in a row that end a wait. They leave time for what no probe follows, such as compiling a module."""
_LAST_POLLS = 5
"""The extra polls after the timeout. One long task may have used up the time, with nothing left to do."""
_TIME_MARGIN = 1.5
_MIN_TIMEOUT_S = 3


@dataclass
class Pace:
    """How long a page's work took under the probe."""

    waits: dict[int, float] = field(default_factory=dict)
    """By step, the longest wait until the page was at rest."""
    pauses: dict[int, float] = field(default_factory=dict)
    """By step, how long the page was left alone before it."""
    longest: float = 0
    """The most seconds for which the page was at work in one step, or in its set-up."""

    def wait_in(self, step: int) -> float:
        """Without the probe, nothing tells when the work is done. So it gets more time than it took."""
        return _TIME_MARGIN * self.waits.get(step, 0)

    def timeout(self, at_most: float) -> float:
        return min(at_most, _MIN_TIMEOUT_S + _TIME_MARGIN * self.longest)


class WorkWaiter:
    """Waits until the page is idle: no realm has a task of the step pending, and nothing has run for a moment."""

    def __init__(self, ask: AskRealms, requests: Requests) -> None:
        self.ask, self._requests = ask, requests
        self._silent: set[str] = set()
        self._never_answer: set[str] = set()
        self._has_resumed_work = False
        """In some step, the page went on working after it had seemed to be at rest."""

    async def wait_until_idle(self, timeout: float, *, is_step: bool, must_rest: bool = True) -> list[str]:
        """Wait until the page is idle. After the timeout, abandon the remaining work and return its kinds.

        Outside a step, a loop of timers or frames is a clock or an animation, and is not waited for. Without
        `must_rest`, the first idle answer is enough, unless the page has ever resumed work after seeming idle.
        """
        began, last, idle_polls, late_polls = time.monotonic(), None, 0, 0
        while True:
            states = await self.ask("workState", not is_step)
            by_realm = {source: state["moves"] for source, state in states.items() if state}
            moves = None if self.is_busy(states) else (self._requests.moves, by_realm)
            self._has_resumed_work |= is_step and last not in (None, moves)
            last, idle_polls = moves, idle_polls + 1 if moves is not None and moves == last else 0
            if idle_polls == _IDLE_POLLS or (moves and not (must_rest or self._has_resumed_work)):
                if not is_step:
                    await self.ask("rememberLoops", None)
                return []
            late_polls = late_polls + 1 if time.monotonic() - began >= timeout else 0
            if late_polls > _LAST_POLLS or (late_polls and self._silent):
                return await self.abandon()
            await asyncio.sleep(_POLL_S)

    def is_busy(self, states: Mapping[str, Any]) -> bool:
        """Takes each realm's `WorkState`. A realm that does not answer is in one long task, such as a run."""
        self._silent = {source for source, state in states.items() if state is None} - self._never_answer
        self._never_answer -= {source for source, state in states.items() if state is not None}
        return bool(self._silent or self._requests.open or any(each["pending"] for each in states.values() if each))

    async def pause(self, seconds: float) -> None:
        """Return once no realm has a request, a run or the like under way, or after so many seconds."""
        deadline = time.monotonic() + seconds
        while time.monotonic() < deadline:
            states = (await self.ask("workState", True)).values()
            if not any(state is None or state.get("is_working") for state in states):
                return
            await asyncio.sleep(_POLL_S)

    async def look(self) -> tuple[bool, bool]:
        """Whether only loops are left of the step's work, and whether nothing at all is under way or scheduled."""
        states = [state for state in (await self.ask("workState", True)).values() if state != {}]
        is_quiet = not self._requests.open and all(state and not state["pending"] for state in states)
        return is_quiet, is_quiet and all(state["is_dormant"] for state in states)

    async def abandon(self) -> list[str]:
        """Treat the work in progress as background work from now on, and return its kinds."""
        kinds = [kind for each in (await self.ask("abandonWork", None)).values() for kind in each or ()]
        kinds += ["request"] if self._requests.open else []
        self._requests.abandon()
        self._never_answer |= self._silent
        return list(dict.fromkeys([*kinds, *(["busy worker"] if self._silent else [])]))
