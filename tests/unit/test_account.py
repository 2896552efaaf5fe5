"""The account of the browser's processes, compiled code, and what an allowance covers."""

import pytest
from pytest import approx

from ortmem.analysis.tab.parts import parts_of
from ortmem.analysis.tab.peaks import peaks_of
from ortmem.analysis.verdict.judge import judge
from ortmem.schema.app_trial import App, AppTrial
from ortmem.schema.inventory import Inventory
from ortmem.schema.record import Observed, Sample
from ortmem.util.units import KIB, MIB

PHASES = [("setup", 1), ("step", 2), ("step", 3), ("idle", 30)]


@pytest.fixture
def accounted(make_trial, make_observed):
    """256 steps with a dump after every 64th, in which each allocator is a function of the step."""

    def run(allocators, *, process="renderer", meters=None, facts=(), **fields):
        observed = make_observed(266, meters=meters, facts=dict.fromkeys(facts, ""))
        samples = []
        for sample in observed.samples:
            sizes = {"footprint": 500 * MIB, "malloc": MIB} | {
                name: size(sample.step) for name, size in allocators.items()
            }
            dump = {"renderer": {"footprint": MIB, "malloc": MIB}, process: sizes} if sample.step % 64 == 9 else {}
            samples.append(sample.model_copy(update={"allocators": dump}))
        return judge(make_trial(**fields), observed.model_copy(update={"samples": samples}))

    return run


