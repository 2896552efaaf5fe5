"""Finds a tab's popups and shared workers. They are no children of its session, so the browser has to be asked."""

import asyncio
from contextlib import suppress
from urllib.parse import urlsplit

from ortmem.measure.engines.chromium.cdp import CdpError, Json, Session
from ortmem.measure.engines.chromium.realms import Realms

_ATTACHING = {
    "autoAttach": True,
    "waitForDebuggerOnStart": True,
    "flatten": True,
    "filter": [{"type": "page"}, {"type": "shared_worker"}, {"exclude": True}],
}


class Companions:
    """Those of one tab. Whatever else the browser starts meanwhile is let go at once."""

    def __init__(self, browser: Session, realms: Realms, target_id: str) -> None:
        self._browser, self._realms = browser, realms
        self._windows = {target_id}
        self._context: str | None = None
        self._tasks: set[asyncio.Task[None]] = set()

    async def watch(self) -> None:
        """Call before the page navigates."""
        about = await self._browser.send("Target.getTargetInfo", {"targetId": next(iter(self._windows))})
        self._context = about["targetInfo"].get("browserContextId")
        self._browser.on("Target.attachedToTarget", self._attached)
        await self._browser.send("Target.setAutoAttach", _ATTACHING)

    async def close(self) -> None:
        """Stop, so that nothing waits for ortmem any more."""
        with suppress(CdpError):
            if self._browser.detach:
                await self._browser.detach()

    def _attached(self, event: Json) -> None:
        about = event["targetInfo"]
        if about["type"] == "page":
            is_own = about.get("openerId") in self._windows
        else:
            is_here = about.get("browserContextId") == self._context
            is_own = is_here and (
                not about["url"].startswith("http") or urlsplit(about["url"])[1] in self._realms.hosts
            )
        if is_own:
            self._windows.add(about["targetId"])
            self._realms.adopt(self._browser.inner(event["sessionId"]), event)
        else:
            task = asyncio.create_task(self._let_go(event["sessionId"]))
            self._tasks.add(task)
            task.add_done_callback(self._tasks.discard)

    async def _let_go(self, session_id: str) -> None:
        with suppress(CdpError):
            await self._browser.send("Target.detachFromTarget", {"sessionId": session_id})
