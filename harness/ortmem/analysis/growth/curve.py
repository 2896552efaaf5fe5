"""What can be measured of one curve. `classifier.py` draws the conclusions. Rates are per step."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ortmem.analysis.frames import Series

LEAST_RISES = 3
"""One rise is a one-off and two are a coincidence."""
_MOST_PERIODS = 400
"""Each that is tried takes a pass over the curve."""
_MOST_PADDING = 256
"""Bytes. Noise up to this is an allocator's padding, and more is compiled code."""
_LEAST_FACTOR, _MOST_FACTOR = 1.1, 4.5
"""How much larger a buffer is made when it is full."""
_LAST_DOUBLING = 1 / 4
"""The least share of all gains that such a buffer's last jump has."""
_OVERDUE = 1.25
"""Times the wait that its last two jumps predict."""
_EVEN_FILLING = 1.5
"""The rates at which it fills differ by no more than this factor."""
_DWARFS = 4
"""A one-off is so many times the next largest change."""
_ALIKE = 2
"""Two jumps within this factor may be a rhythm."""
_UNDONE = 1 / 10
"""Two changes whose sum is under this share of their sizes undo one another."""
_EMPTIED = 0.75
"""A fall of this share of all that was gained before it is a pool that was emptied."""
_NOISE_SPAN, _LONGEST_NOISY_PERIOD = 32, 8
"""Steps. Noise is spread over at most the first, and can explain an uneven period of at most the second."""
MOST_STRAY, _STRAY_SPAN, _ALWAYS_EVEN = 1 / 3, 64, 1 / 100
"""Noise may move a rate by the first share, and less in fewer steps than the second. The third is always even."""
_CORRELATION_BIAS = 4
"""Over the number of values: by how much a short series understates the likeness of neighbours."""
_LEAST_RISE, _STANDING = 1 / 2, 1 / 20
"""Shares of the mean gain a step: what makes a rise, and what is standing still."""
_OFTEN = 1 / 20
"""A share of the steps."""
_OFF_BEAT = 1.5
"""Steps. A timer's rises fall into one step or the next."""


