"""Collects retained objects from three sources: the probe's records, the heap snapshots, and the watched holders."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ortmem.analysis.causes import ids
from ortmem.analysis.causes.heap.growth import VIEW, Held
from ortmem.measure.retained.holders import held_by
from ortmem.measure.retained.traces import Frame, PageCode, RealmTrace, first_own, lines_of
from ortmem.schema.causes import Retained
from ortmem.schema.meter import DOM_NODES, JS_HEAP, SESSIONS
from ortmem.util.text import Json

_MAX_FRAMES = 8


@dataclass
class Allocations:
    kept: Retained
    holder: int | None
    """The number of its holder in the realm's `HeapGrowth`."""
    members: int = 0
    """For a list on the page: how many children it gained."""
    inside: str | None = None
    """For an object in a new row of a list: the selector of that list."""
    is_level: bool = False
    """The checkpoints show that its owners gained nothing in the measured steps."""


async def things(trace: RealmTrace) -> list[Allocations]:
    made = _origins(trace.stacks)
    held = trace.heap.things if trace.heap else {}
    sums: dict[tuple[Any, ...], tuple[Json, Held | None]] = {}
    for row in (row for row in trace.rows if "selector" not in row):
        stack = made.get(row["stack"], {})
        holding = Held(VIEW, [], 1) if row.get("list") else held.get(row.get("token", ""))
        lines = tuple(line.place for line in stack.get("made_at", ())[:2])
        key = (row["meter"], row["source"], row["what"], lines, holding and holding.holder, row.get("list"))
        fields: Json = {name: row[name] for name in ("meter", "source", "what")} | stack
        fields = sums.setdefault(key, (fields | {"steps": set(), "count": 0, "size": 0}, holding))[0]
        fields["steps"].add(row["step"])
        for amount in ("count", "size"):
            fields[amount] += row.get(amount, 0) * (holding.kept_share if holding else 1)
    found = []
    for (*_, inside), (fields, holding) in sums.items():
        if fields["meter"] == SESSIONS:
            holding = _holder_of_sessions(trace, fields["count"], [each for each, _ in sums.values()])
        path = await held_by(trace.code, holding.path) if holding else {}
        if fields["count"]:
            retained = Retained(**fields, **path, is_exact=True)
            found.append(Allocations(retained, holding.holder if holding else None, inside=inside))
    return found


def lists(trace: RealmTrace) -> Iterator[Allocations]:
    for row in (row for row in trace.rows if "selector" in row):
        fields = {name: row[name] for name in ("meter", "source", "what", "selector", "count", "steps")}
        retained = Retained(**fields, **_made_at(trace.stacks.get(row["stack"], [])), is_exact=True)
        yield Allocations(retained, None, row["members"])


async def with_written_selector(retained: Retained, code: PageCode) -> Retained:
    """Remove the element's id from the selector if the page generated that id at run time."""
    named = re.match(r"[\w-]+(#((?:\\.|\S)+))", retained.selector or "")
    if not named or await code.has_word(named[2].replace("\\", "")):
        return retained
    selector = named.string.replace(named[1], "", 1)
    is_named_after_it = retained.id == ids.of_list(named.string)
    return retained.replace(selector=selector, id=ids.of_list(selector) if is_named_after_it else retained.id)


async def objects(trace: RealmTrace) -> list[Allocations]:
    """What the snapshots show to be retained: one record for each meter and holder, named after its largest part."""
    sums: dict[tuple[str, int], Json] = {}
    gains = trace.heap.gains if trace.heap else []
    gaining = {(gain.meter, gain.holder) for gain in gains if not gain.is_level}
    for gain in gains:
        if (key := (gain.meter, gain.holder)) not in sums:
            made = _made_at([(script, place) for place in gain.stack if (script := await trace.code.get(place.script))])
            sums[key] = (
                {"what": gain.what, "steps": set(), "count": 0, "size": 0} | made | await held_by(trace.code, gain.path)
            )
        sums[key]["steps"] |= gain.steps
        if gain.meter == DOM_NODES:
            sums[key]["count"] += gain.amount
        else:
            sums[key]["count"] += gain.count * (gain.what == sums[key]["what"])
            sums[key]["size"] += gain.amount
    return [
        Allocations(
            Retained(meter=meter, source=trace.source, is_rendered=holder == VIEW, **fields),
            holder,
            is_level=(meter, holder) not in gaining,
        )
        for (meter, holder), fields in sums.items()
        if fields["made_at"] or fields["held_by"] or holder == VIEW
    ]


