"""Sums what the page keeps in one heap snapshot by owner, leaving out V8's and the browser's own objects.

An owner is a kind of object together with the last few names on its retainer path, such as the strings in
`history[].hits`. So an owner is the same in every snapshot, whatever a framework changes further up the path.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ortmem.analysis.causes.heap.graph import HeapGraph, Mask
from ortmem.analysis.causes.heap.naming import DICTIONARY_KEYS
from ortmem.analysis.causes.heap.retention import PathTree
from ortmem.schema.meter import ARRAY_BUFFERS, JS_HEAP

_NAMES_IN_A_KEY = 3
_PAGES_ROOTS = re.compile(r"[^(]|$|\((GC roots|Global handles|Traced handles|Micro tasks)\)")
"""The roots through which the page keeps objects. The other roots are V8's tables and caches."""
_TIMELINE = re.compile(r"(blink::)?(Performance(?!Mark|Measure|Observer)\w+|LayoutShift|LargestContentfulPaint)$")
"""Entries of the performance timeline, of which the browser itself keeps a few hundred of each kind."""
_HASH_MULTIPLIER = 1_000_003

Numbers = NDArray[np.int64]


@dataclass(frozen=True)
class Census:
    """One row for each owner. An owner's key is a hash, which is valid only in this process and is never stored."""

    keys: Numbers
    sizes: dict[str, Numbers]
    """By meter."""
    counts: Numbers
    """The number of the owner's objects, plus the members that their backing stores list."""
    is_unlisted: Mask
    """Whether the owner is the backing stores of arrays, Maps or Sets of numbers, whose members no snapshot lists."""


@dataclass(frozen=True)
class Cleared:
    """The keys of the owners that the checkpoints have shown to be no cause of a leak."""

    bounded: Collection[int] = ()
    """Owners that give back what they gain."""
    level: Collection[int] = ()
    """Owners that gained nothing over the measured steps.

    A leak's newest object may still pass through such an owner.
    """


def take_census(graph: HeapGraph) -> Census:
    nodes, keys, members, is_unlisted = _owned(graph)
    distinct = np.unique(keys)
    owners = np.searchsorted(distinct, keys)

    def by_owner(amounts: NDArray[np.generic]) -> Numbers:
        return np.bincount(owners, amounts, len(distinct)).astype(np.int64)

    sizes = {meter: by_owner(graph.amount(meter, nodes)) for meter in (JS_HEAP, ARRAY_BUFFERS)}
    return Census(distinct, sizes, by_owner(1 + members), by_owner(is_unlisted) > 0)


def owners_of(graph: HeapGraph) -> Numbers:
    """For each node the key of its owner, or 0 if it is not the page's."""
    found = np.zeros(len(graph), np.int64)
    nodes, keys, _, _ = _owned(graph)
    found[nodes] = keys
    return found


def _owned(graph: HeapGraph) -> tuple[NDArray[np.int32], Numbers, NDArray[np.int32], Mask]:
    """The page's nodes, and for each its owner's key, its number of members, and whether it is an unlisted store."""
    nodes, holders, edges = _tree(graph)
    position = np.zeros(len(graph), np.int32)
    position[nodes] = np.arange(len(nodes), dtype=np.int32)
    parents = position[holders]
    is_store = graph.has_type("array")[nodes]
    members = np.where(is_store, graph.first_edges[nodes + 1] - graph.first_edges[nodes], 0)
    to_holes = graph.named(("hidden", "native"), lambda name: name == "system / Hole")[graph.targets]
    np.subtract.at(members, position[graph.sources(to_holes)], 1)  # a WeakMap lists the slots of its dead entries
    members = np.maximum(members, 0)
    del position, to_holes

    names = _edge_names(graph, edges, holders)
    named = _nearest(names != 0, parents)
    is_unlisted = is_store & (members <= 1) & graph.named(["object"], ("Array", "Map", "Set").__contains__)[holders]
    keys, above = _kinds(graph, nodes) + is_unlisted, named
    for _ in range(_NAMES_IN_A_KEY):
        keys, above = keys * _HASH_MULTIPLIER + names[above], named[parents[above]]

    is_pages = named > 0  # A node with no named edge on its path is held only by the internals of V8 or the browser.
    return nodes[is_pages], keys[is_pages], members[is_pages], is_unlisted[is_pages]


