"""A holder: the object that gains members, or the place whose value is replaced by a larger one."""

from dataclasses import dataclass, field

from ortmem.analysis.causes.frameworks import SETTERS
from ortmem.analysis.causes.heap.naming import MEMBER, Link, Namer, is_a_key
from ortmem.analysis.causes.heap.retention import Retention
from ortmem.analysis.causes.heap.routes import Route


@dataclass
class Holder:
    """Its objects are named by their ids, by which the browser finds them."""

    node: int
    id: int
    """Of the object that gains members, or of the newest value."""
    tail: list[str] = field(default_factory=list)
    """The names from that to one of the things that it has gained."""
    field_of: tuple[int, str] | None = None
    """The object and the field whose value is replaced."""
    setter: int | None = None
    """The function that is called to have that done."""
    variable: Link | None = None
    """The variable whose value is replaced."""
    routes: list[Route] = field(default_factory=list)
    is_a_guess: bool = False
    """It gained no object, and only watching it tells whether it grows."""
    store_bytes: int = 0
    """The room that it has for its members."""
    is_shown: bool = False
    """The view refers to what it has gained."""

    @property
    def objects(self) -> list[int]:
        """Those that it takes to watch it."""
        return [each for each in (self.id, self.field_of and self.field_of[0], self.setter) if each]

    @property
    def is_replaced(self) -> bool:
        return bool(self.field_of or self.variable)


def holder_of(anchor: int, below: list[int], retention: Retention, namer: Namer) -> Holder:
    """`anchor` is the nearest object that both snapshots have, and `below` the nodes from it to something new."""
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
