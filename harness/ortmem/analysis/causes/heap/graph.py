"""A V8 heap snapshot as arrays."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from mmap import mmap
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ortmem.schema.causes import ScriptPosition
from ortmem.schema.meter import ARRAY_BUFFERS, DOM_NODES, JS_HEAP, LISTENERS

Mask = NDArray[np.bool_]

PROXY = "system / JSProxy"
_BUFFER_DATA = ("system / JSArrayBufferData", "system / ExternalStringData")
_DOM_NODE = re.compile(
    r"(Detached )?(<|(HTML|SVG)\w*Element|(Text|Attr|Comment|DocumentFragment|ShadowRoot|blink::PseudoElementData)$)"
)
_PIECE = 1 << 22
_WIDTHS = {"type": np.uint8, "id": np.int64, "self_size": np.int64}
_WRAPPER_SIZE = 16
"""A DOM object and its wrapper are one node, of which this much lies in the JavaScript heap."""


class HeapGraph:
    """Nodes and edges are numbered from 0, and node 0 is the root."""

    def __init__(self, text: bytes | mmap) -> None:
        """Nearly all of a snapshot is two lists of numbers, which would take ten times the room as Python's own."""
        nodes_at = text.find(b'"nodes":')
        meta = json.loads(text[:nodes_at].rstrip(b", \n") + b"}")["snapshot"]["meta"]
        nodes, end = _columns(text, nodes_at, meta["node_fields"])
        edges, end = _columns(text, text.find(b'"edges":', end), meta["edge_fields"])
        self._meta, self._rest = meta, json.loads(b"{" + text[end + 1 :].lstrip(b", \n"))
        self.strings: list[str] = self._rest["strings"]
        self.ids, self.sizes, self.names, self._types = nodes["id"], nodes["self_size"], nodes["name"], nodes["type"]
        self.traces = nodes.get("trace_node_id", np.zeros_like(self.ids))
        self.first_edges = np.concatenate([[0], np.cumsum(nodes["edge_count"], dtype=np.int64)])
        self.targets = edges["to_node"] // len(meta["node_fields"])
        self.edge_names, self._edge_types = edges["name_or_index"], edges["type"]
        self._words_on_edges: dict[str, list[int]] = {}

    def __len__(self) -> int:
        return len(self.ids)

    def name(self, node: int) -> str:
        return self.strings[int(self.names[node])]

    def type(self, node: int) -> str:
        """Such as `object`, `closure` or `native`."""
        return str(self._meta["node_types"][0][self._types[node]])

    def edge(self, edge: int) -> tuple[str, str]:
        """Its type, and its name or index."""
        kind, name = self._meta["edge_types"][0][self._edge_types[edge]], self.edge_names[edge]
        return kind, str(name) if kind in ("element", "hidden") else self.strings[name]

    def edges(self, node: int) -> range:
        return range(self.first_edges[node], self.first_edges[node + 1])

    def follow(self, node: int, name: str) -> int | None:
        return next((int(self.targets[edge]) for edge in self.edges(node) if self.edge(edge)[1] == name), None)

    def sources(self, edges: Mask) -> NDArray[np.intp]:
        return np.searchsorted(self.first_edges, np.flatnonzero(edges), side="right") - 1

    def has_type(self, *types: str) -> Mask:
        return np.take(np.isin(self._meta["node_types"][0], types), self._types)

    def has_edge_type(self, *types: str) -> Mask:
        return np.take(np.isin(self._meta["edge_types"][0], types), self._edge_types)

    def natives_named(self, wanted: Callable[[str], object]) -> Mask:
        return self.named(["native"], wanted)

    def named(self, types: Sequence[str], wanted: Callable[[str], object]) -> Mask:
        among = self.has_type(*types)
        return self._named(self.names, among, _distinct(self.names[among]), wanted)

    def edges_named(self, kind: str, wanted: Callable[[str], object]) -> Mask:
        """A name that is a number is never wanted. A large array has a million of those."""
        among = self.has_edge_type(kind)
        if kind not in self._words_on_edges:
            names = _distinct(self.edge_names[among])
            self._words_on_edges[kind] = [name for name in names if not self.strings[name].isdecimal()]
        return self._named(self.edge_names, among, self._words_on_edges[kind], wanted)

    def is_a_value(self, node: int) -> bool:
        """Whether a script can have it in a variable, as an object."""
        name = self.name(node)
        return name == PROXY or (self.type(node) in ("object", "closure", "native") and not name.startswith("system /"))

    @cached_property
    def is_internal(self) -> Mask:
        """V8's own structures, which it lists among the browser's."""
        return self.natives_named(lambda name: name.startswith("system /"))

    @cached_property
    def has_identity(self) -> Mask:
        """For each node, whether its id is the same in another snapshot. Only those of JavaScript objects are."""
        return (self.ids % 2 == 1) & ~self.is_internal & ~self.has_type("synthetic")  # type: ignore[no-any-return]

    @cached_property
    def amounts(self) -> dict[str, NDArray[np.signedinteger[Any]]]:
        """What each node adds to each meter that a snapshot shows. Compiled code adds to none."""
        in_heap = np.where(self.has_type("native"), _WRAPPER_SIZE * self.has_identity, self.sizes)
        return {
            JS_HEAP: in_heap * ~self.has_type("code", "object shape"),
            ARRAY_BUFFERS: self.sizes * self.natives_named(lambda name: name in _BUFFER_DATA),
            DOM_NODES: self.natives_named(_DOM_NODE.match).astype(np.int8),
            LISTENERS: self.natives_named(lambda name: name == "EventListener").astype(np.int8),
        }

    @cached_property
    def locations(self) -> dict[int, ScriptPosition]:
        """For a closure, where its function begins."""
        width = len(self._meta["node_fields"])
        return {
            row["object_index"] // width: ScriptPosition(str(row["script_id"]), row["line"] + 1, row["column"] + 1)
            for row in self._rows("locations", "location_fields")
        }

    def allocated_by(self, trace: int) -> list[ScriptPosition]:
        """The starts of the functions on an allocation's stack, innermost first."""
        stack = []
        while trace in self._trace_nodes:
            function, trace = self._trace_nodes[trace]
            if function["line"]:
                place = (str(function["script_id"]), function["line"], function["column"])
                stack.append(ScriptPosition(*place, self.strings[function["name"]]))
        return stack

    @cached_property
    def _trace_nodes(self) -> dict[int, tuple[dict[str, int], int]]:
        """By id: its function, and the id of its caller."""
        functions, found = list(self._rows("trace_function_infos", "trace_function_info_fields")), {}
        waiting = [(self._rest.get("trace_tree", []), 0)]
        while waiting:
            level, caller = waiting.pop()
            for row in _as_rows(level, self._meta["trace_node_fields"]):
                found[row["id"]] = (functions[row["function_info_index"]], caller)
                waiting.append((row["children"], row["id"]))
        return found

    def _rows(self, key: str, fields: str) -> Iterator[dict[str, Any]]:
        return _as_rows(self._rest.get(key, []), self._meta[fields])

    def _named(self, names: NDArray[Any], among: Mask, asked: Sequence[int], wanted: Callable[[str], object]) -> Mask:
        is_wanted = np.zeros(len(self.strings), bool)
        is_wanted[[name for name in asked if wanted(self.strings[name])]] = True
        found = among.copy()
        found[among] = is_wanted[names[among]]
        return found


