"""Tells steady growth from a cache that fills, a sawtooth and noise. A function of one series."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike

from ortmem.analysis.growth.curve import LEAST_RISES, Curve, Rises

Kind = Literal["flat", "settled", "steady", "unclear"]

LEAST_STEPS = LEAST_RISES
"""Fewer measured steps cannot show that growth repeats."""
_LEAST_PLATEAU = 10
"""Steps. A shorter rest may be the gap between two rises."""
_LONG = 80
"""So many steps can tell a trend from chance."""
_FLOOR_MARGIN = 0.95
"""A leak just at the floor must be caught, although its estimate may fall a little short."""
_SLOWING = 0.75
"""Growth whose second half gains less than this share of its first may be a cache that is filling."""
_CERTAIN, _DOUBTFUL = 7, 3
"""How many standard errors a trend must stand out of the swings by."""
_LAST_QUARTER, _LAST_TWO_THIRDS, _LAST_THREE_QUARTERS = 1 / 4, 2 / 3, 3 / 4
_LEAST_LATE_GAIN = 1 / 4
"""A share of what a leak at the floor gains in all. Its second half gains twice that, so less is no leak."""
_LEAST_LASTED = 0.4
"""A share of the steps. Growth that began later is judged on the second half alone."""
_RANDOM_PACE, _LONG_RANDOM_PACE = 0.95, 0.85
"""`_SLOWING` for rises at random steps, where a cache with random keys slows only a little at first."""
_LARGE_RISE = 0.6
"""A share of the largest rise. Such rises mark the periods of a leak that has small ones between."""
_DYING_AWAY = 1 / 5
"""Rises have all but ended if the second half gains no more than this share of the whole."""
_LONG_REST = 3
"""A rest of so many times the longest pause between rises is no pause."""
_SWING = 1 / 5
"""A series swings if it gives back more than this share of what it keeps."""
_LEAST_FALL = 1 / 8
"""A share of the noise. A smaller fall is padding, and gives nothing back."""
_LONG_CLIMB = 1.5
"""A climb of so many times the longest before it is no swing."""
_TOOTH_FALL, _TOOTH_CLIMB = 1 / 4, 1 / 2
"""Shares of what the late rate would gain in all the steps, and in those before the fall."""


@dataclass(frozen=True)
class Growth:
    """How a series behaves.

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
    if len(y) <= LEAST_STEPS:
        return TOO_SHORT
    if y.min() == y.max():
        return Growth("flat")
    curve = Curve(np.asarray(np.arange(len(y)) if steps is None else steps, dtype=np.float64), y - y.min())
    least = floor * _FLOOR_MARGIN
    if curve.climb and curve.second_half.climb >= _LEAST_LATE_GAIN * least * curve.span:
        plain = curve.without_one_offs()
        if rate := _leak_rate(plain, least, noise, count):
            is_exact = any(part.repeating_rate(noise) == rate for part in (plain, plain.second_half))
            return Growth("steady", rate, curve.rise, is_exact=is_exact)
    if _is_flat(curve, least, noise):
        return Growth("flat", 0.0, curve.rise, hides=max(0, curve.rise) / curve.span)
    hides = _settled(curve, least, noise, count) if curve.span >= 2 * _LEAST_PLATEAU else None
    if hides is not None:
        return Growth("settled", 0.0, curve.rise, hides=hides)
    return Growth("unclear", 0.0, curve.rise, slowing=_is_slowing(curve))


def is_within_noise(values: ArrayLike, *, steps: ArrayLike, floor: float, noise: float) -> bool:
    """Whether `classify` would find no growth. It takes only two values, since it does not ask what repeats."""
    curve = Curve(np.asarray(steps, dtype=np.float64), np.asarray(values, dtype=np.float64))
    return _is_flat(curve, floor * _FLOOR_MARGIN, noise)


def _leak_rate(curve: Curve, least: float, noise: float, count: Kind | None) -> float | None:
    """The rate of the whole curve; or else of its second half, for a leak behind a cache that filled or drained."""
    late = curve.second_half
    rate = _steady_rate(curve, noise, count, follows_slowing=False)
    if rate is None and late.span >= _LEAST_PLATEAU and len(late.steps) > LEAST_STEPS:
        rate = _steady_rate(late, noise, count, follows_slowing=_is_slowing(curve))
        if rate and _is_a_tooth(curve, rate):
            return None
    return rate if rate and rate >= least else None


def _steady_rate(curve: Curve, noise: float, count: Kind | None, *, follows_slowing: bool) -> float | None:
    """The mean rate, if it has risen again and again, does not slow and has not stopped."""
    exact = curve.repeating_rate(noise)
    if exact is not None and exact <= 0:
        return None
    if _swings(curve):
        return exact or _rate_through_swings(curve, noise, count)
    rises = Rises(curve)
    if len(rises.steps) < LEAST_RISES or rises.rest > rises.patience:
        return None
    if exact:
        return exact
    lasted = curve.span - max(0, rises.wait - rises.patience)
    if (curve.rise <= noise and count != "steady") or lasted < (
        curve.span if follows_slowing else _LEAST_LASTED * curve.span
    ):
        return None
    # Half of a curve that slows bends half as much.
    pace = (1 + _SLOWING) / 2 if follows_slowing else _SLOWING
    if rises.stands_often and not (rises.keep_time or rises.double or count == "steady"):
        # It grows in some steps and not in others, as a cache does with its misses and hits.
        pace = _LONG_RANDOM_PACE if lasted >= 2 * _LONG else _RANDOM_PACE
        if follows_slowing or lasted <= _LONG or len(rises.steps) < 2 * LEAST_RISES:
            return None
    if rises.pace < pace or (count in ("flat", "settled") and _falls(curve, noise) and lasted < _LONG):
        return None
    recent = curve.second_half.repeating_rate(noise) if curve.span >= 2 * _LEAST_PLATEAU else None
    return recent or _mean_rate(curve, rises, lasted)


