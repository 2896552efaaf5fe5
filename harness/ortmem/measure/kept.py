"""From what a tracer saw in each realm to what was kept there, with source lines and names."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from ortmem.analysis.causes.heap.growth import HeapGrowth, Held
from ortmem.analysis.causes.heap.naming import Link
from ortmem.inputs.scripts import Script
from ortmem.schema.causes import Kept, ScriptPosition, SourceLine
from ortmem.schema.meter import DOM_NODES, SESSIONS

Frame = tuple[Script, ScriptPosition]

_MOST_FRAMES = 8
_PATH_START, _PATH_END = 3, 5


@dataclass(frozen=True)
class RealmTrace:
    source: str
    script: Callable[[str], Awaitable[Script | None]]
    rows: list[dict[str, Any]]
    stacks: dict[str, list[Frame]]
    heap: HeapGrowth | None


async def kept_in(traces: Sequence[RealmTrace], steps: int) -> list[Kept]:
    """Things of one kind, stack and holder make one. Those that share a holder or a line share a group."""
    found: list[tuple[Kept, object]] = []
    for trace in traces:
        found += await _things(trace)
        found += await _objects(trace)
    return _grouped(_with_newest_handed_over(found, steps))


async def _things(trace: RealmTrace) -> list[tuple[Kept, object]]:
    made = {name: _made_at(frames) for name, frames in trace.stacks.items()}
    held = trace.heap.things if trace.heap else {}
    sums: dict[tuple[Any, ...], tuple[dict[str, Any], Held | None]] = {}
    for row in trace.rows:
        stack, holding = made.get(row["stack"], {}), held.get(row.get("token", ""))
        lines = tuple(line.place for line in stack.get("made_at", ())[:2])
        key = (row["meter"], row["source"], row["what"], lines, holding and holding.holder)
        fields: dict[str, Any] = (
            {name: row[name] for name in ("meter", "source", "what")} | stack | {"steps": set(), "count": 0, "size": 0}
        )
        fields = sums.setdefault(key, (fields, holding))[0]
        fields["steps"].add(row["step"])
        for amount in ("count", "size"):
            fields[amount] += row.get(amount, 0) * (holding.kept_share if holding else 1)
    found: list[tuple[Kept, object]] = []
    for fields, holding in sums.values():
        if fields["meter"] == SESSIONS:
            holding = _holder_of_sessions(trace, fields["count"], [each for each, _ in sums.values()])
        path = await _held_by(trace, holding.path) if holding else {}
        holder = (trace.source, holding.holder) if holding and holding.holder is not None else None
        if fields["count"]:
            found.append((Kept(**fields, **path, is_exact=True), holder))
    return found


def _holder_of_sessions(trace: RealmTrace, count: float, rows: Sequence[dict[str, Any]]) -> Held | None:
    """The probe knows a session by its address and a snapshot by its shape, so only their number ties the two."""
    holders = [held for number, held in (trace.heap.sessions if trace.heap else ()) if number == count]
    alike = [row for row in rows if (row["meter"], row["count"]) == (SESSIONS, count)]
    return holders[0] if len(holders) == len(alike) == 1 else None


async def _objects(trace: RealmTrace) -> list[tuple[Kept, object]]:
    sums: dict[tuple[str, int, str | None], dict[str, Any]] = {}
    for gain in trace.heap.gains if trace.heap else ():
        made = _made_at([(script, place) for place in gain.stack if (script := await trace.script(place.script))])
        key = (gain.meter, gain.holder, next((line.place for line in made["made_at"]), None))
        if key not in sums:
            sums[key] = (
                {"what": gain.what, "steps": set(), "count": 0, "size": 0} | made | await _held_by(trace, gain.path)
            )
        sums[key]["steps"] |= gain.steps
        if gain.meter == DOM_NODES:
            sums[key]["count"] += gain.amount
        else:
            sums[key]["count"] += gain.count
            sums[key]["size"] += gain.amount
    return [
        (Kept(meter=meter, source=trace.source, **fields), (trace.source, holder))
        for (meter, holder, _), fields in sums.items()
        if fields["made_at"] or fields["held_by"]
    ]


def _made_at(frames: Sequence[Frame]) -> dict[str, Any]:
    lines = [line for line, _ in groupby(script.line_at(position) for script, position in frames)]
    own = [index for index, line in enumerate(lines) if not line.package]
    # A minified script with no map may be a library's, so a frame that can be read comes before it.
    first = next((index for index in own if not lines[index].column), own[0] if own else 0)
    inside = lines[:first] if own else lines[:1]
    return {"made_at": lines[first : first + _MOST_FRAMES], "package": inside[-1].package if inside else None}


async def _held_by(trace: RealmTrace, path: Sequence[Link]) -> dict[str, Any]:
    names: list[str] = []
    lines: dict[str, SourceLine | None] = {}
    for name, near, is_top_level in path:
        if near and (script := await trace.script(near.script)):
            name, declared, added_to = script.variable(name, near, is_top_level=is_top_level)
            lines = {"held_at": declared, "kept_at": added_to} if declared else lines
            names = ["module"] if declared and not is_top_level else names  # what is above it is the bundler's
        names.append(name)
    return {"held_by": _shortened(names) if len(names) > 1 else [], **lines}


def _shortened(names: list[str]) -> list[str]:
    """A linked list repeats one name, and a framework's tree takes dozens."""
    names = [name for name, same in groupby(names) for _ in range(min(len(list(same)), 2 if name == "[]" else 1))]
    return names if len(names) <= _PATH_START + _PATH_END + 1 else [*names[:_PATH_START], "...", *names[-_PATH_END:]]


def _with_newest_handed_over(found: Sequence[tuple[Kept, object]], steps: int) -> list[tuple[Kept, object]]:
    """What the last step made is often still in use, and passes to the holder of the earlier ones only in the next."""
    alike: dict[tuple[Any, ...], list[tuple[Kept, object]]] = {}
    for kept, holder in sorted(found, key=lambda each: -len(each[0].steps)):
        key = (kept.meter, kept.source, kept.what, kept.is_exact, *(line.place for line in kept.made_at[:1]))
        others = alike.setdefault(key, [])
        first, its_holder = others[0] if others else (kept, holder)
        if others and kept.steps == {steps} and steps not in first.steps:
            sums = {
                "steps": first.steps | kept.steps,
                "count": first.count + kept.count,
                "size": first.size + kept.size,
            }
            others[0] = (first.replace(**sums), its_holder)
        else:
            others.append((kept, holder))
    return [each for others in alike.values() for each in others]


def _grouped(found: Sequence[tuple[Kept, object]]) -> list[Kept]:
    numbers: dict[object, int] = {}
    grouped: list[Kept] = []
    for kept, holder in found:
        first: SourceLine | None = kept.made_at[0] if kept.made_at else None
        line = (kept.source, kept.meter, first.place) if first and kept.is_exact and not first.package else None
        keys = [key for key in (holder, line) if key]
        number = next((numbers[key] for key in keys if key in numbers), len(grouped))
        for key in keys:
            numbers.setdefault(key, number)
        grouped.append(kept.replace(group=number))
    return grouped
