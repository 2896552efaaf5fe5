"""Learns what really ends a step, from what a page does after the step seems to have ended.

A `Watch` is the series of moments observed after one step, without the activity that the page also has when idle.
Activity that appears in two watches is late work. Activity that appears only once is treated as a one-off.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

_SAME_MOMENT_S = 0.12
"""An event and the code that it runs may be seen this far apart."""
_DELAY_MARGIN = 1.25
"""Wait this many times as long as a delay that was seen, since the next may be longer."""
_GAP_MARGIN = 2
"""The same for a gap between two signs of late work."""
_SHORT_WATCH_S = 0.3
_MAX_TRIES = 5
_FAST_TIMER_S = 0.04
"""A timer with a shorter period has already fired by the time that a step seems to have ended."""

INNER = " inner"
"""The suffix for the name of a function that is nested in another function which ran at the same time."""
_MIN_TICKS = 3


@dataclass(frozen=True)
class Moment:
    """What happened since the moment before."""

    at: float
    """Seconds since the step seemed to end."""
    events: frozenset[str] = frozenset()
    """What the probe can notice in any step, such as a message or a change of some element."""
    functions: frozenset[str] = frozenset()
    """The page's functions that ran. They are known only during a watch."""
    deferred: frozenset[str] = frozenset()
    """The kinds of lasting activity that the step started and that have not ended yet, such as a sound."""
    is_busy: bool = False
    """A request, a run or the like is under way."""
    tick: float = 0
    """The longest delay among the page's own timers that fired."""

    @property
    def activity(self) -> frozenset[str]:
        return self.events | self.functions


@dataclass(frozen=True)
class Watch:
    moments: Sequence[Moment]
    totals: Mapping[str, int] = field(default_factory=dict)
    """How often each event came in the whole step."""
    blind_for: float = 0
    """The period of a page's timer that fired before the watch began, and so may have done late work unseen."""

    @property
    def activity(self) -> frozenset[str]:
        return frozenset().union(*(moment.activity for moment in self.moments))


@dataclass(frozen=True)
class StepEnd:
    """What to wait for in each step, once it seems to have ended."""

    deferred: frozenset[str]
    events: Mapping[str, int]
    """How often each event occurs in a whole step. The step waits for one of them, unless all have already occurred."""
    longest_delay: float
    """The longest time that was seen to pass before the first sign of late work."""
    quiet: float
    """How many seconds to keep waiting after the last sign of late work, since more may follow."""


class Learner:
    """Decides which steps are watched, and for how long."""

    def __init__(self, first_stay: float, full_stay: float) -> None:
        self.step_end: StepEnd | None = None
        self._watch_seconds, self._max_watch_seconds = first_stay, full_stay
        self._watches: list[Watch] = []
        self._tries_by_kind: Counter[str] = Counter()
        self._tries_left = _MAX_TRIES

    def stay(self, deferred: frozenset[str]) -> float:
        """Return for how many seconds, at least, to watch this step. 0 means not to watch it.

        A step that starts deferred activity is watched until it is known whether work follows that kind of activity.
        """
        if all(self._tries_by_kind[kind] >= _MAX_TRIES for kind in deferred):
            return self._watch_seconds
        return max(self._watch_seconds, min(self._max_watch_seconds, _SHORT_WATCH_S))

    def add(self, watch: Watch) -> None:
        self._watches.append(watch)
        self._tries_left -= 1
        sightings = Counter(each for seen in self._watches for each in seen.activity)
        late = frozenset(each for each, count in sightings.items() if count > 1)
        self.step_end = _step_end(self._watches, late) if late else None
        for kind in frozenset().union(*(moment.deferred for moment in watch.moments)):
            self._tries_by_kind[kind] += 1 if watch.activity - late else _MAX_TRIES
        # Late work may come only in every second step, as when a panel opens and closes.
        recent = [watch] if watch.activity else self._watches[-2:]
        unsure = [moment.at for each in recent for moment in each.moments if moment.activity - late]
        stay = 2 * max(unsure) + _SHORT_WATCH_S if unsure else 0
        if not watch.activity and watch.blind_for > _FAST_TIMER_S and not late:
            stay = max(stay, _DELAY_MARGIN * watch.blind_for + _SAME_MOMENT_S)
        self._watch_seconds = min(stay, self._max_watch_seconds) if self._tries_left > 0 else 0

    def forget(self) -> None:
        """Discard what was learnt, because the supposed late work has turned out never to end."""
        self.step_end, self._watches = None, []


def parts_of_a_clock(moments: Sequence[Moment]) -> frozenset[str]:
    """Find the inner functions that keep running on each tick of a page's timer, and so are not late work.

    V8 begins to count a closure's calls only once it is warm, so these may have been missed while the page was idle.
    """
    ticks = [moment for moment in moments if moment.tick]
    sightings = Counter(name for moment in ticks for name in moment.functions if name.endswith(INNER))
    recent = [moment.functions for moment in ticks if moments[-1].at - moment.at <= _DELAY_MARGIN * moment.tick]
    return frozenset(name for name in frozenset[str]().union(*recent) if sightings[name] >= _MIN_TICKS)


def _step_end(watches: Sequence[Watch], late: frozenset[str]) -> StepEnd:
    showing = [watch for watch in watches if watch.activity & late]
    events = late & frozenset().union(*(moment.events for watch in showing for moment in watch.moments))
    deferred = frozenset().union(*(_ended_in_time(watch, late) for watch in showing))
    delays, quiet = [0.0], [0.0]
    for watch in showing:
        last = [moment for moment in watch.moments if moment.activity & late][-1]
        until_then = [moment for moment in watch.moments if moment.at <= last.at]
        seen = [each.at for each in until_then if each.events & events or each.deferred & deferred or each.is_busy]
        delays += seen[:1]
        quiet += [_GAP_MARGIN * (after - before) for before, after in pairwise(seen)]
        unseen = last.at - (seen[-1] if seen else 0)
        # A polling timer may pick up its job at any time within its period.
        quiet.append(_DELAY_MARGIN * (max(unseen, last.tick) if unseen > _SAME_MOMENT_S or not seen else unseen))
    totals = {name: min(each.totals[name] for each in showing if name in each.activity) for name in events}
    return StepEnd(deferred, totals, max(delays), max(quiet))


def _ended_in_time(watch: Watch, late: frozenset[str]) -> frozenset[str]:
    """The deferred activities that ended no later than the late work, which may therefore have waited for them."""
    last = max(moment.at for moment in watch.moments if moment.activity & late)
    lasting = frozenset().union(*(each.deferred for each in watch.moments if each.at > last + _SAME_MOMENT_S))
    return frozenset().union(*(each.deferred for each in watch.moments)) - lasting
