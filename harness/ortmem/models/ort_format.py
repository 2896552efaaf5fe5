"""Reads the signature of a `.ort` file, a FlatBuffer. Slot numbers are those of ORT's `ort.fbs`."""

import struct
from mmap import mmap

from ortmem.models.signature import Dim, MalformedError, Signature, Value, type_name

IDENTIFIER = b"ORTM"


class _Table:
    """A FlatBuffers table: an offset back to a list of where each of its slots lies."""

    def __init__(self, data: mmap, at: int) -> None:
        self._data, self._at = data, at

    def scalar(self, slot: int, code: str) -> int:
        at = self._slot(slot)
        return 0 if at is None else self._read(code, at)

    def table(self, slot: int) -> "_Table | None":
        at = self._slot(slot)
        return None if at is None else _Table(self._data, self._follow(at))

    def string(self, slot: int) -> str:
        at = self._slot(slot)
        return "" if at is None else self._text(self._follow(at))

    def tables(self, slot: int) -> list["_Table"]:
        return [_Table(self._data, at) for at in self._vector(slot)]

    def strings(self, slot: int) -> list[str]:
        return [self._text(at) for at in self._vector(slot)]

    def _vector(self, slot: int) -> list[int]:
        at = self._slot(slot)
        if at is None:
            return []
        start = self._follow(at)
        return [self._follow(start + 4 + 4 * index) for index in range(self._read("I", start))]

    def _slot(self, slot: int) -> int | None:
        slots = self._at - self._read("i", self._at)
        entry = 4 + 2 * slot
        offset = self._read("H", slots + entry) if entry < self._read("H", slots) else 0
        return self._at + offset if offset else None

    def _follow(self, at: int) -> int:
        return at + self._read("I", at)

    def _text(self, at: int) -> str:
        end = at + 4 + self._read("I", at)
        self._read("B", end)  # the closing zero must be there
        return self._data[at + 4 : end].decode(errors="replace")

    def _read(self, code: str, at: int) -> int:
        if not 0 <= at <= len(self._data) - struct.calcsize(f"<{code}"):
            raise MalformedError("it is truncated")
        return int(struct.unpack_from(f"<{code}", self._data, at)[0])


def read(data: mmap) -> Signature:
    """The signature of a serialized `InferenceSession` table."""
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
    kind = declared.scalar(1, "B") if declared else 0
    tensor = declared.table(2) if declared and kind == 1 else None
    if tensor is None:
        return Value(name, {2: "sequence", 3: "map"}.get(kind, "untyped"))
    shape = tensor.table(1)
    dims = None if shape is None else [_dim(dim.table(0)) for dim in shape.tables(0)]
    return Value(name, type_name(tensor.scalar(0, "i")), dims)


def _dim(value: _Table | None) -> Dim:
    if value is None:
        return None
    if value.scalar(0, "b") == 1:
        size = value.scalar(1, "q")
        return size if size >= 0 else None
    return value.string(2) or None
