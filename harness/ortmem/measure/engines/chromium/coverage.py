"""Tells which of a page's functions have run, from V8's count of calls.

While V8 counts, it runs no optimised JavaScript and keeps every script that has run. So counting is switched on for
only a few seconds at a time.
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

_ANSWER_TIMEOUT_S = 1
"""How long to wait for an answer. A worker that is in a long task answers only after the task."""
_NEW_BUFFERS = "new buffers"
"""A made-up function name for code that allocates buffers but calls no function, such as the body of a running loop."""
_MIN_NEW_BUFFER_BYTES = 16 * KIB
"""Smaller growth is ignored, since V8 counts the source of the scripts that Playwright evaluates as buffers too."""


class CallCounter:
    """Counts for as long as anybody listens. Taking V8's counts resets them, so each listener gets a copy."""

    def __init__(self, realms: Realms) -> None:
        self._realms = realms
        self._listeners: list[set[str]] = []
        self._buffer_bytes: dict[Session, int] = {}

    @asynccontextmanager
    async def listen(self) -> AsyncIterator[Callable[[], Awaitable[frozenset[str]]]]:
        """Yields a function that returns the functions which ran since its last call, in the realms that exist now."""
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
            if self._buffer_bytes[session] - before >= _MIN_NEW_BUFFER_BYTES:
                ran.add(_NEW_BUFFERS)
        for heard in self._listeners:
            heard |= ran

    async def _ask_each(self, *commands: tuple[str, Json]) -> dict[Session, Json]:
        answers = await asyncio.gather(*(_ask(session, commands) for session in self._buffer_bytes))
        return dict(zip(self._buffer_bytes, answers, strict=True))


async def _ask(session: Session, commands: tuple[tuple[str, Json], ...]) -> Json:
    """Send all commands at once, so that a busy realm still carries them out after the wait has timed out."""
    with suppress(ProtocolError, TimeoutError):
        async with asyncio.timeout(_ANSWER_TIMEOUT_S):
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
            yield f"{_stable_name(script['url'])} {whole['startOffset']}{INNER if is_inner else ''}"


def _stable_name(url: str) -> str:
    """A script's name without the parts that vary: its query, or the whole address of a Blob."""
    return "blob" if url.startswith("blob:") else url.partition("?")[0]
