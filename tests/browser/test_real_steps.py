"""Verdicts on real applications: late work in a worker, a missing model, WebGPU, threads, and a page too large."""

import shutil

import pytest
from pytest import approx

import applications
from ortmem.inputs.models import generated
from ortmem.util.units import GIB, MIB
from support import PAGES, codes, found, real_files, serving, slow


@pytest.fixture(scope="module")
def finder():
    return applications.built_finder()


@pytest.mark.parametrize("flags", [("--steps", 24), slow(())])
@pytest.mark.replayed
def test_a_debounced_search_over_minilm_is_clean(app, finder, flags):
    done, result = app(finder, "--click", "#suggest", *flags)
    assert (done.returncode, result["verdict"], result["final"]["sessions"]) == (0, "clean", 1)
    assert "endless-work" not in codes(result)


@pytest.mark.parametrize("renamed", [slow("minilm"), "minilm/onnx/model_quantized.onnx"])
def test_it_is_an_error_with_its_model_renamed_although_the_page_catches_that(app, finder, tmp_path, renamed):
    site = shutil.copytree(finder, tmp_path / "site")
    (site / renamed).rename(site / "other")
    done, result = app(site, "--click", "#suggest", "--warmup", 1, "--steps", 1)
    assert (done.returncode, result["verdict"]) == (125, "error")
    assert f"/{renamed}" in result["error"]


@pytest.mark.parametrize("flags", [("--warmup", 1, "--steps", 3), slow(())])
@pytest.mark.replayed
def test_it_leaks_with_a_pipeline_for_each_search(app, finder, flags):
    with serving(finder) as url:
        done, result = app(f"{url}?pipelines", "--click", "#suggest", *flags)
    assert (done.returncode, result["leaks"]["sessions"]) == (1, 1)
    assert result["leaks"]["wasm_live"] == approx(24.19e6, rel=0.01)
    assert result["peak"]["wasm_live"] < GIB


@pytest.mark.parametrize("setting", ["provider=webgpu", slow("threads=2")])
@pytest.mark.parametrize(("keep", "flags"), [("message", ("--steps", 15)), slow("message", ()), slow("blob", ())])
@pytest.mark.replayed
def test_memory_with_no_meter_is_judged_on_webgpu_and_with_threads(app, tmp_path, setting, keep, flags):
    names = ("ort.min.mjs", "ort-wasm-simd-threaded.jsep.mjs", "ort-wasm-simd-threaded.jsep.wasm")
    more = {f"/{name}": content for name, content in real_files("1.22.0", *names).items()}
    more["/model.onnx"] = generated.path("matmul").read_bytes()
    more["/kinds.mjs"] = (PAGES / "keeping" / "kinds.mjs").read_bytes()
    with serving(PAGES / "unmetered", more) as url:
        _, clean = app(f"{url}?{setting}", "--click", "#go", *flags)
        shutil.rmtree(tmp_path / "out")
        _, leaking = app(f"{url}?{setting}&keep={keep}", "--click", "#go", *flags)
    leaks = {"held_blobs": 5 * MIB} if keep == "blob" else {"unexplained": approx(5 * MIB, rel=0.3)}
    assert (clean["verdict"], leaking["leaks"]) == ("clean", leaks)
    assert clean["provider"] == "webgpu" or found(clean, "account-floors", is_coarse=True)


@pytest.mark.parametrize("query", ["", slow("?catch")])
def test_a_page_that_runs_out_of_memory_as_it_loads(app, tmp_path, query):
    more = {f"/{name}": content for name, content in real_files("1.10.0", "ort.min.js", "ort-wasm-simd.wasm").items()}
    more["/model.onnx"] = generated.path("stack").read_bytes()
    with serving(PAGES / "too-large", more) as url:
        done, result = app(url + query, "--wait-for", "#ready", "--max-memory", "5GiB")
    assert (done.returncode, result["verdict"], result["wasm_max"]) == (1, "out-of-memory", 2 * GIB)
    assert ("bad_alloc" in result["error"], found(result, "heap-at-the-end", limit=2 * GIB)) == (True, True)
    assert (tmp_path / "out" / "report.html").exists()


def test_a_model_that_failed_while_loading_is_told_before_the_error_that_follows_from_it(app, site, tmp_path):
    folder = applications.write_site(
        tmp_path / "site",
        """import * as ort from "./ort/ort.wasm.min.mjs";
        const session = await ort.InferenceSession.create(new Uint8Array(64)).catch(() => null);
        go.onclick = () => session.run({});
        go.hidden = false;""",
    )
    shutil.copytree(site / "ort", folder / "ort")
    _, result = app(folder, "--click", "#go", "--warmup", 1, "--steps", 1)
    assert result["error"].startswith("Before the first step, ort could not load")
