"""Finds a tab's popups and shared workers, and the parts of its extension.

They are not children of the tab's session, so the browser has to be asked for them.
"""

from contextlib import suppress
from urllib.parse import urlsplit

from ortmem.measure.engines.chromium.realms import Realms
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task
from ortmem.util.text import Json

BLANK_EXTENSION_PAGE = "ortmem-blank.html"
_ATTACHING = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_OF_ANY_TAB = ("page", "shared_worker")
_OF_AN_EXTENSION = ("service_worker", "other", "background_page")
"""An offscreen document is of the type `other` until it has loaded."""


class RelatedTargets:
    def __init__(self, browser: Session, realms: Realms, target_id: str) -> None:
        self._browser, self._realms = browser, realms
        self._windows = {target_id}
        self._context: str | None = None
        self._has_extension = False

    async def watch(self, *, has_extension: bool) -> None:
        self._has_extension = has_extension
        about = await self._browser.send("Target.getTargetInfo", {"targetId": next(iter(self._windows))})
        self._context = about["targetInfo"].get("browserContextId")
        self._browser.on("Target.attachedToTarget", self._attached)
        # A worker that is ended at once is never attached to.
        self._browser.on("Target.targetDestroyed", lambda event: self._realms.on_end(event["targetId"]))
        await self._browser.send("Target.setDiscoverTargets", {"discover": True})
        wanted = [{"type": name} for name in (*_OF_ANY_TAB, *(_OF_AN_EXTENSION if has_extension else ()))]
        await self._browser.send("Target.setAutoAttach", _ATTACHING | {"filter": [*wanted, {"exclude": True}]})
        if self._realms.has_other_playwright:
            self._browser.on("Fetch.requestPaused", lambda event: start_task(self._let_pass(event)))
            await self._browser.send("Fetch.enable", {"patterns": [{"resourceType": "Other"}]})

    async def close(self) -> None:
        with suppress(ProtocolError):
            if self._browser.detach:
                await self._browser.detach()

    async def _let_pass(self, request: Json) -> None:
        """Delay a shared worker's script until the probe is in, since a test's Playwright resumes the worker at once.

        After one round trip to the browser, the probe has been sent to every worker that the browser has reported.
        """
        await self._browser.send("Browser.getVersion")
        await self._browser.send("Fetch.continueRequest", {"requestId": request["requestId"]})

    def _attached(self, event: Json) -> None:
        about = event["targetInfo"]
        if self._has_extension:
            is_the_browsers = about["url"].startswith("chrome:") or about["url"].endswith(BLANK_EXTENSION_PAGE)
            is_own = not is_the_browsers and about["targetId"] not in self._windows and event["waitingForDebugger"]
        elif about["type"] == "page":
            is_own = about.get("openerId") in self._windows
        else:
            is_here = about.get("browserContextId") == self._context
            is_own = is_here and (
                not about["url"].startswith("http") or urlsplit(about["url"])[1] in self._realms.hosts
            )
        if is_own:
            self._windows |= {about["targetId"]} if about["type"] == "page" else set()
            self._realms.adopt(self._browser.inner(event["sessionId"]), event)
        else:
            start_task(self._browser.send("Target.detachFromTarget", {"sessionId": event["sessionId"]}))
