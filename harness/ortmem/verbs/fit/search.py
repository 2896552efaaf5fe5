"""Which size to try next, and what the sizes so far say. Pure."""

import math
from collections.abc import Mapping, Sequence
from typing import Literal

from ortmem.analysis.compare import symptoms
from ortmem.schema.data import Data
from ortmem.schema.record import Record
from ortmem.util.errors import Exit
from ortmem.util.units import MIB

MOST_TRIALS = 12
"""A search ends after this many sizes, each of which takes a new tab."""
CLOSE = 1.02
"""The answer is exact enough once a size that fits and one that does not are within this factor."""
_APART = 1.25
"""Sizes must differ by this factor to show how memory grows, since linear memory itself grows in jumps."""
_LARGEST = 2**31
_LEAST_RISE = MIB
SizeLimit = Literal["budget", "memory", "max-memory", "model", "timeout", "crash"]
_LIMITS: dict[str, SizeLimit] = {"out-of-memory": "memory", "timeout": "timeout", "crash": "crash"}


class TriedSize(Data):
    size: int
    trial: str | None = None
    """None if its inputs were too large to make."""
    limit: SizeLimit | None = None
    """What stopped it. None if it fits."""
    reason: str | None = None
    peak: dict[str, int] = {}
    """Empty unless it took all its steps."""


class Fitting(Data):
    grow: str
    largest: int | None
    limit: SizeLimit | None
    """What stopped the next larger one. None if none failed."""
    sizes: list[TriedSize]
    meter: str
    """The one that the table, the chart and `order` follow."""
    budgets: dict[str, int] = {}
    order: float | None = None
    """The power of the size that memory grows with."""
    unmeasured: str | None = None
    guessed: list[str] = []
    """The other input sizes that ortmem guessed, such as `batch=1`. The answer holds only for those."""

    def exit_status(self, records: Sequence[Record]) -> Exit:
        return Exit.UNMEASURED if self.unmeasured else Exit.FINDING if self.largest is None else Exit.OK


def size_of(size: int, record: Record) -> TriedSize | None:
    """None if the trial says nothing of its size: it did not start, or a budget's meter could not be read."""
    result, ending = record.result, record.observed.ending
    tried = TriedSize(size=size, trial=record.id, peak=result.peak if symptoms.ran_through(record) else {})
    over = result.sentences_of("over-budget")
    if over:
        return tried.replace(limit="budget", reason=over[0])
    if ending is None:
        is_blind = result.verdict == "unsupported" or record.trial.budgets.keys() & result.unmeasured.keys()
        return None if is_blind else tried
    is_refused = result.verdict == "error" and ending.during == "run"
    limit = "max-memory" if ending.cause == "over-budget" else "model" if is_refused else _LIMITS.get(result.verdict)
    return tried.replace(limit=limit, reason=result.findings[0]) if limit else None


def bracket(sizes: Sequence[TriedSize]) -> tuple[TriedSize | None, TriedSize | None]:
    """The largest that fits, and the next that does not. A refusal below a size that ran is of that size alone."""
    ran = max((each.size for each in sizes if each.peak), default=0)
    low = max((each for each in sizes if not each.limit), key=lambda each: each.size, default=None)
    above = [each for each in sizes if each.limit and each.size > (low.size if low else 0)]
    above = [each for each in above if each.limit != "model" or each.size > ran]
    return low, min(above, key=lambda each: each.size, default=None)


