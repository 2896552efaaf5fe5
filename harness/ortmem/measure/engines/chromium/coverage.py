"""Tells which of a page's functions have run, from V8's count of calls.

V8 runs no optimised JavaScript while it counts, and keeps every script that has run. So it counts only for seconds.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager, suppress

from ortmem.measure.engines.chromium.realms import Realms
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.text import Json

_PATIENCE_S = 1
"""A worker that is in a long task answers only after it."""


@asynccontextmanager
async def counting_calls(realms: Realms) -> AsyncIterator[Callable[[], Awaitable[frozenset[str]]]]:
    """Gives a function that names the functions which ran since it was last called, in the realms that exist now."""
    sessions = {realm.session for realm in realms.scriptable() if not realm.is_busy}

    async def ask_each(*commands: tuple[str, Json]) -> list[Json]:
        return await asyncio.gather(*(_ask(session, commands) for session in sessions))

    async def take() -> frozenset[str]:
        answers = await ask_each(("Profiler.takePreciseCoverage", {}))
        # The probe's scripts and Playwright's have no address.
        scripts = (script for answer in answers for script in answer.get("result", ()) if script["url"])
        return frozenset(
            f"{_lasting_name(script['url'])} {function['ranges'][0]['startOffset']}"
            for script in scripts
            for function in script["functions"]
            if function["ranges"][0]["count"]
        )

    try:
        await ask_each(("Profiler.enable", {}), ("Profiler.startPreciseCoverage", {"callCount": True}))
        yield take
    finally:
        await ask_each(("Profiler.stopPreciseCoverage", {}), ("Profiler.disable", {}))


async def _ask(session: Session, commands: tuple[tuple[str, Json], ...]) -> Json:
    """All are sent at once, so that a busy realm carries them out even after the answer has been given up."""
    with suppress(ProtocolError, TimeoutError):
        async with asyncio.timeout(_PATIENCE_S):
            answers: list[Json] = await asyncio.gather(*(session.send(*command) for command in commands))
            return answers[-1]
    return {}


def _lasting_name(url: str) -> str:
    """A Blob has another address each time."""
    return "blob" if url.startswith("blob:") else url.partition("?")[0]
