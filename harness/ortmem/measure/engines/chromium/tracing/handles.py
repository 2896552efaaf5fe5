"""Gets the inspector's handle for an object in a heap snapshot, by walking to it from an object with a known handle.

`HeapProfiler.getObjectByHeapObjectId` and `Runtime.queryObjects` would be simpler, but they crash the renderer of any
page that has a `WebAssembly.Table`.
"""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from itertools import pairwise

from ortmem.analysis.causes.heap.ways import Hop
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.text import Json

OBJECTS = "ortmem"
"""The group of the inspector's handles, which have to be released before a snapshot."""
# Identifying an object takes a round trip to the browser, so these limit how many are tried, and how many at a time.
_MAX_LISTENER_ROOTS = 600
_MAX_TRIED = 2000
_BATCH_SIZE = 32
_LISTS = ("[[Scopes]]", "[[Entries]]", "[[BoundArgs]]")


class Handles:
    def __init__(self, session: Session) -> None:
        self._session = session
        self.by_id: dict[int, str] = {}
        self._exhausted: set[int] = set()
        """The objects whose every visible reference is already in `by_id`."""

    async def add_roots(self, context: int | None) -> None:
        """Get handles for a realm's global object, variables and listeners, and the probe's roots.

        Call after a snapshot.
        """
        send, realm = self._session.send, {"contextId": context} if context else {}
        names = (await send("Runtime.globalLexicalScopeNames", {"executionContextId": context} if context else {}))[
            "names"
        ]
        variables = "".join(f"() => {name}," for name in names)
        expression = f"ortmemProbe.roots([{variables}], getEventListeners)"
        listing = {"expression": expression, "objectGroup": OBJECTS, "includeCommandLineAPI": True}
        roots = await self._values((await send("Runtime.evaluate", listing | realm))["result"].get("objectId", ""))
        found = [handle for name, handle in roots if name.isdecimal()]
        for target in found[:1]:  # the document
            with suppress(ProtocolError):
                listed = await send("DOMDebugger.getEventListeners", {"objectId": target, "depth": -1, "pierce": True})
                found += [
                    each["originalHandler"]["objectId"]
                    for each in listed["listeners"][:_MAX_LISTENER_ROOTS]
                    if "originalHandler" in each
                ]
        await asyncio.gather(*map(self._identify, found))

    async def follow(self, way: Sequence[Hop] | None) -> str:
        """Raises ProtocolError if there is no way, or the page has changed it."""
        for here, hop in pairwise(way or ()):
            if hop.id not in self.by_id and here.id in self.by_id and here.id not in self._exhausted:
                await self._search(here.id, hop)
        if not way or way[-1].id not in self.by_id:
            raise ProtocolError("the object cannot be reached")
        return self.by_id[way[-1].id]

    async def _search(self, start: int, hop: Hop) -> None:
        """Identify the objects that `start` refers to, likeliest first, until the hop's object is found."""
        handle, name = self.by_id[start], hop.name
        reading = f"function () {{ return ortmemProbe.fieldOf(this, {json.dumps(name)}); }}"
        calling = {
            "objectId": handle,
            "functionDeclaration": reading,
            "objectGroup": OBJECTS,
            "throwOnSideEffect": True,
        }
        field = (await self._session.send("Runtime.callFunctionOn", calling))["result"].get("objectId")
        if field and await self._identify(field) == hop.id:
            return
        values = await self._values(handle)
        for list_name, listed in [each for each in values if each[0] in _LISTS]:
            members = [each for each in await self._values(listed) if each[0].isdecimal()][:_MAX_TRIED]
            for _, member in members[:-1] if list_name == "[[Scopes]]" else members:  # the last is the global object
                values += [("", member)] if list_name == "[[BoundArgs]]" else await self._values(member)
        named = [value for label, value in values if label == name]
        others = [value for label, value in values if label != name][:_MAX_TRIED]
        for batch in (named, *(others[first : first + _BATCH_SIZE] for first in range(0, len(others), _BATCH_SIZE))):
            if hop.id in await asyncio.gather(*map(self._identify, batch)):
                return
        if len(others) < _MAX_TRIED:
            self._exhausted.add(start)

    async def _values(self, handle: str) -> list[tuple[str, str]]:
        found: Json = await self._session.send("Runtime.getProperties", {"objectId": handle, "ownProperties": True})
        fields = [
            each for kind in ("internalProperties", "privateProperties", "result") for each in found.get(kind, ())
        ]
        values = [(each["name"], each.get(part, {})) for each in fields for part in ("value", "get", "set")]
        return [(name, value["objectId"]) for name, value in values if "objectId" in value]

    async def _identify(self, handle: str) -> int:
        answer = await self._session.send("HeapProfiler.getHeapObjectId", {"objectId": handle})
        self.by_id[number := int(answer["heapSnapshotObjectId"])] = handle
        return number
