"""How long an input fits, which tensors take the room, and generation."""

import json
import shlex

import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

import ortmem
from ortmem.util.units import MIB
from support import MINILM_FP32, PAGES, codes, figures, found, said, save_model, slow

WHISPER = "hf:Xenova/whisper-tiny/onnx/{}_quantized.onnx"


@pytest.fixture
def attention(tmp_path):
    """Memory grows with the square of `seq`."""
    nodes = [
        helper.make_node("Transpose", ["x"], ["keys"], "transpose", perm=[0, 2, 1]),
        helper.make_node("MatMul", ["x", "keys"], ["scores"], "score"),
        helper.make_node("Softmax", ["scores"], ["weights"], "softmax"),
        helper.make_node("MatMul", ["weights", "x"], ["y"], "attend"),
    ]
    return save_model(
        tmp_path / "attention.onnx", nodes, *([(name, TensorProto.FLOAT, [1, "seq", 8])] for name in "xy")
    )


@pytest.mark.replayed
def test_the_size_that_fits_passes_the_budget_and_3_percent_more_does_not(command, measure, attention, documented):
    flags = ["--grow", "seq", "--dim", "seq=256", "--budget", "wasm_size=50MiB", "--ort", "1.31.1", "--bundle", "wasm"]
    done = command("fit", attention, *flags, "--json", "--out", "fit")
    fitted = json.loads(done.stdout)
    assert (done.returncode, fitted["limit"], fitted["order"]) == (0, "budget", approx(2, abs=0.2))
    assert len(fitted["results"]) <= 8
    given = {"budgets": {"wasm_size": 50 * MIB}, "bundle": "wasm", "warmup": 2, "steps": 3}
    fits, too_large = (
        measure(attention, dims={"seq": int(fitted["largest"] * more)}, **given)[0] for more in (1, 1.03)
    )
    assert (fits["peak"]["wasm_size"] <= 50 * MIB, too_large["verdict"]) == (True, "over-budget")
    documented("large/fitting.md", command("report", "fit").stdout)


@pytest.mark.slow
def test_a_search_that_lands_near_the_budget_at_once_still_gives_the_order_and_the_excess(command, attention):
    done = command("fit", attention, "--grow", "seq", "--budget", "wasm_size=256MiB", "--ort", "1.31.1")
    assert ("with the square of seq" in done.stdout, "448 KiB over its budget" in done.stdout) == (True, True)


