"""Remedies tried on real models, and what is handed over."""

import json
import shlex
import shutil
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from huggingface_hub import hf_hub_download
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

import ortmem
from applications import write_site
from ortmem.inputs.builds import wheels
from ortmem.inputs.models import generated
from ortmem.util.files import sha256
from ortmem.util.units import MIB
from ortmem.verbs.advise import workflow
from support import MINILM_FP32, SILERO, found, real_files, replayed, save_model, slow, static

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
    tabs = {variant["name"]: variant["peak"]["renderer_rss"] for variant in advice["variants"]}
    assert tabs[advice["best"]] <= min(tabs.values()) + 20 * MIB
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


@pytest.mark.replayed
def test_guessed_sizes_stand_beside_the_advice_and_beside_the_size_that_fits(command, tmp_path):
    values = ([(name, TensorProto.FLOAT, ["batch", "seq", 1024])] for name in "xy")
    model = save_model(tmp_path / "m.onnx", [helper.make_node("Neg", ["x"], ["y"])], *values)
    given = [model, "--ort", "1.31.1", "--bundle", "wasm", "--steps", 1]
    advised = command("advise", *given, "--try", "arena-on", "--dim", "batch=2").stdout.splitlines()
    assert ("guessed" in advised[1], "seq=" in advised[1], "batch" in advised[1]) == (True, True, False)
    fitted = command("fit", *given, "--grow", "seq", "--budget", "wasm_size=32MiB").stdout.splitlines()
    assert (fitted[0].startswith("seq fits up to"), "guessed: batch=1. " in fitted[1]) == (True, True)


@pytest.mark.replayed
def test_the_command_for_a_best_variant_that_leaks_profiles_that_variant(command, monkeypatch):
    # No small model leaks in a plain run, so the verdict is planted.
    judged = workflow._Search._variant
    monkeypatch.setattr(workflow._Search, "_variant", lambda *given: judged(*given).replace(verdict="leak"))
    given = ["--ort", "1.31.1", "--bundle", "wasm", "--steps", 4, "--seed", 7]
    done = command("advise", "generated:stack", *given, "--try", "external-data", "--out", "advised")
    (words,) = (shlex.split(line) for line in done.stdout.splitlines() if line.startswith("ortmem profile"))
    assert Path(words[2]) == Path("advised/advice/model.onnx")
    (profiled,) = json.loads(command(*words[1:], "--json").stdout)["results"]
    assert (profiled["scenario"], profiled["ort"], profiled["environment"]["seed"]) == ("steady-state", "1.31.1", 7)
    assert profiled["profile"]["peak_live"]["create"] <= profiled["peak"]["wasm_live"]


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


@pytest.mark.replayed
def test_unread_outputs_are_taken_out_and_the_saving_is_proved_in_the_application(site, command, tmp_path):
    folder = write_site(
        tmp_path / "site",
        """import * as ort from "./ort/ort.wasm.min.mjs";
        const session = await ort.InferenceSession.create("model.onnx");
        go.onclick = async () => (await session.run({ x: new ort.Tensor("float32", [2], [1]) })).y.data;
        go.hidden = false;""",
    )
    shutil.copytree(site / "ort", folder / "ort")
    nodes = [helper.make_node("Tile", ["x", "times"], ["maps"]), helper.make_node("Neg", ["x"], ["y"])]
    values = [(name, TensorProto.FLOAT, [size]) for name, size in (("x", 1), ("y", 1), ("maps", 24 * MIB))]
    times = numpy_helper.from_array(np.array([24 * MIB]), "times")
    model = save_model(folder / "model.onnx", nodes, values[:1], values[1:], [times])
    (seen,) = ortmem.app(folder, click="#go", steps=3, explain=False, out=tmp_path / "seen").to_dict()["results"]
    assert found(seen, "largest-run", model="model.onnx", in_outputs=96 * MIB)
    assert [(each["code"], each["outputs"]) for each in seen["savings"]] == [("outputs-unread", ["maps"])]
    done = command("advise", "--from", "seen", "--try", "outputs-unread", "--steps", 2, "--out", "advised")
    advice = json.loads((tmp_path / "advised" / "summary.json").read_text())
    before, after = (advice["in_the_application"][when]["at_rest"] for when in ("before", "after"))
    assert before - after == approx(seen["savings"][0]["bytes"], rel=0.2)
    assert ("In the application" in done.stdout, len(advice["times"]["baseline"]["run_ms"])) == (True, 3)
    written = onnx.load(tmp_path / "advised" / "advice" / "model.onnx").graph
    assert ([each.name for each in written.output], len(written.node), len(written.initializer)) == (["y"], 1, 0)
    assert len(onnx.load(model).graph.output) == 2


@pytest.mark.replayed
def test_external_data_is_proved_in_a_page_that_does_not_ask_for_it(site, tmp_path):
    folder = write_site(
        tmp_path / "site",
        """import * as ort from "./ort/ort.wasm.min.mjs";
        const session = await ort.InferenceSession.create(await (await fetch("model.onnx")).arrayBuffer());
        const x = new ort.Tensor(new Float32Array(1024).fill(1), [1, 1024]);
        go.onclick = () => session.run({ [session.inputNames[0]]: x });
        go.hidden = false;""",
    )
    shutil.copytree(site / "ort", folder / "ort")
    shutil.copy(generated.path("stack"), folder / "model.onnx")
    seen = ortmem.app(folder, click="#go", steps=3, explain=False, out=tmp_path / "seen")
    advice = ortmem.advise(from_results=seen.folder, tried="external-data", steps=2, out=tmp_path / "out").to_dict()
    before, after = (advice["in_the_application"][when]["at_rest"] for when in ("before", "after"))
    assert before - after > 60 * MIB


@pytest.mark.parametrize("name", [replayed("branches"), slow("silero")])
def test_weights_in_subgraphs_become_external_data(request, tmp_path, name):
    def branch(output, value):
        weights = numpy_helper.from_array(np.full((512, 512), value, np.float32))
        nodes = [
            helper.make_node("Constant", [], ["w"], value=weights),
            helper.make_node("MatMul", ["x", "w"], [output]),
        ]
        return helper.make_graph(
            nodes, output, [], [helper.make_tensor_value_info(output, TensorProto.FLOAT, [1, 512])]
        )

    choice = helper.make_node("If", ["which"], ["y"], then_branch=branch("a", 1), else_branch=branch("b", 2))
    x, y = ((each, TensorProto.FLOAT, [1, 512]) for each in "xy")
    model, flags = save_model(tmp_path / "m.onnx", [choice], [x, ("which", TensorProto.BOOL, [])], [y]), {}
    if name == "silero":
        model, flags = request.getfixturevalue("silero"), SILERO
    advice = ortmem.advise(model, ort="1.31.1", tried="external-data", steps=2, out=tmp_path / "out", **flags)
    assert by_name(advice.to_dict())["external-data"]["outputs"] == "equal"
