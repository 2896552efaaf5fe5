"""The old containers that may have gained members which are no new objects, such as numbers or empty slots."""

import numpy as np
from numpy.typing import NDArray

from ortmem.analysis.causes.heap.graph import HeapGraph
from ortmem.analysis.causes.heap.retention import UNREACHED, Retention

STORES = ("elements", "properties", "table")
# Each candidate has to be watched in the page, so only the most likely are returned.
_MAX_GROWN = 8
_MAX_UNREADABLE = 32
_MIN_STORE_BYTES = 72
_EMPTY_CONTAINER_EDGES = 5


def candidates(before: HeapGraph, retention: Retention) -> list[int]:
    """The containers that gained members or capacity, then the largest whose members a snapshot does not list."""
    after = retention.graph
    (old, old_edges, old_store_bytes), (nodes, edges, store_bytes) = _containers(before), _containers(after)
    _, then, now = np.intersect1d(before.ids[old], after.ids[nodes], return_indices=True)
    is_kept = (retention.parents[nodes[now]] != UNREACHED) & ~retention.is_view[nodes[now]]
    then, now = then[is_kept], now[is_kept]
    gained = np.maximum(edges[now] - old_edges[then], (store_bytes[now] - old_store_bytes[then]) // 4)
    grown = now[gained > 1][np.argsort(-gained[gained > 1])][:_MAX_GROWN]
    unreadable = now[(gained <= 1) & (edges[now] <= _EMPTY_CONTAINER_EDGES) & (store_bytes[now] >= _MIN_STORE_BYTES)]
    largest = unreadable[np.argsort(-store_bytes[unreadable])][:_MAX_UNREADABLE]
    return [int(node) for node in nodes[np.concatenate([grown, largest])]]


def _containers(graph: HeapGraph) -> tuple[NDArray[np.intp], NDArray[np.int64], NDArray[np.int64]]:
    """Return the container nodes, each one's number of edges including its stores' edges, and its stores' bytes."""
    nodes = np.flatnonzero(graph.named(["object"], ("Array", "Map", "Set", "Object").__contains__))
    to_a_store = graph.edges_named("internal", STORES.__contains__)
    owners, stores, counts = graph.sources(to_a_store), graph.targets[to_a_store], np.diff(graph.first_edges)
    edges, store_bytes = (
        np.bincount(owners, each[stores], len(graph))[nodes].astype(np.int64) for each in (counts, graph.sizes)
    )
    return nodes, counts[nodes] + edges, store_bytes
