"""The one rule for growth. It tells a leak from a one-off, a cache that fills, and a size that swings."""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ortmem.analysis.growth.curve import LEAST_GAINS, Curve, Gains

Kind = Literal["flat", "settled", "steady", "unclear"]

REST = 16
"""An owner has stopped once it has gained nothing for so many steps, and for `LEAST_GAINS` times its longest gap."""
_SHORT_REST = 10
"""In a run too short for that, half of its steps are enough, but never fewer than these."""
LONG_RUN = 80
"""Gains at random steps must go on for so long. Until then a cache with random keys looks the same."""
_EARLY = 0.48
"""Gains come early if their centre lies before this share of the steps: the second half has 15% less than the first."""
_CERTAIN, _DOUBTFUL, _LIKELY = 7, 3, 1.645
"""Standard errors. A slope amid swings is a leak from the first on, and no chance from the second. The third is the
5% level of the test for early gains, where a wrong yes costs only more steps."""
_MINOR = 1 / 5
"""A gain of under this share of the largest has no rhythm of its own. A fall of so much of the rise is no swing."""


@dataclass(frozen=True)
class Growth:
    """How an owner's size behaves.

    flat: it does not grow, or by less than the floor. settled: it grew and stopped, or swings within
    bounds. steady: it grows by `rate` a step and has not stopped. unclear: more steps may tell.
    """

    kind: Kind
    rate: float = 0.0
    rise: float = 0.0
    too_short: bool = False
    """It is unclear for want of steps, and has no rise to tell of."""
    slowing: bool = False
    """It is unclear, and grows ever less."""
    is_exact: bool = False
    """It is steady, and gains the same in every period."""
    hides: float = 0.0
    """It is flat or settled, but a leak of up to so much a step could lie in its noise."""
    shown_in: float = 0.0
    """The steps that it took to gain three times, if it is steady; or to fill, if it gained so often and settled."""


TOO_SHORT = Growth("unclear", too_short=True)


def classify(
    values: ArrayLike,
    *,
    steps: ArrayLike | None = None,
    floor: float = 0,
    noise: float = 0,
    count: Kind | None = None,
) -> Growth:
    """Classify values taken at `steps`, or at every step. `floor` is per step; `noise` is a harmless rise.

    `count` is how the number of things that hold these bytes behaves, where that is known.
    """
    y = np.asarray(values, dtype=np.float64)
    if len(y) <= LEAST_GAINS:
        return TOO_SHORT
    if y.min() == y.max():
        return Growth("flat")
    curve = Curve(np.asarray(np.arange(len(y)) if steps is None else steps, dtype=np.float64), y - y.min())
    leak = _as_a_leak(curve, noise, count) if curve.second_half.climb else None
    if leak and leak.rate >= floor * 19 / 20:  # the estimate of a leak just at the floor may fall a little short
        return replace(leak, rise=curve.rise)
    if _is_flat(curve, floor, noise):
        return Growth("flat", rise=curve.rise, hides=max(0, curve.rise) / curve.span)
    if settled := _as_settled(curve, floor, noise, count):
        return replace(settled, rise=curve.rise)
    return Growth("unclear", rise=curve.rise, slowing=not _swings(curve) and _slows(Gains(curve, noise)))


def _as_a_leak(whole: Curve, noise: float, count: Kind | None) -> Growth | None:
    """Of the whole curve; or else of its second half, for a leak that began late or behind a cache that filled."""
    curve = whole.without_one_offs()
    late = curve.second_half
    has_late = late.span >= _SHORT_REST and len(late.steps) > LEAST_GAINS and not _may_be_a_tooth(curve)
    exact = curve.repeating_rate(noise)
    if exact is None and has_late:
        exact = late.repeating_rate(noise)
    if exact is not None:
        is_exact = exact in (curve.repeating_rate(0), late.repeating_rate(0))
        return Growth("steady", exact, is_exact=is_exact, shown_in=_third_gain(curve, noise)) if exact > 0 else None
    rate = _slope_through_swings(curve, noise, count) if _swings(curve) else _rate_of_gains(curve, noise, count)
    if rate is None and has_late and not _swings(late):
        gains = Gains(late, noise)
        rate = _rate_of_gains(late, noise, count) if gains.are_regular and gains.wait <= gains.longest_gap else None
    return Growth("steady", rate, shown_in=_third_gain(curve, noise)) if rate else None


