"""Converts a model, as a script: it needs the whole model in memory, which then goes with its process.

Arguments: the form, the source, the target, and then ORT format's optimization level or the outputs to take out.
"""

import os
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

import onnx

_LEAST_EXTERNAL = 1024


def to_external_data(source: str, target: str) -> None:
    model = onnx.load(source)
    for number, graph in enumerate(list(_graphs(model.graph))):
        _constants_to_initializers(graph)
        if number:
            _move_weights(graph, model.graph, f"subgraph{number}/")
    location = f"{Path(target).name}.data"
    onnx.save_model(model, target, save_as_external_data=True, location=location, size_threshold=_LEAST_EXTERNAL)


def without_outputs(source: str, target: str, unread: Collection[str]) -> None:
    """Also drops what only those outputs needed. External data stays in its files."""
    model = onnx.load(source, load_external_data=False)
    graph = model.graph
    outputs = [each for each in graph.output if each.name not in unread]
    needed, nodes = {each.name for each in (*outputs, *graph.input)}, []
    for node in reversed(graph.node):
        if needed.intersection(node.output):
            nodes.append(node)
            needed.update(_names_used(node))
    weights = [each for each in graph.initializer if each.name in needed]
    for field, kept in ((graph.output, outputs), (graph.node, nodes[::-1]), (graph.initializer, weights)):
        del field[:]
        field.extend(kept)
    onnx.save_model(model, target)


def to_ort_format(source: str, target: str, level: str) -> None:
    os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")  # else it uploads events
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = getattr(onnxruntime.GraphOptimizationLevel, level)
    options.optimized_model_filepath = target
    options.add_session_config_entry("session.save_model_format", "ORT")
    onnxruntime.InferenceSession(source, options, providers=["CPUExecutionProvider"])


def _constants_to_initializers(graph: onnx.GraphProto) -> None:
    """ort-web reads external data only for the main graph's initializers. It looks for any other in a file system."""
    for index, node in reversed(list(enumerate(graph.node))):
        if node.op_type == "Constant" and len(node.attribute[0].t.raw_data) >= _LEAST_EXTERNAL:
            graph.initializer.append(node.attribute[0].t)
            graph.initializer[-1].name = node.output[0]
            del graph.node[index]


def _move_weights(subgraph: onnx.GraphProto, main: onnx.GraphProto, prefix: str) -> None:
    """Two subgraphs may use the same name, so each weight gets a prefix."""
    moved = set()
    for index, weight in reversed(list(enumerate(subgraph.initializer))):
        if len(weight.raw_data) >= _LEAST_EXTERNAL:
            moved.add(weight.name)
            main.initializer.append(weight)
            main.initializer[-1].name = prefix + weight.name
            del subgraph.initializer[index]
    for graph in _graphs(subgraph):
        for node in graph.node:
            node.input[:] = [prefix + name if name in moved else name for name in node.input]
        for name in moved.intersection(each.name for each in graph.output):
            graph.node.append(onnx.helper.make_node("Identity", [prefix + name], [name]))


def _graphs(graph: onnx.GraphProto) -> Iterator[onnx.GraphProto]:
    """A graph, and all those inside it."""
    yield graph
    for node in graph.node:
        for inner in _subgraphs(node):
            yield from _graphs(inner)


def _subgraphs(node: onnx.NodeProto) -> list[onnx.GraphProto]:
    return [graph for each in node.attribute for graph in ([each.g] if each.HasField("g") else each.graphs)]


def _names_used(node: onnx.NodeProto) -> Iterator[str]:
    """A subgraph may use any value of the graphs around it."""
    yield from node.input
    for graph in _subgraphs(node):
        yield from (each.name for each in graph.output)
        for inner in graph.node:
            yield from _names_used(inner)


if __name__ == "__main__":
    form, source, target, *more = sys.argv[1:]
    if form == "ort-format":
        to_ort_format(source, target, *more)
    elif form == "fewer-outputs":
        without_outputs(source, target, more)
    else:
        to_external_data(source, target)
