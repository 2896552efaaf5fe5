"""A V8 heap snapshot as arrays."""

import re
from array import array
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property
from itertools import accumulate
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ortmem.analysis.causes.heap.parser import Snapshot
from ortmem.schema.causes import ScriptPosition
from ortmem.schema.meter import ARRAY_BUFFERS, DOM_NODES, JS_HEAP, LISTENERS

Mask = NDArray[np.bool_]

PROXY = "system / JSProxy"
_BUFFER_DATA = ("system / JSArrayBufferData", "system / ExternalStringData")
_DOM_NODE = re.compile(
    r"(Detached )?(<|(HTML|SVG)\w*Element|(Text|Attr|Comment|DocumentFragment|ShadowRoot|blink::PseudoElementData)$)"
)
_WRAPPER_SIZE = 16
"""A DOM object and its wrapper are one node, of which this much lies in the JavaScript heap."""


class _Strings:
    """A snapshot's strings, packed into one. V8 has a string for each number in the heap, so there may be millions."""

    def __init__(self, strings: Sequence[str]) -> None:
        self._text = "".join(strings)
        self._starts = array("q", accumulate(map(len, strings), initial=0))
        self.is_number: Mask = np.fromiter(map(str.isdecimal, strings), bool, len(strings))

    def __len__(self) -> int:
        return len(self.is_number)

    def __getitem__(self, index: int) -> str:
        return self._text[self._starts[index] : self._starts[index + 1]]


class HeapGraph:
    """Nodes and edges are numbered from 0, and node 0 is the root."""

    def __init__(self, snapshot: Snapshot) -> None:
        nodes, edges = snapshot.nodes, snapshot.edges
        self._meta, self._rest = snapshot.meta, snapshot.rest
        self.strings = _Strings(self._rest.pop("strings"))
        self.ids, self.sizes, self.names, self._types = nodes["id"], nodes["self_size"], nodes["name"], nodes["type"]
        self.traces = nodes.get("trace_node_id", np.zeros(len(self.ids), np.uint32))
        self.first_edges = np.zeros(len(self.ids) + 1, np.int32)
        np.cumsum(nodes.pop("edge_count"), dtype=np.int32, out=self.first_edges[1:])
        self.targets = edges["to_node"]
        self.targets //= len(self._meta["node_fields"])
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
        return np.searchsorted(self.first_edges, np.flatnonzero(edges).astype(np.int32), side="right") - 1

    def has_type(self, *types: str) -> Mask:
        return np.isin(self._meta["node_types"][0], types)[self._types]

    def has_edge_type(self, *types: str) -> Mask:
        return np.isin(self._meta["edge_types"][0], types)[self._edge_types]

    def natives_named(self, wanted: Callable[[str], object]) -> Mask:
        return self.named(["native"], wanted)

    def named(self, types: Sequence[str], wanted: Callable[[str], object]) -> Mask:
        among = self.has_type(*types)
        return self._named(self.names, among, self._words(self.names[among]), wanted)

    def edges_named(self, kind: str, wanted: Callable[[str], object]) -> Mask:
        among = self.has_edge_type(kind)
        if kind not in self._words_on_edges:
            self._words_on_edges[kind] = self._words(self.edge_names[among])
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
        """For each node, whether its id is the same in another snapshot. That is true only of JavaScript objects."""
        return (self.ids % 2 == 1) & ~self.is_internal & ~self.has_type("synthetic")  # type: ignore[no-any-return]

    @cached_property
    def amounts(self) -> dict[str, NDArray[Any]]:
        """What each node adds to each meter that a snapshot shows."""
        return {meter: self.amount(meter, slice(None)) for meter in (JS_HEAP, ARRAY_BUFFERS, DOM_NODES, LISTENERS)}

    def amount(self, meter: str, nodes: slice | NDArray[np.int32]) -> NDArray[Any]:
        """What some nodes add to one meter. Compiled code adds to none."""
        if meter == JS_HEAP:
            wrappers = np.uint8(_WRAPPER_SIZE) * self.has_identity[nodes]
            in_heap = np.where(self.has_type("native")[nodes], wrappers, self.sizes[nodes])
            return np.where(self.has_type("code", "object shape")[nodes], 0, in_heap)
        if meter == ARRAY_BUFFERS:
            return np.where(self.natives_named(_BUFFER_DATA.__contains__)[nodes], self.sizes[nodes], 0)
        is_counted = _DOM_NODE.match if meter == DOM_NODES else "EventListener".__eq__
        return self.natives_named(is_counted)[nodes].astype(np.int8)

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
        """By the id of a node in the allocation trace tree: its function, and the id of its caller."""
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

    def numbered(self, names: NDArray[Any], among: Mask, number_of: Callable[[str], int]) -> NDArray[np.int64]:
        """Map the names that `among` selects through `number_of`. All other names, and numeric names, map to 0."""
        numbers, asked = np.zeros(len(self.strings), np.int64), self._words(names[among])
        numbers[asked] = [number_of(self.strings[name]) for name in asked]
        found = np.zeros(len(names), np.int64)
        found[among] = numbers[names[among]]
        return found

    def _words(self, names: NDArray[Any]) -> list[int]:
        """The distinct names that are not numbers.

        A large array has a million numeric names, which are costly to test.
        """
        is_there = np.zeros(len(self.strings), bool)
        is_there[names] = True
        return list(np.flatnonzero(is_there & ~self.strings.is_number).tolist())

    def _named(self, names: NDArray[Any], among: Mask, asked: Sequence[int], wanted: Callable[[str], object]) -> Mask:
        is_wanted = np.zeros(len(self.strings), bool)
        is_wanted[[name for name in asked if wanted(self.strings[name])]] = True
        found = among.copy()
        found[among] = is_wanted[names[among]]
        return found


def numbers_of(array: NDArray[Any]) -> memoryview:
    """A view through which Python reads and writes single numbers several times faster."""
    return array.data


def _as_rows(flat: list[Any], fields: list[str]) -> Iterator[dict[str, Any]]:
    for at in range(0, len(flat), len(fields)):
        yield dict(zip(fields, flat[at : at + len(fields)], strict=True))
