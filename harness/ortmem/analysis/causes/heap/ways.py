"""Finds paths to a snapshot's objects that the inspector can follow, starting from objects that it has handles for."""

import re
from collections.abc import Collection
from typing import NamedTuple

import numpy as np

from ortmem.analysis.causes.heap.graph import HeapGraph, Mask
from ortmem.analysis.causes.heap.retention import UNREACHED, Retention

_MAX_DEPTH = 1000
_UNSHOWN = re.compile(r"^system / (NativeContext|ScopeInfo|Map\b|ArrayList|SourceTextModuleInfo)")
_FOLLOWED = ("context", "previous", "extension", "table", "bound_function", "bound_this", "value", "tagged_value")
"""V8's own edges behind which the inspector shows scopes, entries and what a function is bound to."""


class Hop(NamedTuple):
    id: int
    name: str
    """The name of the last edge on the path to this object, which may be a property or a variable."""


def ways_to(goals: Collection[int], roots: Collection[int], retention: Retention) -> dict[int, list[Hop]]:
    """Find a path from a root to each goal. Goals, roots and the result's keys are object ids.

    Paths through old objects are preferred, since the page may replace new objects before the path is followed.
    """
    graph = retention.graph
    is_followed = retention.holds & ~retention.is_pair & _shown_by_the_inspector(graph)
    wanted = np.flatnonzero(np.isin(graph.ids, list(goals)))
    front = np.flatnonzero(np.isin(graph.ids, list(roots)))
    parents, edges = np.full(len(graph), UNREACHED, np.int32), np.zeros(len(graph), np.int32)
    parents[front], later = front, front[:0]
    for _ in range(_MAX_DEPTH):
        if not len(front) or (parents[wanted] != UNREACHED).all():
            break
        first, counts = graph.first_edges[front], graph.first_edges[front + 1] - graph.first_edges[front]
        out = np.repeat(first - np.cumsum(counts) + counts, counts) + np.arange(counts.sum())
        is_new = is_followed[out] & (parents[graph.targets[out]] == UNREACHED)
        reached = graph.targets[out[is_new]]
        parents[reached], edges[reached] = np.repeat(front, counts)[is_new], out[is_new]
        front = np.unique(reached).astype(np.intp)
        front, later = front[~retention.is_changed[front]], np.concatenate([later, front[retention.is_changed[front]]])
        if not len(front):
            front, later = later, front

    def way(node: int) -> list[Hop]:
        hops = []
        while parents[node] != node:
            if graph.is_a_value(node) and "JSGlobalObject" not in graph.name(node):
                hops.append(Hop(int(graph.ids[node]), graph.edge(edges[node])[1]))
            node = int(parents[node])
        return [Hop(int(graph.ids[node]), ""), *reversed(hops)]

    return {int(graph.ids[node]): way(node) for node in wanted.tolist() if parents[node] != UNREACHED}


def _shown_by_the_inspector(graph: HeapGraph) -> Mask:
    counts = np.diff(graph.first_edges)
    is_shown = graph.has_edge_type("element", "context") & ~np.repeat(graph.has_type("native"), counts)
    is_shown |= graph.has_edge_type("property", "shortcut") | graph.edges_named("internal", _FOLLOWED.__contains__)
    is_shown |= np.repeat(graph.has_type("array", "hidden") | graph.is_internal, counts)
    # A module shows its variables, and not its other parts or the modules that it imports.
    is_module = graph.natives_named(lambda name: name == "system / SourceTextModule")
    is_shown &= ~is_module[graph.targets] | graph.edges_named("internal", lambda name: name == "extension")
    is_shown &= ~np.repeat(is_module, counts) | graph.has_type("array")[graph.targets]
    is_v8s = graph.has_type("code", "object shape", "string")
    is_v8s |= graph.named(("hidden", "object", "native"), _UNSHOWN.search)
    is_shown &= ~is_v8s[graph.targets]
    return is_shown
