"""Classifies a series of sizes, and tells a leak from a one-off, a cache that fills, and a size that swings.

Every series is judged here. A "gain" is a rise that is never given back, and a size "swings" if it rises and falls
again. `curve.py` measures both.
"""

from dataclasses import dataclass, replace
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ortmem.analysis.growth.curve import LEAST_GAINS, Curve, Gains

Kind = Literal["flat", "settled", "steady", "unclear"]

REST = 16
"""Growth has stopped after this many steps without a gain, and `LEAST_GAINS` times the longest gap between gains."""
_MIN_REST = 10
"""In a run too short for `REST`, half of the run's steps are enough, but never fewer than this many."""
LONG_RUN = 80
"""Irregular gains are a leak only after this many steps. Until then, a cache with random keys looks the same."""
_SLOWING_CENTRE = 0.48
"""Growth is slowing if the gains' mean position, from 0 (first step) to 1 (last step), is below this.

At this value, the second half of the run gains 15% less than the first.
"""
_CERTAIN_Z_SCORE = 7
"""A swinging size leaks if its slope is more than this many standard errors above zero."""
_SIGNIFICANT_Z_SCORE = 3
"""A slope of more than this many standard errors is not chance. It is a leak if the count of objects grows too."""
_SLOWING_Z_SCORE = 1.645
"""The 5% level of the test for slowing growth. It can be lax, because a false alarm only costs more steps."""
_MINOR_SHARE = 1 / 5
"""A gain below this share of the largest gain is minor. So is a fall below this share of the total rise."""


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
    """The result is unclear because there were too few samples to measure any rise."""
    slowing: bool = False
    """The result is unclear, and the growth is slowing down."""
    is_exact: bool = False
    """The growth is steady, and exactly the same in every period."""
    hides: float = 0.0
    """For a flat or settled size: the largest leak per step that its noise could be hiding."""
    shown_in: float = 0.0
    """For steady growth, the steps until the third gain.

    For a size that settled after three or more, the steps to fill.
    """


TOO_SHORT = Growth("unclear", too_short=True)


def classify(
    values: ArrayLike,
    *,
    steps: ArrayLike | None = None,
    floor: float = 0,
    noise: float = 0,
    count: Kind | None = None,
) -> Growth:
    """Classify values that were sampled at `steps`, or at every step if that is None.

    Growth below `floor` per step is ignored, and so is a total rise below `noise`. `count` is the classification of the
    number of objects that hold these bytes, where that is known.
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
    return Growth("unclear", rise=curve.rise, slowing=not _swings(curve) and _is_slowing(Gains(curve, noise)))


def _as_a_leak(whole: Curve, noise: float, count: Kind | None) -> Growth | None:
    """Return steady growth if the curve leaks, or else None.

    The whole curve is tried first. Then its second half is tried, to find a leak that began late or was hidden behind a
    cache that filled.
    """
    curve = whole.without_one_offs()
    late = curve.second_half
    has_late = late.span >= _MIN_REST and len(late.steps) > LEAST_GAINS and not _may_be_a_sawtooth(curve)
    exact = curve.repeating_rate(noise)
    if exact is None and has_late:
        exact = late.repeating_rate(noise)
    if exact is not None:
        is_exact = exact in (curve.repeating_rate(0), late.repeating_rate(0))
        return (
            Growth("steady", exact, is_exact=is_exact, shown_in=_steps_to_third_gain(curve, noise))
            if exact > 0
            else None
        )
    rate = _slope_through_swings(curve, noise, count) if _swings(curve) else _rate_of_gains(curve, noise, count)
    if rate is None and has_late and not _swings(late):
        gains = Gains(late, noise)
        rate = _rate_of_gains(late, noise, count) if gains.are_regular and gains.wait <= gains.longest_gap else None
    return Growth("steady", rate, shown_in=_steps_to_third_gain(curve, noise)) if rate else None


def _rate_of_gains(curve: Curve, noise: float, count: Kind | None) -> float | None:
    """Return the leak's rate if there were three gains, the next gain is not overdue, and the gains are not slowing."""
    gains = Gains(curve, noise)
    if len(gains) < LEAST_GAINS or (curve.rise <= noise and count != "steady"):
        return None
    is_regular = gains.are_regular or count == "steady"
    if gains.rest > (gains.pauses.max() if gains.are_regular and not gains.are_doublings else 2 * gains.longest_gap):
        return None
    # The gains began late. Judge only the steps since then, once they are at least two thirds as many as the steps
    # before.
    if gains.wait > LEAST_GAINS * gains.longest_gap:
        begun = curve.since(curve.steps[0] + gains.wait)
        return _rate_of_gains(begun, noise, count) if 3 * begun.span >= 2 * gains.wait else None
    has_let_go = count in ("flat", "settled") and len(curve.falls(noise))
    if (has_let_go or not is_regular) and curve.span <= LONG_RUN:
        return None
    if not (is_regular or gains.recur) or _is_slowing(gains):
        return None
    # A cache with many random keys slows so little at first that `_is_slowing` misses it, so wait for more steps.
    is_too_early = not (is_regular or gains.are_doublings) and curve.span < 2 * LONG_RUN and gains.centre[0] < 0.5
    return None if is_too_early else gains.rate


