"""A JavaScript heap is judged by what its owners hold at the checkpoints. The real observer steps a simulated heap."""

import asyncio
import json
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from pytest import approx

from ortmem.analysis.causes.heap import parser
from ortmem.analysis.causes.heap.census import Census
from ortmem.analysis.growth.classifier import Growth
from ortmem.analysis.growth.small_leaks import small_leaks_of_their_own
from ortmem.analysis.growth.trends import Place, steady_at
from ortmem.analysis.verdict.judge import judge
from ortmem.analysis.verdict.rules import Rules
from ortmem.measure.observer import Observer
from ortmem.measure.processes import Processes
from ortmem.measure.subject import Gauges, Notes, Subject
from ortmem.schema.causes import Trace
from ortmem.schema.record import Reading
from ortmem.util.units import KIB, MIB

BURSTS = [14720, 5292, 5152, 13180, -12, 12, 6640, 2592, 984, 76, 2028, 102604, 2660, 84, 2576, 36]
CODE = np.random.default_rng(0).choice(BURSTS, 1040).cumsum()
"""What V8 added to the heap of a clean React application in a step, but going on for ever."""


class Heap(Gauges, Subject):
    """Each owner is a function of the step, which gives the sizes of its objects."""

    def __init__(self, owners, meter, size):
        self.owners, self.meter, self.size = owners, meter, size
        self.step, self.snapshots, self.gauges, self.processes = 0, [], self, Processes()

    async def start(self, mark):
        pass

    finish = start

    async def run_steps(self, stretch, recorder):
        self.step = stretch.first

    async def read(self, *, collect=True):
        values = {"js_heap": self.size + int(CODE[self.step]) // 4, "array_buffers": 0}
        values[self.meter] += sum(sum(owner(self.step)) for owner in self.owners)
        return Reading(values={"page": values if collect else {}})

    async def read_allocators(self):
        return Reading(values={}, allocators={"renderer": {"footprint": 100 * MIB}})

    async def census(self, source):
        self.snapshots.append(self.step)
        held, count = [owner(self.step) for owner in self.owners], len(self.owners)
        sizes = dict.fromkeys(("js_heap", "array_buffers"), np.zeros(count, np.int64))
        sizes[self.meter] = np.array([sum(each) for each in held], np.int64)
        return Census(np.arange(count), sizes, np.array([len(each) for each in held]), np.zeros(count, bool))

    async def notes(self):
        return Notes()


@pytest.fixture
def judged(make_trial):
    def run(*owners, meter="js_heap", size=3 * MIB, **fields):
        heap = Heap([lambda _: [100], *owners], meter, size)
        return asyncio.run(Observer(heap, make_trial(**fields), None).run({})).result, heap.snapshots

    return run


def results(seed, most=MIB):
    """A few results of random number and size, which each step replaces."""
    return lambda step: (
        (random := np.random.default_rng([seed, step])).integers(1, most, random.integers(1, 9)).tolist()
    )


@pytest.mark.parametrize(("steps", "snapshots"), [(3, 0), (20, 3), (None, 5)])
def test_compiled_code_is_no_leak_and_takes_few_snapshots(judged, steps, snapshots):
    result, taken = judged(steps=steps)
    assert (result.verdict, len(taken)) == ("clean", snapshots)


@pytest.mark.parametrize(
    ("steps", "size"), [*product([3, 12], [2 * KIB, 64 * KIB]), *product([16, 40, None], [16, 256, 2 * KIB, 64 * KIB])]
)
def test_a_leak_of_any_size_is_sized_exactly_beside_it(judged, steps, size):
    result, _ = judged(lambda step: [size] * step, steps=steps)
    assert result.leaks == {"js_heap": approx(size, rel=0.001)}


@pytest.mark.parametrize("seed", range(12))
@pytest.mark.parametrize("meter", ["js_heap", "array_buffers"])
def test_results_that_come_and_go_are_no_leak_and_hide_none(judged, meter, seed):
    steps = [16, 24, 40, None][seed % 4]
    assert judged(results(seed), meter=meter, steps=steps)[0].verdict != "leak"
    assert judged(results(seed), lambda step: [512] * step, meter=meter, steps=steps)[0].leaks == {meter: 512}


@pytest.mark.parametrize("entries", [14, 35, 100, 220])
@pytest.mark.parametrize("size", [100, 64 * KIB])
def test_a_cache_that_fills_is_clean_by_default(judged, entries, size):
    assert judged(lambda step: [size] * min(step, entries))[0].verdict == "clean"


@pytest.mark.parametrize(("period", "size"), [(3, 200), (8, 200), (20, 200), (3, MIB), (8, 8 * KIB), (40, 64 * KIB)])
def test_a_leak_in_some_steps_is_found_by_default(judged, period, size):
    assert judged(lambda step: [size] * (step // period))[0].leaks == {"js_heap": approx(size / period, rel=0.2)}


def test_a_heap_that_grows_fast_is_judged_by_its_total_and_spared_the_snapshots(judged):
    result, taken = judged(lambda step: [MIB] * step)
    assert (result.leaks, taken[-1] < 16) == ({"js_heap": approx(MIB, rel=0.01)}, True)


def test_a_heap_past_the_limit_gets_no_snapshot_and_the_verdict_says_so(judged):
    result, taken = judged(size=200 * MIB, steps=20)
    assert (taken, result.verdict, "large-heap" in [each.code for each in result.finding_data]) == ([], "clean", True)
    assert judged(lambda step: [8 * KIB] * step, size=200 * MIB)[0].verdict == "leak"


def test_a_leak_whose_snapshots_have_stopped_is_still_sized_without_the_code(judged):
    result, taken = judged(lambda step: [32 * KIB] * step)
    assert (result.leaks, taken[-1] < 200) == ({"js_heap": 32 * KIB}, True)


def test_a_table_whose_free_places_rise_by_chance_is_no_leak(make_trial, make_observed):
    """As it was measured in the page of ort-web's proxy worker."""
    sizes, counts = [0, 0, 0, 224, 224, 224, 224], [0, 0, 0, 1, 7, 9, 15]
    owners = [{"meter": "js_heap", "sizes": sizes, "counts": counts}]
    heap = {"source": "page", "steps": [9, 11, 27, 155, 163, 227, 265], "totals": {"js_heap": sizes}, "owners": owners}
    assert judge(make_trial(), make_observed(266, heaps=[heap])).verdict == "clean"


def test_large_gains_that_no_checkpoint_saw_are_not_taken_for_code(judged):
    result, _ = judged(lambda step: [MIB] * (step > 11) + [MIB // 2] * (step > 15), steps=8)
    assert result.verdict == "inconclusive"


def snapshot_text(nodes):
    meta = {"node_fields": ["type", "id", "edge_count"], "edge_fields": ["type", "to_node"]}
    header = json.dumps({"meta": meta, "node_count": nodes, "edge_count": 1})
    rows = "\n,".join(f"{each % 7},{1000 * each},0" for each in range(nodes))
    return f'{{"snapshot":{header},\n"nodes":[{rows}\n],\n"edges":[2,3\n],\n"strings":["]",\n"é"]}}'.encode()


@given(st.integers(1, 60), st.integers(1, 300))
def test_a_snapshot_reads_the_same_however_it_is_cut(nodes, length):
    reader, text = parser.SnapshotParser(), snapshot_text(nodes)
    for start in range(0, len(text), length):
        reader.feed(text[start : start + length])
    snapshot = reader.finish()
    assert snapshot.nodes["id"].tolist() == [1000 * each for each in range(nodes)]
    assert (snapshot.edges["to_node"].tolist(), snapshot.rest) == ([3], {"strings": ["]", "é"]})


def test_a_snapshot_past_the_limit_is_refused_at_its_first_piece(monkeypatch):
    monkeypatch.setattr(parser, "MOST_NODES", 10)
    with pytest.raises(parser.TooLargeError, match="has 11 nodes, and ortmem reads at most 10"):
        parser.SnapshotParser().feed(snapshot_text(11)[:200])


@pytest.mark.parametrize(("buffers", "kind"), [(12, "steady"), (4096, "flat")])
def test_a_few_objects_are_part_of_another_leak_only_if_that_is_larger(make_trial, buffers, kind):
    rates = {"js_heap": 350, "array_buffers": buffers, "listeners": 1}
    found = {meter: steady_at({Place("page"): Growth("steady", rate)}) for meter, rate in rates.items()}
    assert small_leaks_of_their_own(found, Trace(steps=0), Rules.for_trial(make_trial(), {})).kind == kind
