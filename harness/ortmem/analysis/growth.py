"""Tells steady growth from a cache that fills, a sawtooth and noise. A function of one series."""

from dataclasses import dataclass
from typing import Literal

import numpy as np
from numpy.typing import ArrayLike, NDArray

Series = NDArray[np.float64]

LEAST_STEPS = 3
"""Fewer measured steps cannot show that growth repeats."""
_LEAST_PLATEAU = 10
_LONGEST_PERIOD = 64
_LONGEST_REGULAR = 12
_LEAST_IRREGULAR = 80
_FLOOR_MARGIN = 0.95
"""A leak just at the floor must be caught, although its estimate may fall a little short."""
_SLOWING = 0.75
"""Growth whose late rate is below this share of its early rate may be a cache that is filling."""


@dataclass(frozen=True)
class Growth:
    """How a series behaves.

    flat: it does not grow, or by less than the floor. settled: it grew and stopped, or swings within
    bounds. steady: it grows by `rate` a step and has not stopped. unclear: more steps may tell.
    """

    kind: Literal["flat", "settled", "steady", "unclear"]
    rate: float = 0.0
    rise: float = 0.0
    """From the first value to the last."""
    too_short: bool = False
    """It is unclear for want of steps, and has no rise to tell of."""


TOO_SHORT = Growth("unclear", too_short=True)


def classify(values: ArrayLike, *, stride: int = 1, floor: float = 0, noise: float = 0) -> Growth:
    """Classify values taken every `stride` steps. `floor` is per step; `noise` is a harmless rise."""
    y = np.asarray(values, dtype=np.float64)
    if len(y) <= LEAST_STEPS:
        return TOO_SHORT
    least = floor * stride * _FLOOR_MARGIN
    rise = float(y[-1] - y[0])
    half = len(y) // 2 - (len(y) % 2 == 0)
    early, late = y[: half + 1], y[half:]
    long_enough = (len(late) - 1) * stride >= _LEAST_PLATEAU

    if rate := _steady_rate(y, least):
        return Growth("steady", rate / stride, rise)
    if _is_flat(y, least, noise):
        return Growth("flat", 0.0, rise)
    # A leak that starts late, or follows a one-off change. One long tooth of a sawtooth looks the
    # same, but that only climbs back to where the series has been.
    rate = _steady_rate(late, least) if long_enough else None
    if rate and late[-1] - early.max() >= 0.75 * rate * (len(late) - 1) and _never_falls_back(y, rate):
        return Growth("steady", rate / stride, rise)
    if long_enough and (_is_flat(late, least, noise) or _swings_within_bounds(y, least)):
        return Growth("settled", 0.0, rise)
    return Growth("unclear", 0.0, rise)


def _rates(y: Series) -> Series:
    """Growth per sample over each window of the length that makes it most even: the leak's period."""
    lags = range(1, max(1, min((len(y) - 1) // 3, _LONGEST_PERIOD)) + 1)
    candidates = [(y[lag:] - y[:-lag]) / lag for lag in lags]

    def unevenness(rates: Series) -> tuple[bool, float]:
        median = np.median(rates)
        return bool(median <= 0), round(float(np.abs(rates - median).mean()), 6)

    return min(candidates, key=unevenness)


def _is_flat(y: Series, least: float, noise: float) -> bool:
    # A blip of one sample is not growth: a thread's last block can be freed just before or after it.
    y = np.concatenate([y[:1], np.median([y[:-2], y[1:-1], y[2:]], axis=0), y[-1:]])
    climb = float((y - np.minimum.accumulate(y)).max())
    return climb == 0 or (climb <= max(noise, least * (len(y) - 1)) and float(np.median(_rates(y))) < least)


def _steady_rate(y: Series, least: float) -> float | None:
    rates = _rates(y)
    rate = float(np.median(rates))
    if rate <= 0 or rate < least:
        return None
    # What is never given back: at each step, the lowest value still to come.
    kept = np.minimum.accumulate(y[::-1])[::-1]
    knots = np.linspace(0, len(y) - 1, 4).round().astype(int)
    if (np.diff(kept[knots]) < 0.4 * rate * np.diff(knots)).any():
        return None
    third = max(1, len(rates) // 3)
    if np.median(rates[-third:]) < _SLOWING * max(rate, float(np.median(rates[:third]))):
        return None
    rises = np.flatnonzero(np.diff(kept) >= rate / 2)
    gaps = np.diff(rises)
    if len(rises) < LEAST_STEPS or len(y) - 2 - rises[-1] > gaps.max():
        return None  # it has stood still for longer than it ever did while growing
    if gaps.min() == gaps.max() > 1:  # a period, which may be longer than any window above
        rate = float(np.median(np.diff(kept[rises + 1])) / gaps[0])
    elif not _is_regular(y, rate) and not _is_long_climb(y):
        return None
    return rate if rate >= least else None


def _is_regular(y: Series, rate: float) -> bool:
    """Nearly every short stretch grows at about the full rate, as one that grows by chance does not."""
    lags = range(1, min(max(1, (len(y) - 1) // 4), _LONGEST_REGULAR) + 1)
    return any(np.mean((y[lag:] - y[:-lag]) / lag >= _SLOWING * rate) >= 0.9 for lag in lags)


def _is_long_climb(y: Series) -> bool:
    """Irregular growth has lasted too long, and gone too far past its own swings, to be chance."""
    return len(y) > _LEAST_IRREGULAR and y[-1] - y[0] >= 5 * (np.maximum.accumulate(y) - y).max()


def _never_falls_back(y: Series, rate: float) -> bool:
    return bool(np.diff(y).min() > -rate * len(y) / 4)


def _swings_within_bounds(y: Series, least: float) -> bool:
    """After the first quarter it falls again and again, and neither its lows nor its highs rise."""
    quarters = np.array_split(y, 4)[1:]
    slack = least * len(y) / 8
    falls = int((np.diff(np.concatenate(quarters)) < -slack).sum())
    lows, highs = [part.min() for part in quarters], [part.max() for part in quarters]
    return falls >= 3 and all(max(bounds[1:]) <= bounds[0] + slack for bounds in (lows, highs))
