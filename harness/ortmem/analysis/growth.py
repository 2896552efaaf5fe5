"""Tells steady growth from a cache that fills, a sawtooth and noise. A function of one series."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ortmem.analysis import shapes

Kind = Literal["flat", "settled", "steady", "unclear"]

LEAST_STEPS = shapes.LEAST_RISES
"""Fewer measured steps cannot show that growth repeats."""
_LEAST_PLATEAU = 10
_FLOOR_MARGIN = 0.95
"""A leak just at the floor must be caught, although its estimate may fall a little short."""


@dataclass(frozen=True)
class Growth:
    """How a series behaves.

    flat: it does not grow, or by less than the floor. settled: it grew and stopped, or swings within
    bounds. steady: it grows by `rate` a step and has not stopped. unclear: more steps may tell.
    """

    kind: Kind
    rate: float = 0.0
    rise: float = 0.0
    """From the first value to the last."""
    too_short: bool = False
    """It is unclear for want of steps, and has no rise to tell of."""
    slowing: bool = False
    """It is unclear, and grows ever less."""


TOO_SHORT = Growth("unclear", too_short=True)


def classify(
    values: ArrayLike, *, stride: int = 1, floor: float = 0, noise: float = 0, count: Kind | None = None
) -> Growth:
    """Classify values taken every `stride` steps. `floor` is per step; `noise` is a harmless rise.

    `count` is how the number of blocks that hold these bytes behaves, where that is known.
    """
    y = np.asarray(values, dtype=np.float64)
    if len(y) <= LEAST_STEPS:
        return TOO_SHORT
    if y.min() == y.max():
        return Growth("flat")
    least = floor * stride * _FLOOR_MARGIN
    rise = float(y[-1] - y[0])
    half = len(y) // 2 - (len(y) % 2 == 0)
    early, late = y[: half + 1], y[half:]
    long_enough = (len(late) - 1) * stride >= _LEAST_PLATEAU
    # As many blocks as ever, of sizes that come and go: a full cache, which can climb for a while by chance.
    churns = count in ("flat", "settled") and shapes.falls_often(late)

    def steady(part: shapes.Series, rate: float) -> Growth:
        return Growth("steady", shapes.without_noise(part, rate, noise) / stride, rise)

    def is_regular(part: shapes.Series, rate: float) -> bool:
        return count == "steady" or not shapes.rises_at_random(part, rate, noise)

    rate = shapes.steady_rate(y, least)
    if rate and (is_regular(y, rate) or shapes.keeps_its_pace(y)) and (not churns or shapes.is_long_climb(late)):
        return steady(y, rate)
    if shapes.is_flat(y, least, noise):
        return Growth("flat", 0.0, rise)
    if not long_enough:
        return Growth("unclear", 0.0, rise)
    # A leak that starts late, or follows a one-off change. One long tooth of a sawtooth looks the
    # same, but that only climbs back to where the series has been.
    slowing = shapes.is_slowing(y)
    if not churns and (rate := shapes.steady_rate(late, least, after_slowing=slowing)):
        is_new = late[-1] - early.max() >= 0.75 * rate * (len(late) - 1)
        if is_new and shapes.never_falls_back(y, rate) and is_regular(late, rate):
            return steady(late, rate)
    settled = (
        shapes.is_flat(late, least, noise)
        or shapes.swings_within_bounds(y, least)
        or shapes.has_died_away(y, least, noise)
        or (churns and shapes.stays_in_range(y))
    )
    return Growth("settled", 0.0, rise) if settled else Growth("unclear", 0.0, rise, slowing=slowing)
