"""The built-in wasm scenarios, on real builds, against figures measured with separate scripts."""

import re

import pytest
from pytest import approx

from ortmem.util.units import GIB, MIB
from support import PAGES, codes, found, live_between_calls, said, slow


@pytest.mark.parametrize(("version", "limit"), [("1.9.0", 2 * GIB), slow("1.12.1", 2 * GIB), ("1.13.1", 4 * GIB)])
@pytest.mark.replayed
def test_old_builds_are_clean_and_declare_their_limit(measure, version, limit):
    (result,) = measure(ort=version, steps=5)
    assert (result["verdict"], result["leaks"], result["wasm_max"], result["steps"]) == ("clean", {}, limit, 5)


@pytest.mark.parametrize("version", [slow("1.21.0"), "1.31.1"])
@pytest.mark.own_browser
def test_cycle_is_clean_again(measure, version, tmp_path):
    (result,) = measure(ort=version, out=tmp_path / "out")
    assert (result["verdict"], result["wasm_max"], result["error"]) == ("clean", 4 * GIB, None)
    assert live_between_calls(tmp_path / "out") - result["final"]["wasm_live"] == approx(MIB, rel=0.1)
    assert result["peak"]["wasm_size"] == result["final"]["wasm_size"] == 16 * MIB
    assert (result["peak"]["sessions"], result["final"]["sessions"]) == (1, 0)


@pytest.mark.parametrize(("version", "blocks", "size"), [slow("1.14.0", 5, 400), ("1.20.1", 6, 480)])
@pytest.mark.replayed
def test_cycle_leaks(measure, version, blocks, size):
    (result,) = measure(ort=version, steps=40)
    assert (result["verdict"], result["expected"]) == ("leak", False)
    assert result["leaks"].keys() == {"wasm_live", "wasm_blocks"}
    assert size <= result["leaks"]["wasm_live"] <= size + 32  # a vector that doubles adds up to 32 B
    assert result["leaks"]["wasm_blocks"] == blocks
    assert found(result, "wasm-leak", who=f"ort-web {version}")
    assert result["steps_left"] == approx(4 * GIB / result["leaks"]["wasm_live"], rel=0.01)


@pytest.mark.parametrize(
    ("version", "size", "after", "verdict"),
    [("1.15.1", 228, 2.4, "leak"), slow("1.31.1", 203, 4.1, "clean")],
)
@pytest.mark.replayed
def test_high_water(measure, command, version, size, after, verdict, tmp_path):
    (result,) = measure(scenario="high-water", ort=version, out=tmp_path / "out")
    assert result["final"]["wasm_size"] == approx(size * MIB, rel=0.05)
    assert live_between_calls(tmp_path / "out") == approx(60 * MIB, rel=0.05)
    assert 2 * 60 * MIB < result["peak"]["wasm_live"] <= result["peak"]["wasm_size"]  # inside the create
    assert re.search(r"peak +\d+ MiB +>=1\d\d MiB", command("report", "out", "--verbose").stdout)
    assert result["final"]["wasm_live"] == approx(after * MIB, rel=0.05)
    assert {"high-water", "mostly-free"} & set(codes(result))
    # 1.15.1 has the small leak of every cycle, and none that the forest adds.
    assert (result["verdict"], result["leaks"].get("wasm_live", 0) < 650) == (verdict, True)


@pytest.mark.slow
def test_high_water_is_the_same_without_arena_pattern_and_optimisation(measure):
    options = {"enableCpuMemArena": False, "enableMemPattern": False, "graphOptimizationLevel": "disabled"}
    (result,) = measure(scenario="high-water", ort="1.15.1", options=options)
    assert result["final"]["wasm_size"] == approx(228 * MIB, rel=0.05)


@pytest.mark.replayed
def test_never_released_blames_the_application(measure):
    (result,) = measure(scenario="never-released", steps=10)
    assert (result["verdict"], result["expected"], result["leaks"]["sessions"]) == ("leak", True, 1)
    assert result["leaks"]["wasm_live"] == approx(1.09e6, rel=0.02)
    assert found(result, "pile-up", things="20 sessions")
    assert "runtime-at-fault" not in codes(result)


@pytest.mark.slow
def test_steady_state_is_clean_for_long(measure):
    (result,) = measure(scenario="steady-state", steps=300)
    assert (result["verdict"], result["steps"]) == ("clean", 300)


@pytest.mark.parametrize("version", ["1.10.0", "1.31.1"])
@pytest.mark.parametrize(
    ("scenario", "size", "words"),
    [("failed-run", 41_000, "cannot be reshaped"), ("failed-create", MIB, "No Op registered for NoSuchOperator")],
)
@pytest.mark.replayed
def test_a_failure_leaks_what_it_held(measure, version, scenario, size, words):
    (result,) = measure(scenario=scenario, ort=version, steps=8)
    assert (result["verdict"], result["expected"]) == ("leak", True)
    assert result["leaks"]["wasm_live"] == approx(size, rel=0.05)
    assert words in result["error"]
    assert ("jspi bundle of ort-web 1.24.1 or later" in said(result)) == (version < "1.24")


@pytest.mark.replayed
def test_jspi_unwinds_failures(measure):
    results = measure(scenario=["failed-run", "failed-create"], bundle="jspi", steps=8)
    assert [result["verdict"] for result in results] == ["clean", "clean"]
    assert results[0]["environment"]["build"]["wasm"] == "ort-wasm-simd-threaded.jspi.wasm"


@pytest.mark.parametrize(("how", "version"), [("corrupt", "1.21.0"), ("refused", "1.31.1")])
@pytest.mark.replayed
def test_an_early_refusal_that_is_caught_is_clean(measure, how, version):
    (result,) = measure(scenario=PAGES / "catching.mjs", ort=version, params={"how": how}, steps=8)
    assert (result["verdict"], result["error"]) == ("clean", None)


def test_a_failure_scenario_that_does_not_fail_is_not_clean(measure):
    (result,) = measure("generated:matmul", scenario="failed-run")
    assert result["verdict"] == "error"
    assert "this step did not" in result["error"]


@pytest.mark.parametrize(
    ("model", "source", "size"),
    [("generated:stack", "url", 183), slow("generated:stack", "bytes", 183), ("generated:stack-external", "url", 120)],
)
@pytest.mark.replayed
def test_load(measure, model, source, size):
    (result,) = measure(model, scenario="load", params={"from": source}, steps=5)
    assert result["verdict"] == "clean"
    assert result["final"]["wasm_size"] == approx(size * MIB, rel=0.05)
    assert result["final"]["wasm_live"] == approx(68 * MIB, rel=0.02)


def test_overlapping_runs_leak_the_stack(measure):
    results = measure(scenario="overlapping-runs", ort=["1.16.3", "1.17.0", "1.31.1"], steps=8)
    assert [result["leaks"] for result in results] == [{}, {"wasm_stack": 64}, {"wasm_stack": 64}]
    assert [result["verdict"] for result in results] == ["clean", "leak", "leak"]
    assert results[2]["steps_left"] == approx(82_000, rel=0.01)


@pytest.mark.slow
def test_overlapping_runs_crash_with_a_flat_heap(measure):
    (result,) = measure(scenario="overlapping-runs", steps=100_000, timeout=20)
    assert result["verdict"] == "crash"
    assert result["steps"] == approx(82_000, rel=0.05)
    assert result["leaks"] == {"wasm_stack": 64}