def _tree(graph: HeapGraph) -> tuple[NDArray[np.int32], NDArray[np.int32], NDArray[np.int32]]:
    """Return the nodes that the page keeps, parents first, with each node's parent and the edge from that parent."""
    tree = PathTree(graph, _probe_scripts(graph))
    tree.holds &= ~_held_by_the_browser(graph)
    tree.holds &= ~_of_other_meters(graph)[graph.targets]
    nodes = np.frombuffer(tree.spread([0]), np.int32)
    return nodes, tree.parents[nodes], tree.edges[nodes]


def _probe_scripts(graph: HeapGraph) -> set[str]:
    probes = graph.targets[graph.edges_named("property", lambda name: name == "ortmemProbe")].tolist()
    samplers = (graph.follow(probe, "sample") for probe in probes)
    return {graph.locations[each].script for each in samplers if each in graph.locations}


def _held_by_the_browser(graph: HeapGraph) -> Mask:
    """For each edge, whether it leads into V8's own roots or the browser's performance timeline."""
    is_v8s = graph.named(["synthetic"], lambda name: not _PAGES_ROOTS.match(name))
    is_barred: Mask = (is_v8s | graph.natives_named(_TIMELINE.match))[graph.targets]
    return is_barred & ~graph.has_edge_type("property", "context")


def _of_other_meters(graph: HeapGraph) -> Mask:
    """The bytes of wasm memories and of SharedArrayBuffers, which a snapshot lists like those of any ArrayBuffer."""
    is_buffer = graph.named(["object"], lambda name: name.endswith("ArrayBuffer"))
    buffers = np.flatnonzero(graph.named(["object"], lambda name: name == "SharedArrayBuffer")).tolist()
    for memory in np.flatnonzero(graph.named(["object"], lambda name: name == "Memory")).tolist():
        buffers += [node for node in graph.targets[graph.edges(memory)].tolist() if is_buffer[node]]
    found = np.zeros(len(graph), bool)
    found[[data for buffer in buffers if (data := graph.follow(buffer, "backing_store"))]] = True
    return found


def _edge_names(graph: HeapGraph, edges: NDArray[np.int32], holders: NDArray[np.int32]) -> Numbers:
    """Hash each edge's variable or field name, with 0 for an element or an internal edge.

    An object that the browser holds, such as a callback, is named after the class of the browser's object.
    """
    is_dictionary = graph.named(["object"], lambda name: name == "Object")[holders]
    is_dictionary &= graph.first_edges[holders + 1] - graph.first_edges[holders] > DICTIONARY_KEYS
    is_named = graph.has_edge_type("property", "context", "shortcut")[edges] & ~is_dictionary
    names = graph.numbered(graph.edge_names[edges], is_named, lambda name: hash(name) | 1)
    is_handed_over = (graph.has_type("native") & ~graph.is_internal)[holders] & (names == 0)
    is_handed_over &= graph.has_type("object", "closure")[graph.targets[edges]]
    names += graph.numbered(graph.names[holders], is_handed_over, _class_of)
    names[0] = 0
    return names


def _kinds(graph: HeapGraph, nodes: NDArray[np.int32]) -> Numbers:
    kinds = graph.numbered(graph.names[nodes], graph.has_type("object", "native")[nodes], _class_of)
    for types in (("closure",), ("array",), ("string", "concatenated string", "sliced string")):
        kinds[graph.has_type(*types)[nodes]] = hash(types)
    return kinds


def _class_of(name: str) -> int:
    """Hash only the first word of a name, since an element's name has its attributes and a context's its number."""
    return hash(re.match(r"(system / |Detached )?\S*", name)[0])  # type: ignore[index]


def _nearest(is_wanted: Mask, parents: NDArray[np.int32]) -> NDArray[np.int32]:
    """For each node the nearest wanted one at or above it, or the root. Each round doubles the distance covered."""
    nearest = np.where(is_wanted, np.arange(len(parents), dtype=np.int32), parents)
    while not np.array_equal(further := nearest[nearest], nearest):
        nearest = further
    return nearest
