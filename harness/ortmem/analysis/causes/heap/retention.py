"""Finds what keeps each node of a heap alive, and which nodes only the changed nodes keep alive."""

import re
from array import array
from collections import deque
from collections.abc import Collection, Iterable

import numpy as np

from ortmem.analysis.causes.frameworks import TREE_FIELDS
from ortmem.analysis.causes.heap.graph import HeapGraph, Mask, numbers_of
from ortmem.schema.meter import DOM_NODES

UNREACHED = -1
_WEAK_PAIR = re.compile(r" pair in (WeakMap|ephemeron table)")


class PathTree:
    """Shortest paths from the root, along the edges by which the page keeps something."""

    def __init__(self, graph: HeapGraph, probe_scripts: Collection[str], is_changed: Mask | None = None) -> None:
        self.graph = graph
        _see_through_wrappers(graph, probe_scripts)
        self.parents = np.full(len(graph), UNREACHED, np.int32)
        self.edges = np.zeros(len(graph), np.int32)
        self.from_inspector = graph.edges_named("internal", lambda name: name.endswith("DevTools console"))
        self.is_pair = graph.edges_named("internal", _WEAK_PAIR.search)
        self.holds = _holding_edges(graph, is_changed, probe_scripts, self.is_pair) & ~self.from_inspector
        self.parents[0] = 0

    def path(self, node: int) -> list[int]:
        nodes, parents = [], numbers_of(self.parents)
        while node > 0 and parents[node] != UNREACHED:
            nodes.append(node)
            node = parents[node]
        return nodes[::-1]

    def spread(self, starts: Iterable[int], stop_at: Mask | None = None) -> "array[int]":
        """Search breadth first, and return the nodes reached.

        A WeakMap's key holds its value only if nothing else does.
        """
        first_edges, targets = numbers_of(self.graph.first_edges), numbers_of(self.graph.targets)
        parents, edges, holds = numbers_of(self.parents), numbers_of(self.edges), numbers_of(self.holds)
        stops = numbers_of(np.zeros(len(self.graph), bool) if stop_at is None else stop_at)
        is_pair, reached = numbers_of(self.is_pair), array("i", starts)
        pairs: deque[tuple[int, int]] = deque()
        for visited, node in enumerate(reached, 1):
            for edge in () if stops[node] else range(first_edges[node], first_edges[node + 1]):
                if holds[edge] and parents[target := targets[edge]] == UNREACHED:
                    if is_pair[edge]:
                        pairs.append((node, edge))
                    else:
                        parents[target], edges[target] = node, edge
                        reached.append(target)
            while pairs and visited == len(reached):
                key, edge = pairs.popleft()
                if parents[target := targets[edge]] == UNREACHED:
                    parents[target], edges[target] = key, edge
                    reached.append(target)
        return reached


