"""Which steps to sample, and when there have been enough."""

from collections.abc import Sequence

from ortmem.analysis import frames
from ortmem.analysis.rules import Rules
from ortmem.analysis.trends import trends
from ortmem.record import Sample
from ortmem.units import MIB

FIRST_LOOK = 20
LAST_LOOK = 160
_DENSE_STEPS = 256
_COSTLY_LEAK = 24 * MIB
"""A leak this large per step is not confirmed with more steps, which could exhaust the memory."""


def is_sampled(step: int) -> bool:
    """Every step at first, then half as many each time that the count doubles. The grids nest."""
    return (step + 1) % (1 << (step // _DENSE_STEPS).bit_length()) == 0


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
