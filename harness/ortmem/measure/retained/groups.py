"""Gathers a realm's allocations into leak groups: a holder with all it keeps, a list on the page, or one statement."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ortmem.analysis.causes import ids
from ortmem.analysis.causes.frameworks import effect_remedy
from ortmem.analysis.causes.heap.growth import VIEW
from ortmem.measure.retained.allocations import Allocations
from ortmem.measure.retained.holders import Named
from ortmem.schema.causes import Retained, is_own
from ortmem.schema.meter import CANVASES, DOM_NODES, JS_HEAP, LISTENERS, WASM_MEMORIES
from ortmem.schema.meters import METERS
from ortmem.util.text import Json

_FREED_WITH_THEIR_HOLDER = (DOM_NODES, LISTENERS, CANVASES, "held_blobs", WASM_MEMORIES)
"""Any other tracked thing has to be ended explicitly, so accepting its holder must not accept it too."""
_ENDS = {LISTENERS: "removeEventListener()", "timers": "clearInterval() or clearTimeout()"}
_RATE_TOLERANCE = 0.1


@dataclass
class LeakGroup:
    retained: list[Retained] = field(default_factory=list)
    holder: Named = field(default_factory=Named)
    shown: Retained | None = None
    """The list on the page that is this leak, or that displays it."""

    def described(self, steps: int, steps_done: float) -> list[Retained]:
        """Return the group's records, each with the origin of the whole group."""
        origin, watch = self._origin(), self.holder.watch
        is_endless = bool(watch and (watch.frames or origin.get("held_at")) and watch.is_endless(steps_done))
        is_endless |= any(each.what == "setInterval() timer" and len(each.steps) >= steps for each in self.retained)
        return [each.replace(**origin, is_endless=is_endless and each.meter == JS_HEAP) for each in self.retained]

    def _origin(self) -> Json:
        origin = dict(self.holder.origin)
        if self.shown:
            added = self.shown.made_at[0] if is_own(self.shown) else None
            alone: Json = {
                "id": ids.of_list(str(self.shown.selector)),
                "kept_at": added,
                "held_by": [],
                "held_at": None,
            }
            origin = (origin or alone) | {"selector": self.shown.selector}
        exact = [each for each in self.retained if each.is_exact and not each.selector]
        ended = [each for each in exact if each.meter not in _FREED_WITH_THEIR_HOLDER]
        leads = ended or ([] if origin.get("id") else exact or self.retained)
        if lead := min(leads, key=lambda each: (not is_own(each), each.meter == DOM_NODES, -each.size), default=None):
            origin |= {"id": _id_of(lead), "keeper": None, "keeper_version": None, "remedy": None}
            if lead.meter in _ENDS and is_own(lead):
                origin |= {"kept_at": lead.made_at[0], "remedy": effect_remedy(lead.made_at, _ENDS[lead.meter])}
        return origin


def groups_of(
    found: Sequence[Allocations], lists: Sequence[Allocations], holders: dict[int, Named], steps: int
) -> list[LeakGroup]:
    groups: dict[object, LeakGroup] = {}
    view: list[Allocations] = []
    for each in found:
        retained, named = each.kept, holders.get(each.holder or VIEW, Named())
        is_view = each.holder == VIEW or named.is_view
        if is_view and lists and (not retained.is_exact or retained.meter in _FREED_WITH_THEIR_HOLDER):
            view.append(each)
            continue
        line = retained.made_at[0].place if retained.is_exact and is_own(retained) else None
        holder = None if is_view and retained.is_exact else named.origin.get("id") or each.holder
        if not retained.is_exact and _records_a_thing(named, found, steps):
            line, holder, named = named.origin["kept_at"].place, None, Named()
        keys = [key for key in (holder, line) if key is not None]
        group = next((groups[key] for key in keys if key in groups), LeakGroup())
        group.retained.append(retained)
        group.holder = max(group.holder, named, key=_detail_rank)
        for key in keys or [f"alone {len(groups)}"]:
            groups.setdefault(key, group)
    distinct = _with_strays_joined(list({id(group): group for group in groups.values()}.values()))
    for each in lists:
        group = _state_behind(each, distinct, steps) or LeakGroup()
        distinct += [] if group.retained else [group]
        parts = _parts_of_a_list(each, lists, view)
        group.shown = group.shown or parts[0]
        group.retained += parts
    return distinct


