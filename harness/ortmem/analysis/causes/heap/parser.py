"""Reads a V8 heap snapshot into arrays, piece by piece as it arrives.

Nearly all of its JSON is two flat lists of numbers. A general parser would make a Python object of each, which takes
ten times the room and the time.
"""

import json
import re
from collections.abc import Generator
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ortmem.util.text import Json
from ortmem.util.units import format_count

MOST_NODES = 30_000_000
"""A node takes about 100 bytes while it is analysed. V8 lists a small object and its numbers as up to three nodes."""
_LARGEST = np.iinfo(np.uint32).max
"""Larger numbers are clipped. Only a 64-bit wasm memory can be larger, and its size is not read from a snapshot."""
_SCOPES = re.compile(rb'"scope\w*":\[[^\]]*\],')
"""Tables of each script's variables, which are of no use here."""

Columns = dict[str, NDArray[Any]]


class TooLargeError(Exception):
    pass


@dataclass(frozen=True)
class Snapshot:
    meta: Json
    nodes: Columns
    edges: Columns
    rest: Json
    """The strings, the locations and the stacks of allocations."""


class SnapshotParser:
    def __init__(self) -> None:
        self._meta: Json = {}
        self._tables: list[Columns] = []
        self._rest = bytearray(b"{")
        self._parsing = self._parse()
        next(self._parsing)

    def feed(self, piece: bytes) -> None:
        """Parse the next piece.

        Raises `TooLargeError` as soon as the header is read, and must not be called after that.
        """
        self._parsing.send(piece)

    def finish(self) -> Snapshot:
        # The generator refers to this parser, and that cycle would keep the arrays until Python's next garbage
        # collection.
        self._parsing.close()
        nodes, edges = self._tables
        text, self._rest = _SCOPES.sub(b"", self._rest).decode(), bytearray()
        return Snapshot(self._meta, nodes, edges, json.loads(text))

    def _parse(self) -> Generator[None, bytes, None]:
        head, text = yield from _until(b'"nodes":[', b"")
        header = json.loads(head.rstrip(b", \n") + b"}")["snapshot"]
        if header["node_count"] > MOST_NODES:
            raise TooLargeError(
                f"A heap snapshot has {format_count(header['node_count'])} nodes, "
                f"and ortmem reads at most {format_count(MOST_NODES)}."
            )
        self._meta = header["meta"]
        text = yield from self._read_table(text, self._meta["node_fields"], header["node_count"])
        _, text = yield from _until(b'"edges":[', text)
        text = yield from self._read_table(text, self._meta["edge_fields"], header["edge_count"])
        _, text = yield from _until(b",", text)
        while True:
            self._rest += text
            text = yield

    def _read_table(self, text: bytes, fields: list[str], rows: int) -> Generator[None, bytes, bytes]:
        """Gives the text that follows the table."""
        table = {
            field: np.zeros(rows, np.uint8 if field == "type" else np.uint32)
            for field in fields
            if field != "detachedness"
        }
        self._tables.append(table)
        numbers, row = np.zeros(0, np.int64), 0
        while True:
            is_last = b"]" in text
            whole_numbers, _, text = text.partition(b"]") if is_last else text.rpartition(b",")
            if whole_numbers.strip():
                numbers = np.concatenate(
                    [numbers, np.fromstring(whole_numbers, dtype=np.int64, sep=",").clip(max=_LARGEST)]
                )
            count = len(numbers) // len(fields)
            for field, column in table.items():
                column[row : row + count] = numbers[fields.index(field) : count * len(fields) : len(fields)]
            numbers, row = numbers[count * len(fields) :], row + count
            if is_last:
                return text
            text += yield


def _until(marker: bytes, text: bytes) -> Generator[None, bytes, tuple[bytes, bytes]]:
    """Gives the text before a marker, and what has come after it."""
    while marker not in text:
        text += yield
    before, _, after = text.partition(marker)
    return before, after
