"""Finds the variables from which an object can be reached in a few steps, by searching backwards from it.

The shortest path from the root may run through a framework, and differ from one run to the next. These routes do not.
"""

from collections.abc import Collection, Iterator
from typing import NamedTuple

import numpy as np

from ortmem.analysis.causes.frameworks import SETTERS
from ortmem.analysis.causes.heap.graph import PROXY
from ortmem.analysis.causes.heap.naming import Link, Namer
from ortmem.analysis.causes.heap.retention import UNREACHED, Retention
from ortmem.util.groups import grouped

# These bound the search, whose breadth would otherwise multiply at each edge.
_MAX_DEPTH = 9
_MAX_RETAINERS_PER_NODE = 24
_MAX_WAYS_PER_GOAL = 60
_STORES = ("elements", "properties", "table", "value", "tagged_value")
"""The edges by which V8 keeps an object's members and a variable's value."""
_TO_A_PROXY = {"context": "trap", "trap": "handler", "handler": "object"}
"""A Proxy may keep its data in the variables of its traps, as Svelte's state does."""


class Route(NamedTuple):
    start: list[Link]
    """A variable or a global, after its root if it has one."""
    fields: list[str]
    is_setter: bool = False
    """The variable has the function that sets this state, and not the state."""


class _Way(NamedTuple):
    goal: int
    node: int
    fields: list[str]
    stage: str = "object"


def routes_to(goals: Collection[int], retention: Retention, namer: Namer) -> dict[int, list[Route]]:
    """Return the routes to each goal node, shortest first."""
    found: dict[int, list[Route]] = {goal: [] for goal in goals}
    ways, seen = [_Way(goal, goal, []) for goal in goals], {(goal, goal) for goal in goals}
    for _ in range(_MAX_DEPTH):
        retainers, further = _retainers({way.node for way in ways}, retention), []
        for way in ways:
            for step in (
                each for pair in retainers.get(way.node, ()) for each in _step_back(way, *pair, retention, namer)
            ):
                if isinstance(step, Route):
                    found[way.goal].append(step)
                elif (step.goal, step.node) not in seen:
                    seen.add((step.goal, step.node))
                    further.append(step)
        ways = [way for some in grouped(further, lambda way: way.goal).values() for way in some[:_MAX_WAYS_PER_GOAL]]
    return found


def _retainers(nodes: Collection[int], retention: Retention) -> dict[int, list[tuple[int, int]]]:
    """For each node, the source node and edge of each of its retainers, except retainers in the view."""
    graph = retention.graph
    if not nodes:
        return {}
    is_wanted = np.zeros(len(graph), bool)
    is_wanted[list(nodes)] = True
    into = is_wanted[graph.targets] & retention.holds & ~retention.is_pair
    edges, sources = np.flatnonzero(into), graph.sources(into)
    is_kept = (retention.parents[sources] != UNREACHED) & ~retention.is_view[sources]
    pairs = zip(sources[is_kept].tolist(), edges[is_kept].tolist(), strict=True)
    return {
        node: some[:_MAX_RETAINERS_PER_NODE]
        for node, some in grouped(pairs, lambda pair: int(graph.targets[pair[1]])).items()
    }


def _step_back(way: _Way, source: int, edge: int, retention: Retention, namer: Namer) -> Iterator[Route | _Way]:
    graph = retention.graph
    kind, name = graph.edge(edge)
    if way.stage in _TO_A_PROXY:
        if {"context": name == "context", "trap": name == "set", "handler": graph.name(source) == PROXY}[way.stage]:
            yield _Way(way.goal, source, [], _TO_A_PROXY[way.stage])
    elif kind == "context":
        yield Route(namer.variable(source, name), way.fields, way.stage == "setter")
        yield _Way(way.goal, source, [], "context")
    elif exported := namer.exports.get(source):
        yield Route([Link("module"), exported], way.fields)
    elif kind == "property" and (global_name := namer.global_name(source)):
        yield Route([Link(global_name), Link(name)], way.fields)
    elif name in SETTERS and (setter := graph.follow(source, SETTERS[name].handed_out or "")) is not None:
        yield _Way(way.goal, setter, way.fields, "setter")
    elif (
        graph.type(source) in ("object", "array", "hidden", "closure") or graph.is_internal[source]
    ) and way.stage != "setter":
        label = namer.label(source, kind, name)
        if (label and label not in ("__proto__", "prototype")) or name in _STORES or graph.name(source) == PROXY:
            yield _Way(way.goal, source, [label, *way.fields] if label else way.fields)
