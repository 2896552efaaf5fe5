"""The engines beside Chromium. Each is imported only when a trial asks for it."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from ortmem.measure.engines.engine import Engine
from ortmem.measure.engines.remote.access import RemoteAccess
from ortmem.schema.engines import EngineName
from ortmem.util.errors import InputError


@asynccontextmanager
async def opened(name: EngineName, remote: RemoteAccess | None) -> AsyncIterator[Engine]:
    """One of them, for as long as a block lasts."""
    from ortmem.measure.engines.firefox import Firefox
    from ortmem.measure.engines.launched import LaunchedEngine
    from ortmem.measure.engines.remote.engine import RemoteEngine
    from ortmem.measure.engines.webkit import WebKit

    if name != "remote":
        yield LaunchedEngine(Firefox if name == "firefox" else WebKit)
    elif remote:
        async with RemoteEngine.listening(remote) as engine:
            yield engine
    else:
        raise InputError("A trial for a remote browser needs --engine remote on the command line.")