@pytest.mark.parametrize("seq", [6000, slow(32_000)])
@pytest.mark.replayed
def test_the_peak_of_live_memory_includes_a_run_and_a_budget_is_judged_on_that(measure, attention, seq):
    given = {"dims": {"seq": seq}, "bundle": "wasm", "warmup": 0, "steps": 1}
    (over,) = measure(attention, budgets={"wasm_live": "64MiB"}, **given)
    least, most = over["peak"]["wasm_live"], over["peak"]["wasm_heap_span"]
    assert (over["verdict"], 4 * seq**2 < least <= most < 4 * seq**2 + 16 * MIB) == ("over-budget", True)
    (between,) = measure(attention, budgets={"wasm_live": (least + most) // 2}, **given)
    assert "on either side of the budget" in between["unmeasured"]["wasm_live"]


@pytest.mark.slow
def test_a_generation_ends_with_the_models_positions(tmp_path):
    arguments = {"grow": "tokens", "params": {"prompt": 448}, "ort": "1.31.1", "bundle": "wasm", "out": tmp_path}
    fitted = ortmem.fit("generated:decoder", **arguments).to_dict()
    assert (fitted["largest"], fitted["limit"]) == (512 - 448, "model")


@pytest.mark.slow
def test_minilm_stops_at_512_by_itself(tmp_path):
    fitted = ortmem.fit(MINILM_FP32, grow="sequence_length", ort="1.31.1", out=tmp_path).to_dict()
    assert (fitted["largest"], fitted["limit"], len(fitted["results"]) <= 12) == (512, "model", True)


@pytest.mark.parametrize("provider", ["wasm", slow("webgpu")])
def test_logits_with_the_cache_equal_those_of_one_run(measure, provider):
    (result,) = measure("generated:decoder", scenario=PAGES / "logits.mjs", provider=provider, warmup=0, steps=1)
    logits = result["figures"]
    assert (logits["count"], logits["mask"]) == (12 * 256, 260)
    assert logits["error"] < 1e-4 * logits["largest"]


@pytest.mark.replayed
def test_a_generation_says_what_a_token_costs(measure):
    (result,) = measure(scenario="generate", bundle="wasm", steps=4)
    assert (result["verdict"], figures(result, "generation")["per_token"]) == ("clean", 2 * 2 * 64 * 4)


@pytest.mark.slow
def test_a_cache_on_the_gpu_is_given_back(measure):
    (result,) = measure(scenario="generate", provider="webgpu", params={"tokens": 4}, steps=5)
    assert (result["verdict"], result["peak"]["undisposed_outputs"]) == ("clean", 4)


@pytest.mark.parametrize("models", [None, slow({"encoder": WHISPER.format("encoder_model")})])
@pytest.mark.replayed
def test_whispers_merged_decoder_needs_no_flags(measure, models):
    given = {"models": models, "params": {"prompt": 2, "tokens": 2}, "bundle": "wasm", "warmup": 0, "steps": 1}
    (result,) = measure(WHISPER.format("decoder_model_merged"), scenario="generate", **given)
    assert (result["error"], result["peak"]["sessions"]) == (None, 2 if models else 1)
    assert result["environment"]["inputs"]["encoder_hidden_states"]["dims"] == [1, 1500, 384]
    # Keys and values of 384 floats, in four layers.
    assert found(result, "generation", per_token=approx(12 * 1024, abs=50))


def test_several_models_each_have_their_inputs(measure, attention, tmp_path):
    (tmp_path / "two.toml").write_text(
        'workload = "pipeline"\n[models.first]\nmodel = "attention.onnx"\ndims = { seq = 3000 }\n'
    )
    (result,) = measure(scenario=tmp_path / "two.toml", bundle="wasm", warmup=0, steps=1)
    assert (result["peak"]["sessions"], result["peak"]["wasm_size"] > 4 * 3000**2) == (2, True)
    with pytest.raises(ortmem.InputError, match="runs one model"):
        measure(models={"first": attention})


@pytest.mark.parametrize("version", [slow("1.20.1"), "1.31.1"])
def test_the_tensors_at_the_peak(attention, tmp_path, version):
    given = {"scenario": "steady-state", "dims": {"seq": 512}, "bundle": "wasm", "warmup": 1, "steps": 3}
    results = ortmem.profile(attention, ort=version, out=tmp_path / "o", **given)
    profile = results.to_dict()["results"][0]["profile"]
    assert profile["peak_tensors"][0] == {
        "tensor": "scores",
        "node": profile["by_node"][0]["node"],
        "shape": [1, 512, 512],
        "bytes": MIB,
    }
    assert sum(profile["peak_parts"].values()) == approx(profile["peak_live"]["run"], rel=0.05)


@pytest.mark.slow
@pytest.mark.parametrize("version", ["1.20.1", "1.31.1"])
def test_minilms_two_attention_tensors(tmp_path, version):
    results = ortmem.profile(MINILM_FP32, dims={"sequence_length": 512}, ort=version, warmup=1, steps=1, out=tmp_path)
    profile = results.to_dict()["results"][0]["profile"]
    largest = [
        (each["tensor"].rpartition("/")[2], each["shape"], each["bytes"]) for each in profile["peak_tensors"][:2]
    ]
    assert largest == [(name, [1, 12, 512, 512], 12_582_912) for name in ("Div_output_0", "Add_output_0")]
    assert profile["largest_weights"][0] == ["embeddings.word_embeddings.weight", approx(44.7 * MIB, rel=0.01)]
    parts = profile["peak_parts"]
    assert sum(parts.values()) == approx(profile["peak_live"]["run"], rel=0.05)
    assert sum(parts.values()) - parts["weights"] == approx(25_976_448, rel=0.05)


def test_a_budget_sees_a_buffer_that_lives_only_during_a_create(measure):
    budgets = {"array_buffers": "16MiB", "wasm_live": "1GiB"}
    (result,) = measure("generated:stack-external", budgets=budgets, bundle="wasm", warmup=0, steps=1)
    assert (result["verdict"], result["peak"]["array_buffers"]) == ("over-budget", approx(64 * MIB, rel=0.02))
    assert 64 * MIB < result["peak"]["wasm_live"] <= result["peak"]["wasm_heap_span"]
    assert "bounded-peak" in codes(result)


@pytest.mark.parametrize(("length", "ran"), [(256, True), (77, False)])
def test_other_sizes_are_tried_before_asking(measure, tmp_path, length, ran):
    shape = numpy_helper.from_array(np.array([length]), "shape")
    values = [("my x", TensorProto.FLOAT, [None, None])], [("y", TensorProto.FLOAT, [length])]
    model = save_model(tmp_path / "m.onnx", [helper.make_node("Reshape", ["my x", "shape"], ["y"])], *values, [shape])
    (result,) = measure(model, bundle="wasm", steps=3)
    if ran:
        assert (result["verdict"], found(result, "other-shapes", flags="--shape 'my x=1,256'")) == ("clean", True)
    else:
        assert figures(result, "guessed-inputs")["sizes"][:3] == ["512", "256", "1024"]
        assert shlex.split(said(result).rpartition(": ")[2]) == ["--shape", "my x=1,100"]


def test_graph_capture_gets_gpu_tensors(measure):
    (result,) = measure(scenario="steady-state", provider="webgpu", options={"enableGraphCapture": True}, steps=3)
    assert result["verdict"] == "clean"


def test_dynamic_shapes_on_wasm_start_again_where_the_model_ends(measure):
    given = {"scenario": "dynamic-shapes", "provider": "wasm", "bundle": "wasm", "params": {"increment": 100}}
    (result,) = measure("generated:decoder", steps=10, **given)
    assert (result["verdict"], list(result["figures"].values())) == ("clean", [516])
