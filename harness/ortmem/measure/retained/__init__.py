"""Turns what the tracer saw in each realm into `Retained` records, with source lines, names and ids."""

from collections.abc import Mapping, Sequence

from ortmem.analysis.causes.blame import Leak
from ortmem.measure.retained import allocations
from ortmem.measure.retained.groups import groups_of
from ortmem.measure.retained.holders import name_holder
from ortmem.measure.retained.traces import RealmTrace
from ortmem.schema.causes import Retained, is_own


async def retained_in(
    traces: Sequence[RealmTrace], leaks: Sequence[Leak], steps: int, steps_done: float
) -> list[Retained]:
    """Records with the same id share a group. `steps` were traced, and `steps_done` came before them."""
    groups: dict[str | None, int] = {}
    merged: dict[object, Retained] = {}
    for trace in traces:
        expected = {leak.meter: leak.rate * steps for leak in leaks if leak.place.source == trace.source}
        for retained in await _retained_in_realm(trace, expected, steps, steps_done):
            group = groups.setdefault(retained.id, len(groups))
            key = len(merged) if retained.is_exact else (retained.source, retained.meter, group)
            merged[key] = _merged(merged[key], retained) if key in merged else retained.replace(group=group)
    return list(merged.values())


async def _retained_in_realm(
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
    leak_groups = groups_of(found, list(allocations.lists(trace)), holders, steps)
    described = [retained for leak_group in leak_groups for retained in leak_group.described(steps, steps_done)]
    return [await allocations.with_written_selector(retained, trace.code) for retained in described]


def _merged(first: Retained, more: Retained) -> Retained:
    """Merge two records. The count is that of the kind of object with the most bytes."""
    larger, smaller = sorted((first, more), key=lambda each: -each.size)
    same = smaller if smaller.what == larger.what or not larger.size else smaller.replace(count=0)
    return allocations.joined(larger, same).replace(group=first.group)
