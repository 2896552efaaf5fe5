import numpy as np
import pytest

from ortmem import InputError
from ortmem.inputs.models.feeds import Given, bind
from ortmem.inputs.models.load import Model
from ortmem.inputs.models.signature import Signature, Value
from ortmem.schema.refs import FileRef

TOKENS = ["batch_size", "sequence_length"]
BERT = [Value(name, "int64", TOKENS) for name in ("input_ids", "attention_mask", "token_type_ids", "position_ids")]


def plan(declared, outputs=None, **given):
    signature = Signature(declared, outputs or [Value("y", "float32")], index_bounds={"input_ids": 50})
    return bind(Model("m", FileRef(path="m", sha256="", size=0), {}, signature), Given(**given))


def test_text_inputs():
    assert [(feed.dims, feed.fill, feed.value) for feed in plan(BERT).feeds] == [
        ([1, 16], "random", 50),
        ([1, 16], "constant", 1),
        ([1, 16], "constant", 0),
        ([1, 16], "range", None),
    ]


@pytest.mark.parametrize(
    ("name", "declared", "guessed"),
    [
        ("pixel_values", ["batch_size", "num_channels", "height", "width"], [1, 3, 224, 224]),
        ("image", [None] * 4, [1, 3, 224, 224]),
        ("image", ["unk__1", "unk__2", "unk__3", 3], [1, 224, 224, 3]),
        ("input_features", ["batch_size", "feature_size", "encoder_sequence_length"], [1, 80, 3000]),
        ("input_values", TOKENS, [1, 16000]),
        ("past_key_values.0.key", ["batch_size", 12, "past_sequence_length", 64], [1, 12, 0, 64]),
        ("state", [2, None, 128], [2, 1, 128]),
        ("scalar", [], []),
        ("unranked", None, [1]),
    ],
)
def test_shapes(name, declared, guessed):
    assert plan([Value(name, "float32", declared)]).feeds[0].dims == guessed


def test_a_decoders_mask_spans_the_past_and_the_present():
    inputs = [BERT[0], Value("attention_mask", "int64", ["batch_size", "past_sequence_length + 1"])]
    inputs.append(Value("past", "float32", ["batch_size", "past_sequence_length"]))
    assert [feed.dims for feed in plan(inputs, dims={"past_sequence_length": 4}).feeds] == [[1, 16], [1, 20], [1, 4]]


@pytest.mark.parametrize(
    "given",
    [{"dims": {"sequence_length": 3}}, {"shapes": {"input_ids": [1, 3]}}, {"inputs": {"input_ids": "101,7,102"}}],
)
def test_a_size_given_once_holds_for_every_input_that_shares_it(given):
    assert [feed.dims for feed in plan(BERT, **given).feeds] == [[1, 3]] * 4


@pytest.mark.parametrize(
    ("given", "words"),
    [
        ({"inputs": {"input_id": "1"}}, 'Did you mean "input_ids"'),
        ({"dims": {"sequence": 1}}, 'Did you mean "sequence_length"'),
        ({"feedback": {"z": "input_ids"}}, 'no output "z"'),
        ({"feedback": {"y": "input_ids"}}, "cannot feed"),
        ({"shapes": {"input_ids": [1]}}, "does not fit"),
        ({"inputs": {"input_ids": "1.5"}}, "not a whole number"),
        ({"inputs": {"input_ids": "[[1],[1,2]]"}}, "rows differ"),
        ({"inputs": {"input_ids": "many"}}, "is no value"),
        ({"inputs": {"input_ids": "1,2"}, "shapes": {"input_ids": [1, 3]}}, "which is not"),
        ({"inputs": {"input_ids": "gone.npy"}}, "Cannot read gone.npy"),
        ({"dims": {"sequence_length": 2**31}}, "too large"),
    ],
)
def test_bad_inputs(given, words):
    with pytest.raises(InputError, match=words):
        plan(BERT, **given)


def test_a_file_of_another_type_names_the_conversion(tmp_path):
    np.save(tmp_path / "a.npy", np.zeros((1, 2), np.float64))
    with pytest.raises(InputError, match=r"holds float64.*int64"):
        plan(BERT, inputs={"input_ids": tmp_path / "a.npy"})


def test_what_ort_web_cannot_pass():
    assert "bfloat16" in plan([Value("x", "bfloat16", [1])]).unsupported
    assert "ZipMap" in plan(BERT, [Value("y", "sequence")]).unsupported
    assert plan([Value("x", "optional")], [Value("y", "sequence"), Value("z", "bool")]).fetches == ["z"]
