"""The proxy worker, threads, and workers that a workload starts."""

import pytest
from pytest import approx

import ortmem
from ortmem.util.units import MIB
from support import PAGES, assert_the_leak_of_1_20_1, found, replayed, slow


@pytest.fixture
def workers(measure):
    return lambda how, **more: measure(
        scenario=PAGES / "workers.mjs", bundle="wasm", params={"how": how}, **{"steps": 6, **more}
    )[0]


@pytest.mark.slow
def test_the_proxy_has_the_same_leak(measure):
    (direct,), (proxied,) = (measure(ort="1.20.1", proxy=proxy, steps=12) for proxy in (False, True))
    assert proxied["leaks"] == approx(direct["leaks"], abs=8)
    assert (proxied["verdict"], proxied["final"]["workers"]) == ("leak", 1)
    assert found(proxied, "wasm-leak", source="worker-1")


def test_an_old_proxy_is_a_blob_and_its_errors_are_decoded(measure):
    (result,) = measure(scenario="failed-run", ort="1.16.3", proxy=True, steps=5)
    assert result["leaks"]["wasm_live"] == approx(41_000, rel=0.05)
    assert "cannot be reshaped" in result["error"]


@pytest.mark.parametrize(("version", "proxy"), [("1.20.1", False), slow("1.20.1", True)])
def test_threads_share_one_memory(measure, version, proxy):
    (result,) = measure(ort=version, threads=2, proxy=proxy, steps=20)
    assert result["verdict"] == "leak"
    assert_the_leak_of_1_20_1(result)
    assert result["final"]["wasm_size"] == 16 * MIB
    assert result["final"]["workers"] == 1 + proxy
    # Chromium 156 answers for a thread that waits, and 161 does not.
    silent = f"worker-{1 + proxy} did not answer"
    assert result["final"].get("thread_js_heap") or result["unmeasured"]["thread_js_heap"] == silent
    # A thread that blocks rules a dump out, and the footprints stand in for it.
    assert ("malloc" in result["account"]["renderer"], "unexplained" in result["unmeasured"]) == (False, False)


@pytest.mark.slow
def test_threads_are_clean_on_a_clean_build(measure):
    assert measure(threads=2, bundle="wasm")[0]["verdict"] == "clean"


@pytest.mark.parametrize(("how", "holder", "alive"), [replayed("keeping", "worker-1", 1), ("nested", "worker-2", 2)])
def test_a_leak_is_located_in_its_worker(workers, how, holder, alive):
    result = workers(how)
    assert result["leaks"]["wasm_live"] == approx(1.09e6, rel=0.02)
    assert (result["leaks"]["sessions"], result["final"]["workers"]) == (1, alive)
    assert found(result, "wasm-leak", source=holder, script="inner.mjs")


@pytest.mark.replayed
def test_a_worker_that_releases_is_clean(workers):
    assert workers("releasing")["verdict"] == "clean"


@pytest.mark.slow
def test_an_ended_worker_holds_nothing(workers, tmp_path):
    result = workers("replaced", out=tmp_path / "out")
    assert result["verdict"] == "clean"
    assert (result["peak"]["wasm_size"], result["peak"]["workers"]) == (16 * MIB, 1)
    assert (result["final"]["workers"], "wasm_size" in result["final"]) == (0, False)
    samples = ortmem.load(tmp_path / "out").samples.query("meter == 'wasm_live'")
    assert list(samples.source) == [f"worker-{number}" for number in range(1, 17)]


@pytest.mark.replayed
def test_workers_that_pile_up_are_the_applications_fault(workers):
    result = workers("piling")
    assert (result["verdict"], result["leaks"]["workers"]) == ("leak", 1)
    assert found(result, "pile-up", things="16 workers")


def test_a_worker_that_never_answers_is_not_clean(workers):
    result = workers("busy")
    assert result["verdict"] == "inconclusive"
    assert result["unmeasured"]["wasm_live"] == "worker-1 is too busy to answer"


@pytest.mark.slow
def test_threads_of_a_build_that_starts_them_from_a_blob(measure):
    (result,) = measure(ort="1.16.3", threads=2, steps=20)
    assert (result["verdict"], result["final"]["workers"], result["final"]["wasm_size"]) == ("leak", 1, 16 * MIB)
    assert result["leaks"] == approx(measure(ort="1.16.3", steps=20)[0]["leaks"], abs=32)
