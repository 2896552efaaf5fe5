"""Which steps to sample, when to collect garbage, and when to ask the browser for its own allocators."""

from collections.abc import Mapping, Sequence

from ortmem.analysis.growth.classifier import REST
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.meter import UNEXPLAINED
from ortmem.schema.meters import COLLECTED_METERS, METERS, PROCESS_METERS
from ortmem.schema.trial import MAX_STEPS

FIRST_LOOK = 20
"""The measured steps that are sampled at every phase, whatever they show."""
DEFAULT_STEPS = 256
"""The measured steps of a default trial. Up to there, every step can be sampled."""
_DUMP_WINDOW = 4
"""The fewest steps between two dumps, each of which takes as long as ten collections."""


def is_sampled(step: int) -> bool:
    """Every step at first, then half as many each time that the count doubles. Each grid is a subset of the last."""
    return (step + 1) % (1 << (step // DEFAULT_STEPS).bit_length()) == 0


class _MovementTracker:
    """Tracks whether some meters have moved lately.

    Each time that they start moving again, it stays alert for longer.
    """

    def __init__(self, meters: Sequence[str], rules: Rules) -> None:
        self._allowed = {meter: (2 * (rules.floor(meter) or 0), METERS[meter].noise / 8) for meter in meters}
        self._seen: list[tuple[int, Mapping[str, int]]] = []
        self._until, self._alert_steps = -1, 0

    def covers(self, step: int) -> bool:
        return step <= self._until

    def add(self, step: int, totals: Mapping[str, int]) -> None:
        if any(self._has_moved(meter, step, totals.get(meter, 0)) for meter in self._allowed):
            self._alert_steps = self._alert_steps if self.covers(step) else max(4, 8 * self._alert_steps)
            self._until = step + self._alert_steps
        self._seen = [*self._seen[-7:], (step, totals)]

    def _has_moved(self, meter: str, step: int, value: int) -> bool:
        """Whether a meter changed since the last reading, and by more than its noise since one of the last few."""
        per_step, once = self._allowed[meter]
        excess = [abs(value - totals.get(meter, 0)) - per_step * (step - then) for then, totals in self._seen]
        return bool(excess) and excess[-1] > 0 and max(excess) > once


class Schedule:
    """Decides which steps are sampled, which end with a garbage collection, and which get a memory dump.

    A collection takes longer than a small model's step, and a sample takes a tenth of that. So both become rarer while
    their meters stand still, and happen in every step while the meters move.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._always_collects = any(meter in rules.budgets for meter in (*COLLECTED_METERS, *PROCESS_METERS))
        self._collected = _MovementTracker([meter for meter in rules.judged if meter in COLLECTED_METERS], rules)
        self._others = _MovementTracker([meter for meter in rules.judged if meter not in COLLECTED_METERS], rules)
        self._last_collection, self._gap = -1, 2
        self._last_dump = -1

    def samples_phases(self, step: int) -> bool:
        return bool(self._rules.fixed_steps or self._rules.budgets) or step < self._rules.warmup + FIRST_LOOK

    def samples_end(self, step: int) -> bool:
        return self.samples_phases(step) or self._others.covers(step)

    def next_collection(self, step: int, total: int, asked: int | None = None) -> int:
        """Return the first step from `step` on that must end with a collection, in a trial of `total` steps.

        `asked` requests a collection at that step, or as soon after it as possible.
        """
        start = self._rules.warmup
        due = [0, start - 1, total - 1, self._next_dump(step), total if asked is None else max(step, asked)]
        if self._always_collects or self._collected.covers(step):
            due.append(step)
        elif total - start <= LEAST_GAINS:  # the verdict then rests on the last few steps
            due.append(max(step, total - LEAST_GAINS - 2))
        elif self._last_collection >= start - 1:
            due.append(max(step, self._last_collection + min(self._gap, (total - start) // 3)))
        found = min(each for each in due if each >= step)
        while found not in (self._rules.warmup - 1, total - 1) and not is_sampled(found):
            found += 1
        return found

    def add_collection(self, step: int, totals: Mapping[str, int], *, lowered: bool) -> None:
        """Record the meters after a collection.

        `lowered` says that it lowered a meter which normally needs no collection.
        """
        self._always_collects |= lowered
        if step >= self._rules.warmup:
            self._gap = min(2 * self._gap, REST)
        if step >= self._rules.warmup - 1:
            self._collected.add(step, totals)
            self._others.add(step, totals)
        self._last_collection = step

    def takes_dump(self, step: int, total: int) -> bool:
        """Whether the collection at the end of this step is followed by a dump of the browser's allocators."""
        is_due = step == total - 1 or self._next_dump(self._last_dump + 1) <= step
        if is_due:
            self._last_dump = step
        return is_due

    def _next_dump(self, step: int) -> int:
        """The first step from `step` on that is due for a dump.

        Dumps become rarer in a long run, and are few in a short run.
        """
        rules, start = self._rules, self._rules.warmup - 1
        span = rules.warmup + self._rules.fixed_steps - 1 - start if self._rules.fixed_steps else DEFAULT_STEPS
        if UNEXPLAINED not in rules.judged:  # only the last dump is needed, to show where the memory went
            due = []
        elif span < LEAST_GAINS:
            due = [max(0, rules.warmup - 1)]
        elif span < 4 * REST:
            # A very short run has a dump only at each end, which can show that nothing grew but cannot prove a leak.
            due = [start + span * part // 3 for part in ((0, 1, 2) if span >= LEAST_GAINS * _DUMP_WINDOW else (0,))]
        else:
            ahead = 0
            while start + ahead < step:
                ahead += max(min(max(ahead, 2 * _DUMP_WINDOW), 2 * REST), 1 << max(0, ahead.bit_length() - 3))
            return start + ahead
        return next((each for each in due if each >= step), MAX_STEPS * 2)
