"""Reading models, with the `onnx` package as the reference."""

import tracemalloc

import numpy as np
import onnx
import onnxruntime
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from onnx import TensorProto, helper, numpy_helper

from ortmem import InputError, UnavailableError
from ortmem.inputs.models import generated
from ortmem.inputs.models.load import load, read_signature
from ortmem.inputs.models.signature import TENSOR_TYPES, Value
from support import identity_model, save_model

in_one_folder = settings(suppress_health_check=[HealthCheck.function_scoped_fixture])
names = st.text(min_size=1, max_size=8)
dims = st.none() | st.lists(st.none() | st.integers(0, 2**40) | names, max_size=4)
WEIGHTS = numpy_helper.from_array(np.ones((40, 30), np.float32), "w")


def lookup(path, **saving):
    """Token ids into a table, which is also listed as an input."""
    inputs = [("ids", TensorProto.INT64, ["batch", None, 3]), ("w", TensorProto.FLOAT, [40, 30])]
    nodes = [helper.make_node("Gather", ["w", "ids"], ["y"])]
    return save_model(path, nodes, inputs, [("y", TensorProto.FLOAT, None)], [WEIGHTS], **saving)


@pytest.fixture(scope="module", params=["onnx", "ort"])
def serialized(request, tmp_path_factory):
    path = lookup(tmp_path_factory.mktemp("model") / "m.onnx")
    if request.param == "ort":
        options = onnxruntime.SessionOptions()
        options.optimized_model_filepath, options.log_severity_level = str(path.with_suffix(".ort")), 3
        onnxruntime.InferenceSession(path, options)
    return path.with_suffix(f".{request.param}").read_bytes()


def read(tmp_path, content):
    (tmp_path / "model").write_bytes(content)
    return read_signature(tmp_path / "model", "model")


@in_one_folder
@given(st.dictionaries(names, st.tuples(st.sampled_from(list(TENSOR_TYPES)), dims), max_size=4))
def test_any_signature_reads_back(tmp_path, declared):
    path = identity_model(tmp_path / "m.onnx", [(name, *rest) for name, rest in declared.items()])
    expected = [Value(name, TENSOR_TYPES[number], shape) for name, (number, shape) in declared.items()]
    assert read_signature(path, "m").inputs == expected


def test_an_initializer_is_no_input(tmp_path, serialized):
    assert read(tmp_path, serialized).inputs == [Value("ids", "int64", ["batch", None, 3])]


@in_one_folder
@given(st.data())
def test_any_truncation_is_refused(tmp_path, serialized, data):
    with pytest.raises(InputError):
        read(tmp_path, serialized[: data.draw(st.integers(0, len(serialized) - 5))])


@in_one_folder
@given(st.lists(st.tuples(st.integers(-400, 400), st.integers(0, 255)), min_size=1, max_size=4))
def test_altered_bytes_read_or_are_refused_cleanly(tmp_path, serialized, changes):
    altered = bytearray(serialized)
    for position, byte in changes:
        altered[position] = byte
    try:
        inputs = read(tmp_path, altered).inputs
    except InputError:
        return
    assert all(isinstance(value.name, str) for value in inputs)


def test_a_table_bounds_its_indices(tmp_path):
    assert load(str(lookup(tmp_path / "m.onnx"))).signature.index_bounds == {"ids": 40}


def test_a_zipmap_output_is_no_tensor():
    assert [value.type for value in load("generated:forest").signature.outputs] == ["int64", "sequence"]


def test_weights_are_not_read_into_python():
    path = generated.path("stack")
    tracemalloc.start()
    model = load(str(path))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (model.file.size > 64 * 2**20, peak < 2**20) == (True, True)


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"", "is empty"),
        (b"version https://git-lfs.github.com/spec/v1\noid sha256:0\nsize 1\n", "git lfs pull"),
        (b"<!DOCTYPE html><html>", "web page"),
        (b"just some text", "not an ONNX model"),
        (b"\x89PNG\r\n", "not an ONNX model"),
    ],
)
def test_what_is_not_a_model(tmp_path, content, words):
    with pytest.raises(InputError, match=words):
        read(tmp_path, content)


def test_external_data_must_be_there_and_whole(tmp_path):
    path = str(lookup(tmp_path / "m.onnx", save_as_external_data=True, location="wéights data"))
    assert load(path).external_data["wéights data"].size == 4800
    (tmp_path / "wéights data").write_bytes(b"x" * 100)
    with pytest.raises(InputError, match="truncated: 100 of 4,800"):
        load(path)
    (tmp_path / "wéights data").unlink()
    with pytest.raises(InputError, match="is missing"):
        load(path)


def test_external_data_stays_in_the_models_folder(tmp_path):
    path = lookup(tmp_path / "m.onnx", save_as_external_data=True, location="aaaaaaaaa")
    path.write_bytes(path.read_bytes().replace(b"aaaaaaaaa", b"../secret"))
    with pytest.raises(InputError, match="outside the model's folder"):
        load(str(path))


def test_a_url_is_cached_until_it_changes(tmp_path, mirror, empty_cache):
    url = f"{mirror.url}/m.onnx"
    with pytest.raises(InputError, match="404"):
        load(url)
    for name in ("first", "second"):
        mirror.files["/m.onnx"] = identity_model(tmp_path / "m.onnx", [(name, TensorProto.FLOAT, [1])]).read_bytes()
        assert load(url).signature.inputs[0].name == name
    mirror.stop()
    assert load(url).signature.inputs[0].name == "second"
    with pytest.raises(UnavailableError):
        load(f"{mirror.url}/other.onnx")


def test_external_tensors_in_a_models_own_functions_are_found(tmp_path):
    weights = numpy_helper.from_array(np.ones(512, np.float32), "w")
    nodes = [helper.make_node("Constant", [], ["w"], value=weights), helper.make_node("Add", ["a", "w"], ["b"])]
    opsets = [helper.make_opsetid("", 17), helper.make_opsetid("own", 1)]
    function = helper.make_function("own", "Shift", ["a"], ["b"], nodes, opsets)
    x, y = ([helper.make_tensor_value_info(name, TensorProto.FLOAT, [512])] for name in "xy")
    graph = helper.make_graph([helper.make_node("Shift", ["x"], ["y"], domain="own")], "g", x, y)
    model = helper.make_model(graph, functions=[function], opset_imports=opsets)
    onnx.save(model, tmp_path / "m.onnx", save_as_external_data=True, location="w.data", convert_attribute=True)
    assert load(str(tmp_path / "m.onnx")).external_data["w.data"].size == 2048


def test_a_location_that_is_left_over_from_an_earlier_save_means_nothing(tmp_path):
    model = onnx.load(lookup(tmp_path / "m.onnx"))
    model.graph.initializer[0].external_data.add(key="location", value="gone.data")
    (tmp_path / "m.onnx").write_bytes(model.SerializeToString())
    assert load(str(tmp_path / "m.onnx")).external_data == {}
