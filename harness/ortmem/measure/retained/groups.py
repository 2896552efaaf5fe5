"""Gathers a realm's allocations into faults: a holder with all that it keeps, a list on the page, or one statement."""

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
"""Any other thing that the probe follows has to be ended, so accepting its holder must not cover it."""
_ENDS = {LISTENERS: "removeEventListener()", "timers": "clearInterval() or clearTimeout()"}
_SAME_RATE = 0.1


@dataclass
class LeakGroup:
    kept: list[Retained] = field(default_factory=list)
    holder: Named = field(default_factory=Named)
    shown: Retained | None = None
    """The list on the page that is this fault, or shows it."""

    def described(self, steps: int, steps_done: float) -> list[Retained]:
        """Its parts, each with what is known of the whole."""
        origin, watch = self._origin(), self.holder.watch
        is_endless = bool(watch and (watch.frames or origin.get("held_at")) and watch.is_endless(steps_done))
        is_endless |= any(each.what == "setInterval() timer" and len(each.steps) >= steps for each in self.kept)
        return [each.replace(**origin, is_endless=is_endless and each.meter == JS_HEAP) for each in self.kept]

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
        exact = [each for each in self.kept if each.is_exact and not each.selector]
        ended = [each for each in exact if each.meter not in _FREED_WITH_THEIR_HOLDER]
        leads = ended or ([] if origin.get("id") else exact or self.kept)
        if lead := min(leads, key=lambda each: (not is_own(each), each.meter == DOM_NODES, -each.size), default=None):
            origin |= {"id": _id_of(lead), "keeper": None, "keeper_version": None, "remedy": None}
            if lead.meter in _ENDS and is_own(lead):
                origin |= {"kept_at": lead.made_at[0], "remedy": effect_remedy(lead.made_at, _ENDS[lead.meter])}
        return origin


def groups_of(
    found: Sequence[Allocations], lists: Sequence[Allocations], holders: dict[int, Named], steps: int
) -> list[LeakGroup]:
    faults: dict[object, LeakGroup] = {}
    view: list[Allocations] = []
    for each in found:
        kept, named = each.kept, holders.get(each.holder or VIEW, Named())
        is_view = each.holder == VIEW or named.is_view
        if is_view and lists and (not kept.is_exact or kept.meter in _FREED_WITH_THEIR_HOLDER):
            view.append(each)
            continue
        line = kept.made_at[0].place if kept.is_exact and is_own(kept) else None
        holder = None if is_view and kept.is_exact else named.origin.get("id") or each.holder
        if not kept.is_exact and _records_a_thing(named, found, steps):
            line, holder, named = named.origin["kept_at"].place, None, Named()
        keys = [key for key in (holder, line) if key is not None]
        fault = next((faults[key] for key in keys if key in faults), LeakGroup())
        fault.kept.append(kept)
        fault.holder = max(fault.holder, named, key=_knowledge)
        for key in keys or [f"alone {len(faults)}"]:
            faults.setdefault(key, fault)
    distinct = _with_strays_joined(list({id(fault): fault for fault in faults.values()}.values()))
    for each in lists:
        fault = _state_behind(each, distinct, steps) or LeakGroup()
        distinct += [] if fault.kept else [fault]
        parts = _parts_of_a_list(each, lists, view)
        fault.shown = fault.shown or parts[0]
        fault.kept += parts
    return distinct


def _parts_of_a_list(shown: Allocations, lists: Sequence[Allocations], view: Sequence[Allocations]) -> list[Retained]:
    """Its nodes, the things in its rows, and its share of what the view keeps in no list that could be told."""
    nodes, selectors = sum(each.kept.count for each in lists), {each.kept.selector for each in lists}
    shared = [each.kept for each in view if each.inside not in selectors]
    # A script sees neither a row's marker nor the insides of an input. A snapshot does, and so does the meter.
    unseen = max(0, sum(kept.count for kept in shared if kept.meter == DOM_NODES and not kept.is_exact) - nodes)
    share, rows = shown.kept.count / nodes, shown.members / sum(each.members for each in lists)
    parts = [kept.replace(count=share * kept.count * kept.is_exact, size=share * kept.size) for kept in shared]
    parts += [each.kept for each in view if each.inside == shown.kept.selector]
    whole = shown.kept.replace(count=shown.kept.count + rows * unseen)
    return [whole, *(kept for kept in parts if kept.meter != DOM_NODES)]


def _records_a_thing(named: Named, found: Sequence[Allocations], steps: int) -> bool:
    """A library's holder gains an entry for each thing that one call has it make, as ort's list of sessions does."""
    keeper, call = named.origin.get("keeper"), named.origin.get("kept_at")
    if not (keeper and call and named.watch):
        return False
    # Only a thing that has a meter makes a leak by itself. Beside a timer, the holder is all the evidence there is.
    meters = METERS.keys() - _FREED_WITH_THEIR_HOLDER
    things = [each.kept for each in found if each.kept.is_exact and each.kept.meter in meters]
    made = sum(
        each.count for each in things if is_own(each) and (each.package, each.made_at[0].place) == (keeper, call.place)
    )
    return made > 0 and abs(named.watch.rate * steps - made) <= _SAME_RATE * made


def _knowledge(named: Named) -> tuple[bool, int, bool]:
    return bool(named.origin.get("kept_at")), len(named.origin.get("held_by", ())), bool(named.origin)


def _with_strays_joined(faults: Sequence[LeakGroup]) -> list[LeakGroup]:
    """A linked list hangs on its head and on its last link. Only one of those is seen to grow, by the same things."""

    def makers(fault: LeakGroup) -> set[tuple[str, str]]:
        return {(each.what, each.made_at[0].place) for each in fault.kept if each.made_at and not each.is_exact}

    placed = [fault for fault in faults if fault.holder.origin.get("kept_at")]
    found = list(placed)
    for fault in (each for each in faults if not each.holder.origin.get("kept_at")):
        hosts = [each for each in placed if makers(each) & makers(fault)]
        if len(hosts) == 1 and fault.holder.watch and fault.holder.watch.rate <= 0:
            hosts[0].kept += fault.kept
        else:
            found.append(fault)
    return found


def _state_behind(shown: Allocations, faults: Sequence[LeakGroup], steps: int) -> LeakGroup | None:
    """The one holder that gains a member for each child of a list that a library renders."""
    if is_own(shown.kept) and not shown.kept.package and not shown.kept.made_at[0].column:
        return None
    rates = [(fault, fault.holder.watch.rate) for fault in faults if fault.holder.watch and fault.holder.is_shown]
    alike = [fault for fault, rate in rates if abs(rate * steps - shown.members) <= _SAME_RATE * shown.members]
    if len(alike) > 1:
        alike = [fault for fault in alike if fault.holder.watch and fault.holder.watch.holder.is_shown]
    return alike[0] if len(alike) == 1 else None


def _id_of(lead: Retained) -> str:
    if is_own(lead):
        return ids.of_statement(lead.made_at[0], lead.what)
    if len(lead.held_by) > 1 and not lead.package:
        return ids.of_holder(lead.held_at, lead.held_by[0], lead.held_by[1:])
    return ids.of_library(lead.package or ids.UNTRACED, [lead.what])