def without_level_ones(found: Sequence[Allocations], expected: Mapping[str, float]) -> list[Allocations]:
    """Drop the owners that stayed level in the measured steps, such as a buffer that only filled during the trace.

    But a leak may also pass through a level owner, or alternate between two, as React's state does. So level owners are
    dropped only if the others explain half of what their meter was `expected` to gain.
    """
    gained: dict[str, float] = {}
    for retained in (each.kept for each in found if not each.is_level):
        gained[retained.meter] = gained.get(retained.meter, 0) + (retained.size or retained.count)
    explained = {meter for meter, amount in gained.items() if 2 * amount >= expected.get(meter, 0)}
    return [each for each in found if not (each.is_level and each.kept.meter in explained)]


def with_slots(found: Sequence[Allocations], trace: RealmTrace, steps: int) -> list[Allocations]:
    """Add the slots that new members take in their container, even if a member is a number or an old object."""
    found = list(found)
    for number, holder in trace.heap.holders.items() if trace.heap else ():
        watch = trace.watch_of(holder)
        if not watch or watch.rate <= 0 or watch.has_emptied:
            continue
        members = watch.rate * steps
        size = 0 if holder.is_replaced else members * holder.store_bytes / watch.sizes[-1]
        is_regular = len(watch.rises) == len(watch.sizes) - 1
        rises = frozenset(range(1, steps + 1) if is_regular else watch.rises)
        for each in (each for each in found if each.holder == number and not each.kept.is_exact):
            each.kept = each.kept.replace(steps=each.kept.steps | rises)
        same = next((each for each in found if (each.holder, each.kept.meter) == (number, JS_HEAP)), None)
        if same:
            count = same.kept.count if "string" in same.kept.what else members
            same.kept = same.kept.replace(size=same.kept.size + size, count=count)
        elif size:
            retained = Retained(
                meter=JS_HEAP, source=trace.source, what="member", steps=rises, count=members, size=size
            )
            found.append(Allocations(retained, number))
    return found


def with_newest_handed_over(found: Sequence[Allocations], steps: int) -> list[Allocations]:
    """Charge what the last step made to the holder of the earlier objects of its kind.

    The newest object is often still in use, and reaches that holder only in the next step.
    """
    alike: dict[tuple[Any, ...], list[Allocations]] = {}
    for each in sorted(found, key=lambda each: -len(each.kept.steps)):
        retained = each.kept
        key = (
            retained.meter,
            retained.source,
            retained.what,
            retained.is_exact,
            each.inside,
            *(line.place for line in retained.made_at[:1]),
        )
        others = alike.setdefault(key, [])
        if others and retained.steps == {steps} and _lacks_the_newest(others[0].kept, retained, steps):
            others[0].kept = joined(others[0].kept, retained)
        else:
            others.append(each)
    return [each for others in alike.values() for each in others]


def _lacks_the_newest(earlier: Retained, newest: Retained, steps: int) -> bool:
    """Whether `earlier` has nothing from the last step, or needs exactly `newest` to have a whole number per step."""
    is_short = earlier.count % steps != 0 and (earlier.count + newest.count) % steps == 0
    return steps not in earlier.steps or is_short


def joined(retained: Retained, more: Retained) -> Retained:
    return retained.replace(
        steps=retained.steps | more.steps, count=retained.count + more.count, size=retained.size + more.size
    )


def _holder_of_sessions(trace: RealmTrace, count: float, rows: Sequence[Json]) -> Held | None:
    """Match sessions to their holder by count, since the probe knows a session by address and a snapshot by shape."""
    holders = [held for number, held in (trace.heap.sessions if trace.heap else ()) if number == count]
    alike = [row for row in rows if (row["meter"], row["count"]) == (SESSIONS, count)]
    return holders[0] if len(holders) == len(alike) == 1 else None


def _origins(stacks: Mapping[str, Sequence[Frame]]) -> dict[str, Json]:
    """Find where each stack allocated.

    V8 may lose the outer part of an asynchronous stack, so a stack that is the start of exactly one other is completed
    from it.
    """
    lines = {name: tuple(line.place for line in lines_of(frames)) for name, frames in stacks.items()}
    made = {name: _made_at(frames) for name, frames in stacks.items()}
    whole = {lines[name]: each for name, each in made.items() if each["made_at"] and not each["made_at"][0].package}
    for name, start in lines.items():
        longer = [each for places, each in whole.items() if start and places[: len(start)] == start]
        if start not in whole and len({each["made_at"][0].place for each in longer}) == 1:
            made[name] = longer[0]
    return made


def _made_at(frames: Sequence[Frame]) -> Json:
    lines = lines_of(frames)
    first = first_own(lines)
    inside = lines[:1] if first is None else lines[:first]
    return {"made_at": lines[first or 0 :][:_MAX_FRAMES], "package": inside[-1].package if inside else None}
