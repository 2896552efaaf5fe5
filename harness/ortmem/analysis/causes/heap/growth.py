"""What a heap gained between two snapshots, by holder, minus what each holder released in the same time."""

from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property

import numpy as np

from ortmem.analysis.causes.heap import containers
from ortmem.analysis.causes.heap.census import Cleared, owners_of
from ortmem.analysis.causes.heap.graph import HeapGraph, Mask, numbers_of
from ortmem.analysis.causes.heap.holders import Holder, holder_of
from ortmem.analysis.causes.heap.naming import MEMBER, Link, Namer, edge_label, is_a_key
from ortmem.analysis.causes.heap.retention import Retention
from ortmem.analysis.causes.heap.routes import routes_to
from ortmem.analysis.causes.heap.ways import Hop, ways_to
from ortmem.schema.causes import ScriptPosition
from ortmem.schema.meter import ARRAY_BUFFERS, DOM_NODES, JS_HEAP

THING = "ortmem thing "
"""The prefix of the keys under which `web/probe/origins.js` keeps weak references to the things that it tracks."""

_STEP_MARK = "ortmem step "
_METERS = (JS_HEAP, ARRAY_BUFFERS, DOM_NODES)
_MAX_GAINS = 40
VIEW = 0
"""The number of the special holder that stands for "the view": the DOM, and the tree that a framework renders."""


@dataclass(frozen=True)
class Gain:
    """What one function added to one holder, in one meter."""

    meter: str
    what: str
    steps: frozenset[int]
    count: float
    amount: float
    holder: int
    example: int
    stack: list[ScriptPosition]
    path: list[Link]
    is_level: bool
    """Whether all of this gain belongs to owners that gained nothing in the measured steps."""


@dataclass(frozen=True)
class Held:
    holder: int | None
    """None if the object is older than the first snapshot, as a listener's function may be."""
    path: list[Link]
    kept_share: float
    """Of what its holder gained, the share that did not replace something older."""


@dataclass(frozen=True)
class HeapGrowth:
    """The difference between two snapshots. Holders are numbered, so that gains with the same holder can be matched."""

    gains: list[Gain]
    things: dict[str, Held]
    sessions: list[tuple[int, Held]]
    holders: dict[int, Holder]
    """The holders in the page's scripts, not the browser or the view.

    Includes containers that may gain only numbers.
    """
    ways: dict[int, list[Hop]]
    """By object id, how the inspector can reach the objects of those holders."""
    inspectors: tuple[dict[str, int], dict[str, int]]
    """By meter, what only the inspector keeps alive: before, and after."""
    inspected_things: set[str]
    """The tokens of the tracked things that only the inspector keeps alive."""


def compare(
    before: HeapGraph,
    after: HeapGraph,
    probe_scripts: Collection[str],
    callbacks: Mapping[str, str],
    roots: Collection[int],
    cleared: Cleared,
) -> HeapGrowth:
    """Compare two snapshots of one heap.

    `callbacks` has, by token, a label for each function that the browser holds, such as a listener. `roots` are the ids
    of the objects for which the inspector has handles.
    """
    numbers: dict[object, int] = {"view": VIEW}
    freed = _Holdings(Retention(before, after, probe_scripts), numbers, Cleared(cleared.bounded))
    added = _Holdings(Retention(after, before, probe_scripts), numbers, cleared)
    things, retention = _things(after), added.retention
    namer = Namer(retention, {things[token]: label for token, label in callbacks.items() if token in things})
    paths: dict[object, list[Link]] = {}
    examples: dict[int, int] = {}

    def held(node: int) -> Held:
        holder = added.holders.get(node)
        key = (holder, after.names[node]) if holder is not None else node
        paths[key] = paths.get(key) or namer.path(node)
        if not holder:
            return Held(holder, paths[key], 1)
        examples.setdefault(holder, node)
        count = added.counts[holder]
        return Held(holder, paths[key], max(0, 1 - freed.counts[holder] / count) if count else 1)

    sessions = defaultdict(list)
    for node in after.sources(after.edges_named("property", lambda name: name == "sessionId")).tolist():
        if node in added.holders and after.follow(node, "inputNames") is not None:
            sessions[added.holders[node]].append(int(retention.parents[node]))
    held_things = {token: held(node) for token, node in things.items()}
    held_sessions = [(len(nodes), held(nodes[0])) for nodes in sessions.values()]
    gains = [gain for meter in _METERS for gain in _gains(meter, added, freed, namer)]
    examples |= {gain.holder: gain.example for gain in sorted(gains, key=lambda gain: gain.amount) if gain.holder}
    holders = {number: found for number, node in examples.items() if (found := added.holder_at(node, namer))}
    known = {each.node for each in holders.values()}
    others = (node for node in containers.candidates(before, retention) if node not in known)
    holders |= dict(
        enumerate((Holder(node, int(after.ids[node]), [MEMBER], is_a_guess=True) for node in others), len(numbers))
    )
    routes, shown = routes_to({each.node for each in holders.values()}, retention, namer), added.shown()
    for each in holders.values():
        stores = (after.follow(each.node, name) for name in containers.STORES)
        each.routes, each.store_bytes = routes[each.node], sum(int(after.sizes[store]) for store in stores if store)
    for number in shown & holders.keys():
        holders[number].is_shown = True
    inspectors = (freed.retention.inspectors, retention.inspectors)
    ways = ways_to({id_ for each in holders.values() for id_ in each.objects}, roots, retention)
    inspected = set(retention.inspected)
    inspected_things = {token for token, node in things.items() if node in inspected}
    return HeapGrowth(gains, held_things, held_sessions, holders, ways, inspectors, inspected_things)


