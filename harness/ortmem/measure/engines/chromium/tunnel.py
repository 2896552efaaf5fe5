"""A proxy on loopback that only passes connections on.

A context of Playwright's escapes the browser's dead proxy only by naming another. The browser bypasses that one for
`*`, but Playwright's own requests (`page.request`, and source maps) take a bypass rule as a suffix, so they come here.
"""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from urllib.parse import urlsplit

_CHUNK = 2**16


@asynccontextmanager
async def tunnelling() -> AsyncIterator[str]:
    """Gives its address, for as long as a block lasts."""
    connections: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        task = asyncio.create_task(_tunnel(reader, writer))
        connections.add(task)
        task.add_done_callback(connections.discard)

    with closing(await asyncio.start_server(connected, "127.0.0.1", 0)) as server:
        try:
            yield f"http://127.0.0.1:{server.sockets[0].getsockname()[1]}"
        finally:
            for task in connections:
                task.cancel()


async def _tunnel(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError, ValueError, asyncio.IncompleteReadError, asyncio.LimitOverrunError):
        method, address, _ = (await reader.readuntil(b"\r\n\r\n")).decode("latin-1").split(" ", 2)
        if method == "CONNECT":
            target = urlsplit(f"//{address}")
            far_reader, far_writer = await asyncio.open_connection(target.hostname, target.port)
            writer.write(b"HTTP/1.1 200 OK\r\n\r\n")
            await asyncio.gather(_copy(reader, far_writer), _copy(far_reader, writer))


async def _copy(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with closing(writer), suppress(OSError):
        while chunk := await reader.read(_CHUNK):
            writer.write(chunk)
            await writer.drain()
