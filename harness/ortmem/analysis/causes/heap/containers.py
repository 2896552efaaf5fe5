"""The old containers that may have gained members which are no new objects, such as numbers or empty slots."""

import numpy as np
from numpy.typing import NDArray

from ortmem.analysis.causes.heap.graph import HeapGraph
from ortmem.analysis.causes.heap.retention import UNREACHED, Retention

STORES = ("elements", "properties", "table")
_MOST_GROWN, _MOST_UNREADABLE = 8, 32
_LEAST_STORE = 72
_EDGES_OF_AN_EMPTY_ONE = 5


def candidates(before: HeapGraph, retention: Retention) -> list[int]:
    """Those that have more members or more room; then the largest that hold only numbers, which no snapshot lists."""
    after = retention.graph
    (old, old_edges, old_room), (nodes, edges, room) = _containers(before), _containers(after)
    _, then, now = np.intersect1d(before.ids[old], after.ids[nodes], return_indices=True)
    is_kept = (retention.parents[nodes[now]] != UNREACHED) & ~retention.is_view[nodes[now]]
    then, now = then[is_kept], now[is_kept]
    gained = np.maximum(edges[now] - old_edges[then], (room[now] - old_room[then]) // 4)
    grown = now[gained > 1][np.argsort(-gained[gained > 1])][:_MOST_GROWN]
    unreadable = now[(gained <= 1) & (edges[now] <= _EDGES_OF_AN_EMPTY_ONE) & (room[now] >= _LEAST_STORE)]
    largest = unreadable[np.argsort(-room[unreadable])][:_MOST_UNREADABLE]
    return [int(node) for node in nodes[np.concatenate([grown, largest])]]


def _containers(graph: HeapGraph) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.int64]]:
    """The nodes; and for each its edges with those of its stores, and the bytes of those."""
    nodes = np.flatnonzero(graph.named(["object"], ("Array", "Map", "Set", "Object").__contains__))
    to_a_store = graph.edges_named("internal", STORES.__contains__)
    owners, stores, counts = graph.sources(to_a_store), graph.targets[to_a_store], np.diff(graph.first_edges)
    edges, room = (
        np.bincount(owners, each[stores], len(graph))[nodes].astype(np.int64) for each in (counts, graph.sizes)
    )
    return nodes, counts[nodes] + edges, room