def _distinct(numbers: NDArray[Any]) -> list[int]:
    return list(np.flatnonzero(np.bincount(numbers)).tolist())


def numbers_of(array: NDArray[Any]) -> memoryview:
    """A view through which Python reads and writes single numbers several times faster."""
    return array.data


def _columns(text: bytes | mmap, at: int, fields: list[str]) -> tuple[dict[str, NDArray[Any]], int]:
    """Read piece by piece, so that neither the text nor the whole table is copied."""
    start, end = text.find(b"[", at) + 1, text.find(b"]", at)
    pieces: dict[str, list[NDArray[Any]]] = {field: [] for field in fields if field != "detachedness"}
    numbers = np.zeros(0, np.int64)
    while start <= end:
        stop = max(text.find(b",", min(start + _PIECE, end), end), 0) or end
        numbers = np.concatenate([numbers, np.fromstring(text[start:stop], dtype=np.int64, sep=",")])
        whole = len(numbers) - len(numbers) % len(fields)
        for field, some in pieces.items():
            some.append(numbers[fields.index(field) : whole : len(fields)].astype(_WIDTHS.get(field, np.uint32)))
        numbers, start = numbers[whole:], stop + 1
    return {field: np.concatenate(pieces.pop(field)) for field in list(pieces)}, end


def _as_rows(flat: list[Any], fields: list[str]) -> Iterator[dict[str, Any]]:
    for at in range(0, len(flat), len(fields)):
        yield dict(zip(fields, flat[at : at + len(fields)], strict=True))