def _parts_of_a_list(shown: Allocations, lists: Sequence[Allocations], view: Sequence[Allocations]) -> list[Retained]:
    """Return a list's nodes, the objects in its rows, and its share of the view's objects that are in no known list."""
    nodes, selectors = sum(each.kept.count for each in lists), {each.kept.selector for each in lists}
    shared = [each.kept for each in view if each.inside not in selectors]
    # A script sees neither a row's marker nor the insides of an input. A snapshot does, and so does the meter.
    unseen = max(
        0, sum(retained.count for retained in shared if retained.meter == DOM_NODES and not retained.is_exact) - nodes
    )
    share, rows = shown.kept.count / nodes, shown.members / sum(each.members for each in lists)
    parts = [
        retained.replace(count=share * retained.count * retained.is_exact, size=share * retained.size)
        for retained in shared
    ]
    parts += [each.kept for each in view if each.inside == shown.kept.selector]
    whole = shown.kept.replace(count=shown.kept.count + rows * unseen)
    return [whole, *(retained for retained in parts if retained.meter != DOM_NODES)]


def _records_a_thing(named: Named, found: Sequence[Allocations], steps: int) -> bool:
    """Whether a library's holder only gains an entry for each object that one call makes.

    ort's list of sessions is one.
    """
    keeper, call = named.origin.get("keeper"), named.origin.get("kept_at")
    if not (keeper and call and named.watch):
        return False
    # Only an object with a meter is reported as a leak by itself. For a timer, the holder is the only evidence.
    meters = METERS.keys() - _FREED_WITH_THEIR_HOLDER
    things = [each.kept for each in found if each.kept.is_exact and each.kept.meter in meters]
    made = sum(
        each.count for each in things if is_own(each) and (each.package, each.made_at[0].place) == (keeper, call.place)
    )
    return made > 0 and abs(named.watch.rate * steps - made) <= _RATE_TOLERANCE * made


def _detail_rank(named: Named) -> tuple[bool, int, bool]:
    return bool(named.origin.get("kept_at")), len(named.origin.get("held_by", ())), bool(named.origin)


def _with_strays_joined(groups: Sequence[LeakGroup]) -> list[LeakGroup]:
    """Merge a group that does not grow into the group that gains the same objects.

    A linked list is held by both its head and its last link, but only one of the two is seen to grow.
    """

    def makers(group: LeakGroup) -> set[tuple[str, str]]:
        return {(each.what, each.made_at[0].place) for each in group.retained if each.made_at and not each.is_exact}

    placed = [group for group in groups if group.holder.origin.get("kept_at")]
    found = list(placed)
    for group in (each for each in groups if not each.holder.origin.get("kept_at")):
        hosts = [each for each in placed if makers(each) & makers(group)]
        if len(hosts) == 1 and group.holder.watch and group.holder.watch.rate <= 0:
            hosts[0].retained += group.retained
        else:
            found.append(group)
    return found


def _state_behind(shown: Allocations, groups: Sequence[LeakGroup], steps: int) -> LeakGroup | None:
    """The one holder that gains a member for each child of a list that a library renders."""
    if is_own(shown.kept) and not shown.kept.package and not shown.kept.made_at[0].column:
        return None
    rates = [(group, group.holder.watch.rate) for group in groups if group.holder.watch and group.holder.is_shown]
    alike = [group for group, rate in rates if abs(rate * steps - shown.members) <= _RATE_TOLERANCE * shown.members]
    if len(alike) > 1:
        alike = [group for group in alike if group.holder.watch and group.holder.watch.holder.is_shown]
    return alike[0] if len(alike) == 1 else None


def _id_of(lead: Retained) -> str:
    if is_own(lead):
        return ids.of_statement(lead.made_at[0], lead.what)
    if len(lead.held_by) > 1 and not lead.package:
        return ids.of_holder(lead.held_at, lead.held_by[0], lead.held_by[1:])
    return ids.of_library(lead.package or ids.UNTRACED, [lead.what])
