"""WebGPU and WebNN."""

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from ortmem.util import system
from ortmem.util.units import KIB, MIB
from support import PAGES, found, replayed, said, save_model, slow


@pytest.mark.parametrize(
    ("version", "bundle", "leaks"),
    [
        replayed("1.24.1", "webgpu", {}),
        ("1.24.2", "webgpu", {"gpu_buffers": MIB}),
        slow("1.31.1", "webgpu", {"gpu_buffers": MIB}),
        slow("1.31.1", "all", {}),
    ],
)
def test_second_session(measure, version, bundle, leaks):
    (result,) = measure(scenario="second-session", ort=version, bundle=bundle, warmup=3, steps=5)
    assert (result["verdict"], result["leaks"]) == ("leak" if leaks else "clean", leaks)
    assert result["environment"]["gpu_adapter"]
    assert result["peak"]["gpu_process_rss"] > 0


@pytest.mark.replayed
def test_growth_in_a_meter_that_is_not_judged_is_a_note(measure):
    (result,) = measure(scenario="second-session", ort="1.20.1", warmup=3, steps=5)
    assert (result["verdict"], result["leaks"]) == ("clean", {})
    assert found(result, "not-judged", meter="wasm_live")


@pytest.mark.replayed
def test_dynamic_shapes(measure):
    leaking, clean = measure(scenario="dynamic-shapes", ort=["1.17.3", "1.18.0"], steps=8)
    assert 330_000 <= leaking["leaks"]["gpu_buffers"] <= 360_000
    assert clean["verdict"] == "clean"


def test_an_output_left_on_the_gpu_is_the_applications_fault(measure):
    (result,) = measure(scenario="gpu-outputs", steps=8)
    assert (result["verdict"], result["leaks"]["gpu_buffers"]) == ("leak", 256 * KIB)
    assert found(result, "pile-up", things="18 outputs")


@pytest.mark.parametrize("ending", ["dispose", "download"])
@pytest.mark.replayed
def test_a_disposed_output_is_clean(measure, ending):
    (result,) = measure(scenario="gpu-outputs", params={"outputs": ending}, steps=8)
    assert (result["verdict"], result["final"]["undisposed_outputs"]) == ("clean", 0)


@pytest.mark.parametrize("how", ["destroy", "device", "collected"])
def test_every_way_that_a_buffer_ends(measure, how):
    (result,) = measure(scenario=PAGES / "gpu-endings.mjs", provider="webgpu", params={"how": how}, steps=5)
    assert (result["verdict"], result["final"]["gpu_buffers"]) == ("clean", 0)
    assert (result["peak"]["gpu_buffers"], result["peak"]["gpu_buffer_count"]) == (MIB, 1)


def test_a_small_buffer_that_is_kept(measure):
    params = {"kind": "gpu", "bytes": 4 * KIB}
    (result,) = measure(scenario=PAGES / "planted.mjs", provider="webgpu", params=params, steps=5)
    assert result["leaks"] == {"gpu_buffers": 4 * KIB}


@pytest.mark.replayed
def test_webgpu_in_the_proxy_worker(measure):
    (result,) = measure(scenario="steady-state", provider="webgpu", proxy=True, steps=5)
    assert result["verdict"] == "clean"
    assert result["final"]["gpu_buffers"] >= MIB


def test_a_gpu_leak_in_a_worker_is_seen_whatever_the_provider(measure):
    (result,) = measure(scenario=PAGES / "workers.mjs", params={"how": "gpu"}, steps=5)
    assert result["leaks"] == {"gpu_buffers": 4 * KIB}
    assert found(result, "gpu-leak", source="worker-1", script="gpu.mjs")


@pytest.mark.own_browser
def test_a_gpu_that_does_not_work_leaves_swiftshader(measure, monkeypatch, tmp_path):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(tmp_path / "no-driver.json"))
    monkeypatch.setattr(system, "has_gpu", lambda: True)
    (result,) = measure(scenario="steady-state", provider="webgpu", steps=4)
    assert (result["verdict"], bool(result["environment"]["gpu_adapter"])) == ("clean", True)


def test_a_silent_fallback_is_unsupported(measure):
    results = measure(scenario=PAGES / "falling-back.mjs", provider=["webgpu", "webnn"], warmup=0, steps=3)
    assert [result["verdict"] for result in results] == ["unsupported"] * 2
    assert all("provider did not run" in result["error"] for result in results)


def test_what_a_build_lacks_is_unsupported(measure):
    results = measure(ort=["1.16.3", "1.20.1"], provider="webgpu", bundle=["wasm", "jspi"])
    assert [result["verdict"] for result in results] == ["unsupported"] * 4
    reasons = ["no working WebGPU", "no working WebGPU", "backend not found", 'no "jspi" bundle']
    assert all(reason in result["error"] for reason, result in zip(reasons, results, strict=True))


@pytest.mark.own_browser
def test_webnn_where_the_browser_has_it(measure, webnn_browser):
    clean, kept = measure(scenario=["cycle", "never-released"], provider="webnn", browser=webnn_browser, steps=5)
    assert clean["verdict"] == "clean"
    assert (clean["peak"]["webnn_graphs"], clean["final"]["webnn_graphs"]) == (1, 0)
    assert clean["peak"]["webnn_contexts"] >= 1
    assert clean["peak"]["webnn_tensors"] >= 1
    assert (kept["verdict"], kept["final"]["webnn_graphs"]) == ("leak", 15)


@pytest.mark.own_browser
def test_webnn_where_the_browser_lacks_it(measure, webnn_browser, tmp_path):
    browser = tmp_path / "without-webnn"
    browser.write_text(f'#!/bin/sh\nexec "{webnn_browser}" "$@" --enable-features=None\n')
    browser.chmod(0o755)
    (result,) = measure(provider="webnn", browser=browser)
    assert result["verdict"] == "unsupported"
    assert "--browser" in said(result)


@pytest.mark.parametrize("bundle", ["all", "webgpu"])
@pytest.mark.replayed
def test_a_buffer_past_the_devices_limit_is_out_of_memory(measure, tmp_path, bundle):
    nodes = [helper.make_node("Tile", ["x", "times"], ["big"]), helper.make_node("ReduceMax", ["big"], ["y"], axes=[0])]
    values = ([(name, TensorProto.FLOAT, [1, 2**20])] for name in "xy")
    model = save_model(tmp_path / "tile.onnx", nodes, *values, [numpy_helper.from_array(np.int64([320, 1]), "times")])
    (result,) = measure(model, scenario="steady-state", provider="webgpu", bundle=bundle)
    assert result["verdict"] == "out-of-memory"
    assert "1,342,177,280 bytes" in said(result)
    assert "1,073,741,824 bytes" in said(result)


def test_another_error_of_the_device_is_an_error(measure):
    (result,) = measure(scenario=PAGES / "gpu-endings.mjs", provider="webgpu", params={"how": "invalid"}, steps=5)
    assert (result["verdict"], "GPUValidationError" in result["error"]) == ("error", True)
