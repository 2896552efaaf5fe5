"""The questions that `growth.classify` asks of a series. Rates, and the `least` that counts, are per sample."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

Series = NDArray[np.float64]

LEAST_RISES = 3
_LONGEST_PERIOD = 64
_LONGEST_REGULAR = 12
_LONG = 80
"""So many samples can tell a trend from chance."""
_SLOWING = 0.75
"""Growth whose late rate is below this share of its early rate may be a cache that is filling."""
_NOISE_SPAN = 32
"""The samples over which a harmless rise may be spread."""


def is_flat(y: Series, least: float, noise: float) -> bool:
    """It does not rise, or by too little."""
    # A blip of one sample is not growth: a thread's last block can be freed just before or after it.
    y = np.concatenate([y[:1], np.median([y[:-2], y[1:-1], y[2:]], axis=0), y[-1:]])
    climb = float((y - np.minimum.accumulate(y)).max())
    return climb == 0 or (climb <= max(noise, least * (len(y) - 1)) and float(np.median(_rates(y))) < least)


def steady_rate(y: Series, least: float, *, after_slowing: bool = False) -> float | None:
    """The rate, if it rises in each third, without slowing, up to the end.

    `after_slowing` says that it is the second half of a series which slows. Half of such a curve bends half as much.
    """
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
    pace = (1 + _SLOWING) / 2 if after_slowing else _SLOWING
    if np.median(rates[-third:]) < pace * max(rate, float(np.median(rates[:third]))):
        return None
    rises = np.flatnonzero(np.diff(kept) >= rate / 2)
    gaps = np.diff(rises)
    if len(rises) < LEAST_RISES or len(y) - 2 - rises[-1] > gaps.max():
        return None  # it has stood still for longer than it ever did while growing
    if gaps.min() == gaps.max() > 1:  # a period, which may be longer than any window above
        rate = float(np.median(np.diff(kept[rises + 1])) / gaps[0])
    elif not _is_even(y, rate) and not is_long_climb(y):
        return None
    return rate if rate >= least else None


def without_noise(y: Series, rate: float, noise: float) -> float:
    """The rate, less what compiled code and padding add to some steps only."""
    allowed = min(noise / _NOISE_SPAN, rate / 3)
    return next((base for base in _common_rates(y, 0.4, 3) if abs(rate - base) <= allowed), rate)


def rises_at_random(y: Series, rate: float, noise: float) -> bool:
    """It grows in some steps and stands still in others, to no rhythm, as a cache does with its misses and hits."""
    rises = np.diff(y)
    still = np.abs(rises) <= rate / 50
    if still.sum() < max(2, len(rises) / 20) or (rises < -rate / 4).sum() > 1:
        return False
    if _keeps_time(still) or _keeps_time(rises >= rate):
        return False
    return max(_common_rates(y, 0, 5)) < 0.9 * rate - min(noise / _NOISE_SPAN, rate / 3)


def keeps_its_pace(y: Series) -> bool:
    """Over a long time, its second half gains about as much as its first. A cache misses ever less often."""
    first, second = _gains_by_half(y)
    return len(y) > _LONG and second >= (0.85 if len(y) > 2 * _LONG else 0.95) * first


def is_slowing(y: Series) -> bool:
    """It climbs in its second half too, but clearly less."""
    first, second = _gains_by_half(y)
    return 0 < second < _SLOWING * first and not falls_often(y)


def has_died_away(y: Series, least: float, noise: float) -> bool:
    """A cache's last few entries can be long in coming. A vector that doubles grows as seldom, but ever more."""
    first, second = _gains_by_half(y)
    return len(y) > _LONG and second <= first / 4 and is_flat(y[-max(_LONG // 2, len(y) // 4) - 1 :], least, noise)


def is_long_climb(y: Series) -> bool:
    """Uneven growth has lasted too long, and gone too far past its own swings, to be chance."""
    return len(y) > _LONG and y[-1] - y[0] >= 5 * (np.maximum.accumulate(y) - y).max()


def never_falls_back(y: Series, rate: float) -> bool:
    """No step gives back what a quarter of them gain."""
    return bool(np.diff(y).min() > -rate * len(y) / 4)


def falls_often(y: Series) -> bool:
    """In every seventh step, at least."""
    return bool(np.mean(np.diff(y) < 0) >= 1 / 7)


def stays_in_range(y: Series) -> bool:
    """After a long time, its last quarter still comes down to where its second or third has been."""
    _, *before, last = np.array_split(y, 4)
    return len(y) > _LONG and bool(last.min() <= np.concatenate(before).max())


def swings_within_bounds(y: Series, least: float) -> bool:
    """After the first quarter it falls again and again, and neither its lows nor its highs rise."""
    quarters = np.array_split(y, 4)[1:]
    slack = least * len(y) / 8
    falls = int((np.diff(np.concatenate(quarters)) < -slack).sum())
    lows, highs = [part.min() for part in quarters], [part.max() for part in quarters]
    return falls >= 3 and all(max(bounds[1:]) <= bounds[0] + slack for bounds in (lows, highs))


def _rates(y: Series) -> Series:
    """Growth per sample over each window of the length that makes it most even: the leak's period."""
    lags = range(1, max(1, min((len(y) - 1) // 3, _LONGEST_PERIOD)) + 1)
    candidates = [(y[lag:] - y[:-lag]) / lag for lag in lags]

    def unevenness(rates: Series) -> tuple[bool, float]:
        median = np.median(rates)
        return bool(median <= 0), round(float(np.abs(rates - median).mean()), 6)

    return min(candidates, key=unevenness)


def _common_rates(y: Series, quantile: float, least_repeats: int) -> Iterator[float]:
    """For each period from 1 up, the rate if each of its phases counts with a low quantile of its rises."""
    rises = np.diff(y)
    for period in range(1, min(max(1, len(rises) // least_repeats), _LONGEST_REGULAR) + 1):
        yield float(np.mean([np.quantile(rises[phase::period], quantile, method="lower") for phase in range(period)]))


def _is_even(y: Series, rate: float) -> bool:
    """Nearly every short stretch grows at about the full rate."""
    lags = range(1, min(max(1, (len(y) - 1) // 4), _LONGEST_REGULAR) + 1)
    return any(np.mean((y[lag:] - y[:-lag]) / lag >= _SLOWING * rate) >= 0.9 for lag in lags)


def _keeps_time(events: NDArray[np.bool_]) -> bool:
    """They come at one interval throughout; or like a timer's, at two that differ by a step."""
    places = np.flatnonzero(events)
    gaps = np.diff(places)
    if len(places) < LEAST_RISES or max(places[0], len(events) - 1 - places[-1]) > gaps.max():
        return False
    return bool(gaps.min() > 1 and gaps.max() - gaps.min() <= (len(gaps) > LEAST_RISES))


def _gains_by_half(y: Series) -> tuple[float, float]:
    middle = y[len(y) // 2]
    return float(middle - y[0]), float(y[-1] - middle)
