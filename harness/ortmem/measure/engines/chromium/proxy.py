"""The environment's proxy, in the forms that a browser takes. Chromium refuses a password in a proxy's address."""

import asyncio
import urllib.request
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import unquote, urlsplit

from ortmem.measure.engines.chromium.cdp import CdpError, Json, Transport
from ortmem.measure.engines.chromium.tunnel import tunnelling

DEAD_PROXY = "http://background.invalid"
"""The browser's own, which is never looked up. Each context names another, or bypasses it."""
_LOOPBACK = "localhost,127.0.0.1,[::1]"


@dataclass(frozen=True)
class Proxy:
    """`http_proxy`, `https_proxy` and `no_proxy`."""

    servers: dict[str, str]
    """By the scheme that each is for, without credentials."""
    bypass: str
    login: dict[str, str]
    """`username` and `password`, or nothing."""

    @classmethod
    def from_environment(cls) -> Self:
        """Read the variables, or the system's settings."""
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
        """For a context that is made over CDP."""
        return ";".join(f"{scheme}={server}" for scheme, server in self.servers.items()) or "direct://"

    async def for_playwright(self, stack: AsyncExitStack) -> dict[str, str]:
        """For a context that Playwright makes, and that ends before `stack` does."""
        if server := self.servers.get("https") or self.servers.get("http"):
            return {"server": server, "bypass": ",".join(filter(None, [self.bypass, _LOOPBACK])), **self.login}
        return {"server": await stack.enter_async_context(tunnelling()), "bypass": f"*,{_LOOPBACK}"}

    async def answer_challenges(self, browser: Transport) -> None:
        """Give the proxy its password, once for each request, and give it to nobody else."""
        tasks: set[asyncio.Task[None]] = set()
        answered: set[str] = set()

        async def send(method: str, params: Json) -> None:
            with suppress(CdpError):  # its tab has closed
                await browser.send(method, params)

        def reply(method: str, event: Json, **params: Json) -> None:
            task = asyncio.create_task(send(method, {"requestId": event["requestId"], **params}))
            tasks.add(task)
            task.add_done_callback(tasks.discard)

        def challenged(event: Json) -> None:
            response = {"response": "CancelAuth"}
            if event["authChallenge"].get("source") == "Proxy" and event["requestId"] not in answered:
                answered.add(event["requestId"])
                response = {"response": "ProvideCredentials", **self.login}
            reply("Fetch.continueWithAuth", event, authChallengeResponse=response)

        browser.on("Fetch.requestPaused", lambda event: reply("Fetch.continueRequest", event))
        browser.on("Fetch.authRequired", challenged)
        await browser.send("Fetch.enable", {"handleAuthRequests": True})
