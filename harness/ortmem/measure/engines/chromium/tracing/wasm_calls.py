"""Has `web/probe/origins-wasm.js` hear of each call from JavaScript into wasm, through breakpoints that never stop.

A module with few exports gets a breakpoint on each. A module that can be linked dynamically has tens of thousands, and
calls them itself all the time. There the breakpoints go on the statements that call it, which the debugger finds by
stepping through some steps of the page. That costs as much for any number of exports.
"""

import asyncio
import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress

from ortmem.measure.engines.chromium.cdp import evaluate
from ortmem.measure.engines.chromium.realm import Realm
from ortmem.measure.engines.chromium.realms import probe_call
from ortmem.measure.engines.chromium.tracing.handles import OBJECTS
from ortmem.measure.engines.chromium.tracing.scripts import Scripts
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.text import Json

_CONDITION = "ortmemProbe.enteredWasm()"
_MAX_REPEATS = 4
"""A stack that calls wasm more often than this is in a loop, which is too slow to step through."""
_MAX_STOPS = 1500
"""The search gives up after this many stops of the debugger, each of which takes about 15 ms."""

_Place = tuple[str, int, int]


async def break_on_exports(realm: Realm, memories: Sequence[int]) -> bool:
    """Set a breakpoint on each export of these memories' modules, or return False if there are too many.

    The debugger must be open.
    """
    send = realm.session.send
    asking: Json = {"expression": probe_call("exportsOf", list(memories)), "objectGroup": OBJECTS}
    listed = (await send("Runtime.evaluate", asking | ({"contextId": realm.context} if realm.context else {})))[
        "result"
    ]
    if "objectId" not in listed:
        return False
    members = await send("Runtime.getProperties", {"objectId": listed["objectId"], "ownProperties": True})
    breakpoints = [
        {"objectId": member["value"]["objectId"], "condition": _CONDITION}
        for member in members["result"]
        if member["value"]["type"] == "function"
    ]
    # A function may be exported under two names, and its second breakpoint is then refused.
    await asyncio.gather(
        *(send("Debugger.setBreakpointOnFunctionCall", each) for each in breakpoints), return_exceptions=True
    )
    await send("Runtime.releaseObjectGroup", {"objectGroup": OBJECTS})
    return True


class CallSearch:
    """Puts a breakpoint on each statement that calls wasm in a JavaScript heap.

    While all JavaScript is on the debugger's ignore list, "step into" stops only where wasm is entered. "Step out" then
    leads back to JavaScript. A loop is let run, and in the next step the probe stops at its last call.
    """

    def __init__(self, session: Session, scripts: Scripts) -> None:
        self._session, self._scripts = session, scripts
        self._places: set[_Place] = set()
        self._repeats: Counter[tuple[_Place, ...]] = Counter()
        self._stops = 0
        self._has_found = self._has_skipped = False

    @property
    def is_out_of_time(self) -> bool:
        return self._stops > _MAX_STOPS

    @property
    def may_find_more(self) -> bool:
        """Whether another step could find more calls, which come after a loop that the last step skipped."""
        return self._has_found and self._has_skipped and not self.is_out_of_time

    async def begin_step(self) -> None:
        self._has_found = self._has_skipped = False
        self._repeats.clear()
        self._scripts.on_pause = self._paused
        await self._ignore_scripts(ignores=False)
        await evaluate(self._session, "debugger")  # only a debugger that has stopped can be told to step

    async def end(self) -> None:
        self._scripts.on_pause = None
        await self._ignore_scripts(ignores=False)
        await evaluate(self._session, "debugger")  # resuming from this ends the stepping

    async def _paused(self, event: Json) -> None:
        self._stops += 1
        with suppress(ProtocolError):
            await self._session.send(f"Debugger.{await self._next_move(event['callFrames'])}")

    async def _next_move(self, frames: Sequence[Json]) -> str:
        places = [_place_of(frame) for frame in frames]
        callers = tuple(place for place in places if not self._scripts.is_wasm(place[0]))
        if self.is_out_of_time:
            return "resume"
        if not self._scripts.is_wasm(places[0][0]):
            await self._ignore_scripts(ignores=True)
            return "stepInto"
        await self._ignore_scripts(ignores=False)
        if callers and callers[0] not in self._places:
            await self._break_at(callers[0])
        self._repeats[callers] += 1
        if self._repeats[callers] <= _MAX_REPEATS:
            return "stepOut"
        self._has_skipped = True
        self._repeats.clear()
        return "resume"

    async def _break_at(self, place: _Place) -> None:
        self._places.add(place)
        self._has_found = True
        location = dict(zip(("scriptId", "lineNumber", "columnNumber"), place, strict=True))
        with suppress(ProtocolError):  # there is a breakpoint at that location already
            await self._session.send("Debugger.setBreakpoint", {"location": location, "condition": _CONDITION})

    async def _ignore_scripts(self, *, ignores: bool) -> None:
        all_but_wasm = f"^(?!({'|'.join(map(re.escape, self._scripts.wasm_urls()))})$)"
        patterns = {"patterns": [all_but_wasm] if ignores else [], "skipAnonymous": ignores}
        await self._session.send("Debugger.setBlackboxPatterns", patterns)


def _place_of(frame: Json) -> _Place:
    location = frame["location"]
    return location["scriptId"], location["lineNumber"], location["columnNumber"]
