"""A holder: the object that gains members, or the place whose value is replaced by a larger one."""

from dataclasses import dataclass, field

from ortmem.analysis.causes.frameworks import SETTERS
from ortmem.analysis.causes.heap.naming import MEMBER, Link, Namer, is_a_key
from ortmem.analysis.causes.heap.retention import Retention
from ortmem.analysis.causes.heap.routes import Route


@dataclass
class Holder:
    """Its objects are identified by their snapshot ids, by which the browser can find them again."""

    node: int
    id: int
    """The id of the object that gains members, or of the newest value."""
    tail: list[str] = field(default_factory=list)
    """The names that lead from that object to one of the things that it has gained."""
    field_of: tuple[int, str] | None = None
    """The object and the field whose value is replaced."""
    setter: int | None = None
    """The id of the framework's function that is called to replace the field's value."""
    variable: Link | None = None
    """The variable whose value is replaced."""
    routes: list[Route] = field(default_factory=list)
    is_a_guess: bool = False
    """The container gained no object, so only watching it in the page can tell whether it grows."""
    store_bytes: int = 0
    """The size of its backing stores."""
    is_shown: bool = False
    """The view refers to what it has gained."""

    @property
    def objects(self) -> list[int]:
        """The ids of the objects that are needed to watch this holder."""
        return [each for each in (self.id, self.field_of and self.field_of[0], self.setter) if each]

    @property
    def is_replaced(self) -> bool:
        return bool(self.field_of or self.variable)


def holder_of(anchor: int, below: list[int], retention: Retention, namer: Namer) -> Holder:
    """`anchor` is the nearest object that both snapshots have. `below` is the path from the anchor to a new node."""
    graph = retention.graph
    edges = [graph.edge(retention.edges[node]) for node in below]
    labels = [namer.label(parent, *edge) for parent, edge in zip([anchor, *below], edges, strict=False)]
    kind, name = edges[0]
    at = next((index for index, node in enumerate(below) if graph.is_a_value(node) or "string" in graph.type(node)), 0)
    newest = Holder(below[at], int(graph.ids[below[at]]), list(filter(None, labels[at + 1 :])))
    if at and below[at - 1] in namer.exports:
        newest.variable = namer.exports[below[at - 1]]
    elif kind == "context":
        newest.variable = namer.variable(anchor, name)[-1]
    elif kind == "property" and (name in SETTERS or not is_a_key(graph, anchor, name)):
        newest.field_of, newest.setter = (int(graph.ids[anchor]), name), _setter(retention, anchor, name)
    else:
        return Holder(anchor, int(graph.ids[anchor]), [MEMBER, *newest.tail])
    return newest


def _setter(retention: Retention, owner: int, name: str) -> int | None:
    node: int | None = owner
    for edge in SETTERS[name].function if name in SETTERS else [""]:
        node = None if node is None else retention.graph.follow(node, edge)
    return None if node is None else int(retention.graph.ids[node])
