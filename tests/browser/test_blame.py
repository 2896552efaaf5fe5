"""Who holds a leak, and whose fault it is."""

import shutil

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

import ortmem
from ortmem.util.units import GIB, MIB
from support import PAGES, codes, found, npm_files, replayed, save_model

SESSIONS = PAGES / "sessions.mjs"


def owners(result):
    return [(cause["owner"], *cause["held_by"]) for cause in result["causes"] if cause["meter"] == "wasm_live"]


@pytest.mark.replayed
def test_a_rare_session_is_the_applications_beside_the_versions_own_leak(measure):
    (result,) = measure(scenario=SESSIONS, ort="1.20.1", params={"how": "rare", "every": 9}, steps=36)
    assert result["leaks"]["sessions"] == approx(1 / 9, rel=0.01)
    assert owners(result) == [
        ("application", "a session that was never released"),
        ("onnxruntime-web", "a global inside ort-web"),
    ]
    assert result["causes"][1]["bytes_per_step"] == approx(480, abs=32)


@pytest.mark.replayed
def test_blocks_that_only_javascript_has_are_blamed_on_nobody(measure):
    (result,) = measure(scenario=PAGES / "planted.mjs", bundle="wasm", params={"kind": "wasm", "bytes": 1024}, steps=5)
    assert owners(result) == [(None, "nothing inside wasm")]
    assert "blame-unknown" in codes(result)
    assert "runtime-at-fault" not in codes(result)


@pytest.mark.replayed
def test_another_librarys_leak_is_in_its_memory_with_its_limit(measure, tmp_path):
    shutil.copytree(npm_files("sql.js@1.17.0", "dist/sql-wasm.js", "dist/sql-wasm.wasm"), tmp_path / "w")
    workload = shutil.copy(SESSIONS, tmp_path / "w")
    leaking, twin = (
        measure(scenario=workload, params={"how": "sql", "frees": frees}, warmup=25, steps=8)[0] for frees in (0, 1)
    )
    assert (leaking["leaks"]["wasm_live"], leaking["causes"][0]["owner"]) == (approx(1496, abs=16), "sql-wasm.wasm")
    assert leaking["steps_left"] == approx(2 * GIB / 1496, rel=0.02)
    assert (twin["verdict"], "runtime-at-fault" in codes(leaking)) == ("clean", False)


@pytest.mark.replayed
def test_a_pattern_for_each_shape_is_the_options_doing(measure, tmp_path):
    nodes = [
        helper.make_node(op, [a], [b]) for op, a, b in (("Exp", "x", "a"), ("Softmax", "a", "b"), ("Neg", "b", "y"))
    ]
    model = save_model(tmp_path / "m.onnx", nodes, *([(name, TensorProto.FLOAT, [1, "length"])] for name in "xy"))
    given = {"scenario": SESSIONS, "params": {"how": "shapes"}, "bundle": "wasm", "steps": 20}
    leaking, twin = (measure(model, options={"enableMemPattern": is_on}, **given)[0] for is_on in (True, False))
    assert (owners(leaking), twin["verdict"]) == ([("application", "a living session")], "clean")
    assert (found(leaking, "held-by", is_returned=True), "blame-patterns" in codes(leaking)) == (True, True)


@pytest.mark.slow
def test_a_buffer_cache_follows_an_input_that_grows(measure, tmp_path):
    nodes = [
        helper.make_node("Concat", ["past", "new"], ["longer"], axis=0),
        helper.make_node("Relu", ["longer"], ["present"]),
    ]
    values = ([(name, TensorProto.FLOAT, [f"{name}_length", 1024])] for name in ("past", "present"))
    model = save_model(tmp_path / "m.onnx", nodes, *values, [numpy_helper.from_array(np.ones((1, 1024), "f"), "new")])
    given = {"shapes": {"past": [1, 1024]}, "feedback": {"present": "past"}}
    (result,) = measure(model, scenario="steady-state", provider="webgpu", bundle="all", steps=128, **given)
    assert found(result, "follows-inputs", grow=True)
    assert "runtime-at-fault" not in codes(result)


@pytest.mark.replayed
def test_a_built_in_workload_disposes_the_outputs_that_an_option_leaves_on_the_gpu(measure):
    options = {"preferredOutputLocation": "gpu-buffer"}
    (result,) = measure(scenario="steady-state", provider="webgpu", options=options, steps=5)
    assert (result["verdict"], result["peak"]["undisposed_outputs"]) == ("clean", 1)


@pytest.mark.replayed
def test_the_pages_own_gpu_buffers_are_not_orts_although_it_has_a_session(measure):
    params = {"kind": "gpu", "bytes": 4096, "cycle": True}
    (result,) = measure(scenario=PAGES / "planted.mjs", provider="webgpu", bundle="all", params=params, steps=4)
    assert [(cause["meter"], cause["owner"]) for cause in result["causes"]] == [("gpu_buffers", "application")]


@pytest.mark.replayed
def test_a_tab_that_dies_in_warm_up_gets_its_diagnosis(measure):
    (result,) = measure("generated:stack", scenario="never-released", bundle="wasm", max_memory=900 * MIB)
    assert (result["verdict"], result["steps"]) == ("over-budget", 0)
    assert found(result, "pile-up", meter="sessions", size=approx(64.1 * MIB, rel=0.001))


@pytest.mark.parametrize(("button", "size"), [("keep", 5.46e6), replayed("drop", None)])
def test_rusts_allocator_and_its_finalizers(tmp_path, button, size):
    site = shutil.copytree(npm_files("tiktoken@1.0.22", "tiktoken_bg.js", "tiktoken_bg.wasm"), tmp_path / "site")
    shutil.copy(PAGES / "tokenizer" / "index.html", site)
    (result,) = ortmem.app(
        site, click=f"#{button}", warmup=2, steps=3, meter="wasm_live", out=tmp_path / "out"
    ).to_dict()["results"]
    assert (result["verdict"], result["leaks"].get("wasm_live")) == (
        "leak" if size else "clean",
        size and approx(size, rel=0.02),
    )
    assert {cause["owner"] for cause in result["causes"]} == ({"tiktoken_bg.wasm"} if size else set())
    assert "wasm_opaque" not in result["final"]


@pytest.mark.replayed
def test_a_memory_that_cannot_be_walked_still_has_its_growth_told(measure, tmp_path):
    (tmp_path / "w.mjs").write_text(
        "const memory = new WebAssembly.Memory({ initial: 4, maximum: 1000 });export const step = () => memory.grow(2);"
    )
    (result,) = measure(scenario=tmp_path / "w.mjs", bundle="wasm", steps=4)
    assert (result["leaks"], result["steps_left"]) == ({"wasm_opaque": 2 * 65536}, (1000 - 32) // 2)