def _is_slowing(gains: Gains) -> bool:
    if len(gains) < LEAST_GAINS or gains.are_doublings:
        return False
    centre, error = gains.centre
    is_beyond_chance = centre < 0.5 - _SLOWING_Z_SCORE * error or (
        len(gains) < REST and gains.are_regular and centre < 0.4
    )
    return centre < _SLOWING_CENTRE and is_beyond_chance


def _slope_through_swings(curve: Curve, noise: float, count: Kind | None) -> float | None:
    """Return the slope of a swinging curve if it stands out from the swings, and holds in the last two thirds too."""
    (slope, error), (recent, _) = curve.trend(), curve.since(curve.steps[0] + curve.span / 3).trend()
    if len(curve.falls(noise)) < LEAST_GAINS or slope * curve.span <= noise or recent < slope * 3 / 4:
        return None
    if count == "steady":
        return slope if slope > _SIGNIFICANT_Z_SCORE * error else None
    return slope if curve.span >= LONG_RUN / 2 and slope > _CERTAIN_Z_SCORE * error else None


def _as_settled(curve: Curve, floor: float, noise: float, count: Kind | None) -> Growth | None:
    if curve.span < 2 * _MIN_REST:
        return None
    gains, late = Gains(curve, noise), curve.second_half
    large = _large_gains(curve, noise)
    # After a single gain wait half the run, since that gain may be the first of a rare leak.
    rest = min(REST, curve.span / 2) if len(gains) > 1 else curve.span / 2
    rest = max(rest, LEAST_GAINS * max(gains.longest_gap, large.longest_gap), np.diff(gains.steps).max(initial=0) + 1)
    if len(gains) > LEAST_GAINS and not large.are_doublings and late.rise <= _MINOR_SHARE * curve.rise:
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
    # A climb that has lasted 1.5 times as long as any earlier climb is not part of a swing.
    if len(falls) < LEAST_GAINS or curve.steps[-1] - falls[-1] > max(_MIN_REST, 1.5 * np.diff(falls).max()):
        return None
    slope, error = recent.trend()
    chance = (_CERTAIN_Z_SCORE if count in ("flat", "settled") else _SIGNIFICANT_Z_SCORE) * error
    return (
        Growth("settled", hides=max(0, slope) + _SIGNIFICANT_Z_SCORE * error) if slope <= max(floor, chance) else None
    )


def _is_flat(curve: Curve, floor: float, noise: float) -> bool:
    return curve.climb <= max(noise, floor * curve.span)


def _swings(curve: Curve) -> bool:
    """Whether the size falls back by so much that its single gains say nothing about a leak."""
    return bool(curve.swing > _MINOR_SHARE * (curve.kept[-1] - curve.kept[0]))


def _large_gains(curve: Curve, noise: float) -> Gains:
    return Gains(curve, noise, least=_MINOR_SHARE * float(np.max(np.diff(curve.kept) / np.diff(curve.steps))))


def _steps_to_third_gain(curve: Curve, noise: float) -> float:
    """Count the steps until the third gain. In a swinging curve, each fall stands for one gain."""
    steps = curve.falls(noise) if _swings(curve) else _large_gains(curve, noise).steps
    return float(steps[LEAST_GAINS - 1] - curve.steps[0]) if len(steps) >= LEAST_GAINS else curve.span


def _may_be_a_sawtooth(curve: Curve) -> bool:
    """Whether the size climbed like this before and then fell back, as a pool does that is emptied now and then."""
    changes, late = np.diff(curve.values), curve.second_half
    fall, rate = int(changes.argmin()), late.rise / late.span
    climbed = curve.values[fall] - curve.values[: fall + 1].min()
    before = curve.steps[fall] - curve.steps[0]
    return bool(changes[fall] < -abs(rate) * curve.span / 4 and climbed >= rate * before / 2)
