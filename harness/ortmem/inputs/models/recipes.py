"""Builds the generated models. All are IR 7 with opset 13, which every ort-web version loads."""

from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import ArrayLike
from onnx import GraphProto, NodeProto, TensorProto, ValueInfoProto, helper, numpy_helper


def write(name: str, path: Path) -> None:
    graph = _GRAPHS[name]()
    domains = {"": 13} | {node.domain: 1 for node in graph.node if node.domain}
    opsets = [helper.make_opsetid(domain, version) for domain, version in domains.items()]
    model = helper.make_model(graph, ir_version=7, opset_imports=opsets, producer_name="ortmem")
    onnx.save(model, path, save_as_external_data=name.endswith("-external"), location="weights.data")


def _floats(name: str, dims: Sequence[int | str]) -> ValueInfoProto:
    return helper.make_tensor_value_info(name, TensorProto.FLOAT, dims)


def _weights(name: str, size: int, seed: int = 0) -> TensorProto:
    values = np.random.RandomState(seed).standard_normal((size, size)) / np.sqrt(size)
    return numpy_helper.from_array(values.astype(np.float32), name)


def _matmul(activation: str = "Relu") -> GraphProto:
    """1 MiB of weights."""
    nodes = [
        helper.make_node("MatMul", ["x", "w"], ["product"]),
        helper.make_node(activation, ["product"], ["y"]),
    ]
    x, y = _floats("x", ["batch", 512]), _floats("y", ["batch", 512])
    return helper.make_graph(nodes, "matmul", [x], [y], [_weights("w", 512)])


def _stack() -> GraphProto:
    """64 MiB of weights in sixteen layers."""
    names = ["x", *(f"h{layer}" for layer in range(15)), "y"]
    nodes = [helper.make_node("MatMul", [names[i], f"w{i}"], [names[i + 1]]) for i in range(16)]
    weights = [_weights(f"w{i}", 1024, seed=i) for i in range(16)]
    x, y = _floats("x", ["batch", 1024]), _floats("y", ["batch", 1024])
    return helper.make_graph(nodes, "stack", [x], [y], weights)


def _relu() -> GraphProto:
    node = helper.make_node("Relu", ["x"], ["y"])
    return helper.make_graph([node], "relu", [_floats("x", ["length"])], [_floats("y", ["length"])])


def _bad_reshape() -> GraphProto:
    """Loads, and throws in every run: 10,000 elements do not make rows of 7."""
    nodes = [helper.make_node("Relu", ["x"], ["positive"]), helper.make_node("Reshape", ["positive", "shape"], ["y"])]
    shape = numpy_helper.from_array(np.array([-1, 7], dtype=np.int64), "shape")
    x, y = _floats("x", ["batch", 10_000]), _floats("y", ["rows", 7])
    return helper.make_graph(nodes, "bad-reshape", [x], [y], [shape])


def _forest(trees: int = 55, nodes_per_tree: int = 8581, features: int = 7) -> GraphProto:
    """A random forest of about 18 MB as scikit-learn exports one, ZipMap output included."""
    random = np.random.RandomState(0)
    node_ids = np.tile(np.arange(nodes_per_tree), trees)
    tree_ids = np.repeat(np.arange(trees), nodes_per_tree)
    branch = node_ids < nodes_per_tree // 2  # node i has the children 2i + 1 and 2i + 2
    count, leaves = len(node_ids), int((~branch).sum())
    classifier = helper.make_node(
        "TreeEnsembleClassifier",
        ["x"],
        ["label", "scores"],
        domain="ai.onnx.ml",
        classlabels_int64s=[0, 1],
        nodes_treeids=tree_ids.tolist(),
        nodes_nodeids=node_ids.tolist(),
        nodes_featureids=np.where(branch, random.randint(features, size=count), 0).tolist(),
        nodes_modes=np.where(branch, "BRANCH_LEQ", "LEAF").tolist(),
        nodes_values=np.where(branch, random.random_sample(count), 0.0).tolist(),
        nodes_truenodeids=np.where(branch, 2 * node_ids + 1, 0).tolist(),
        nodes_falsenodeids=np.where(branch, 2 * node_ids + 2, 0).tolist(),
        nodes_hitrates=[1.0] * count,
        nodes_missing_value_tracks_true=[0] * count,
        class_treeids=tree_ids[~branch].tolist(),
        class_nodeids=node_ids[~branch].tolist(),
        class_ids=[0] * leaves,
        class_weights=(random.random_sample(leaves) / trees).tolist(),
        post_transform="NONE",
    )
    zipmap = helper.make_node("ZipMap", ["scores"], ["probabilities"], domain="ai.onnx.ml", classlabels_int64s=[0, 1])
    score = helper.make_tensor_type_proto(TensorProto.FLOAT, [])
    maps = helper.make_sequence_type_proto(helper.make_map_type_proto(TensorProto.INT64, score))
    outputs = [
        helper.make_tensor_value_info("label", TensorProto.INT64, ["batch"]),
        helper.make_value_info("probabilities", maps),
    ]
    return helper.make_graph([classifier, zipmap], "forest", [_floats("x", ["batch", features])], outputs)


