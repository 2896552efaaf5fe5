"""Reads the signature of a `.onnx` file by walking its protobuf fields and jumping over the weights.

The `onnx` package parses a whole model into memory, which a model of gigabytes cannot afford.
Field numbers are those of `onnx.proto`.
"""

from collections.abc import Iterator
from mmap import mmap

from ortmem.inputs.models.signature import Dim, MalformedError, Signature, Value, Weight, type_name

_MAX_DEPTH = 100
_MIN_WEIGHT_BYTES = 1024
_EXTERNAL = 1
"""A tensor's `data_location`."""


class _Message:
    """A span of the file that holds one protobuf message, or one string."""

    def __init__(self, data: mmap, start: int, end: int) -> None:
        self._data, self._start, self._end = data, start, end

    def __iter__(self) -> Iterator[tuple[int, "int | _Message"]]:
        at = self._start
        while at < self._end:
            key, at = self._varint(at)
            number, wire = key >> 3, key & 7
            if number == 0 or wire not in (0, 1, 2, 5):
                raise MalformedError("it is not an ONNX model")
            if wire == 0:
                value, at = self._varint(at)
                yield number, value
                continue
            size, at = self._varint(at) if wire == 2 else (8 if wire == 1 else 4, at)
            if at + size > self._end:
                raise MalformedError("it is truncated")
            yield number, _Message(self._data, at, at + size)
            at += size

    @property
    def data_size(self) -> int:
        """The size of a tensor's data, taken as its longest field.

        The field that holds the data depends on its type.
        """
        return max((value._end - value._start for _, value in self if isinstance(value, _Message)), default=0)

    def children(self, wanted: int) -> Iterator["_Message"]:
        return (value for number, value in self if number == wanted and isinstance(value, _Message))

    def child(self, wanted: int) -> "_Message | None":
        return next(self.children(wanted), None)

    def number(self, wanted: int) -> int | None:
        for number, value in self:
            if number == wanted:
                return value if isinstance(value, int) else value._varint(value._start)[0]
        return None

    def string(self, wanted: int) -> str:
        return str(self.child(wanted) or "")

    def __str__(self) -> str:
        return self._data[self._start : self._end].decode(errors="replace")

    def _varint(self, at: int) -> tuple[int, int]:
        value = shift = 0
        while at < self._end and shift < 70:
            byte = self._data[at]
            at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value, at
            shift += 7
        raise MalformedError("it is truncated")


def read(data: mmap) -> Signature:
    model = _Message(data, 0, len(data))
    if data[0] != 0x08:  # every writer starts with field 1, the IR version
        raise MalformedError("it is not an ONNX model")
    fields = {number for number, _ in model}
    graph = model.child(7)
    if graph is None or 8 not in fields:
        raise MalformedError(f"it is truncated, or not an ONNX model: it has no {'opset' if graph else 'graph'}")
    rows = {tensor.string(8): tensor.number(1) for tensor in graph.children(5)}
    sparse = {values.string(8) for tensor in graph.children(15) for values in tensor.children(1)}
    inputs = [_value(info, is_input=True) for info in graph.children(11)]
    inputs = [value for value in inputs if value.name not in rows and value.name not in sparse]
    external: dict[str, int] = {}
    weights = []
    for tensor in _all_tensors(model, graph):
        is_external = tensor.number(14) == _EXTERNAL  # entries that are left over from an earlier save mean nothing
        entries = {entry.string(1): entry.string(2) for entry in tensor.children(13)} if is_external else {}
        length = entries.get("length", "")
        if (size := int(length) if length.isdecimal() else tensor.data_size) >= _MIN_WEIGHT_BYTES:
            weights.append(Weight(tensor.string(8) or "a constant with no name", size))
        if location := entries.get("location"):
            end = sum(int(entries[key]) for key in ("offset", "length") if entries.get(key, "").isdecimal())
            external[location] = max(end, external.get(location, 0))
    return Signature(inputs, [_value(info) for info in graph.children(12)], external, _bounds(graph, rows), weights)


def _value(info: _Message, *, is_input: bool = False) -> Value:
    name, declared = info.string(1), info.child(2)
    # ort takes a plain tensor for an input of type optional(tensor), and refuses a run that lacks it.
    optional = declared.child(9) if declared and is_input else None
    holder = optional.child(1) if optional else declared
    tensor = holder and holder.child(1)
    if tensor is None:
        kinds = {4: "sequence", 5: "map", 8: "sparse tensor", 9: "optional"}
        found = [kinds[number] for number, _ in declared or () if number in kinds]
        return Value(name, found[0] if found else "untyped")
    shape = tensor.child(2)
    dims = None if shape is None else [_dim(dim) for dim in shape.children(1)]
    return Value(name, type_name(tensor.number(1) or 0), dims)


def _dim(dim: _Message) -> Dim:
    size = dim.number(1)
    # Some exporters write -1 for a dynamic size, which reads as a huge unsigned number.
    return size if size is not None and size < 2**62 else dim.string(2) or None


def _all_tensors(model: _Message, graph: _Message) -> Iterator[_Message]:
    yield from _graph_tensors(graph, 0)
    for function in model.children(25):
        in_nodes = (attribute for node in function.children(7) for attribute in node.children(5))
        for attribute in (*in_nodes, *function.children(11)):
            yield from _attribute_tensors(attribute, 0)


def _graph_tensors(graph: _Message, depth: int) -> Iterator[_Message]:
    if depth > _MAX_DEPTH:
        raise MalformedError("its subgraphs nest without end")
    yield from graph.children(5)
    for sparse in graph.children(15):
        yield from (*sparse.children(1), *sparse.children(2))
    for node in graph.children(1):
        for attribute in node.children(5):
            yield from _attribute_tensors(attribute, depth)


def _attribute_tensors(attribute: _Message, depth: int) -> Iterator[_Message]:
    for number, value in attribute:
        if number in (7, 8, 9):  # a list of scalars: millions of fields in a tree ensemble
            break
        if not isinstance(value, _Message):
            continue
        if number in (5, 10):
            yield value
        elif number in (22, 23):
            yield from (*value.children(1), *value.children(2))
        elif number in (6, 11):
            yield from _graph_tensors(value, depth + 1)


def _bounds(graph: _Message, rows: dict[str, int | None]) -> dict[str, int]:
    bounds: dict[str, int] = {}
    for node in graph.children(1):
        if node.string(4) != "Gather" or any(axis.number(3) for axis in node.children(5)):
            continue
        match [str(name) for name in node.children(1)]:
            case [table, indices] if length := rows.get(table):
                bounds[indices] = min(length, bounds.get(indices, length))
    return bounds