@pytest.mark.parametrize(
    ("allocator", "size", "is_leak"),
    [("malloc", 64 * KIB, True), ("malloc", 48 * KIB, False), ("footprint", MIB, True), ("footprint", MIB // 2, False)],
)
def test_the_floors(accounted, allocator, size, is_leak):
    result = accounted({allocator: lambda step: size * step}, process="GPU")
    assert (result.verdict, result.leaks) == (("leak", {"unexplained": size}) if is_leak else ("clean", {}))
    assert ("The GPU process grows" in result.findings[0]) == is_leak


@pytest.mark.parametrize(
    "malloc",
    [lambda step: MIB * min(step, 100), lambda step: 16 * MIB * (step > 100), lambda step: MIB * int(step**0.3)],
)
def test_growth_that_is_not_steady_is_no_leak(accounted, malloc):
    assert accounted({"malloc": malloc}).verdict == "clean"


def test_growth_in_the_last_steps_only_is_not_clean(accounted):
    result = accounted({"malloc": lambda step: MIB * max(0, step - 220)})
    assert (result.verdict, "The renderer process grew by 45.0 MiB" in result.findings[0]) == ("inconclusive", True)


def test_only_what_the_compiler_reports_is_put_down_to_it(accounted):
    compiling = {"compiler": lambda step: MIB * step, "malloc": lambda step: 5 * MIB * step // 4}
    assert accounted(compiling).verdict == "clean"
    assert accounted({"malloc": compiling["malloc"]}).verdict == "leak"
    assert accounted(compiling | {"malloc": lambda step: 7 * MIB * step // 4}).verdict == "inconclusive"
    assert accounted(compiling | {"malloc": lambda step: 6 * MIB * step}).leaks == {"unexplained": 5 * MIB}
    assert accounted(compiling | {"partition_alloc": lambda step: MIB * step}).leaks == {"unexplained": MIB}


def test_what_a_busy_compiler_could_hide_is_in_the_stated_floor(accounted):
    result = accounted({"compiler": lambda _: 2000 * MIB, "malloc": lambda _: 2100 * MIB})
    (floors,) = [each.figures for each in result.finding_data if each.code == "account-floors"]
    assert (result.verdict, floors["footprint"]) == ("clean", approx(MIB + 0.35 * 2000 * MIB / 256))


def test_a_meter_explains_only_the_allocator_that_it_lies_in(accounted):
    meters = {"array_buffers": lambda step: MIB * step}
    assert accounted({"partition_alloc": lambda step: MIB * step}, meters=meters).leaks == {"array_buffers": MIB}
    assert accounted({"blob_storage": lambda step: MIB * step}, meters=meters).leaks["unexplained"] == MIB


@pytest.mark.parametrize(
    ("fields", "process", "verdict"),
    [
        ({"provider": "webgpu"}, "renderer", "leak"),
        ({"reload": True}, "renderer", "inconclusive"),
        ({}, "network", "leak"),
    ],
)
def test_no_kind_of_trial_or_process_is_exempt(accounted, fields, process, verdict):
    growing = {"malloc": lambda step: 5 * MIB * step}
    results = [accounted(each, process=process, facts=["gpu_device"], **fields) for each in (growing, {})]
    assert [result.verdict for result in results] == [verdict, "clean"]


@pytest.mark.parametrize(("process", "verdict"), [("GPU", "clean"), ("browser", "leak")])
def test_the_gpu_process_may_set_itself_up_during_a_short_trial(make_trial, make_observed, process, verdict):
    def dumped(sample):
        growing = {"footprint": 20 * MIB, "malloc": 5 * MIB + 110 * KIB * sample.step}
        dump = {"renderer": {"footprint": MIB, "malloc": MIB}, process: growing}
        return sample.replace(allocators=dump if sample.step in (9, 15, 22, 29) else {})

    observed = make_observed(30)
    assert judge(make_trial(), observed.replace(samples=list(map(dumped, observed.samples)))).verdict == verdict


@pytest.mark.parametrize(("scale", "leaks"), [(1, False), (6, True)])
def test_v8s_tables_for_optimised_wasm_are_no_leak_in_a_short_trial(make_trial, make_observed, scale, leaks):
    gained = {9: 0, 15: 541, 22: 1693, 29: 2131}  # KiB, as measured on ort-web 1.23.2

    def dumped(sample):
        malloc = 36 * MIB + scale * KIB * gained.get(sample.step, 0)
        dump = {"renderer": {"footprint": 100 * MIB, "malloc": malloc, "compiler": 84 * KIB}}
        return sample.replace(allocators=dump if sample.step in gained else {})

    observed = make_observed(30)
    assert bool(judge(make_trial(), observed.replace(samples=list(map(dumped, observed.samples)))).leaks) == leaks


def test_a_gpu_driver_is_judged_by_what_it_uses_and_not_by_what_it_reserves(accounted):
    def verdict(allocator):
        growing = {allocator: lambda step: 5 * MIB * step}
        return accounted(growing, process="GPU", facts=["gpu_device"], provider="webgpu").verdict

    assert [verdict("malloc"), verdict("footprint")] == ["clean", "leak"]


@pytest.mark.parametrize(
    ("steps", "size", "facts", "verdict"),
    [
        (30, 5 * MIB, [], "leak"),
        (30, 5 * MIB, ["compiler_busy"], "inconclusive"),
        (250, 5 * MIB, ["compiler_busy"], "leak"),
        (14, 5 * MIB, [], "inconclusive"),
        (14, 100 * KIB, [], "clean"),
    ],
)
def test_footprints_alone_and_two_dumps_alone_are_judged_too(make_trial, make_observed, steps, size, facts, verdict):
    observed = make_observed(steps, facts=dict.fromkeys(facts, ""))
    samples = [
        each.model_copy(update={"allocators": each.allocators and {"renderer": {"footprint": size * each.step}}})
        for each in observed.samples
    ]
    assert judge(make_trial(), observed.model_copy(update={"samples": samples})).verdict == verdict


@pytest.mark.parametrize(("size", "verdict"), [(5 * MIB, "inconclusive"), (MIB // 2, "clean")])
def test_a_process_that_grows_in_another_engine_is_not_clean(make_trial, make_observed, size, verdict):
    observed = make_observed(meters={"renderer_rss": lambda step: size * step})
    samples = [each.model_copy(update={"allocators": {}}) for each in observed.samples]
    assert judge(make_trial(engine="firefox"), observed.model_copy(update={"samples": samples})).verdict == verdict


@pytest.mark.parametrize(
    ("allowed", "growing", "is_expected"),
    [
        ({"array_buffers": 2000}, {"array_buffers": 1536, "listeners": 1}, True),
        ({"array_buffers": 2000}, {"listeners": 1}, False),
        ({"array_buffers": 2000, "listeners": 1}, {"array_buffers": 1536, "listeners": 2}, False),
        ({"js_heap": MIB}, {"js_heap": 9000, "frames": 1, "dom_nodes": 7, "listeners": 1}, True),
        ({"js_heap": MIB}, {"js_heap": 9000, "image_bitmaps": MIB}, False),
        (
            {"workers": 1, "wasm_live": MIB},
            {"workers": 1, "wasm_live": 9000, "wasm_memories": 1, "wasm_size": MIB},
            True,
        ),
    ],
)
def test_an_allowed_or_expected_leak_covers_the_same_memory_under_a_new_meter(
    make_trial, make_observed, allowed, growing, is_expected
):
    observed = make_observed(meters={name: lambda step, size=size: size * step for name, size in growing.items()})
    assert judge(make_trial().excusing(allowed, [], explains=False), observed).expected == is_expected
    if "listeners" not in allowed:
        assert judge(make_trial(expect={"verdict": "leak", "leaks": list(allowed)}), observed).expected == is_expected


def test_a_run_too_short_for_one_meter_says_what_it_did_establish(make_trial, make_observed):
    result = judge(make_trial(), make_observed(12, meters={"js_heap": lambda step: 40 * KIB * step}))
    assert "there was no growth in live wasm memory." in " ".join(result.findings)


def test_growth_beside_a_pile_of_unknown_size_is_not_clean(accounted):
    result = accounted({"malloc": lambda step: MIB * step}, meters={"webnn_tensors": lambda step: step})
    assert (result.verdict, "the things that pile up" in result.findings[0]) == ("inconclusive", True)


def test_without_dumps_nothing_is_clean(make_trial, make_observed):
    observed = make_observed()
    samples = [each.model_copy(update={"allocators": {}}) for each in observed.samples]
    assert judge(make_trial(), observed.model_copy(update={"samples": samples})).verdict == "inconclusive"


@pytest.mark.parametrize("buffers", [MIB, 600 * MIB])
def test_the_parts_never_exceed_their_process(buffers):
    """An ArrayBuffer that was never written to takes no memory."""
    values = {"page": {"array_buffers": buffers, "js_heap": 2 * MIB}, "process": {"renderer_rss": 500 * MIB}}
    parts = parts_of(Observed(samples=[Sample(step=0, phase="step", time=0, values=values)]))
    sizes = {part.kind: part.bytes for part in parts}
    assert (sum(sizes.values()), sizes["js-heap"]) == (500 * MIB, 2 * MIB)
    assert sizes["array-buffers"] == min(buffers, 498 * MIB)


@pytest.mark.parametrize(
    ("process", "allocator"), [("renderer", "partition_alloc"), ("renderer", "footprint"), ("GPU", "malloc")]
)
def test_traffic_excuses_no_growth_where_ortmem_keeps_none_of_it(accounted, process, allocator):
    result = accounted(
        {allocator: lambda step: MIB * step}, process=process, meters={"traffic": lambda step: MIB * step}
    )
    assert (result.verdict, result.leaks) == ("leak", {"unexplained": MIB})


@pytest.mark.parametrize(
    ("process", "allocator", "size", "is_leak"),
    [
        ("renderer", "partition_alloc", MIB // 2, False),
        ("renderer", "partition_alloc", MIB, True),
        ("renderer", "malloc", MIB // 2, True),
        ("browser", "blob_storage", MIB // 2, True),
    ],
)
def test_what_a_tests_playwright_may_keep_is_a_stated_floor_there_alone(accounted, process, allocator, size, is_leak):
    kept = {"kept_traffic": lambda step: MIB // 2 * step}
    result = accounted({allocator: lambda step: size * step}, process=process, meters=kept)
    floors = [each.figures["growth"] for each in result.finding_data if each.code == "kept-traffic"]
    assert (result.leaks, floors) == (({"unexplained": size}, []) if is_leak else ({}, [size]))


def test_much_traffic_hides_no_more_than_the_browser_keeps(accounted):
    loading = {"kept_traffic": lambda step: 23 * MIB * step}
    assert accounted({"partition_alloc": lambda step: 5 * MIB * step}, meters=loading).verdict == "leak"


@pytest.mark.parametrize(("at", "during"), [(0.5, "loading"), (2.5, "later step"), (5, "idle phase")])
def test_a_peak_is_placed_in_its_phase(at, during):
    samples = [Sample(step=0, phase=phase, time=time, values={}) for phase, time in PHASES]
    observed = Observed(samples=samples, inventory=Inventory(resident=[(0, MIB), (at, 100 * MIB)]))
    assert [peak.during for peak in peaks_of(observed, {})] == [during]


def test_a_second_ort_web_that_never_runs_is_not_spoken_of(make_observed):
    """vad-web brings one along in its bundle."""
    facts = {"ort_version:1.20.1": "", "ort_version:1.31.1": "", "wasm_versions": "1.2.3 1.31.1", "session": ""}
    result = judge(AppTrial(app=App(address="dist"), scenario="app"), make_observed(facts=facts))
    assert [each.figures["version"] for each in result.finding_data if each.code == "ort-version"] == ["1.31.1"]
