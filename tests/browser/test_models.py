"""Users' models and their inputs, run for real."""

import json

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import TensorProto, helper, numpy_helper
from pytest import approx

from ortmem.inputs.models import generated
from ortmem.inputs.models.signature import TENSOR_TYPES
from ortmem.util.units import MIB
from support import MINILM_FP32, PAGES, SILERO, codes, found, identity_model, live_between_calls, save_model

MINILM = "hf:Xenova/all-MiniLM-L6-v2/onnx/model_quantized.onnx"


@pytest.fixture
def echo(measure):
    """A model's outputs, from the second of two runs."""

    def run(model, **more):
        (result,) = measure(model, scenario=PAGES / "echo.mjs", **{"bundle": "wasm", **more})
        assert result["error"].startswith("{"), result["error"]
        return json.loads(result["error"])

    return run


@pytest.mark.slow
def test_minilm_needs_no_flags(measure, tmp_path):
    (result,) = measure(MINILM, steps=3, out=tmp_path / "out")
    assert result["verdict"] == "clean"
    assert live_between_calls(tmp_path / "out") - result["final"]["wasm_live"] == approx(23 * MIB, rel=0.1)


@pytest.mark.replayed
def test_minilm_leaks_a_run_that_has_too_many_tokens(measure):
    (result,) = measure(MINILM, scenario="failed-run", dims={"sequence_length": 600}, steps=5)
    assert result["verdict"] == "leak"
    assert result["leaks"]["wasm_live"] == approx(1.7e6, rel=0.02)


@pytest.mark.slow
def test_silero_streams_and_leaks_when_not_released(measure, silero):
    (streaming,) = measure(silero, scenario="steady-state", steps=100, **SILERO)
    (dropped,) = measure(silero, scenario="never-released", warmup=2, steps=4, **SILERO)
    assert streaming["verdict"] == "clean"
    assert dropped["leaks"]["wasm_live"] == approx(5.9e6, rel=0.02)


@pytest.mark.slow
def test_silero_streams_for_900_steps(measure, silero):
    assert measure(silero, scenario="steady-state", steps=900, **SILERO)[0]["verdict"] == "clean"


@pytest.mark.slow
def test_minilm_leaks_its_weights_on_the_gpu_beside_a_second_session(measure):
    (result,) = measure(MINILM_FP32, scenario="second-session", warmup=1, steps=3)
    assert result["leaks"]["gpu_buffers"] == approx(90e6, rel=0.05)


@pytest.mark.replayed
def test_string_tensors_are_clean(measure, tmp_path):
    model = identity_model(tmp_path / "m.onnx", [("words", TensorProto.STRING, [100])])
    assert measure(model, scenario="steady-state", steps=10)[0]["verdict"] == "clean"


@pytest.mark.replayed
def test_preallocated_outputs_are_clean(measure):
    assert measure(scenario=PAGES / "preallocated.mjs", steps=10)[0]["verdict"] == "clean"


@pytest.mark.replayed
def test_silero_runs_with_no_flags_and_the_guesses_are_told(measure, silero):
    (result,) = measure(silero, steps=3)
    assert (result["verdict"], found(result, "guessed-shapes", shapes=["input [1, 512]", "state [2, 1, 128]"])) == (
        "clean",
        True,
    )


def test_every_tensor_type_is_made_and_seeded(echo, tmp_path):
    numbers = [number for number, name in TENSOR_TYPES.items() if not name.endswith("int4")]
    model = identity_model(tmp_path / "m.onnx", [(TENSOR_TYPES[number], number, ["batch", 3]) for number in numbers])
    first, again, other = echo(model), echo(model), echo(model, seed=1)
    assert {name: (out["type"], out["dims"]) for name, out in first.items()} == {
        f"{TENSOR_TYPES[number]}_out": (TENSOR_TYPES[number], [1, 3]) for number in numbers
    }
    assert first == again
    assert first["float32_out"] != other["float32_out"]
    assert all(0 <= value <= 1 for value in first["float16_out"]["data"])


def test_four_bit_inputs_are_packed(echo, tmp_path):
    node = helper.make_node("DequantizeLinear", ["x", "scale"], ["y"])
    scale = numpy_helper.from_array(np.array(1, np.float32), "scale")
    inputs, outputs = [("x", TensorProto.INT4, [4])], [("y", TensorProto.FLOAT, [4])]
    model = save_model(tmp_path / "m.onnx", [node], inputs, outputs, [scale], ir=10, opset=21)
    assert echo(model, inputs={"x": "-8,7,1,-1"})["y"]["data"] == [-8, 7, 1, -1]


