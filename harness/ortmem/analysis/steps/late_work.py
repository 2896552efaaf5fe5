"""Learns what really ends a step, from what a page does after the step seems to have ended.

A watch is a row of moments. What the page also does at rest has been taken out of them. Whatever is left in two watches
is late work, and one sighting alone is taken for a one-off.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

_SAME_MOMENT_S = 0.12
"""An event and the code that it runs may be seen this far apart."""
_SPARE_DELAY, _SPARE_GAP = 1.25, 2
_SHORT_STAY_S = 0.3
_MOST_TRIES = 5
_DRAINED_AT_ONCE_S = 0.04
"""A loop this fast has had its turn before any step seems to have ended."""

INNER = " inner"
"""Ends the name of a function that is written inside another one which ran at the same time."""
_LEAST_TICKS = 3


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
    """The kinds of thing that the step started and that still last, such as a sound."""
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
    """The period of a timer of the page's that fired before the watch began, and may have done the late work then."""

    @property
    def activity(self) -> frozenset[str]:
        return frozenset().union(*(moment.activity for moment in self.moments))


@dataclass(frozen=True)
class StepEnd:
    """What to wait for in each step, once it seems to have ended."""

    deferred: frozenset[str]
    events: Mapping[str, int]
    """With how often each comes in a whole step. One of them has to come, unless all have already."""
    longest_delay: float
    """Until the first of those, as far as it was seen."""
    quiet: float
    """For so long after the last of all that, more may follow."""


class Learner:
    """Decides which steps are watched, and for how long."""

    def __init__(self, first_stay: float, full_stay: float) -> None:
        self.step_end: StepEnd | None = None
        self._stay, self._full_stay = first_stay, full_stay
        self._watches: list[Watch] = []
        self._tries_by_kind: Counter[str] = Counter()
        self._tries_left = _MOST_TRIES

    def stay(self, deferred: frozenset[str]) -> float:
        """The least seconds for which to watch this step, or 0.

        A kind of deferred thing is watched in whichever step it comes, until it is known whether work follows it.
        """
        if all(self._tries_by_kind[kind] >= _MOST_TRIES for kind in deferred):
            return self._stay
        return max(self._stay, min(self._full_stay, _SHORT_STAY_S))

    def add(self, watch: Watch) -> None:
        self._watches.append(watch)
        self._tries_left -= 1
        sightings = Counter(each for seen in self._watches for each in seen.activity)
        late = frozenset(each for each, count in sightings.items() if count > 1)
        self.step_end = _step_end(self._watches, late) if late else None
        for kind in frozenset().union(*(moment.deferred for moment in watch.moments)):
            self._tries_by_kind[kind] += 1 if watch.activity - late else _MOST_TRIES
        # Late work may come only in every second step, as when a panel opens and closes.
        recent = [watch] if watch.activity else self._watches[-2:]
        unsure = [moment.at for each in recent for moment in each.moments if moment.activity - late]
        stay = 2 * max(unsure) + _SHORT_STAY_S if unsure else 0
        if not watch.activity and watch.blind_for > _DRAINED_AT_ONCE_S and not late:
            stay = max(stay, _SPARE_DELAY * watch.blind_for + _SAME_MOMENT_S)
        self._stay = min(stay, self._full_stay) if self._tries_left > 0 else 0

    def forget(self) -> None:
        """What was taken for late work has turned out never to end."""
        self.step_end, self._watches = None, []


def parts_of_a_clock(moments: Sequence[Moment]) -> frozenset[str]:
    """The inner functions that have run with the ticks of one of the page's own timers, and still do.

    V8 begins to count a closure only once it is warm, so it may not have shown while the page was at rest.
    """
    ticks = [moment for moment in moments if moment.tick]
    sightings = Counter(name for moment in ticks for name in moment.functions if name.endswith(INNER))
    recent = [moment.functions for moment in ticks if moments[-1].at - moment.at <= _SPARE_DELAY * moment.tick]
    return frozenset(name for name in frozenset[str]().union(*recent) if sightings[name] >= _LEAST_TICKS)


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
        quiet += [_SPARE_GAP * (after - before) for before, after in pairwise(seen)]
        unseen = last.at - (seen[-1] if seen else 0)
        # A loop may come to its job at any time within its period.
        quiet.append(_SPARE_DELAY * (max(unseen, last.tick) if unseen > _SAME_MOMENT_S or not seen else unseen))
    totals = {name: min(each.totals[name] for each in showing if name in each.activity) for name in events}
    return StepEnd(deferred, totals, max(delays), max(quiet))


def _ended_in_time(watch: Watch, late: frozenset[str]) -> frozenset[str]:
    """The deferred things that had ended when the late work did, so that it may have waited for them."""
    last = max(moment.at for moment in watch.moments if moment.activity & late)
    lasting = frozenset().union(*(each.deferred for each in watch.moments if each.at > last + _SAME_MOMENT_S))
    return frozenset().union(*(each.deferred for each in watch.moments)) - lasting
