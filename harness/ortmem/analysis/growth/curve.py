"""What can be measured of one owner's size over the steps. `classifier.py` draws the conclusions."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from ortmem.analysis.frames import Series

LEAST_GAINS = 3
"""One gain is a one-off, and two are a coincidence."""
_MAX_PERIODS = 400
"""How many lengths `repeating_rate` tries as the period. Each try takes a pass over the curve."""
DWARFS = 4
"""An amount is negligible beside another that is this many times as large. Sizes that vary by chance differ less."""


@dataclass(frozen=True)
class Curve:
    """A size at some steps, which need not be evenly spaced. A "window" is the interval between two samples."""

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
        """The part of the size that is never given back: at each step, the lowest value from there on."""
        return np.minimum.accumulate(self.values[::-1])[::-1]

    @cached_property
    def climb(self) -> float:
        """The largest rise, ignoring spikes and dips of a single sample.

        Those occur because a thread's last block can be freed just before or just after a sample.
        """
        y = self.values
        y = np.concatenate([y[:1], y[1:-1].clip(np.minimum(y[:-2], y[2:]), np.maximum(y[:-2], y[2:])), y[-1:]])
        return float((y - np.minimum.accumulate(y)).max())

    @property
    def swing(self) -> float:
        """The largest fall from any value to a later value."""
        return float((self.values - self.kept).max())

    def falls(self, noise: float) -> Series:
        """The steps at which the size fell. A fall by a small part of `noise` is only jitter, and does not count."""
        return self.steps[1:][np.diff(self.values) < -noise / 8]

    def since(self, step: float) -> "Curve":
        first = max(0, int(np.searchsorted(self.steps, step, side="right")) - 1)
        return Curve(self.steps[first:], self.values[first:])

    @cached_property
    def second_half(self) -> "Curve":
        return self.since(self.steps[-1] - self.span / 2)

    def without_one_offs(self) -> "Curve":
        """Remove one or two changes that dwarf the others, such as a model being loaded or released.

        Two similar gains stay, because they may be a periodic leak. So does a fall that gives back what was gained
        before it, because that is a pool being emptied.
        """
        windows, changes = np.diff(self.steps), np.diff(self.values)
        usual = float(np.median(changes / windows))
        excess = changes - usual * windows
        order = np.argsort(-np.abs(excess))
        sizes = np.abs(excess[order])
        count = next((n for n in (2, 1) if n < len(order) - 1 and sizes[n - 1] > DWARFS * sizes[n]), 0)
        outliers = np.sort(order[:count])
        jumps, when = excess[outliers], self.steps[outliers + 1]
        if count == 2 and 0 < jumps.max() <= 2 * jumps.min() and self.steps[-1] - when[1] <= when[1] - when[0]:
            return self
        # Unless the two jumps cancel each other, keep a fall that gives back earlier gains.
        if DWARFS * abs(jumps.sum()) > np.abs(jumps).sum():
            gained_before = usual * np.diff(when, prepend=self.steps[0])
            outliers = outliers[(jumps > 0) | (-2 * jumps < gained_before)]
        # With so few windows left, do not replace a fall by the usual gain: an invented gain must not prove a leak.
        if len(changes) - len(outliers) < LEAST_GAINS:
            outliers = outliers[excess[outliers] > 0]
        changes[outliers] -= excess[outliers]
        return Curve(self.steps, np.cumsum([self.values[0], *changes]))

    def repeating_rate(self, noise: float) -> float | None:
        """Return the rate per step if the size changes by the same amount in each of at least three periods.

        Noise may make the periods differ, as long as it is small beside what each period gains.
        """
        x, y = self.steps, self.values
        rates = np.diff(y) / np.diff(x)
        if len(rates) >= LEAST_GAINS and np.ptp(rates) == 0:  # a line, however it was sampled
            return float(rates[0])
        periods, last_changes, approximate_rate = (
            (x[-1] - x[-2::-1])[:_MAX_PERIODS],
            (y[-1] - y[-2::-1])[:_MAX_PERIODS],
            None,
        )
        # Most periods are ruled out by their first and last change alone.
        ends = x.searchsorted(x[0] + periods)
        differs = (x[ends] == x[0] + periods) & (np.abs(y[ends] - y[0] - last_changes) > noise)
        for period in periods[(periods <= self.span / LEAST_GAINS) & ~differs].tolist():
            later = x[:-1].searchsorted(x + period)
            is_pair = x[later] == x + period
            if 2 * np.count_nonzero(is_pair) >= len(x):
                changes = (y[later] - y)[is_pair]
                if not changes.any() and not self._is_periodic(period):
                    continue  # it changed in a window that is too long for any pair to span
                if np.ptp(changes) == 0:
                    return float(changes[0] / period)
                if approximate_rate is None and np.ptp(changes) <= min(noise, np.abs(changes).min() / DWARFS):
                    usual, mean = float(np.median(changes) / period), float(changes.mean() / period)
                    approximate_rate = usual if abs(mean - usual) * self.span <= noise else mean
        return approximate_rate

    def _is_periodic(self, period: float) -> bool:
        """Whether all samples that lie whole periods apart have the same value."""
        _, first, phase = np.unique(self.steps % period, return_index=True, return_inverse=True)
        return bool((self.values == self.values[first][phase]).all())

    def trend(self) -> tuple[float, float]:
        """Fit a line, and return its slope and the slope's standard error, corrected for autocorrelation."""
        x, y = self.steps - self.steps.mean(), self.values - self.values.mean()
        slope = float(x @ y / (x @ x))
        residuals = y - slope * x
        bias = 4 / len(x)  # a short series underestimates its autocorrelation by about this much
        autocorrelation = np.clip(
            residuals[1:] @ residuals[:-1] / max(residuals @ residuals, 1e-9) + bias, 0, 1 - 1 / len(x)
        )
        return slope, float(
            np.sqrt(
                residuals @ residuals / max(1, len(x) - 2) / (x @ x) * (1 + autocorrelation) / (1 - autocorrelation)
            )
        )


