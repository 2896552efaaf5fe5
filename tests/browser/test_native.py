"""The Python package in a child process, on real wheels."""

import json
import sys
import venv

import psutil
import pytest
from pytest import approx

import ortmem
from ortmem.inputs.builds import wheels
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings
from ortmem.measure.runner import Runner
from ortmem.schema.refs import BuildRef
from ortmem.util.background import run_blocking
from ortmem.util.units import MIB
from support import MINILM_FP32, PAGES, posix_only, said, survivors


@pytest.fixture
def native(measure):
    return lambda model=None, **more: measure(model, **{"provider": "native", "ort": wheels.installed(), **more})


def test_the_built_in_workloads_run_and_javascript_does_not(native):
    cycle, steady, other = native(scenario=["cycle", "steady-state", PAGES / "noisy.mjs"])
    assert [result["verdict"] for result in (cycle, steady, other)] == ["clean", "clean", "unsupported"]
    assert cycle["peak"]["malloc_live"] - cycle["final"]["malloc_live"] > MIB
    assert (cycle["final"]["sessions"], steady["final"]["sessions"]) == (0, 1)
    assert "wasm_size" not in cycle["peak"]
    assert "runs no JavaScript" in other["error"]


@pytest.mark.parametrize(("source", "peak"), [("path", 141), ("bytes", 261)])
def test_load_by_source_and_version(native, tmp_path, source, peak):
    arguments = {"scenario": "load", "params": {"from": source}, "warmup": 1, "steps": 4}
    native(MINILM_FP32, ort=["1.15.1", "1.16.1"], out=tmp_path / "out", **arguments)
    sizes = ortmem.load(tmp_path / "out").samples.groupby(["ort", "phase", "meter"]).value.first() / MIB
    for version, at_rest in (("1.15.1", 100), ("1.16.1", 138)):
        before, created = sizes[version, "load", "process_rss"], sizes[version, "create"]
        assert created["process_rss_peak"] - before == approx(peak, rel=0.06)
        assert created["process_rss"] - before == approx(at_rest, rel=0.06)


@pytest.mark.slow
def test_a_bisect_finds_the_step(command, tmp_path):
    ends = ["--good", "1.15.0", "--bad", "1.16.1", "--meter", "process_rss", "--warmup", 0, "--steps", 1]
    done = command(
        "bisect", MINILM_FP32, "--provider", "native", "--scenario", "load", *ends, "--json", "--out", tmp_path
    )
    found = json.loads(done.stdout)
    assert (found["outcome"], found["good"], found["bad"]) == ("found", "1.15.1", "1.16.0")


@posix_only
def test_a_python_behind_a_launcher_and_without_pip(native, tmp_path, monkeypatch):
    venv.create(tmp_path / "bare", symlinks=True)
    launcher = tmp_path / "python"
    launcher.write_text(f'#!/bin/sh\n"{tmp_path}/bare/bin/python" "$@"\nexit $?\n')
    launcher.chmod(0o755)
    monkeypatch.setenv("ORTMEM_PYTHON", str(launcher))
    assert "1.16.1" in wheels.Python.from_environment().pip("index", "versions", "onnxruntime", timeout=60)
    (result,) = native("generated:stack", ort="1.16.1", scenario="load", warmup=1, steps=4)
    assert result["peak"]["process_rss"] > 64 * MIB  # a shell takes one or two


def test_a_leak_of_malloc_can_be_allowed(ortmem):
    results = ortmem.assert_no_leak(provider="native", ort=wheels.installed(), steps=4, allow={"malloc_live": "1 KiB"})
    assert list(results.summary.verdict) == ["clean"]


def test_what_goes_wrong_is_the_verdict(native):
    (stopped,) = native("generated:stack", max_memory="100MiB")
    (refused,) = native(options={"enableGraphCapture": True})
    assert (stopped["verdict"], refused["verdict"]) == ("over-budget", "unsupported")
    assert "enableGraphCapture" in said(refused)


def test_a_killed_process_is_a_crash():
    plan = Plan(None, ["steady-state"], ["native"], [], Settings(steps=5))
    (trial,) = plan.trials([BuildRef(version=wheels.installed(), kind="wheel")])
    killed = []

    def kill(*_):
        for child in psutil.Process().children():
            if child.cmdline()[:1] == [sys.executable] and child.cmdline()[-1].endswith("child.py"):
                killed.append(child)
                child.kill()

    async def measure():
        async with Runner.open() as runner:
            return await runner.measure(trial, kill)

    result = run_blocking(measure()).result
    assert (result.verdict, "SIGKILL" in result.error, survivors(killed)) == ("crash", True, [])


def test_a_python_that_is_none(native, monkeypatch):
    monkeypatch.setenv("ORTMEM_PYTHON", "no-such-python")
    with pytest.raises(ortmem.InputError, match="does not run as Python 3"):
        native()