class Retention(PathTree):
    """A shortest path from the root to each of the page's nodes, which avoids changed nodes wherever it can.

    So the nodes that are reached through changed nodes are exactly those that would be freed with them.
    """

    def __init__(self, graph: HeapGraph, other: HeapGraph, probe_scripts: Collection[str]) -> None:
        """A node has changed if `other` lacks it: it is new, or it has been freed since."""
        is_changed = graph.has_identity & ~np.isin(graph.ids, other.ids[other.has_identity], kind="table")
        super().__init__(graph, probe_scripts, is_changed)
        self.is_view = _view(graph)
        """Nodes of the DOM, and of the tree that a framework renders."""
        self.behind: list[int] = []
        """The changed nodes and all that only they keep alive, each after its parent."""
        self.rendered: list[int] = []
        """The nodes in `behind` that only the view keeps alive."""
        self._spread_behind([node for node in self.spread([0], stop_at=is_changed) if is_changed[node]], is_changed)
        self.is_changed = self._inherited(is_changed)
        handles = np.unique(graph.targets[self.from_inspector])
        handles = handles[self.parents[handles] == UNREACHED]
        parents_without_inspector = self.parents.copy()
        self.parents[handles] = 0
        self.inspected = self.spread(handles.tolist())
        """The nodes that only the inspector's handles keep alive."""
        self.inspectors = {meter: int(amounts[self.inspected].sum()) for meter, amounts in graph.amounts.items()}
        """Their amounts, by meter."""
        self.parents = parents_without_inspector

    def _spread_behind(self, changed: list[int], is_changed: Mask) -> None:
        """Search from the outermost changed nodes: those that scripts keep, then the browser's, then the view's.

        This order charges a new node to the script's old object that holds it, and not to a listener or a rendered row
        that also uses it.
        """
        graph, is_native = self.graph, self.graph.has_type("native", "synthetic")
        is_keeper = ~is_changed & ~is_native & ~self.is_view
        into = self.holds & ~self.is_pair & is_changed[graph.targets]
        edges, sources = np.flatnonzero(into), graph.sources(into)
        keeps = is_keeper[sources]
        is_claimed = np.zeros(len(graph), bool)
        is_claimed[graph.targets[edges[keeps]]] = True
        is_reached_keeper = keeps & (self.parents[sources] != UNREACHED)
        self.parents[graph.targets[edges[is_reached_keeper]]], self.edges[graph.targets[edges[is_reached_keeper]]] = (
            sources[is_reached_keeper],
            edges[is_reached_keeper],
        )
        is_overruled = ~keeps & is_claimed[graph.targets[edges]]
        self.holds[edges[is_overruled]] = False
        first = np.array(changed, np.intp)
        parents = self.parents[first]
        is_own = is_keeper[parents] & (~self.is_view[first] | (graph.amounts[DOM_NODES][first] > 0))
        is_browsers = ~is_own & is_native[parents] & ~self.is_view[first]
        self.behind = [*self.spread(first[is_own].tolist()), *self.spread(first[is_browsers].tolist())]
        viewed = self.spread(first[~is_own & ~is_browsers].tolist())
        kept: set[int] = set()
        for node in viewed:
            parent = int(self.parents[node])
            if parent in kept or (is_claimed[node] and is_keeper[parent] and not self.is_view[node]):
                kept.add(node)
        self.rendered = [node for node in viewed if node not in kept]
        self.holds[edges[is_overruled]] = True
        # An old object that is reachable only through its own new member was cut off above, so search those edges now.
        stuck = np.unique(sources[is_overruled & (self.parents[graph.targets[edges]] == UNREACHED)])
        stuck = stuck[self.parents[stuck] != UNREACHED]
        self.behind += [*viewed, *self.spread(stuck.tolist())[len(stuck) :]]

    def _inherited(self, is_changed: Mask) -> Mask:
        """A node with no identity of its own, such as a buffer's bytes, has changed if what holds it has."""
        inherited, has_identity = is_changed.copy(), numbers_of(self.graph.has_identity)
        changed, parents = numbers_of(inherited), numbers_of(self.parents)
        for node in self.behind:
            if not has_identity[node]:
                changed[node] = changed[parents[node]]
        return inherited


def _see_through_wrappers(graph: HeapGraph, probe_scripts: Collection[str]) -> None:
    """Redirect the edges to the probe's wrapper of a callback to the callback itself, as if there were no probe."""
    wrapped = graph.edges_named("context", lambda name: name == "ortmemCallback")
    callbacks = dict(zip(graph.sources(wrapped).tolist(), graph.targets[wrapped].tolist(), strict=True))
    probes = (node for node, place in graph.locations.items() if callbacks and place.script in probe_scripts)
    instead = {node: callbacks[context] for node in probes if (context := graph.follow(node, "context")) in callbacks}
    is_wrapper = np.zeros(len(graph), bool)
    is_wrapper[list(instead)] = True
    edges = np.flatnonzero(is_wrapper[graph.targets])
    graph.targets[edges] = [instead[node] for node in graph.targets[edges].tolist()]


def _holding_edges(graph: HeapGraph, is_changed: Mask | None, probe_scripts: Collection[str], pairs: Mask) -> Mask:
    """The edges by which the page keeps something: not weak ones, nor those into V8's code and caches or the probe."""
    is_barred = graph.has_type("code", "object shape")
    if is_changed is not None:
        is_barred &= ~is_changed
    # A snapshot makes nodes of no size for the values of numbers, with new ids each time.
    is_barred |= graph.has_type("number", "string") & (graph.sizes == 0)
    of_the_probe = [node for node, place in graph.locations.items() if place.script in probe_scripts]
    is_barred[of_the_probe] = True
    # Bar the prototypes of the probe's classes too. The probe's WeakMap values are reached from the page's objects, and
    # would lead to those prototypes.
    constructors = graph.edges_named("property", lambda name: name == "constructor")
    is_barred[graph.sources(constructors)[np.isin(graph.targets[constructors], of_the_probe)]] = True
    is_barred[graph.targets[graph.edges_named("property", lambda name: name == "ortmemProbe")]] = True
    holds: Mask = ~graph.has_edge_type("weak") & ~is_barred[graph.targets]
    # A WeakMap's value has an edge from its key and another from the table. Only the key keeps the value alive.
    is_table = graph.has_type("array") | graph.natives_named(lambda name: "HashTable" in name)
    holds[np.flatnonzero(pairs)[is_table[graph.sources(pairs)]]] = False
    return holds


def _view(graph: HeapGraph) -> Mask:
    is_view: Mask = graph.amounts[DOM_NODES] > 0
    is_view[graph.sources(graph.edges_named("property", TREE_FIELDS.__contains__))] = True
    return is_view
