"""Tells which of a page's functions have run, from V8's count of calls.

V8 runs no optimised JavaScript while it counts, and keeps every script that has run. So it counts only for seconds.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import asynccontextmanager, suppress

from ortmem.analysis.steps.late_work import INNER
from ortmem.inputs.scripts import is_ortmems
from ortmem.measure.engines.chromium.realms import Realms
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.text import Json
from ortmem.util.units import KIB

_PATIENCE_S = 1
"""A worker that is in a long task answers only after it."""
_NEW_BUFFERS = "new buffers"
"""Stands for code that calls no function, such as a job that is written out in the loop that does it."""
_LEAST_NEW_BUFFERS = 16 * KIB
"""V8 counts the source of the scripts that Playwright evaluates with them."""


class CallCounter:
    """Counts for as long as anybody listens. Taking V8's counts resets them, so each listener gets a copy."""

    def __init__(self, realms: Realms) -> None:
        self._realms = realms
        self._listeners: list[set[str]] = []
        self._buffer_bytes: dict[Session, int] = {}

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[Callable[[], Awaitable[frozenset[str]]]]:
        """Gives a function that names the functions which ran since it was last called, in today's realms."""
        heard: set[str] = set()

        async def take() -> frozenset[str]:
            await self._share_counts()
            taken = frozenset(heard)
            heard.clear()
            return taken

        try:
            await (self._share_counts() if self._listeners else self._start())
            self._listeners.append(heard)
            yield take
        finally:
            self._listeners = [each for each in self._listeners if each is not heard]
            if not self._listeners:
                await self._ask_each(("Profiler.stopPreciseCoverage", {}), ("Profiler.disable", {}))

    async def _start(self) -> None:
        self._buffer_bytes = {realm.session: 0 for realm in self._realms.scriptable() if not realm.is_busy}
        answers = await self._ask_each(
            ("Profiler.enable", {}),
            ("Profiler.startPreciseCoverage", {"callCount": True}),
            ("Runtime.getHeapUsage", {}),
        )
        for session, answer in answers.items():
            self._buffer_bytes[session] = answer.get("backingStorageSize", 0)

    async def _share_counts(self) -> None:
        ran: set[str] = set()
        answers = await self._ask_each(("Profiler.takePreciseCoverage", {}), ("Runtime.getHeapUsage", {}))
        for session, answer in answers.items():
            for script in answer.get("result", ()):
                if script["url"] and not is_ortmems(script["url"]):  # Playwright's scripts have no address
                    ran.update(_functions_that_ran(script))
            before = self._buffer_bytes[session]
            self._buffer_bytes[session] = answer.get("backingStorageSize", before)
            if self._buffer_bytes[session] - before >= _LEAST_NEW_BUFFERS:
                ran.add(_NEW_BUFFERS)
        for heard in self._listeners:
            heard |= ran

    async def _ask_each(self, *commands: tuple[str, Json]) -> dict[Session, Json]:
        answers = await asyncio.gather(*(_ask(session, commands) for session in self._buffer_bytes))
        return dict(zip(self._buffer_bytes, answers, strict=True))


async def _ask(session: Session, commands: tuple[tuple[str, Json], ...]) -> Json:
    """All are sent at once, so that a busy realm carries them out even after the answers have been given up."""
    with suppress(ProtocolError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            answers: list[Json] = await asyncio.gather(*(session.send(*command) for command in commands))
            return {name: value for answer in answers for name, value in answer.items()}
    return {}


def _functions_that_ran(script: Json) -> Iterator[str]:
    """V8 lists each function before those that are written inside it."""
    outer_end = 0
    for whole in (function["ranges"][0] for function in script["functions"]):
        if whole["count"]:
            is_inner = whole["endOffset"] <= outer_end
            outer_end = max(outer_end, whole["endOffset"])
            yield f"{_lasting_name(script['url'])} {whole['startOffset']}{INNER if is_inner else ''}"


def _lasting_name(url: str) -> str:
    """A Blob has another address each time."""
    return "blob" if url.startswith("blob:") else url.partition("?")[0]
