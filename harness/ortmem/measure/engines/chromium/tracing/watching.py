"""Has the probe watch a heap's holders. `web/probe/origins-holders.js` is the other half."""

import json
from collections.abc import Awaitable, Callable
from contextlib import suppress

from ortmem.analysis.causes.heap.holders import Holder
from ortmem.analysis.causes.heap.naming import Link
from ortmem.measure.engines.chromium.tracing.scripts import Scripts
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.schema.causes import ScriptPosition
from ortmem.util.text import Json

_MAX_ASSIGNMENTS = 16
_LONGEST_STATEMENT = 300


Find = Callable[[int], Awaitable[str]]
"""Gives the handle of an object, by its id in the snapshot."""


async def watch(session: Session, scripts: Scripts, find: Find, holder: Holder) -> dict[str, ScriptPosition | None]:
    """Start watching a holder. Returns the name of each watch, with the position of its assignment, if any."""
    name = f"holder {holder.id}"
    if holder.variable:
        return await _watch_variable(session, scripts, find, holder.variable, holder.id)
    if not holder.field_of:
        await _call_probe_with(session, await find(holder.id), "watchContainer", name, holder.is_a_guess)
        return {name: None}
    owner, key = holder.field_of
    await _call_probe_with(session, await find(owner), "watchField", name, key, bool(holder.setter))
    if holder.setter:
        condition = {
            "objectId": await find(holder.setter),
            "condition": "ortmemProbe.calledWith(arguments)",
        }
        with suppress(ProtocolError):  # it has this breakpoint already, for another piece of state
            await session.send("Debugger.setBreakpointOnFunctionCall", condition)
    return {name: None}


async def _watch_variable(
    session: Session, scripts: Scripts, find: Find, variable: Link, value_id: int
) -> dict[str, ScriptPosition | None]:
    """Nothing can intercept an assignment to a variable, so each gets a breakpoint that never stops."""
    script = variable.near and await scripts.get(variable.near.script)
    if not (script and variable.near):
        return {}
    local = script.local_name(variable.name)
    places = script.assignments(local, variable.near)[:_MAX_ASSIGNMENTS]
    found: dict[str, ScriptPosition | None] = {}
    for place in places:
        name = f"holder {value_id} at {place.line}:{place.column}"
        condition = f"ortmemProbe.assigning({json.dumps(name)}, {local})"
        with suppress(ProtocolError):  # there is a breakpoint at that location already
            await session.send(
                "Debugger.setBreakpoint", {"location": await _stop_near(session, place), "condition": condition}
            )
            found[name] = place
    with suppress(ProtocolError):  # it is a string, or the page has replaced it meanwhile
        await _call_probe_with(session, await find(value_id), "watchAssignments", list(found))
    return found


async def _stop_near(session: Session, place: ScriptPosition) -> Json:
    """Find the last location at or before `place` where V8 can break, if it is in the same function.

    Else use `place`.
    """

    async def columns(start: int, end: int, *, in_one_function: bool) -> list[int]:
        span = {"start": at(start), "end": at(end), "restrictToFunction": in_one_function}
        return [
            each["columnNumber"] for each in (await session.send("Debugger.getPossibleBreakpoints", span))["locations"]
        ]

    def at(column: int) -> Json:
        return {"scriptId": place.script, "lineNumber": place.line - 1, "columnNumber": max(0, column)}

    here, end = place.column - 1, place.column + _LONGEST_STATEMENT
    before = (await columns(here - _LONGEST_STATEMENT, here + 1, in_one_function=False))[-1:]
    after = (await columns(here, end, in_one_function=True))[:1]
    is_in_it = before and (not after or after[0] in await columns(before[0], end, in_one_function=True))
    return at(before[0] if is_in_it else here)


async def _call_probe_with(session: Session, handle: str, method: str, *arguments: object) -> None:
    function = f"function () {{ ortmemProbe.{method}(this, {json.dumps(arguments)[1:-1]}); }}"
    await session.send("Runtime.callFunctionOn", {"objectId": handle, "functionDeclaration": function})