class Gains:
    """The windows in which a curve rose to a size that it never fell below again. Very small rises are left out."""

    def __init__(self, curve: Curve, noise: float, least: float = 0) -> None:
        self._curve = curve
        rises, self._windows = np.diff(curve.kept), np.diff(curve.steps)
        self._is_gain = rises > max(least, min(noise, rises.sum() / curve.span / DWARFS))
        at = np.flatnonzero(self._is_gain)
        self.steps, self.sizes, self._levels = curve.steps[at + 1], rises[at], curve.kept[at]
        self.pauses = curve.steps[at[1:]] - self.steps[:-1]
        """For each two consecutive gains, the steps between them in which the size was seen to stand still."""
        self.wait = float(curve.steps[at[0]] - curve.steps[0]) if len(at) else curve.span
        self.rest = float(curve.steps[-1] - self.steps[-1]) if len(at) else curve.span
        """`wait` and `residuals` are the steps before the first gain, and after the last."""

    def __len__(self) -> int:
        return len(self.steps)

    @property
    def longest_gap(self) -> float:
        """The most steps from one gain to the next. It is scaled up for a buffer that grows in ever larger leaps."""
        if not len(self.pauses):
            return 0
        factor = self.sizes[-1] / self.sizes[-2] if self.are_doublings else 1
        return float((self.pauses.max() + 1) * max(1, factor / 2))

    @property
    def are_doublings(self) -> bool:
        """Whether each gain is larger than the last and follows a pause, as when a full buffer is reallocated."""
        factors = (self.sizes[1:] / self.sizes[:-1])[-LEAST_GAINS:]
        is_the_main_gain = len(factors) and DWARFS * self.sizes[-1] >= self.sizes.sum()
        return bool(is_the_main_gain and self.pauses[-1] and ((factors > 1) & (factors <= DWARFS + 1)).all())

    @property
    def recur(self) -> bool:
        """Whether the gains look like one event that repeats. A few gains of different sizes are separate one-offs."""
        if self.are_doublings:
            return len(self) > LEAST_GAINS
        return len(self) > 3 * LEAST_GAINS or bool(np.sort(self.sizes)[-LEAST_GAINS] >= self.sizes.max() * 3 / 4)

    @property
    def are_regular(self) -> bool:
        """Whether gains come in nearly every window, or at a fixed period as they would from a timer."""
        if len(self) < LEAST_GAINS:
            return False
        counted = (self._windows >= np.median(self._windows)) & (self._curve.steps[1:] >= self.steps[0])
        if np.count_nonzero(counted & ~self._is_gain) < max(2, np.count_nonzero(counted) / 20):
            return True
        off_beat = np.ptp(self.steps - np.linspace(self.steps[0], self.steps[-1], len(self)))
        return bool(
            np.ptp(self.pauses) == 0
            or (len(self.pauses) > LEAST_GAINS and off_beat < 0.5 + self._windows[self._is_gain].max())
        )

    @property
    def rate(self) -> float:
        """The growth per step.

        Where large gains recur, it is measured from the first of them to the last, so that it does not depend on the
        step at which the run happened to end.
        """
        large = np.flatnonzero((self.sizes > self.sizes.max() / 2) | self.are_doublings)
        between = self.steps[large[-1]] - self.steps[large[0]]
        first, last = self._windows[self._is_gain][large[[0, -1]]]
        if LEAST_GAINS * between >= self._curve.span - self.wait and (first == last or self.are_doublings):
            return float((self._levels[large[-1]] - self._levels[large[0]]) / between)
        return float(self._curve.kept[-1] - self._curve.kept[0]) / self._curve.span

    @property
    def centre(self) -> tuple[float, float]:
        """Where the gains lie on average, from 0 at the first step to 1 at the last; and its standard error.

        This is Laplace's test for a trend, with each gain weighted by its size.
        """
        curve = self._curve
        rises, middles = np.diff(curve.kept), (curve.steps[1:] - self._windows / 2 - curve.steps[0]) / curve.span
        scatter = ((rises - rises.sum() * self._windows / curve.span) ** 2).sum() / curve.span
        error = np.sqrt(scatter * (self._windows @ (middles - 0.5) ** 2)) / rises.sum()
        return float(rises @ middles / rises.sum()), float(error)
