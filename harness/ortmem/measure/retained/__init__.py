"""From what a tracer saw in each realm to what was kept there, with source lines, names and ids."""

from collections.abc import Mapping, Sequence

from ortmem.analysis.causes.blame import Leak
from ortmem.measure.retained import allocations
from ortmem.measure.retained.groups import groups_of
from ortmem.measure.retained.holders import name_holder
from ortmem.measure.retained.traces import RealmTrace
from ortmem.schema.causes import Retained, is_own


async def kept_in(traces: Sequence[RealmTrace], leaks: Sequence[Leak], steps: int, steps_done: float) -> list[Retained]:
    """Those with one id share a group. `steps` were traced, and `steps_done` came before them."""
    groups: dict[str | None, int] = {}
    merged: dict[object, Retained] = {}
    for trace in traces:
        expected = {leak.meter: leak.rate * steps for leak in leaks if leak.place.source == trace.source}
        for kept in await _kept_in_one(trace, expected, steps, steps_done):
            group = groups.setdefault(kept.id, len(groups))
            key = len(merged) if kept.is_exact else (kept.source, kept.meter, group)
            merged[key] = _together(merged[key], kept) if key in merged else kept.replace(group=group)
    return list(merged.values())


async def _kept_in_one(
    trace: RealmTrace, expected: Mapping[str, float], steps: int, steps_done: float
) -> list[Retained]:
    found = [*await allocations.things(trace), *await allocations.objects(trace)]
    found = allocations.without_level_ones(allocations.with_newest_handed_over(found, steps), expected)
    found = allocations.with_slots(found, trace, steps)
    own = {each.holder for each in found if is_own(each.kept) and not each.kept.package}
    holders = {
        number: await name_holder(trace, holder, has_own_entries=number in own)
        for number, holder in (trace.heap.holders.items() if trace.heap else ())
        if any(each.holder == number for each in found)
    }
    faults = groups_of(found, list(allocations.lists(trace)), holders, steps)
    described = [kept for fault in faults for kept in fault.described(steps, steps_done)]
    return [await allocations.with_written_selector(kept, trace.code) for kept in described]


def _together(first: Retained, more: Retained) -> Retained:
    """What is counted is the kind of thing that has the most bytes."""
    larger, smaller = sorted((first, more), key=lambda each: -each.size)
    same = smaller if smaller.what == larger.what or not larger.size else smaller.replace(count=0)
    return allocations.joined(larger, same).replace(group=first.group)