def next_size(sizes: Sequence[TriedSize], limits: Mapping[str, int], idle: Mapping[str, int], leap: int) -> int | None:
    """None when both sides of the answer are known. `idle` is what each meter holds whatever the size."""
    low, high = bracket(sizes)
    if len(sizes) >= MOST_TRIALS or (low is None and high is None):
        return None
    if low is None:
        assert high
        return max(1, high.size // leap) if high.size > 1 and high.limit != "model" else None
    predicted = _predicted(sizes, limits, idle, low)
    if high is None:
        wanted = min(predicted or leap * low.size, leap**2 * low.size, _LARGEST)
        return _untried(max(wanted, low.size * CLOSE), sizes, low.size, math.inf)
    if high.size <= max(low.size + 1, CLOSE * low.size):
        return None
    if high.limit == "model":
        # A model's longest input is often a power of two, so try that first.
        power = 2 ** (math.ceil(math.log2(high.size)) - 1)
        is_a_power = low.size.bit_count() == 1 and high.size <= 2 * low.size
        predicted = power if power > low.size else low.size + 1 if is_a_power else None
    halvings = math.ceil(math.log2(math.log(high.size / low.size) / math.log(CLOSE)))
    has_stalled = len({bool(each.limit) for each in sizes[-3:]}) == 1 and sizes[-3:][0].size > low.size / 2
    if predicted is None or predicted >= high.size * CLOSE or (has_stalled and MOST_TRIALS - len(sizes) <= halvings):
        return _untried(math.sqrt(low.size * high.size), sizes, low.size, high.size)
    if high.limit != "model":  # near one end, the size that would close the bracket tells more
        predicted = min(max(predicted, low.size * CLOSE), math.ceil(high.size / CLOSE))
    return _untried(predicted, sizes, low.size, high.size)


def order_of_growth(sizes: Sequence[TriedSize], meter: str, idle: Mapping[str, int]) -> float | None:
    """From the largest size that ran, and the largest that is at most four fifths of it, if memory rose at both."""
    risen = _risen(sizes, meter, idle)
    smaller = [each for each in risen if _APART * each[0] <= risen[-1][0]]
    return _power(smaller[-1], risen[-1]) if smaller else None


def size_for_the_order(sizes: Sequence[TriedSize], meter: str, idle: Mapping[str, int]) -> int | None:
    """One more to try, if the search has left only sizes too close together to show how memory grows."""
    risen = _risen(sizes, meter, idle)
    if not risen or len(sizes) >= MOST_TRIALS or order_of_growth(sizes, meter, idle) is not None:
        return None
    largest = risen[-1][0]
    low = max((each.size for each in sizes if each.size * _APART <= largest), default=0)
    if low < largest // _APART**3:
        return _untried(largest / _APART**2, sizes, low, largest / _APART)
    # The smallest size may only show what any run takes, so it counts once a smaller one has taken less.
    return _untried(low / 2, sizes, 0, low) if low == min(each.size for each in sizes) else None


def _predicted(
    sizes: Sequence[TriedSize], limits: Mapping[str, int], idle: Mapping[str, int], low: TriedSize
) -> float | None:
    """Where the first meter reaches its limit, if it goes on as between the two sizes nearest to that."""
    found = []
    for meter, limit in limits.items():
        room = limit - idle.get(meter, 0)
        risen = sorted(_risen(sizes, meter, idle), key=lambda each: abs(math.log(each[1] / max(1, room))))
        apart = [each for each in risen[1:] if not 1 / 1.05 < each[0] / risen[0][0] < 1.05]
        # With one point, the steepest that is usual is the safe guess.
        power = _power(risen[0], apart[0]) if apart else 2
        if risen and power > 0.2 and room > 0:
            found.append(risen[0][0] * (room / risen[0][1]) ** (1 / power))
    return max(low.size, min(found)) if found else None


def _risen(sizes: Sequence[TriedSize], meter: str, idle: Mapping[str, int]) -> list[tuple[int, int]]:
    """Each size that took clearly more than the least, with what it took."""
    peaks = sorted((each.size, each.peak[meter]) for each in sizes if meter in each.peak)
    least = min((peak for _, peak in peaks), default=0)
    return [
        (size, peak - idle.get(meter, 0)) for size, peak in peaks if peak > max(least, idle.get(meter, 0)) + _LEAST_RISE
    ]


def _power(one: tuple[int, int], other: tuple[int, int]) -> float:
    return math.log(other[1] / one[1]) / math.log(other[0] / one[0])


def _untried(wanted: float, sizes: Sequence[TriedSize], low: int, high: float) -> int | None:
    """A whole size between two. Once a model has refused one below a size that ran, only multiples are tried."""
    ran = [each.size for each in sizes if each.peak]
    is_particular = any(each.limit == "model" and each.size < max(ran) for each in sizes)
    unit = min(math.gcd(*ran, 64), 64) if is_particular else 1
    size = max(int(wanted // unit), low // unit + 1) * unit
    size = size if size < high else size - unit
    return size if low < size <= _LARGEST and all(each.size != size for each in sizes) else None
