"""Ceilings, peaks, crashes and hangs."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

import ortmem
from applications import write_site
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings
from ortmem.measure.runner import Runner
from ortmem.schema.refs import BuildRef
from ortmem.util.background import run_blocking
from ortmem.util.units import GIB, MIB
from support import PAGES, browser_processes, codes, found, save_model, slow, survivors

SPIKING = "1.20.0-dev.20240821-009209e016"


@pytest.fixture
def dying(measure):
    """A trial that goes wrong, and the check that the one after it still runs."""

    def run(how, **more):
        scenarios = [PAGES / "dying.mjs", PAGES / "noisy.mjs"]
        result, following = measure(scenario=scenarios, params={"how": how}, steps=5, **more)
        assert following["verdict"] == "clean"
        assert result["final"]["js_heap"] > 0
        return result

    return run


@pytest.mark.parametrize(
    ("version", "size", "sessions"),
    [("1.12.1", 2**31, 27), slow("1.13.1", 4_294_901_760, 60)],
)
@pytest.mark.replayed
def test_ceiling(measure, version, size, sessions):
    (result,) = measure(scenario="ceiling", ort=version, max_memory="6GiB")
    assert (result["verdict"], result["expected"], result["error"]) == ("out-of-memory", True, "std::bad_alloc")
    assert result["final"]["wasm_size"] == size
    assert result["final"]["sessions"] == approx(sessions, abs=1)
    assert found(result, "sessions-fitted", sessions=result["final"]["sessions"])


@pytest.mark.slow
def test_the_newest_ceiling_is_half_holes(measure):
    (result,) = measure(scenario="ceiling", max_memory="6GiB")
    assert result["verdict"] == "out-of-memory"
    assert result["final"]["sessions"] == approx(33, abs=1)
    assert result["final"]["wasm_free"] == approx(1950 * MIB, rel=0.05)


@pytest.mark.slow
def test_without_prepacking_more_sessions_of_a_large_model_fit(measure, tmp_path):
    names = ["x", *(f"h{layer}" for layer in range(83)), "y"]
    nodes = [helper.make_node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(84)]
    weights = [numpy_helper.from_array(np.full((1024, 1024), i, np.float32), f"w{i}") for i in range(84)]
    values = ([(name, TensorProto.FLOAT, [1, 1024])] for name in "xy")
    model = save_model(tmp_path / "352MB.onnx", nodes, *values, weights)
    fitted = [
        measure(model, scenario="ceiling", options={"disable_prepacking": off}, max_memory="8GiB")[0]["final"]
        for off in ("0", "1")
    ]
    assert [final["sessions"] for final in fitted] == approx([6, 10], abs=1)


@pytest.mark.slow
def test_compile_spike_is_stopped(measure):
    spiking, healthy = measure(scenario="compile-spike", ort=[SPIKING, "1.19.2"], max_memory="1.5GiB", steps=20)
    assert spiking["verdict"] == "over-budget"
    assert found(spiking, "outside-wasm", size=16 * MIB)
    assert healthy["verdict"] == "clean"
    assert healthy["peak"]["renderer_rss"] < 500 * MIB


@pytest.mark.slow
def test_compile_spike_in_full(measure):
    (result,) = measure(scenario="compile-spike", ort=SPIKING, max_memory="12GiB", timeout=300)
    assert result["verdict"] == "over-budget"
    is_new = int(result["environment"]["browser"].split()[-1].partition(".")[0]) >= 161  # whose compiler needs less
    assert result["peak"]["renderer_rss"] == approx((4640 if is_new else 6500) * MIB, rel=0.15)
    assert result["peak"]["wasm_size"] == 16 * MIB


@pytest.mark.slow
def test_the_neighbours_of_the_spike_are_healthy(measure):
    for result in measure(scenario="compile-spike", ort=["1.19.0", "1.20.0-dev.20240827-1d059b8702"]):
        assert (result["verdict"], result["peak"]["renderer_rss"]) == ("clean", approx(250 * MIB, rel=0.15))


@pytest.mark.parametrize("how", ["spin", slow("pending")])
@pytest.mark.own_browser
def test_a_hang_is_a_timeout(dying, how):
    result = dying(how, timeout=3)
    assert (result["verdict"], result["error"]) == ("timeout", "Step 3 did not finish in 3 s.")
    assert (found(result, "death", done=3), "cause-unknown" in codes(result)) == (True, True)
    assert not survivors(browser_processes())


@pytest.mark.parametrize(
    ("how", "words"),
    [
        ("throw", "TypeError: [bold]planted"),
        slow("uncaught", "where no promise sees it"),
        ("navigate", "navigated away"),
    ],
)
def test_an_error_is_reported_in_words(dying, how, words):
    result = dying(how)
    assert result["verdict"] == "error"
    assert words in result["error"]


def test_a_runaway_is_ended_at_the_limit(dying):
    result = dying("hog", max_memory="600MiB")
    assert result["verdict"] == "over-budget"
    assert 400 * MIB < result["peak"]["renderer_rss"] < 1.5 * GIB


@pytest.mark.slow
def test_a_full_javascript_heap_is_out_of_memory(dying):
    assert dying("heap", max_memory="8GiB")["verdict"] == "out-of-memory"


def test_a_budget_applies_to_the_peak_between_samples(dying, tmp_path):
    result = dying("spike", budgets={"renderer_rss": "350MiB"}, out=tmp_path / "out")
    assert result["verdict"] == "over-budget"
    peaks = ortmem.load(tmp_path / "out").samples.query("scenario == 'dying' and meter == 'renderer_rss_peak'")
    assert list(peaks[peaks.value > 350 * MIB].step) == [3]


@pytest.mark.parametrize(("victim", "words"), [("renderer", "renderer was killed"), ("browser", "whole browser")])
@pytest.mark.own_browser
def test_a_kill_is_a_crash(victim, words, tmp_path):
    (tmp_path / "w.mjs").write_text("export const step = (_, i) => i === 3 && new Promise(() => {});")
    plan = Plan(None, [tmp_path / "w.mjs", "steady-state"], [], ["wasm"], Settings(steps=5, timeout=60))
    waiting, ordinary = plan.trials([BuildRef(version="1.31.1", kind="published")])
    seen = set()

    def kill_in_step_three(done, *_):
        processes = browser_processes()
        seen.update(processes)
        for process, line in processes.items() if done == 3 else ():
            if "--type=renderer" in line if victim == "renderer" else "--type=" not in line:
                process.kill()

    async def measure_twice():
        async with Runner.open() as runner:
            return await runner.measure(waiting, kill_in_step_three), await runner.measure(ordinary)

    killed, following = run_blocking(measure_twice())
    assert killed.result.verdict == "crash"
    assert words in killed.result.error
    assert [sample.step for sample in killed.observed.samples if sample.phase == "step"] == [0, 1, 2]
    assert following.result.verdict == "clean"
    assert not survivors(seen | set(browser_processes()))


@pytest.mark.replayed
def test_a_reload_starts_the_workload_afresh(measure):
    (result,) = measure(scenario="never-released", ort="1.13.1", reload=True, warmup=2, steps=10)
    assert (result["verdict"], result["peak"]["sessions"]) == ("clean", 1)
    assert found(result, "reloads", reloads=10)


@pytest.mark.replayed
def test_nodes_that_run_on_the_cpu_are_named_when_they_fill_wasm_memory(measure, tmp_path):
    nodes = [
        helper.make_node("Relu", ["x"], ["lit"]),
        helper.make_node("GatherND", ["lit", "rows"], ["copies"], name="copy"),
        helper.make_node("ScatterND", ["copies", "row", "lit"], ["changed"], name="change"),
        helper.make_node("ReduceMax", ["changed"], ["y"], axes=[0]),
    ]
    indices = [numpy_helper.from_array(np.zeros((n, 1), np.int64), name) for name, n in (("rows", 560), ("row", 1))]
    values = ([(name, TensorProto.FLOAT, [1, 1024, 1024])] for name in "xy")
    model = save_model(tmp_path / "m.onnx", nodes, *values, indices)
    (result,) = measure(model, provider="webgpu", ort="1.19.0", max_memory="6GiB", explain=True)
    assert result["verdict"] == "out-of-memory"
    assert found(result, "cpu-nodes", named=["GatherND (`copy`)", "ScatterND (`change`)"])


@pytest.mark.replayed
def test_a_leak_that_ends_its_tab_gets_its_line_in_a_second_one(tmp_path):
    script = "self.kept = [];\ngo.onclick = () => kept.push(new Uint8Array(2 ** 25).fill(1));\ngo.hidden = false;"
    flags = {"click": "#go", "warmup": 30, "max_memory": "600MiB", "out": tmp_path / "out"}
    (result,) = ortmem.app(write_site(tmp_path / "site", script), **flags).to_dict()["results"]
    assert (result["verdict"], result["leaks"]) == ("over-budget", {"array_buffers": approx(32 * MIB, rel=0.01)})
    assert result["causes"][0]["kept_at"]["line"] == 2