@dataclass(frozen=True)
class Curve:
    """A meter's values at some steps, which need not be evenly spaced."""

    steps: Series
    values: Series

    @property
    def span(self) -> float:
        return float(self.steps[-1] - self.steps[0])

    @property
    def rise(self) -> float:
        return float(self.values[-1] - self.values[0])

    @cached_property
    def kept(self) -> Series:
        """What is never given back: at each step, the lowest value still to come."""
        return np.minimum.accumulate(self.values[::-1])[::-1]

    @cached_property
    def climb(self) -> float:
        """Its largest gain. A blip is none: a thread's last block can be freed just before or after a sample."""
        y = self.values
        y = np.concatenate([y[:1], y[1:-1].clip(np.minimum(y[:-2], y[2:]), np.maximum(y[:-2], y[2:])), y[-1:]])
        return float((y - np.minimum.accumulate(y)).max())

    @cached_property
    def second_half(self) -> "Curve":
        return self.last(1 / 2)

    def last(self, share: float) -> "Curve":
        first = max(0, int(np.searchsorted(self.steps, self.steps[-1] - share * self.span, side="right")) - 1)
        return Curve(self.steps[first:], self.values[first:])

    @property
    def may_be_filling_room(self) -> bool:
        """Its two largest gains are like those of a buffer that doubles, and the next is not yet overdue."""
        gains = np.diff(self.kept)
        before, last = np.argsort(gains)[-2:]
        factor = gains[last] / gains[before] if gains[before] else 0
        if last < before or not _LEAST_FACTOR <= factor <= _MOST_FACTOR or gains[last] < _LAST_DOUBLING * gains.sum():
            return False
        took_at_most = self.steps[last + 1] - self.steps[before]
        return bool(self.steps[-1] - self.steps[last + 1] <= _OVERDUE * factor * took_at_most)

    def without_one_offs(self) -> "Curve":
        """Less one or two changes that dwarf all the others, unless they may be a rhythm or a pool that is emptied."""
        gaps, changes = np.diff(self.steps), np.diff(self.values)
        usual = float(np.median(changes / gaps))
        excess = changes - usual * gaps
        order = np.argsort(-np.abs(excess))
        count = next(
            (n for n in (2, 1) if n < len(order) - 1 and abs(excess[order[n - 1]]) > _DWARFS * abs(excess[order[n]])), 0
        )
        odd = np.sort(order[:count])
        sizes, when = excess[odd], self.steps[odd + 1]
        if count == 2 and 0 < sizes.max() <= _ALIKE * sizes.min() and self.steps[-1] - when[1] <= when[1] - when[0]:
            return self
        if abs(sizes.sum()) > _UNDONE * np.abs(sizes).sum():  # otherwise one undoes the other
            odd = odd[
                -sizes
                < usual * np.diff(when, prepend=self.steps[0]) * _EMPTIED + (sizes > 0) * np.abs(self.values).max()
            ]
        if len(changes) - len(odd) < LEAST_RISES:  # a rise that was not seen cannot be one of the few that prove a leak
            odd = odd[excess[odd] > 0]
        changes[odd] -= excess[odd]
        return Curve(self.steps, np.cumsum([self.values[0], *changes]))

    def repeating_rate(self, noise: float) -> float | None:
        """Its rate, if it gains the same in each of at least three periods, but for `noise` in all."""
        periods, exact = self._rates_by_period
        if exact is not None:
            return exact
        for period, rates in periods:
            # Compiled code only adds. Padding, which is far less, goes both ways.
            rate = float(rates[len(rates) // (4 if noise > _MOST_PADDING else 2)])
            if noise <= _MOST_PADDING and abs((mean := float(rates.sum()) / len(rates)) - rate) * self.span > noise:
                rate = mean
            allowed = self._unevenness(rate, period, noise) if rate > 0 else noise / self.span
            if np.abs(rates - rate).sum() / len(rates) <= allowed:
                return rate
        return None

    @cached_property
    def _rates_by_period(self) -> tuple[list[tuple[float, Series]], float | None]:
        """Each period with the sorted rates over it; or else the one rate that some period has throughout."""
        x, y = self.steps, self.values
        between = np.diff(y) / np.diff(x)
        if len(between) >= LEAST_RISES and between.min() == between.max():  # a line, however it was sampled
            return [], float(between[0])
        periods, found = (x[-1] - x[-2::-1])[:_MOST_PERIODS], []
        for period in periods[periods <= self.span / LEAST_RISES].tolist():
            later = x[:-1].searchsorted(x + period)
            is_pair = x[later] == x + period
            if 2 * np.count_nonzero(is_pair) >= len(x):
                rates = np.sort((y[later] - y)[is_pair]) / period
                if rates[0] == rates[-1]:
                    return [], float(rates[0])
                found.append((period, rates))
        return found, None

    def _unevenness(self, rate: float, period: float, noise: float) -> float:
        """How far noise may make a rate stray. Noise itself looks even over a long period, or in a few steps."""
        by_noise = min(noise / min(self.span, _NOISE_SPAN), rate * min(MOST_STRAY, self.span / _STRAY_SPAN))
        return max(by_noise if period <= _LONGEST_NOISY_PERIOD else 0, _ALWAYS_EVEN * rate)

    def trend(self) -> tuple[float, float]:
        """The slope of a line through it, and its standard error, given that neighbouring values are alike."""
        x, y = self.steps - self.steps.mean(), self.values - self.values.mean()
        slope = float(x @ y / (x @ x))
        rest = y - slope * x
        alike = np.clip(rest[1:] @ rest[:-1] / max(rest @ rest, 1e-9) + _CORRELATION_BIAS / len(x), 0, 1 - 1 / len(x))
        return slope, float(np.sqrt(rest @ rest / max(1, len(x) - 2) / (x @ x) * (1 + alike) / (1 - alike)))


class Rises:
    """The steps at which a curve gained something that it never gave back."""

    def __init__(self, curve: Curve) -> None:
        gains = np.diff(curve.kept)
        typical = gains.sum() / curve.span
        at = np.flatnonzero((gains >= _LEAST_RISE * typical) & (gains > 0))
        self.steps, self.sizes, self.levels = curve.steps[at + 1], gains[at], curve.kept[at + 1]
        self.pauses = curve.steps[at[1:]] - self.steps[:-1]
        """For how many steps it was seen to stand still between two."""
        self.wait = float(curve.steps[at[0]] - curve.steps[0]) if len(at) else curve.span
        self.rest = float(curve.steps[-1] - self.steps[-1]) if len(at) else curve.span
        """`wait` and `rest` are the steps before the first rise, and after the last."""
        self.stands_often = bool((gains <= _STANDING * typical).sum() >= max(2, _OFTEN * len(gains)))

    @property
    def keep_time(self) -> bool:
        """They come at one interval; or like a timer's, each within a step of its time."""
        off_beat = np.ptp(self.steps - np.linspace(self.steps[0], self.steps[-1], len(self.steps)))
        return bool(np.ptp(self.pauses) == 0 or (len(self.pauses) > LEAST_RISES and off_beat < _OFF_BEAT))

    @property
    def double(self) -> bool:
        """Each is larger and later than the last, in proportion, as when a buffer is replaced by a larger one."""
        if len(self.steps) <= LEAST_RISES:
            return False
        rates = (self.sizes[1:] / np.diff(self.steps))[-LEAST_RISES:]
        return bool(
            (self.sizes[1:] >= _LEAST_FACTOR * self.sizes[:-1])[-LEAST_RISES:].all()
            and rates.max() <= _EVEN_FILLING * rates.min()
        )

    @property
    def patience(self) -> float:
        """How long the next may be in coming."""
        longest = float(self.pauses.max(initial=0))
        return longest if not len(self.pauses) or self.keep_time else 2 * (longest + 1)

    @property
    def pace(self) -> float:
        """What the second half of them gains, as a share of what the first does."""
        middle = np.interp((self.steps[0] + self.steps[-1]) / 2, self.steps, self.levels)
        return float((self.levels[-1] - middle) / (middle - self.levels[0]))
