"""Which steps to sample, when to collect garbage, and when there have been enough steps."""

from collections.abc import Mapping, Sequence

from ortmem.analysis import frames
from ortmem.analysis.growth import LEAST_STEPS
from ortmem.analysis.rules import Rules
from ortmem.analysis.trends import trends
from ortmem.schema.meters import COLLECTED_METERS, METERS, PROCESS_METERS
from ortmem.schema.record import Sample
from ortmem.util.units import MIB

FIRST_LOOK = 20
LAST_LOOK = 160
DENSE_STEPS = 256
_LONGEST_GAP = 8
"""Steps between two collections."""
_COSTLY_LEAK = 24 * MIB
"""A leak this large per step is not confirmed with more steps, which could exhaust the memory."""


def is_sampled(step: int) -> bool:
    """Every step at first, then half as many each time that the count doubles. The grids nest."""
    return (step + 1) % (1 << (step // DENSE_STEPS).bit_length()) == 0


class Collections:
    """When to force a garbage collection, which takes longer than a small model's step.

    They come further and further apart for as long as the meters that need one stand still. Once one of those moves
    by half its floor, or a collection lowers any other meter, every sampled step ends with one.
    """

    def __init__(self, rules: Rules) -> None:
        self._rules = rules
        self._is_constant = any(meter in rules.budgets for meter in (*COLLECTED_METERS, *PROCESS_METERS))
        self._seen: list[tuple[int, Mapping[str, int]]] = []
        self._gap = 2

    def next_step(self, step: int, total: int) -> int:
        """The first step from `step` on that is to end with a collection, if there are `total` steps."""
        start = self._rules.javascript_warmup
        due = [0, self._rules.warmup - 1, start - 1, total - 1]
        if self._is_constant:
            due.append(step)
        elif total - start <= LEAST_STEPS:  # the verdict then rests on the last few steps
            due.append(max(step, total - LEAST_STEPS - 2))
        elif self._seen:
            due.append(max(step, self._seen[-1][0] + min(self._gap, (total - start) // 3)))
        found = min(each for each in due if each >= step)
        while found not in (self._rules.warmup - 1, total - 1) and not is_sampled(found):
            found += 1
        return found

    def add(self, step: int, totals: Mapping[str, int], *, lowered: bool) -> None:
        """Take in the meters after a collection at the end of a step, and whether it lowered any of the others."""
        self._is_constant |= lowered
        if self._is_constant or step < self._rules.javascript_warmup - 1:
            return
        for earlier_step, earlier in self._seen[-_LONGEST_GAP:]:
            for meter in COLLECTED_METERS:
                allowed = (self._rules.floor(meter) or 0) / 2 * (step - earlier_step) + METERS[meter].noise / 8
                self._is_constant |= abs(totals.get(meter, 0) - earlier.get(meter, 0)) > allowed
        if self._seen:
            self._gap = min(2 * self._gap, _LONGEST_GAP)
        self._seen.append((step, totals))


def extend(samples: Sequence[Sample], rules: Rules, measured: int) -> int | None:
    """How many measured steps to have at the next look; None when these are enough."""
    found = trends(frames.by_step(samples), rules)
    if measured >= LAST_LOOK or any(g.kind == "steady" and g.rate > _COSTLY_LEAK for g in found.values()):
        return None
    kinds = {growth.kind for meter, growth in found.items() if meter in rules.judged}
    if measured == FIRST_LOOK:
        # Any growth gets a second look: a cache may yet stop, and a rare leak may yet repeat.
        return 2 * measured if kinds - {"flat"} else None
    return 2 * measured if "unclear" in kinds and "steady" not in kinds else None
