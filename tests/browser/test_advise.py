"""Remedies tried on real models, and what is handed over."""

import json

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper
from pytest import approx

import ortmem
from ortmem.inputs.builds import wheels
from ortmem.inputs.models import generated
from ortmem.util.files import sha256
from ortmem.util.units import MIB
from support import MINILM_FP32, real_files, save_model, static

LOAD_AND_RUN = """async (inputs) => {
  const { load } = await import("./load.mjs");
  const { loadIsolated } = await import("./load-isolated.mjs");
  const tensor = ({ type, row }) => new ort.Tensor(type, row, [1, row.length]);
  const feeds = Object.fromEntries(inputs.map((input) => [input.name, tensor(input)]));
  const sessions = await Promise.all([load(ort), loadIsolated("ort.wasm.min.js")]);
  return Promise.all(sessions.map(async (session) => [...Object.values(await session.run(feeds))[0].data]));
}"""


def by_name(advice):
    return {variant["name"]: variant for variant in advice["variants"]}


@pytest.fixture
def loads_as_written(page, complaints):
    """Checks that the files handed over give, in a plain page, what the original gives in Python."""

    def check(site, original, rows):
        names = ("ort.wasm.min.js", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm")
        for name, content in real_files("1.31.1", *names, bundle="wasm").items():
            (site / name).write_bytes(content)
        (site / "index.html").write_text('<link rel="icon" href="data:,"><script src="ort.wasm.min.js"></script>')
        inputs = [{"name": name, "type": row.dtype.name, "row": row.tolist()} for name, row in rows.items()]
        with static(site) as url:
            page.goto(url)
            outputs = page.evaluate(LOAD_AND_RUN, inputs)
        (wanted,) = onnxruntime.InferenceSession(original).run(None, {name: row[None] for name, row in rows.items()})
        assert np.abs(wanted).max() > 0
        np.testing.assert_allclose(outputs, [wanted.ravel()] * 2, atol=1e-4 * np.abs(wanted).max())
        assert complaints == []

    return check


@pytest.mark.replayed
def test_the_best_variant_is_reported_and_handed_over(command, tmp_path, page, loads_as_written, documented):
    original = generated.path("stack")
    before = sha256(original)
    flags = ["--ort", "1.31.1", "--bundle", "wasm", "--steps", 3, "--budget", "wasm_size=150MiB"]
    done = command("advise", original, *flags, "--try", "External-Data", "--out", tmp_path)
    advice = json.loads((tmp_path / "summary.json").read_text())
    assert (done.returncode, advice["best"], sha256(original)) == (0, "external-data", before)
    assert [result["verdict"] for result in advice["results"]] == ["over-budget", "clean"]
    assert advice["isolation"]["after"] - advice["isolation"]["before"] < 100 * MIB
    assert [variant["live_at_rest"] for variant in advice["variants"]] == approx([68 * MIB] * 2, rel=0.02)
    assert advice["capacity"].keys() == {"baseline", "external-data"}
    documented("large/advice.md", done.stdout)
    assert "# Use external data" in command("report", tmp_path, "--markdown").stdout
    page.goto((tmp_path / "report.html").as_uri())
    assert "Use external data" in page.inner_text("body")
    loads_as_written(tmp_path / "advice", original, {"x": np.linspace(0, 1, 1024, dtype=np.float32)})


@pytest.mark.slow
def test_minilm_takes_under_half(tmp_path, loads_as_written):
    advice = ortmem.advise(MINILM_FP32, ort="1.31.1", dims={"sequence_length": 128}, out=tmp_path).to_dict()
    peaks = {result["variant"]: result["peak"]["wasm_size"] for result in advice["results"]}
    assert peaks[advice["baseline"]] == approx(243 * MIB, rel=0.03)
    assert peaks[advice["best"]] <= 110 * MIB
    assert {variant["outputs"] for variant in advice["variants"]} == {"equal"}
    ids = np.array([101, 7592, 2088, 102])
    rows = {"input_ids": ids, "attention_mask": np.ones_like(ids), "token_type_ids": np.zeros_like(ids)}
    loads_as_written(tmp_path / "advice", hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), rows)


@pytest.mark.replayed
def test_other_outputs_are_rejected_and_a_missing_extra_is_named(tmp_path, monkeypatch):
    noise = helper.make_node("RandomUniformLike", ["x"], ["y"])
    model = save_model(tmp_path / "m.onnx", [noise], *([(name, TensorProto.FLOAT, [8])] for name in "xy"))
    monkeypatch.setattr(wheels, "installed", lambda: None)
    budgets = {"wasm_size": "1MiB"}
    results = ortmem.advise(model, ort="1.22.0", tried=["bytes", "ort-format"], budgets=budgets, out=tmp_path / "out")
    variants = by_name(results.to_dict())
    assert (results.to_dict()["best"], variants["bytes"]["outputs"]) == ("baseline", "different")
    assert variants["ort-format"]["verdict"] == "unsupported"
    assert "[onnxruntime]" in variants["ort-format"]["reason"]
    assert results.exit_status == 1


@pytest.mark.slow
def test_the_forest_needs_ort_format(command, tmp_path):
    done = command("advise", "generated:forest", "--ort", "1.31.1", "--out", tmp_path)
    advice = json.loads((tmp_path / "summary.json").read_text())
    variants = by_name(advice)
    nothing = " ".join(done.stdout.split()).partition("Did nothing: ")[2].partition(". ")[0]
    assert all(words in nothing for words in ("arena off", "arena on", '"disabled"', '"basic"', '"extended"'))
    assert "ort-format" in advice["best"]
    assert variants["ort-format"]["live_at_rest"] < variants["baseline"]["live_at_rest"] / 2


@pytest.mark.slow
@pytest.mark.parametrize(("version", "sessions"), [("1.13.1", 60), ("1.31.1", 33)])
def test_the_estimated_capacity_is_near_the_ceiling(tmp_path, version, sessions):
    advice = ortmem.advise("generated:stack", ort=version, tried="bytes", out=tmp_path / "out").to_dict()
    assert advice["capacity"]["baseline"]["sessions"] == approx(sessions, rel=0.15)
