"""Finds a tab's popups and shared workers. They are no children of its session, so the browser has to be asked."""

from contextlib import suppress
from urllib.parse import urlsplit

from ortmem.measure.engines.chromium.realms import Realms
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task
from ortmem.util.text import Json

_ATTACHING = {
    "autoAttach": True,
    "waitForDebuggerOnStart": True,
    "flatten": True,
    "filter": [{"type": "page"}, {"type": "shared_worker"}, {"exclude": True}],
}


class Companions:
    def __init__(self, browser: Session, realms: Realms, target_id: str) -> None:
        self._browser, self._realms = browser, realms
        self._windows = {target_id}
        self._context: str | None = None

    async def watch(self) -> None:
        about = await self._browser.send("Target.getTargetInfo", {"targetId": next(iter(self._windows))})
        self._context = about["targetInfo"].get("browserContextId")
        self._browser.on("Target.attachedToTarget", self._attached)
        # A worker that is ended at once is never attached to.
        self._browser.on("Target.targetDestroyed", lambda event: self._realms.on_end(event["targetId"]))
        await self._browser.send("Target.setDiscoverTargets", {"discover": True})
        await self._browser.send("Target.setAutoAttach", _ATTACHING)
        if self._realms.has_other_playwright:
            self._browser.on("Fetch.requestPaused", lambda event: start_task(self._let_pass(event)))
            await self._browser.send("Fetch.enable", {"patterns": [{"resourceType": "Other"}]})

    async def close(self) -> None:
        with suppress(ProtocolError):
            if self._browser.detach:
                await self._browser.detach()

    async def _let_pass(self, request: Json) -> None:
        """A test's Playwright resumes a new shared worker at once. It needs its script, though, which waits here.

        By the time of the browser's answer, the probe has been sent to each worker that it has told of.
        """
        await self._browser.send("Browser.getVersion")
        await self._browser.send("Fetch.continueRequest", {"requestId": request["requestId"]})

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
            start_task(self._browser.send("Target.detachFromTarget", {"sessionId": event["sessionId"]}))
