"""The growth of a JavaScript heap, from what each of its owners held at the checkpoints.

A heap's total has V8's code in it, and one owner's swings can hide another's gains. It is read far more often,
though, so it still tells when the owners gained.
"""

from dataclasses import replace

import numpy as np

from ortmem.analysis.growth.classifier import REST, Growth, classify
from ortmem.analysis.growth.curve import DWARFS, LEAST_GAINS, Curve
from ortmem.schema.meter import ARRAY_BUFFERS, JS_HEAP
from ortmem.schema.meters import METERS
from ortmem.schema.owners import HeapOwners, Owner
from ortmem.util.units import MIB

BEYOND_CODE = 4 * MIB
"""A heap's total that has gained more, steadily, has not gained it all in compiled code."""
_SLOT = 4
"""The bytes that a member takes in its container."""
_FEW_WINDOWS = 5
"""In fewer, a size that swings can rise each time by chance. So it has to rise evenly."""


def of_a_heap(meter: str, total: Growth, heap: HeapOwners | None, read: Curve) -> Growth:
    """`read` is the total's curve. `heap` is None without checkpoints."""
    if heap and heap.steps[-1] < read.steps[-1]:  # the checkpoints ended early, so they can only size a leak
        found = _of_its_owners(meter, heap)
        is_the_same = total.kind == found.kind == "steady" and 0 < DWARFS * (total.rate - found.rate) < total.rate
        return found if is_the_same and METERS[meter].holds_code else of_a_heap(meter, total, None, read)
    if not METERS[meter].holds_code:  # its total has nothing of V8's, and needs the owners only where it swings
        if heap is None or total.is_exact or not read.swing:
            return total
        found = _of_its_owners(meter, heap)
        if total.kind == "steady":
            return found if found.is_exact and 2 * found.rate > total.rate else total
        return found if found.kind == "steady" else replace(total, hides=min(total.hides, found.hides))
    if heap is None:
        return _of_its_total(total, read.span)
    found, totals = _of_its_owners(meter, heap), Curve(np.array(heap.steps), np.array(heap.totals[meter]))
    if total.kind == "steady" and found.kind in ("steady", "unclear"):
        rate = min(total.rate, totals.second_half.rise / totals.second_half.span)
        if 2 * rate > max(total.rate, DWARFS * found.rate):  # the owners have gained that, in too few windows to tell
            return replace(total, rate=rate, rise=totals.rise)
    if found.kind == "unclear" and total.kind in ("flat", "settled"):
        return replace(total, hides=max(total.hides, found.hides))
    return found


def is_bounded(owner: Owner, heap: HeapOwners) -> bool:
    """Whether it has given back most of what it had, and is no large part of what its heap has gained since."""
    totals, sizes = heap.totals[owner.meter], np.array(owner.sizes)
    has_emptied = (2 * sizes < np.maximum.accumulate(sizes)).any()
    is_minor = 2 * (sizes[-1] - sizes[0]) < totals[-1] - totals[0]
    first, second = np.array_split(sizes, 2)  # a leak that changes hands also empties an owner, ever fuller
    return (
        bool(has_emptied and is_minor and second.max() <= 2 * first.max())
        and _of_one(owner, heap.steps).kind != "steady"
    )


def _of_its_total(total: Growth, span: float) -> Growth:
    if total.kind == "steady":
        is_no_code = total.is_exact or total.rate * span > BEYOND_CODE or total.rate >= METERS[JS_HEAP].noise
        return total if is_no_code else Growth("unclear", rise=total.rise)
    may_be_code = span >= REST and total.rise <= min(BEYOND_CODE, span * METERS[JS_HEAP].noise / 2)
    if total.kind == "unclear" and may_be_code:
        return Growth("flat", rise=total.rise, hides=max(0, total.rise) / span)
    return total


def _of_its_owners(meter: str, heap: HeapOwners) -> Growth:
    """All owners together are one more, which shows a leak whose members have no lasting owner."""
    span, totals = heap.steps[-1] - heap.steps[0], heap.totals[meter]
    growths = [_of_one(owner, heap.steps) for owner in heap.owners if owner.meter == meter]
    whole, rise = _of_one(Owner(meter=meter, sizes=totals, counts=[]), heap.steps), totals[-1] - totals[0]
    floor, noise = METERS[meter].leak_floor or 0, METERS[meter].noise
    if steady := [each for each in growths if each.kind == "steady"]:
        # The room of a list that leaks grows by leaps, which may be too few to show as steady.
        rate = sum(each.rate for each in steady)
        is_one_leak = whole.kind == "steady" and whole.rate > rate and (whole.is_exact or whole.rate > rate + floor)
        is_exact, shown_in = all(each.is_exact for each in steady), min(each.shown_in for each in steady)
        return whole if is_one_leak else Growth("steady", rate, rise, is_exact=is_exact, shown_in=shown_in)
    if whole.kind == "steady" and (whole.is_exact or (whole.rate >= floor and rise > noise)):
        return whole
    undecided = [each for each in growths if each.kind == "unclear" and each.rise > 0]
    open_rise = sum(each.rise for each in undecided)
    if min(open_rise, max(rise, *(each.rise for each in undecided), 0)) > max(noise, floor * span):
        return replace(max(undecided, key=lambda each: each.rise), hides=open_rise / span)
    settled = [each for each in growths if each.kind == "settled"]
    hides, filled = open_rise / span, max((each.shown_in for each in settled if each.rise > noise), default=0)
    return Growth("settled" if settled else "flat", rise=rise, hides=hides, shown_in=filled)


def _of_one(owner: Owner, steps: list[int]) -> Growth:
    rise = owner.sizes[-1] - owner.sizes[0]
    if len(steps) <= LEAST_GAINS:
        has_rested = owner.sizes[-1] <= max(owner.sizes[:-1])
        return Growth("settled" if has_rested else "unclear", rise=rise)
    if owner.meter == ARRAY_BUFFERS and owner.counts and not any(owner.counts) and owner.sizes != sorted(owner.sizes):
        return Growth("settled")  # so many buffers are replaced by others of any size
    count = _beyond_chance(owner.counts, steps) if owner.counts else None
    growth = _beyond_chance(owner.sizes, steps, count)
    # A list that gains members all the time, although its room has not grown often enough to show that.
    if count and (count.is_exact or count.rate >= 1) and growth.kind != "steady" and rise >= 0:
        return replace(count, rate=max(rise / (steps[-1] - steps[0]), _SLOT * count.rate), rise=rise)
    return growth


def _beyond_chance(values: list[int], steps: list[int], count: Growth | None = None) -> Growth:
    growth = classify(values, steps=steps, count=count.kind if count else None)
    rates = np.diff(values) / np.diff(steps)
    is_even = len(rates) >= _FEW_WINDOWS or 2 * rates.min() >= rates.max() or (count and count.kind == "steady")
    return (
        Growth("unclear", rise=growth.rise) if growth.kind == "steady" and not (growth.is_exact or is_even) else growth
    )