@pytest.mark.parametrize("version", ["1.20.1", "1.31.1"])
def test_given_values_arrive_exactly(echo, tmp_path, version):
    inputs = [
        ("file", TensorProto.FLOAT, ["rows", "columns"]),
        ("big", TensorProto.INT64, []),
        ("half", TensorProto.FLOAT16, [4]),
        ("text", TensorProto.STRING, ["words"]),
    ]
    np.save(tmp_path / "é x.npy", np.arange(6, dtype=np.float32).reshape(2, 3))
    given = {"file": tmp_path / "é x.npy", "big": str(2**62 + 1), "half": "0,-1.5,65504,6e-8", "text": "</script>é"}
    outputs = echo(identity_model(tmp_path / "m.onnx", inputs), ort=version, inputs=given, dims={"words": 2})
    assert outputs["file_out"] == {"type": "float32", "dims": [2, 3], "data": [0, 1, 2, 3, 4, 5]}
    assert outputs["big_out"]["data"] == [str(2**62 + 1)]
    assert outputs["half_out"]["data"] == [0, -1.5, 65504, 2**-24]
    assert outputs["text_out"]["data"] == ["</script>é"] * 2


def test_feedback_and_overridden_dimensions(echo, tmp_path):
    values = [("x", TensorProto.INT32, ["n"])], [("y", TensorProto.INT32, ["n"])]
    model = save_model(tmp_path / "m.onnx", [helper.make_node("Add", ["x", "x"], ["y"])], *values)
    outputs = echo(model, inputs={"x": 3}, feedback={"y": "x"}, params={"dims": {"n": 2}}, proxy=True)
    assert outputs["y"]["data"] == [12, 12]


def test_ort_format(measure, tmp_path):
    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_ENABLE_BASIC
    options.optimized_model_filepath = str(tmp_path / "mod èle.ort")
    onnxruntime.InferenceSession(generated.path("matmul"), options)
    (result,) = measure(tmp_path / "mod èle.ort", steps=5)
    assert result["verdict"] == "clean"
    assert result["environment"]["inputs"] == {"x": {"type": "float32", "dims": [1, 512]}}


def test_a_url_with_external_data(measure, mirror, tmp_path):
    weights = numpy_helper.from_array(np.ones((512, 512), np.float32), "w")
    values = [("x", TensorProto.FLOAT, [1, 512])], [("y", TensorProto.FLOAT, [1, 512])]
    node = helper.make_node("MatMul", ["x", "w"], ["y"])
    save_model(tmp_path / "m.onnx", [node], *values, [weights], save_as_external_data=True, location="m.data")
    mirror.files = {f"/models/{name}": (tmp_path / name).read_bytes() for name in ("m.onnx", "m.data")}
    old, new = measure(f"{mirror.url}/models/m.onnx?token=secret", ort=["1.18.0", "1.31.1"], steps=5)
    assert (old["verdict"], new["verdict"]) == ("unsupported", "clean")
    assert "external data" in old["error"]
    assert "secret" not in json.dumps(new)


@pytest.mark.parametrize(
    ("newer", "words"), [({"ir": 99}, "model IR version: 99"), ({"opset": 99}, "Opset 99 is under development")]
)
@pytest.mark.replayed
def test_a_model_too_new_is_unsupported(measure, tmp_path, newer, words):
    model = identity_model(tmp_path / "m.onnx", [("x", TensorProto.FLOAT, [1])], **newer)
    for result in measure(model, ort=["1.13.1", "1.31.1"], bundle="wasm", steps=5):
        assert (result["verdict"], result["steps"]) == ("unsupported", 0)
        assert words in result["error"]


def test_a_tensor_of_over_four_gib_is_out_of_memory_and_no_guess_is_blamed(measure, tmp_path):
    nodes = [helper.make_node("Transpose", ["x"], ["t"], perm=[0, 2, 1]), helper.make_node("MatMul", ["x", "t"], ["y"])]
    values = ([(name, TensorProto.FLOAT, ["batch", "seq", last])] for name, last in (("x", 8), ("y", "seq")))
    (result,) = measure(save_model(tmp_path / "scores.onnx", nodes, *values), dims={"seq": 33000}, bundle="wasm")
    assert (result["verdict"], "tensor-too-large" in codes(result), "guessed-inputs" in codes(result)) == (
        "out-of-memory",
        True,
        False,
    )


def test_an_optional_input_gets_a_plain_tensor(measure, tmp_path):
    optional = helper.make_optional_type_proto(helper.make_tensor_type_proto(TensorProto.FLOAT, [4]))
    inputs, outputs = [helper.make_value_info("x", optional)], [helper.make_tensor_value_info("y", 1, [4])]
    graph = helper.make_graph([helper.make_node("OptionalGetElement", ["x"], ["y"])], "optional", inputs, outputs)
    onnx.save(helper.make_model(graph, ir_version=8, opset_imports=[helper.make_opsetid("", 17)]), tmp_path / "m.onnx")
    (result,) = measure(tmp_path / "m.onnx", bundle="wasm", steps=3)
    assert (result["verdict"], result["environment"]["inputs"]) == ("clean", {"x": {"type": "float32", "dims": [4]}})
