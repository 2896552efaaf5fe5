"""Which allocations are one fault."""

import pytest

from ortmem.analysis.causes.heap.growth import HeapGrowth
from ortmem.analysis.causes.heap.holders import Holder
from ortmem.measure.retained.allocations import Allocations, with_slots, without_level_ones
from ortmem.measure.retained.groups import groups_of
from ortmem.measure.retained.holders import Named
from ortmem.measure.retained.traces import RealmTrace, Watch
from ortmem.schema.causes import Retained, SourceLine

STEPS = 3


@pytest.mark.parametrize(
    ("meter", "line", "entries_a_step", "package", "is_one"),
    [
        ("sessions", 8, 1, "ort", True),
        ("sessions", 9, 1, "ort", False),
        ("sessions", 8, 5, "ort", False),
        ("sessions", 8, 1, "another", False),
        ("timers", 8, 1, "ort", False),
    ],
)
def test_a_librarys_list_of_sessions_is_a_part_of_their_leak(meter, line, entries_a_step, package, is_one):
    def at(number):
        return SourceLine(function="embed", file="main.js", line=number, code="create()")

    counts = {"source": "page", "steps": {1, 2, 3}, "count": STEPS}
    session = Retained(meter=meter, what="InferenceSession", made_at=[at(8)], package="ort", is_exact=True, **counts)
    entry = Retained(meter="js_heap", what="Array", size=750, **counts)
    watch = Watch(None, [], [30 + entries_a_step * step for step in range(5)], None, is_same=False)
    holder = Named({"id": "ort#list", "keeper": package, "kept_at": at(line)}, watch)

    faults = groups_of([Allocations(entry, 1), Allocations(session, None)], [], {1: holder}, STEPS)
    keepers = [kept.keeper for fault in faults for kept in fault.described(STEPS, 30)]
    assert (len(faults), keepers) == ((1, [None, None]) if is_one else (2, [package, None]))


@pytest.mark.parametrize(("sizes", "recurs"), [([20, 30, 40, 50, 60, 70], True), ([20, 30, 40, 3, 13, 23], False)])
def test_a_buffer_that_empties_while_it_is_watched_is_no_cause(sizes, recurs):
    holder = Holder(node=1, id=1, store_bytes=400)
    heap = HeapGrowth([], {}, [], {1: holder}, {}, ({}, {}), set())
    watch = Watch(holder, [], sizes, None, is_same=False)
    newest = Retained(meter="array_buffers", what="Float32Array", source="page", steps={STEPS}, count=1, size=2048)

    found = with_slots([Allocations(newest, 1)], RealmTrace("page", None, [], {}, heap, watches=[watch]), STEPS)
    assert {each.kept.recurs(STEPS) for each in found} == {recurs}


def test_what_gained_nothing_in_the_measured_steps_is_blamed_only_if_nothing_else_is_seen():
    def seen(meter, *, is_level):
        return Allocations(
            Retained(meter=meter, what="a", source="page", steps={1, 2, 3}, count=3), 1, is_level=is_level
        )

    leak, buffer = seen("array_buffers", is_level=False), seen("array_buffers", is_level=True)
    passed_through = seen("js_heap", is_level=True)
    assert without_level_ones([leak, buffer, passed_through], {}) == [leak, passed_through]
    more_than_the_leak_has = {leak.kept.meter: 3 * leak.kept.count}
    assert without_level_ones([leak, buffer], more_than_the_leak_has) == [leak, buffer]