def _decoder(layers: int = 2, width: int = 64, vocabulary: int = 256, positions: int = 512) -> GraphProto:
    """A language model with one head of causal attention in each layer, in the signature that exporters give one."""
    nodes: list[NodeProto] = []
    constants: list[TensorProto] = []
    random = np.random.RandomState(0)

    def constant(values: ArrayLike, kind: type = np.float32) -> str:
        constants.append(numpy_helper.from_array(np.asarray(values, kind), f"constant{len(constants)}"))
        return constants[-1].name

    def weights(rows: int, columns: int = width) -> str:
        return constant(random.standard_normal((rows, columns)) / np.sqrt(width))

    def op(kind: str, *inputs: str, output: str = "", **attributes: Any) -> str:
        name = f"{kind}{len(nodes)}"
        nodes.append(helper.make_node(kind, inputs, [output or f"{name}_output"], name, **attributes))
        return str(nodes[-1].output[0])

    def axes(*numbers: int) -> str:
        return constant(numbers, np.int64)

    hidden = op("Add", op("Gather", weights(vocabulary), "input_ids"), op("Gather", weights(positions), "position_ids"))
    # A token sees the tokens that the mask has, up to its own position.
    seen = op("CumSum", op("Cast", "attention_mask", to=TensorProto.FLOAT), constant(1, np.int64))
    own = op("Add", op("Cast", "position_ids", to=TensorProto.FLOAT), constant(1))
    ahead = op("Relu", op("Sub", op("Unsqueeze", seen, axes(1, 2)), op("Unsqueeze", own, axes(1, 3))))
    penalty = op("Mul", ahead, constant(-1e4))
    for layer in range(layers):
        headed = op("Unsqueeze", hidden, axes(1))
        key, value = (
            op(
                "Concat",
                f"past_key_values.{name}",
                op("MatMul", headed, weights(width)),
                output=f"present.{name}",
                axis=2,
            )
            for name in (f"{layer}.key", f"{layer}.value")
        )
        scores = op("MatMul", op("MatMul", headed, weights(width)), op("Transpose", key, perm=[0, 1, 3, 2]))
        attended = op("MatMul", op("Softmax", op("Add", scores, penalty)), value)
        hidden = op("Add", hidden, op("Squeeze", attended, axes(1)))
    op("MatMul", hidden, weights(width, vocabulary), output="logits")

    lengths = {
        "input_ids": "sequence_length",
        "attention_mask": "past_sequence_length + 1",
        "position_ids": "sequence_length",
    }
    cache = [f"{layer}.{part}" for layer in range(layers) for part in ("key", "value")]
    inputs = [
        helper.make_tensor_value_info(name, TensorProto.INT64, ["batch_size", each]) for name, each in lengths.items()
    ]
    inputs += [_floats(f"past_key_values.{name}", ["batch_size", 1, "past_sequence_length", width]) for name in cache]
    outputs = [_floats("logits", ["batch_size", "sequence_length", vocabulary])]
    outputs += [_floats(f"present.{name}", ["batch_size", 1, "total_sequence_length", width]) for name in cache]
    return helper.make_graph(nodes, "decoder", inputs, outputs, constants)


_GRAPHS: dict[str, Callable[[], GraphProto]] = {
    "matmul": _matmul,
    "stack": _stack,
    "stack-external": _stack,
    "forest": _forest,
    "bad-reshape": _bad_reshape,
    "unknown-op": lambda: _matmul("NoSuchOperator"),
    "relu": _relu,
    "decoder": _decoder,
}