@dataclass
class _Sum:
    amount: int = 0
    is_level: bool = True
    entries: Counter[int] = field(default_factory=Counter)


class _Holdings:
    """Groups the changed nodes of one snapshot, which the other snapshot lacks, by their holder.

    An entry is the outermost of some nodes that were added or freed together. A holder is an unchanged object, which
    has the same id in both snapshots, together with the names that lead from it to its entries.
    """

    def __init__(self, retention: Retention, numbers: dict[object, int], cleared: Cleared) -> None:
        self.retention, self._numbers = retention, numbers
        owners = (
            owners_of(retention.graph) if cleared.bounded or cleared.level else np.zeros(len(retention.graph), bool)
        )
        self._is_bounded, self._is_level = (np.isin(owners, list(keys)) for keys in (cleared.bounded, cleared.level))
        self.holders: dict[int, int] = {}
        self.counts: Counter[int] = Counter()
        self._entries: dict[int, int] = {}
        graph, parents = retention.graph, numbers_of(retention.parents)
        self._is_container, rendered = self._containers(), set(retention.rendered)
        is_changed, is_container = numbers_of(retention.is_changed), numbers_of(self._is_container)
        self._is_named = graph.has_identity & ~retention.is_changed & ~graph.has_type("array", "hidden")
        self._routes: dict[int, tuple[int, tuple[str, ...]]] = {}
        for node in retention.behind:
            parent = parents[node]
            if is_changed[node] and is_changed[parent] and not is_container[parent]:
                self._entries[node], self.holders[node] = self._entries[parent], self.holders[parent]
            elif is_changed[node]:
                self._entries[node], self.holders[node] = node, VIEW if node in rendered else self._holder(node)
                self.counts[self.holders[node]] += not is_container[node]

    def holder_at(self, node: int, namer: Namer) -> Holder | None:
        """Find the holder of a changed node. None if the browser holds the node."""
        path = self.retention.path(node)
        at = max((index for index, each in enumerate(path[:-1]) if self._is_named[each]), default=None)
        if at is None or self.retention.graph.type(path[at]) not in ("object", "closure"):
            return None
        return holder_of(path[at], path[at + 1 :], self.retention, namer)

    def shown(self) -> set[int]:
        """The holders of the objects that newly rendered nodes point at.

        Containers are skipped, because a component may refer to the whole state without showing it.
        """
        graph, rows = self.retention.graph, [each for each in self.retention.rendered if each in self.holders]
        targets = (int(graph.targets[edge]) for row in rows if not self._is_container[row] for edge in graph.edges(row))
        return {self.holders[each] for each in targets if each in self.holders and not self._is_container[each]}

    @cached_property
    def step_marks(self) -> list[int]:
        """The object id at which each step began.

        Every realm in the heap makes a marker object, and the first counts.
        """
        graph = self.retention.graph
        first: dict[str, int] = {}
        for edge in self._mark_edges:
            name, mark = graph.edge(edge)[1], int(graph.ids[graph.targets[edge]])
            first[name] = min(mark, first.get(name, mark))
        return sorted(first.values())

    @cached_property
    def has_true_stacks(self) -> bool:
        """Whether the allocation stacks can be trusted.

        V8 can give an object the stack of an earlier object at the same address. The step markers reveal that, because
        their true stack is known.
        """
        graph = self.retention.graph
        stacks = [graph.allocated_by(int(graph.traces[graph.targets[edge]])) for edge in self._mark_edges]
        return all(stack[0].function.endswith("markStep") for stack in stacks if stack)

    @cached_property
    def _mark_edges(self) -> list[int]:
        is_mark = self.retention.graph.edges_named("property", lambda name: name.startswith(_STEP_MARK))
        return list(np.flatnonzero(is_mark).tolist())

    def sums(self, meter: str) -> dict[tuple[int, int], _Sum]:
        graph, parents = self.retention.graph, self.retention.parents
        amounts, traces = numbers_of(graph.amounts[meter] * ~self._is_bounded), numbers_of(graph.traces)
        is_store, is_changed = numbers_of(graph.has_type("array")), numbers_of(self.retention.is_changed)
        is_level = numbers_of(self._is_level)
        found: dict[tuple[int, int], _Sum] = {}
        for node, entry in self._entries.items():
            # An old container's backing store grows in leaps, so skip it here. Its size is later worked out from its
            # members.
            if not amounts[node] or (is_store[entry] and not is_changed[parents[entry]]):
                continue
            made = entry
            if meter == ARRAY_BUFFERS and node != entry:
                made = int(parents[node])
                if made != entry and graph.edge(self.retention.edges[made])[1] == "buffer":
                    made = int(parents[made])  # the typed array
            key = (self.holders[node], traces[made])
            total = found.get(key) or found.setdefault(key, _Sum())
            total.amount += amounts[node]
            total.is_level &= bool(is_level[node])
            total.entries[made] += amounts[node]
        return found

    def _containers(self) -> Mask:
        """Mark the backing stores, and the new objects that hold old objects.

        Such an object has only replaced an earlier copy of itself, so its new members are the real entries.
        """
        graph, retention = self.retention.graph, self.retention
        found = graph.has_type("array", "hidden")
        holds_old = np.zeros(len(graph), bool)
        is_old = numbers_of(graph.has_type("object", "native") & ~retention.is_changed)
        marks, parents = numbers_of(holds_old), numbers_of(retention.parents)
        for node in reversed(retention.behind):
            if is_old[node] or marks[node]:
                marks[parents[node]] = True
        return found | holds_old

    def _holder(self, entry: int) -> int:
        graph = self.retention.graph
        parent = int(self.retention.parents[entry])
        anchor, labels = self._route(parent)
        function = graph.locations.get(entry) if graph.type(entry) == "closure" else None
        return self._numbers.setdefault((anchor, self._with_label_of(labels, entry), function), len(self._numbers))

    def _route(self, node: int) -> tuple[int, tuple[str, ...]]:
        """The id of the nearest unchanged object at or above a node, and the names from that object to the node."""
        below = []
        while node not in self._routes and node and not self._is_named[node]:
            below.append(node)
            node = int(self.retention.parents[node])
        anchor, labels = self._routes.get(node) or (int(self.retention.graph.ids[node]), ())
        for each in reversed(below):
            anchor, labels = self._routes[each] = anchor, self._with_label_of(labels, each)
        return anchor, labels

    def _with_label_of(self, labels: tuple[str, ...], node: int) -> tuple[str, ...]:
        """Append the name by which a node is held. A dictionary key becomes `[]`, and a repeated name is left out."""
        graph, parent = self.retention.graph, int(self.retention.parents[node])
        edge_type, name = graph.edge(self.retention.edges[node])
        label = edge_label(graph, parent, edge_type, name)
        if edge_type == "property" and is_a_key(graph, parent, name):
            label = MEMBER
        return labels if label is None or label in labels else (*labels, label)