def _mean_rate(curve: Curve, rises: Rises, lasted: float) -> float:
    """From one large jump to another where those recur, so that it does not depend on where the steps ended."""
    if rises.double and rises.stands_often:  # what the last jump but one made room for was used up before the last
        return float(rises.sizes[-2] / (rises.steps[-1] - rises.steps[-2]))
    large = np.flatnonzero(rises.sizes > _LARGE_RISE * rises.sizes.max())
    between = rises.steps[large[-1]] - rises.steps[large[0]]
    if len(large) >= LEAST_RISES and between >= lasted / 2:
        return float((rises.levels[large[-1]] - rises.levels[large[0]]) / between)
    return float(curve.kept[-1] - curve.kept[0]) / lasted


def _rate_through_swings(curve: Curve, noise: float, count: Kind | None) -> float | None:
    """A trend that stands out, in the last two thirds too."""
    (slope, error), (recent, _) = curve.trend(), curve.last(_LAST_TWO_THIRDS).trend()
    if _falls(curve, noise) < LEAST_RISES or slope * curve.span <= noise or recent < _SLOWING * slope:
        return None
    if count == "steady":
        return slope if slope > _DOUBTFUL * error else None
    return slope if curve.span >= _LONG / 2 and slope > _CERTAIN * error else None


def _settled(curve: Curve, least: float, noise: float, count: Kind | None) -> float | None:
    """If it has stopped growing, the most a step that could still lie in its noise."""
    # Swings leave gains of any size by chance, so among them this tells only if they have died down.
    if curve.may_be_filling_room and (not _swings(curve) or _is_flat(curve.last(_LAST_QUARTER), least, noise)):
        return None
    rises, late = Rises(curve), curve.second_half
    rests = [curve.span / 2]
    if len(rises.steps) > LEAST_RISES:
        # A shorter rest tells after many rises: if those were dying away, or never paused for nearly as long.
        rests += [max(_LONG / 2, _LAST_QUARTER * curve.span)] if late.rise <= _DYING_AWAY * curve.rise else []
        rests.append(max(_LONG / 2, _LONG_REST * (rises.pauses.max() + 1)))
    for end in (curve.last(rest / curve.span) for rest in rests if rest <= curve.span / 2):
        if _is_flat(end, least, noise):
            return max(0, end.rise) / end.span
    recent = curve.last(_LAST_THREE_QUARTERS)
    exact = next((rate for part in (curve, recent) if (rate := part.repeating_rate(noise)) is not None), None)
    if exact is not None and _falls(recent, noise) >= 2:
        return 0.0 if exact <= least else None
    falls = recent.steps[1:][np.diff(recent.values) < -_LEAST_FALL * noise]
    # A climb that has lasted longer than any before it is no swing.
    if len(falls) < LEAST_RISES or curve.steps[-1] - falls[-1] > max(
        _LEAST_PLATEAU, _LONG_CLIMB * np.diff(falls).max()
    ):
        return None
    slope, error = recent.trend()
    doubtful = _CERTAIN if count in ("flat", "settled") else _DOUBTFUL
    return max(0, slope) + _DOUBTFUL * error if slope <= max(least, doubtful * error) else None


def _is_flat(curve: Curve, least: float, noise: float) -> bool:
    """It gains less than the floor, but for a one-off that is small beside that."""
    allowed = max(noise, least * curve.span)
    return curve.climb <= allowed or (
        curve.climb <= 2 * least * curve.span and curve.without_one_offs().climb <= allowed
    )


def _swings(curve: Curve) -> bool:
    """It gives back too much for its single rises to tell anything."""
    return bool((curve.values - curve.kept).max() > _SWING * (curve.kept[-1] - curve.kept[0]))


def _falls(curve: Curve, noise: float) -> int:
    return int((np.diff(curve.values) < -_LEAST_FALL * noise).sum())


def _is_slowing(curve: Curve) -> bool:
    late = curve.second_half
    return not _swings(curve) and 0 < late.rise / late.span < _SLOWING * (curve.rise - late.rise) / max(
        1, curve.span - late.span
    )


def _is_a_tooth(curve: Curve, rate: float) -> bool:
    """It climbed like this before, and then gave that back: a pool that is emptied now and then."""
    changes = np.diff(curve.values)
    fall = int(changes.argmin())
    before = curve.steps[fall] - curve.steps[0]
    climbed = curve.values[fall] - curve.values[: fall + 1].min()
    return bool(changes[fall] < -_TOOTH_FALL * rate * curve.span and climbed >= _TOOTH_CLIMB * rate * before)
