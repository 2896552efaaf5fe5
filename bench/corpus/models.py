"""Tiny generated models, in the layout that each library expects. The libraries are under test, not the models."""

import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import onnx
from onnx import NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper

_WORDS = ("[UNK]", "a", "small", "page", "about", "memory", *"0123456789", *(f"##{digit}" for digit in range(10)))


def dense(site: Path) -> None:
    """One matrix of 1 MiB."""
    nodes = [helper.make_node("MatMul", ["x", "weights"], ["y"])]
    _save(site / "model.onnx", nodes, [_floats("x", 1, 512)], _floats("y", 1, 512), {"weights": (512, 512)})


def text_encoder(site: Path) -> None:
    """A BERT for transformers.js that is only its embedding table, of 1 MiB."""
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch", "length"])
        for name in ("input_ids", "attention_mask")
    ]
    nodes = [helper.make_node("Gather", ["embeddings", "input_ids"], ["last_hidden_state"])]
    output = _floats("last_hidden_state", "batch", "length", 1024)
    folder = site / "models" / "encoder"
    _save(folder / "onnx" / "model.onnx", nodes, inputs, output, {"embeddings": (256, 1024)})
    vocabulary = {word: index for index, word in enumerate(_WORDS)}
    tokenizer: dict[str, object] = {
        "model": {"type": "WordPiece", "vocab": vocabulary, "unk_token": "[UNK]", "continuing_subword_prefix": "##"},
        "pre_tokenizer": {"type": "BertPreTokenizer"},
        "added_tokens": [],
        **dict.fromkeys(("normalizer", "post_processor", "decoder")),
    }
    _write(folder / "tokenizer.json", tokenizer)
    _write(folder / "tokenizer_config.json", {"tokenizer_class": "BertTokenizer", "model_max_length": 512})
    _write(folder / "config.json", {"model_type": "bert"})


def image_classifier(site: Path) -> None:
    """A ViT for transformers.js that is one matrix. Like any image model, it has no tokenizer files."""
    nodes = [
        helper.make_node("Flatten", ["pixel_values"], ["flat"]),
        helper.make_node("MatMul", ["flat", "weights"], ["logits"]),
    ]
    pixels, logits = _floats("pixel_values", "batch", 3, 64, 64), _floats("logits", "batch", 16)
    folder = site / "models" / "classifier"
    _save(folder / "onnx" / "model.onnx", nodes, [pixels], logits, {"weights": (3 * 64 * 64, 16)})
    _write(folder / "config.json", {"model_type": "vit", "id2label": {index: f"class {index}" for index in range(16)}})
    resizing = {"do_resize": True, "size": 64, "resample": 2, "do_rescale": True, "rescale_factor": 1 / 255}
    _write(folder / "preprocessor_config.json", {"image_processor_type": "ViTImageProcessor", **resizing})


def segmenter(site: Path) -> None:
    """A mask from brightness, and the index through which @imgly/background-removal finds its files."""
    nodes = [
        helper.make_node("ReduceMean", ["input"], ["brightness"], axes=[1]),
        helper.make_node("Sigmoid", ["brightness"], ["output"]),
    ]
    _save(site / "model.onnx", nodes, [_floats("input", 1, 3, 1024, 1024)], _floats("output", 1, 1, 1024, 1024), {})
    files = {
        "/models/isnet_fp16": ("model.onnx", "application/octet-stream"),
        "/onnxruntime-web/ort-wasm-simd-threaded.wasm": ("ort-wasm-simd-threaded.wasm", "application/wasm"),
        "/onnxruntime-web/ort-wasm-simd-threaded.mjs": ("ort-wasm-simd-threaded.mjs", "text/javascript"),
    }
    index = {}
    for key, (name, mime) in files.items():
        size = (site / name).stat().st_size
        index[key] = {"size": size, "mime": mime, "chunks": [{"name": name, "offsets": [0, size]}]}
    _write(site / "resources.json", index)


def _floats(name: str, *shape: int | str) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, shape)


def _save(
    path: Path,
    nodes: Sequence[NodeProto],
    inputs: Sequence[ValueInfoProto],
    output: ValueInfoProto,
    weights: Mapping[str, tuple[int, int]],
) -> None:
    random = np.random.default_rng(0)
    values = [numpy_helper.from_array(random.random(shape, np.float32) - 0.5, name) for name, shape in weights.items()]
    graph = helper.make_graph(nodes, path.stem, inputs, [output], values)
    path.parent.mkdir(parents=True, exist_ok=True)
    onnx.save(helper.make_model(graph, ir_version=7, opset_imports=[helper.make_opsetid("", 13)]), path)


def _write(path: Path, content: object) -> None:
    path.write_text(json.dumps(content))
