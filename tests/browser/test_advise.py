"""Remedies tried on real models, and what is handed over."""

import json
from pathlib import Path

import numpy as np
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper
from pytest import approx

import ortmem
from ortmem.files import sha256
from ortmem.native import wheels
from ortmem.units import MIB
from support import MINILM_FP32, cli, real_files, save_model, static

LOAD_AND_RUN = """async (ids) => {
  const { load } = await import("./load.mjs");
  const { loadIsolated } = await import("./load-isolated.mjs");
  const tensor = (values) => new ort.Tensor("int64", BigInt64Array.from(values, BigInt), [1, ids.length]);
  const all = (value) => tensor(ids.map(() => value));
  const feeds = { input_ids: tensor(ids), attention_mask: all(1), token_type_ids: all(0) };
  const sessions = await Promise.all([load(ort), loadIsolated("ort.min.js")]);
  return Promise.all(sessions.map(async (session) => [...(await session.run(feeds)).last_hidden_state.data]));
}"""


def by_name(advice):
    return {variant["name"]: variant for variant in advice["variants"]}


def test_minilm_takes_under_half_and_the_written_code_loads_it(tmp_path, page, complaints):
    original = Path(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"))
    before = sha256(original)
    flags = ["--ort", "1.31.1", "--dim", "sequence_length=128", "--steps", 3, "--budget", "wasm_size=110MiB"]
    done = cli("advise", MINILM_FP32, *flags, "--try", "external-data", "--try", "No-Prepacking", "--out", tmp_path)
    advice = json.loads((tmp_path / "summary.json").read_text())
    results = {result["variant"]: result for result in advice["results"]}
    assert (done.returncode, advice["best"]) == (0, "external-data+no-prepacking")
    assert results[advice["baseline"]]["peak"]["wasm_size"] == approx(243 * MIB, rel=0.03)
    assert results[advice["best"]]["peak"]["wasm_size"] <= 110 * MIB
    assert {variant["outputs"] for variant in advice["variants"]} == {"equal"}
    assert advice["isolation"]["after"] - advice["isolation"]["before"] < 100 * MIB
    assert advice["capacity"]["baseline"]["sessions"] < advice["capacity"][advice["best"]]["sessions"] < 4096 / 86
    assert "for wasm_size is met" in " ".join(done.stdout.split())
    assert sha256(original) == before
    assert "# Use external data and no prepacking" in cli("report", tmp_path, "--markdown").stdout

    page.goto((tmp_path / "report.html").as_uri())
    assert "Use external data and no prepacking" in page.inner_text("body")

    site, ids = tmp_path / "advice", [101, 7592, 2088, 102]
    names = ("ort.min.js", "ort-wasm-simd-threaded.jsep.mjs", "ort-wasm-simd-threaded.jsep.wasm")
    for name, content in real_files("1.31.1", *names).items():
        (site / name).write_bytes(content)
    (site / "index.html").write_text('<link rel="icon" href="data:,"><script src="ort.min.js"></script>')
    with static(site) as url:
        page.goto(url)
        outputs = page.evaluate(LOAD_AND_RUN, ids)
    feeds = {"input_ids": [ids], "attention_mask": [[1] * 4], "token_type_ids": [[0] * 4]}
    (wanted,) = onnxruntime.InferenceSession(original).run(None, feeds)
    np.testing.assert_allclose(outputs, [wanted.ravel()] * 2, atol=1e-4)
    assert complaints == []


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
def test_the_forest_needs_ort_format(tmp_path):
    done = cli("advise", "generated:forest", "--ort", "1.31.1", "--out", tmp_path)
    advice = json.loads((tmp_path / "summary.json").read_text())
    variants = by_name(advice)
    nothing = " ".join(done.stdout.split()).partition("Did nothing: ")[2].partition(". ")[0]
    assert all(words in nothing for words in ("arena off", "arena on", '"disabled"', '"basic"', '"extended"'))
    assert "ort-format" in advice["best"]
    assert variants["ort-format"]["peak"]["wasm_live"] < variants["baseline"]["peak"]["wasm_live"] / 2


@pytest.mark.slow
@pytest.mark.parametrize(("version", "sessions"), [("1.13.1", 60), ("1.31.1", 33)])
def test_the_estimated_capacity_is_near_the_ceiling(tmp_path, version, sessions):
    advice = ortmem.advise("generated:stack", ort=version, tried="bytes", out=tmp_path / "out").to_dict()
    assert advice["capacity"]["baseline"]["sessions"] == approx(sessions, rel=0.15)
