"""Objects, and the paths that hold them, in the names that a developer knows."""

import re
from collections.abc import Mapping
from functools import cached_property
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from ortmem.analysis.causes.heap.graph import HeapGraph
from ortmem.analysis.causes.heap.retention import Retention
from ortmem.schema.causes import EXPORTED, ScriptPosition

MEMBER = "[]"
_BROWSER_HOLDERS = {
    "HTMLDocument": "document",
    "EventListener": "listener",
    "blink::DOMTimer": "timer",
    "ScheduledAction": "timer",
}
_GLOBAL = re.compile(r"Window\b|\w*GlobalScope\b")
_LONGEST_NAME = 40
DICTIONARY_KEYS = 12
_FIELD = re.compile(r"[A-Za-z_$#][A-Za-z_$]*")
_BUNDLE_VARIABLES = 30
"""An outermost function with this many variables is taken to be a bundler's wrapper around all modules."""


class Link(NamedTuple):
    """One name in a path. A variable's name may be minified, so `near` is a position from which to look it up."""

    name: str
    near: ScriptPosition | None = None
    is_top_level: bool = False
    is_property: bool = False
    """A property's name may have been made at run time from private data."""


class Namer:
    def __init__(self, retention: Retention, callbacks: Mapping[int, str]) -> None:
        """`callbacks` says what the browser holds some closures as, such as `listeners["click"]`."""
        self._retention, self._graph, self._callbacks = retention, retention.graph, callbacks

    def path(self, node: int) -> list[Link]:
        """Name the path to a node, from the last root on the way: the global object, a module or the browser."""
        graph, links = self._graph, [Link("the browser")]
        closure = None
        for each in self._retention.path(node):
            parent, kind, name = int(self._retention.parents[each]), graph.type(each), graph.name(each)
            edge_type, edge_name = graph.edge(self._retention.edges[each])
            if edge_type == "context":
                *root, variable = self.variable(parent, edge_name)
                links = [*(root or links), variable._replace(near=closure or variable.near)]
            elif label := self.label(parent, edge_type, edge_name):
                links.append(Link(label, is_property=True))
            if each in self.exports:
                links = [Link("module"), self.exports[each]]
            elif global_name := self.global_name(each):
                links = [Link(global_name)]
            elif kind == "native" and name in _BROWSER_HOLDERS and links[-1].name != _BROWSER_HOLDERS[name]:
                links.append(Link(_BROWSER_HOLDERS[name]))
            if each in self._callbacks and links[-1].name in ("listener", "timer"):
                links[-1] = Link(self._callbacks[each])
            if kind == "closure" and each != node:
                links.append(Link("closure"))
                closure = graph.locations.get(each)
        return links if self._retention.parents[node] >= 0 else []

    def variable(self, context: int, name: str) -> list[Link]:
        """Return the link for a variable, preceded by `module` or `script` if the variable is at the top level."""
        is_top_level = self._is_top_level(context)
        root = [Link("module" if self._is_module(context) else "script")] if is_top_level else []
        return [*root, Link(name, self._users.get(context), is_top_level)]

    def label(self, parent: int, edge_type: str, name: str) -> str | None:
        """Name an edge, but replace a dictionary's key by `[]`.

        A key may be a user's data, and says nothing of the code.
        """
        label = edge_label(self._graph, parent, edge_type, name)
        is_key = label and _is_large(self._graph, parent) and not _FIELD.fullmatch(label)
        return MEMBER if is_key else label

    def global_name(self, node: int) -> str | None:
        name = self._graph.name(node)
        if self._graph.type(node) in ("object", "native") and _GLOBAL.match(name):
            return "window" if name.startswith("Window") else "self"
        return None

    def what(self, node: int) -> str:
        kind, name = self._graph.type(node), self._graph.name(node)
        if kind in ("closure", "regexp", "symbol") or "string" in kind:  # their names may be somebody's data
            return kind.split()[-1]
        if name.startswith("<"):
            return f"{name.split()[0].rstrip('>')}>"
        return "closure" if name.startswith("system / Context") else name[:_LONGEST_NAME] or "Object"

    @cached_property
    def exports(self) -> dict[int, Link]:
        """The exported variables, by the node of their cell.

        V8 keeps an exported variable in no scope, but in a cell, which the module's table lists after the name.
        """
        graph, found = self._graph, {}
        for module in np.flatnonzero(graph.natives_named(lambda name: name == "system / SourceTextModule")).tolist():
            parts = graph.targets[graph.edges(module)].tolist()
            bodies = (graph.follow(part, "function") for part in parts if graph.name(part) == "Generator")
            near = next((graph.locations.get(body) for body in bodies if body), None)
            for table in (part for part in parts if near and graph.type(part) == "array"):
                for key, cell in pairwise(graph.targets[graph.edges(table)].tolist()):
                    if graph.type(key) == "string" and graph.name(cell) == "system / Cell":
                        link = Link(EXPORTED + graph.name(key), near, is_top_level=True)
                        found[cell] = link
        return found

    def _is_module(self, context: int) -> bool:
        extension = self._graph.follow(context, "extension")
        return extension is not None and "Module" in self._graph.name(extension)

    def _is_top_level(self, context: int) -> bool:
        outer = self._graph.follow(context, "previous")
        parent = self._graph.name(int(self._retention.parents[context]))
        is_outermost = outer is not None and "NativeContext" in self._graph.name(outer)
        is_a_bundles = len(self._graph.edges(context)) >= _BUNDLE_VARIABLES
        return is_outermost and (self._is_module(context) or "ScriptContextTable" in parent or is_a_bundles)

    @cached_property
    def _users(self) -> dict[int, ScriptPosition]:
        """For each context, a function that closes over it."""
        found: dict[int, ScriptPosition] = {}
        for closure, place in self._graph.locations.items():
            context = self._graph.follow(closure, "context") if self._graph.type(closure) == "closure" else None
            while context is not None and context not in found:
                found[context] = place
                context = self._graph.follow(context, "previous")
        return found


def edge_label(graph: HeapGraph, parent: int, edge_type: str, name: str) -> str | None:
    """None for a link that only V8 or the browser knows of."""
    parent_type = graph.type(parent)
    if edge_type in ("property", "context"):
        return None if name.startswith("<symbol") else MEMBER if name.isdecimal() else name[:_LONGEST_NAME]
    is_member = (edge_type == "element" and parent_type == "object") or (parent_type == "array" and name.isdecimal())
    return MEMBER if is_member else None


def is_a_key(graph: HeapGraph, holder: int, name: str) -> bool:
    """Whether a property may be one of many in an object that serves as a map."""
    return _is_large(graph, holder) or not _FIELD.fullmatch(name)


def _is_large(graph: HeapGraph, node: int) -> bool:
    return graph.name(node) == "Object" and len(graph.edges(node)) > DICTIONARY_KEYS