def _gains(meter: str, added: _Holdings, freed: _Holdings, namer: Namer) -> list[Gain]:
    graph, sums, freed_sums = added.retention.graph, added.sums(meter), freed.sums(meter)
    totals: list[Counter[int]] = [Counter(), Counter()]
    for total, found in zip(totals, (sums, freed_sums), strict=True):
        for (holder, _), each in found.items():
            total[holder] += each.amount
    marks = added.step_marks
    kept_shares = {holder: 1 - totals[1][holder] / amount for holder, amount in totals[0].items()}
    largest = sorted(sums.items(), key=lambda item: -item[1].amount * kept_shares[item[0][0]])[:_MAX_GAINS]
    added_kinds, freed_kinds = _kinds(sums, graph), _kinds(freed_sums, freed.retention.graph)
    gains = []
    for (holder, trace), each in (item for item in largest if kept_shares[item[0][0]] > 0):
        entries, example = list(each.entries), each.entries.most_common(1)[0][0]
        # Count by class, since a holder may accumulate objects of one class while it replaces those of another.
        kind = (holder, graph.name(example))
        count = float((graph.names[entries] == graph.names[example]).sum()) * max(
            0, 1 - freed_kinds[kind] / added_kinds[kind]
        )
        steps = frozenset(np.searchsorted(marks, graph.ids[entries]).tolist())
        # V8 numbers new objects only every 50 ms, so ids cannot tell quick steps apart.
        if marks and len(entries) % len(marks) == 0:
            steps = frozenset(range(1, len(marks) + 1))
        gains.append(
            Gain(
                meter=meter,
                what=namer.what(example),
                steps=steps,
                count=len(entries) * kept_shares[holder] if "string" in graph.type(example) else count,
                amount=each.amount * kept_shares[holder],
                holder=holder,
                example=example,
                stack=graph.allocated_by(trace) if added.has_true_stacks else [],
                path=namer.path(example),
                is_level=each.is_level,
            )
        )
    return gains


def _kinds(sums: Mapping[tuple[int, int], _Sum], graph: HeapGraph) -> Counter[tuple[int, str]]:
    """How many entries each holder has, by their name."""
    return Counter((holder, graph.name(entry)) for (holder, _), each in sums.items() for entry in each.entries)


def _things(graph: HeapGraph) -> dict[str, int]:
    """By token, the node of each tracked thing that is still alive."""
    references = np.flatnonzero(graph.edges_named("property", lambda name: name.startswith(THING)))
    found = {graph.edge(edge)[1]: graph.follow(int(graph.targets[edge]), "target") for edge in references.tolist()}
    return {token: node for token, node in found.items() if node is not None}
