"""Reads the signature of a `.ort` file, a FlatBuffer. Slot numbers are those of ORT's `ort.fbs`."""

import struct
from mmap import mmap

from flatbuffers.number_types import Int8Flags, Int32Flags, Int64Flags, Uint8Flags
from flatbuffers.table import Table

from ortmem.inputs.models.signature import Dim, MalformedError, Signature, Value, type_name

IDENTIFIER = b"ORTM"


class _Table:
    """A table, read by slot. The library leaves the names of slots to generated code."""

    def __init__(self, data: mmap, position: int) -> None:
        self._table = Table(data, position)

    def scalar(self, slot: int, kind: object) -> int:
        return int(self._table.GetSlot(4 + 2 * slot, 0, kind))

    def table(self, slot: int) -> "_Table | None":
        offset = self._table.Offset(4 + 2 * slot)
        return self._table_at(self._table.Pos + offset) if offset else None

    def string(self, slot: int) -> str:
        offset = self._table.Offset(4 + 2 * slot)
        return self._string_at(self._table.Pos + offset) if offset else ""

    def tables(self, slot: int) -> list["_Table"]:
        return list(map(self._table_at, self._vector(slot)))

    def strings(self, slot: int) -> list[str]:
        return list(map(self._string_at, self._vector(slot)))

    def _vector(self, slot: int) -> range:
        offset = self._table.Offset(4 + 2 * slot)
        start, length = (self._table.Vector(offset), self._table.VectorLen(offset)) if offset else (0, 0)
        return range(start, start + 4 * length, 4)

    def _table_at(self, position: int) -> "_Table":
        return _Table(self._table.Bytes, self._table.Indirect(position))

    def _string_at(self, position: int) -> str:
        text: bytes = self._table.String(position)
        self._table.Get(Int8Flags, self._table.Indirect(position) + 4 + len(text))  # the closing zero must be there
        return text.decode(errors="replace")


def read(data: mmap) -> Signature:
    try:
        return _signature(data)
    except (struct.error, TypeError) as error:  # an offset that is past the end, or before the start
        raise MalformedError("it is truncated") from error


def _signature(data: mmap) -> Signature:
    session = _Table(data, int.from_bytes(data[:4], "little"))
    model = session.table(1)
    graph = model and model.table(7)
    if model is None or graph is None:
        raise MalformedError("it has no graph")
    # A FlatBuffer is written back to front, and these come first: a cut-off file has lost them.
    model.string(2)
    session.string(0)
    values = {info.string(0): info for info in graph.tables(1)}
    weights = {tensor.string(0) for tensor in graph.tables(0)}
    inputs = [_value(name, values.get(name)) for name in graph.strings(5) if name not in weights]
    return Signature(inputs, [_value(name, values.get(name)) for name in graph.strings(6)])


def _value(name: str, info: _Table | None) -> Value:
    declared = info and info.table(2)
    # A union takes two slots: which member it is, then the member.
    kind = declared.scalar(1, Uint8Flags) if declared else 0
    tensor = declared.table(2) if declared and kind == 1 else None
    if tensor is None:
        return Value(name, {2: "sequence", 3: "map"}.get(kind, "untyped"))
    shape = tensor.table(1)
    dims = None if shape is None else [_dim(dim.table(0)) for dim in shape.tables(0)]
    return Value(name, type_name(tensor.scalar(0, Int32Flags)), dims)


def _dim(value: _Table | None) -> Dim:
    if value is None:
        return None
    if value.scalar(0, Int8Flags) == 1:
        size = value.scalar(1, Int64Flags)
        return size if size >= 0 else None
    return value.string(2) or None
