"""Classifies the growth of a JavaScript heap from what each of its owners held at the checkpoints.

An owner is a kind of object under one retainer path: see `analysis/causes/heap/census.py`. The heap's total size is not
enough, because it includes V8's compiled code, and one owner's swings can hide another's gains. But the total is
sampled far more often than the owners are, so it still shows when they gained.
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
"""Compiled code cannot explain steady growth of a heap's total by more than this."""
_SLOT_BYTES = 4
"""The bytes that a member takes in its container."""
_MIN_WINDOWS_FOR_UNEVEN_GROWTH = 5
"""With fewer windows than this, a swinging size can rise in each by chance, so the rises must also be even."""


def of_a_heap(meter: str, total: Growth, heap: HeapOwners | None, total_curve: Curve) -> Growth:
    """Combine the classification of a heap's total with those of its owners.

    `total` classifies the curve `total_curve`. `heap` is None if no checkpoints were taken.
    """
    # The checkpoints ended early, so they can refine a leak's rate but cannot decide whether there is a leak.
    if heap and heap.steps[-1] < total_curve.steps[-1]:
        by_owners = _classify_by_owners(meter, heap)
        is_the_same = (
            total.kind == by_owners.kind == "steady" and 0 < DWARFS * (total.rate - by_owners.rate) < total.rate
        )
        return by_owners if is_the_same and METERS[meter].holds_code else of_a_heap(meter, total, None, total_curve)
    # This meter includes no compiled code, so the owners are needed only if its total swings.
    if not METERS[meter].holds_code:
        if heap is None or total.is_exact or not total_curve.swing:
            return total
        by_owners = _classify_by_owners(meter, heap)
        if total.kind == "steady":
            return by_owners if by_owners.is_exact and 2 * by_owners.rate > total.rate else total
        return by_owners if by_owners.kind == "steady" else replace(total, hides=min(total.hides, by_owners.hides))
    if heap is None:
        return _classify_by_total(total, total_curve.span)
    by_owners, totals = _classify_by_owners(meter, heap), Curve(np.array(heap.steps), np.array(heap.totals[meter]))
    if total.kind == "steady" and by_owners.kind in ("steady", "unclear"):
        rate = min(total.rate, totals.second_half.rise / totals.second_half.span)
        # The checkpoints confirm the total's growth, though they are too few to show which owner has it.
        if 2 * rate > max(total.rate, DWARFS * by_owners.rate):
            return replace(total, rate=rate, rise=totals.rise)
    if by_owners.kind == "unclear" and total.kind in ("flat", "settled"):
        return replace(total, hides=max(total.hides, by_owners.hides))
    return by_owners


def is_bounded(owner: Owner, heap: HeapOwners) -> bool:
    """Whether an owner behaves like a buffer: it has emptied at some point, and is a minor part of the growth."""
    totals, sizes = heap.totals[owner.meter], np.array(owner.sizes)
    has_emptied = (2 * sizes < np.maximum.accumulate(sizes)).any()
    is_minor = 2 * (sizes[-1] - sizes[0]) < totals[-1] - totals[0]
    # A leak that moves between owners also empties each of them, but they are fuller every time.
    first, second = np.array_split(sizes, 2)
    return (
        bool(has_emptied and is_minor and second.max() <= 2 * first.max())
        and _classify_owner(owner, heap.steps).kind != "steady"
    )


def _classify_by_total(total: Growth, span: float) -> Growth:
    if total.kind == "steady":
        is_no_code = total.is_exact or total.rate * span > BEYOND_CODE or total.rate >= METERS[JS_HEAP].noise
        return total if is_no_code else Growth("unclear", rise=total.rise)
    may_be_code = span >= REST and total.rise <= min(BEYOND_CODE, span * METERS[JS_HEAP].noise / 2)
    if total.kind == "unclear" and may_be_code:
        return Growth("flat", rise=total.rise, hides=max(0, total.rise) / span)
    return total


def _classify_by_owners(meter: str, heap: HeapOwners) -> Growth:
    """Classify each owner, and also their sum, which reveals a leak whose objects move from owner to owner."""
    span, totals = heap.steps[-1] - heap.steps[0], heap.totals[meter]
    growths = [_classify_owner(owner, heap.steps) for owner in heap.owners if owner.meter == meter]
    whole, rise = _classify_owner(Owner(meter=meter, sizes=totals, counts=[]), heap.steps), totals[-1] - totals[0]
    floor, noise = METERS[meter].leak_floor or 0, METERS[meter].noise
    if steady := [each for each in growths if each.kind == "steady"]:
        # A leaking list's backing store grows in leaps, which may be too few to show as steady. The sum includes them.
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


def _classify_owner(owner: Owner, steps: list[int]) -> Growth:
    rise = owner.sizes[-1] - owner.sizes[0]
    if len(steps) <= LEAST_GAINS:
        has_rested = owner.sizes[-1] <= max(owner.sizes[:-1])
        return Growth("settled" if has_rested else "unclear", rise=rise)
    if owner.meter == ARRAY_BUFFERS and owner.counts and not any(owner.counts) and owner.sizes != sorted(owner.sizes):
        return Growth("settled")  # a fixed number of buffers, which are replaced by others of varying size
    count = _classify_cautiously(owner.counts, steps) if owner.counts else None
    growth = _classify_cautiously(owner.sizes, steps, count)
    # A list that keeps gaining members leaks, even if its backing store has not grown often enough to show it.
    if count and (count.is_exact or count.rate >= 1) and growth.kind != "steady" and rise >= 0:
        return replace(count, rate=max(rise / (steps[-1] - steps[0]), _SLOT_BYTES * count.rate), rise=rise)
    return growth


def _classify_cautiously(values: list[int], steps: list[int], count: Growth | None = None) -> Growth:
    growth = classify(values, steps=steps, count=count.kind if count else None)
    rates = np.diff(values) / np.diff(steps)
    is_even = (
        len(rates) >= _MIN_WINDOWS_FOR_UNEVEN_GROWTH
        or 2 * rates.min() >= rates.max()
        or (count and count.kind == "steady")
    )
    return (
        Growth("unclear", rise=growth.rise) if growth.kind == "steady" and not (growth.is_exact or is_even) else growth
    )