def _rate_of_gains(curve: Curve, noise: float, count: Kind | None) -> float | None:
    """If it has gained three times, the next gain is not overdue, and the gains do not come early."""
    gains = Gains(curve, noise)
    if len(gains) < LEAST_GAINS or (curve.rise <= noise and count != "steady"):
        return None
    is_regular = gains.are_regular or count == "steady"
    if gains.rest > (gains.pauses.max() if gains.are_regular and not gains.are_doublings else 2 * gains.longest_gap):
        return None
    if gains.wait > LEAST_GAINS * gains.longest_gap:  # it began late, and is judged once it has lasted about as long
        begun = curve.since(curve.steps[0] + gains.wait)
        return _rate_of_gains(begun, noise, count) if 3 * begun.span >= 2 * gains.wait else None
    has_let_go = count in ("flat", "settled") and len(curve.falls(noise))
    if (has_let_go or not is_regular) and curve.span <= LONG_RUN:
        return None
    if not (is_regular or gains.recur) or _slows(gains):
        return None
    # A cache with many random keys slows too little at first for the test to be sure of it.
    is_too_early = not (is_regular or gains.are_doublings) and curve.span < 2 * LONG_RUN and gains.centre[0] < 0.5
    return None if is_too_early else gains.rate


def _slows(gains: Gains) -> bool:
    if len(gains) < LEAST_GAINS or gains.are_doublings:
        return False
    centre, error = gains.centre
    is_beyond_chance = centre < 0.5 - _LIKELY * error or (len(gains) < REST and gains.are_regular and centre < 0.4)
    return centre < _EARLY and is_beyond_chance


def _slope_through_swings(curve: Curve, noise: float, count: Kind | None) -> float | None:
    """A trend that stands out, in the last two thirds too."""
    (slope, error), (recent, _) = curve.trend(), curve.since(curve.steps[0] + curve.span / 3).trend()
    if len(curve.falls(noise)) < LEAST_GAINS or slope * curve.span <= noise or recent < slope * 3 / 4:
        return None
    if count == "steady":
        return slope if slope > _DOUBTFUL * error else None
    return slope if curve.span >= LONG_RUN / 2 and slope > _CERTAIN * error else None


def _as_settled(curve: Curve, floor: float, noise: float, count: Kind | None) -> Growth | None:
    if curve.span < 2 * _SHORT_REST:
        return None
    gains, late = Gains(curve, noise), curve.second_half
    large = _large_gains(curve, noise)
    # A single gain may be the first of a leak that comes as seldom as it did.
    rest = min(REST, curve.span / 2) if len(gains) > 1 else curve.span / 2
    rest = max(rest, LEAST_GAINS * max(gains.longest_gap, large.longest_gap), np.diff(gains.steps).max(initial=0) + 1)
    if len(gains) > LEAST_GAINS and not large.are_doublings and late.rise <= _MINOR * curve.rise:
        rest = min(rest, max(LONG_RUN / 2, curve.span / 4))  # gains that die away have ever longer gaps
    end = curve.since(curve.steps[-1] - rest)
    if _swings(curve):
        if _is_flat(late, floor, noise):
            return Growth("settled", hides=max(0, late.rise) / late.span)
    elif gains.rest >= rest or (rest <= curve.span and _is_flat(end, floor, noise)):
        filled = curve.span - gains.rest if len(gains) >= LEAST_GAINS else 0
        return Growth("settled", hides=max(0, end.rise) / end.span, shown_in=filled)
    elif not _swings(late) or (large.are_doublings and large.rest < rest):
        return None
    recent = curve.since(curve.steps[0] + curve.span / 4)
    falls, exact = recent.falls(noise), recent.repeating_rate(noise)
    if exact is not None and len(falls) >= 2:
        return Growth("settled") if exact <= floor else None
    # A climb that has lasted half as long again as any before it is no swing.
    if len(falls) < LEAST_GAINS or curve.steps[-1] - falls[-1] > max(_SHORT_REST, 1.5 * np.diff(falls).max()):
        return None
    slope, error = recent.trend()
    chance = (_CERTAIN if count in ("flat", "settled") else _DOUBTFUL) * error
    return Growth("settled", hides=max(0, slope) + _DOUBTFUL * error) if slope <= max(floor, chance) else None


def _is_flat(curve: Curve, floor: float, noise: float) -> bool:
    return curve.climb <= max(noise, floor * curve.span)


def _swings(curve: Curve) -> bool:
    """Its single gains then tell nothing."""
    return bool(curve.swing > _MINOR * (curve.kept[-1] - curve.kept[0]))


def _large_gains(curve: Curve, noise: float) -> Gains:
    return Gains(curve, noise, least=_MINOR * float(np.max(np.diff(curve.kept) / np.diff(curve.steps))))


def _third_gain(curve: Curve, noise: float) -> float:
    """The steps until then. Amid swings, a gain shows only when the size falls back to a higher level."""
    steps = curve.falls(noise) if _swings(curve) else _large_gains(curve, noise).steps
    return float(steps[LEAST_GAINS - 1] - curve.steps[0]) if len(steps) >= LEAST_GAINS else curve.span


def _may_be_a_tooth(curve: Curve) -> bool:
    """It climbed like this before, and then gave that back: a pool that is emptied now and then."""
    changes, late = np.diff(curve.values), curve.second_half
    fall, rate = int(changes.argmin()), late.rise / late.span
    climbed = curve.values[fall] - curve.values[: fall + 1].min()
    before = curve.steps[fall] - curve.steps[0]
    return bool(changes[fall] < -abs(rate) * curve.span / 4 and climbed >= rate * before / 2)
