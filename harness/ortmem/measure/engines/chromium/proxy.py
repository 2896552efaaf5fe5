"""The environment's proxy, in the forms that a browser takes. Chromium refuses a password in a proxy's address."""

import asyncio
import urllib.request
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, closing, suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from ortmem.measure.engines.protocol import Session
from ortmem.util.background import start_task
from ortmem.util.text import Json
from ortmem.util.units import KIB

DEAD_PROXY = "http://background.invalid"
"""The browser-wide proxy, whose name is never resolved. Each context names another proxy, or bypasses this one."""
_LOOPBACK = "localhost,127.0.0.1,[::1]"


@dataclass(frozen=True)
class Proxy:
    servers: dict[str, str]
    """The proxy's address for each URL scheme, without credentials."""
    bypass: str
    login: dict[str, str]

    @classmethod
    def from_environment(cls) -> Self:
        named = urllib.request.getproxies()
        servers, login = {}, {}
        for scheme in ("http", "https"):
            if address := named.get(scheme):
                parts = urlsplit(address if "://" in address else f"http://{address}")
                servers[scheme] = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}"
                if parts.username:
                    login = {"username": unquote(parts.username), "password": unquote(parts.password or "")}
        return cls(servers, named.get("no", ""), login)

    @property
    def rules(self) -> str:
        return ";".join(f"{scheme}={server}" for scheme, server in self.servers.items()) or "direct://"

    async def for_playwright(self, stack: AsyncExitStack) -> dict[str, str]:
        """The `proxy` option for a Playwright context. The context must be closed before `stack` is."""
        if server := self.servers.get("https") or self.servers.get("http"):
            return {"server": server, "bypass": ",".join(filter(None, [self.bypass, _LOOPBACK])), **self.login}
        return {"server": await stack.enter_async_context(tunnelling()), "bypass": f"*,{_LOOPBACK}"}

    async def answer_challenges(self, browser: Session) -> None:
        """Give the proxy its password, once for each request, and give it to nobody else."""
        answered: set[str] = set()

        def reply(method: str, event: Json, **params: Json) -> None:
            start_task(browser.send(method, {"requestId": event["requestId"], **params}))

        def challenged(event: Json) -> None:
            response = {"response": "CancelAuth"}
            if event["authChallenge"].get("source") == "Proxy" and event["requestId"] not in answered:
                answered.add(event["requestId"])
                response = {"response": "ProvideCredentials", **self.login}
            reply("Fetch.continueWithAuth", event, authChallengeResponse=response)

        browser.on("Fetch.requestPaused", lambda event: reply("Fetch.continueRequest", event))
        browser.on("Fetch.authRequired", challenged)
        await browser.send("Fetch.enable", {"handleAuthRequests": True})


@asynccontextmanager
async def tunnelling() -> AsyncIterator[str]:
    """Yields the address of a proxy on loopback that only forwards connections.

    A Playwright context can avoid `DEAD_PROXY` only by naming another proxy. The bypass rule `*` makes the browser skip
    that proxy. But Playwright's own requests (`page.request`, and source maps) read the rule as a host suffix, so they
    do come here.
    """
    connections: set[asyncio.Task[None]] = set()

    def connected(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        start_task(_tunnel(reader, writer), connections)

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
        while chunk := await reader.read(64 * KIB):
            writer.write(chunk)
            await writer.drain()
