"""Planted leaks, innocent look-alikes, and meters that fail."""

import pytest
from pytest import approx

import ortmem
from bench.accuracy import cores
from ortmem.util.units import KIB, MIB
from support import PAGES, codes, found


@pytest.fixture
def planted(measure):
    return lambda steps=None, **params: measure(
        scenario=PAGES / "planted.mjs", bundle="wasm", params=params, steps=steps
    )[0]


@pytest.mark.replayed
def test_one_smallest_block_a_step(planted):
    result = planted(kind="wasm", bytes=16)
    assert (result["verdict"], result["leaks"]["wasm_blocks"]) == ("leak", 1)
    assert result["leaks"]["wasm_live"] == approx(16, abs=8)


@pytest.mark.replayed
def test_every_fourth_step(planted):
    result = planted(kind="wasm", bytes=64 * KIB, every=4, steps=20)
    assert result["leaks"] == {"wasm_live": approx(16 * KIB, rel=0.01), "wasm_blocks": 0.25}


@pytest.mark.parametrize(("kind", "meter"), [("js", "js_heap"), ("buffer", "array_buffers")])
@pytest.mark.replayed
def test_four_kib_of_javascript(planted, kind, meter):
    result = planted(kind=kind, bytes=4 * KIB, steps=40)
    assert (result["verdict"], result["leaks"]) == ("leak", {meter: approx(4 * KIB, rel=0.05)})


@pytest.mark.replayed
def test_a_quarter_kib_of_javascript(planted):
    assert planted(kind="js", bytes=256)["leaks"] == {"js_heap": approx(256, rel=0.05)}


@pytest.mark.replayed
def test_a_cache_that_fills_in_the_warm_up_is_clean_at_any_length(planted):
    assert planted(kind="wasm", bytes=MIB, until=10, steps=4)["verdict"] == "clean"


@pytest.mark.parametrize("kind", ["wasm", "js"])
@pytest.mark.replayed
def test_a_slower_cache_is_clean(planted, kind):
    result = planted(kind=kind, bytes=64 * KIB, until=35)
    assert (result["verdict"], result["steps"]) == ("clean", 256)
    assert "settled" in codes(result)


@pytest.mark.replayed
def test_too_few_steps_to_tell_are_inconclusive(planted):
    result = planted(kind="wasm", bytes=MIB, until=16, steps=10)
    assert (result["verdict"], result["leaks"]) == ("inconclusive", {})
    assert found(result, "unclear", suggested=80)


@pytest.mark.replayed
def test_a_pool_that_is_flushed_is_clean(planted):
    assert planted(kind="wasm", bytes=64 * KIB, flush=7, steps=40)["verdict"] == "clean"


def test_console_output_and_dialogs_are_clean(measure):
    (result,) = measure(scenario=PAGES / "noisy.mjs", steps=20)
    assert result["verdict"] == "clean"
    assert "wasm_live" not in result["peak"]
    assert result["unmeasured"]["wasm_live"] == "no WebAssembly module was in use"


@pytest.mark.replayed
def test_fragmentation_is_named_and_is_no_leak(measure):
    (result,) = measure(scenario=PAGES / "fragmenting.mjs", bundle="wasm", steps=5)
    assert result["verdict"] == "clean"
    assert result["final"]["wasm_holes"] == approx(100 * MIB, rel=0.05)
    assert "fragmented" in codes(result)


@pytest.mark.parametrize(
    ("how", "reason"),
    [("foreign", "no heap that can be"), ("corrupt", "did not end on")],
)
def test_a_heap_that_cannot_be_read_is_never_clean(measure, how, reason):
    (result,) = measure(scenario=PAGES / "unwalkable.mjs", bundle="wasm", params={"how": how}, steps=5)
    assert result["verdict"] == "inconclusive"
    assert "wasm_live" not in result["final"]
    assert reason in result["unmeasured"]["wasm_live"]


def test_the_probe_keeps_no_memory_alive(measure, tmp_path):
    (tmp_path / "w.mjs").write_text("export const step = () => void new WebAssembly.Memory({ initial: 100 });")
    (result,) = measure(scenario=tmp_path / "w.mjs", steps=5)
    assert (result["verdict"], "wasm_size" in result["peak"]) == ("clean", False)


def test_a_leak_in_a_frame_is_seen(measure):
    (result,) = measure(scenario=PAGES / "framed.mjs", bundle="wasm", steps=5)
    assert result["leaks"]["sessions"] == 1
    assert result["leaks"]["wasm_live"] == approx(1.09e6, rel=0.02)


def test_measuring_adds_no_copy_of_the_model_to_the_renderer(measure, tmp_path):
    workload = tmp_path / "fetching.mjs"
    workload.write_text("export const step = async (ctx) => (await fetch(ctx.model.url)).arrayBuffer();")
    short, long = (measure(scenario=workload, steps=steps)[0] for steps in (5, 100))
    assert long["final"]["renderer_rss"] - short["final"]["renderer_rss"] < 40 * MIB


@pytest.mark.slow
def test_what_is_clean_stays_so_with_every_core_busy(measure, embedder, tmp_path):
    with cores(busy=True):
        wasm, webgpu = measure(provider=["wasm", "webgpu"])
        fixed = ortmem.app(embedder, click="#embed-and-dispose", wait_for="#done", out=tmp_path / "app")
    assert [result["verdict"] for result in (wasm, *fixed.to_dict()["results"])] == ["clean"] * 2
    # This release's WebGPU glue keeps a Promise of each step in its table of futures. Nothing else may show.
    assert webgpu["leaks"] == {"js_heap": approx(48, abs=16)}
