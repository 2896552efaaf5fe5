"""A running Chromium, whoever started it: its tabs and its processes."""

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import psutil
from playwright.async_api import Browser as PlaywrightBrowser
from playwright.async_api import BrowserContext, BrowserType, Page
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.chromium import process
from ortmem.measure.engines.chromium.cdp import Tracing, attach
from ortmem.measure.engines.chromium.flags import LOADS_EXTENSIONS
from ortmem.measure.engines.chromium.playwright_proxy import PlaywrightProxy
from ortmem.measure.engines.chromium.proxy import Proxy
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util import system
from ortmem.util.log import get_logger
from ortmem.util.text import Json
from ortmem.util.urls import redact_argument

_CLOSE_TIMEOUT_S = 5
_log = get_logger(__name__)


@dataclass(frozen=True)
class PageTarget:
    """A page in the browser. A page that ortmem opened has a browser context of its own."""

    transport: Session
    target_id: str
    context_id: str | None = None


class Browser:
    def __init__(self, session: Session, stack: AsyncExitStack, version: str) -> None:
        self._session, self._stack, self.version = session, stack, version
        self.program, self.is_sandboxed = "Chromium", False
        self.loads_extensions = False
        """The browser was started for one trial of an extension, so all that runs in it belongs to that trial."""
        self.tracing = Tracing(session)
        self.playwright_proxy: PlaywrightProxy | None = None
        """Set only inside `with_playwright`."""
        self.has_other_playwright = False
        """A test's own Playwright drives the browser, and ortmem cannot change that Playwright's messages."""
        self._answers_proxy = False
        self._processes: set[psutil.Process] = set()
        self._root: psutil.Process | None = psutil.Process()
        """The process from which the browser's processes descend. None if they are on another machine."""
        self.on_death: Callable[[Json | None], None] | None = None
        """Gets the `Target.targetCrashed` event, or None when the whole browser has gone."""
        session.on("Target.targetCrashed", self._died)
        session.on_close.append(lambda: self._died(None))

    @classmethod
    async def join(cls, session: Session, stack: AsyncExitStack, port: int | None = None) -> Self:
        """Wrap a connected session, and take over the `stack` that ends it.

        `port` is the debugging port of a browser that ortmem did not start.
        """
        version = (await session.send("Browser.getVersion"))["product"].rpartition("/")[2]
        await session.send("Target.setDiscoverTargets", {"discover": True})
        listed = (await session.send("SystemInfo.getProcessInfo"))["processInfo"]
        browser = cls(session, stack.pop_all(), version)
        if port:
            browser._root = system.listener(next(each["id"] for each in listed if each["type"] == "browser"), port)
        return browser

    @classmethod
    async def launch(cls, program: str, flags: Sequence[str], *, sandbox: bool = False) -> Self:
        """Headless. Raises `UnavailableError` if the program does not start as a browser."""
        flags = [*flags, *([] if sandbox else ["--no-sandbox"])]
        async with AsyncExitStack() as stack:
            browser = await cls.join(await process.start(program, flags, stack), stack)
        browser.program, browser.is_sandboxed, browser.loads_extensions = program, sandbox, LOADS_EXTENSIONS in flags
        _log.debug("started %s %s with %s", program, browser.version, " ".join(map(redact_argument, flags)))
        return browser

    @asynccontextmanager
    async def with_playwright(
        self, chromium: BrowserType, *, keeps_bodies: bool = False
    ) -> AsyncIterator[PlaywrightBrowser]:
        """Connects Playwright for as long as a block lasts. A trial of a workload does without it."""
        async with PlaywrightProxy.listening(await self.own_session(), keeps_bodies=keeps_bodies) as proxy:
            # With its defaults, Playwright would redirect the downloads, and override the focus and colour scheme, of
            # the tabs that the browser has already.
            connected = await chromium.connect_over_cdp(proxy.url, is_local=not self.is_remote, no_defaults=True)
            self.playwright_proxy = proxy
            try:
                yield connected
            finally:
                self.playwright_proxy = None
                with suppress(PlaywrightError, TimeoutError):
                    async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                        await connected.close()  # this only disconnects

    @property
    def description(self) -> str:
        return f"{Path(self.program).name} {self.version}"

    @property
    def alive(self) -> bool:
        return not self._session.closed

    @property
    def is_remote(self) -> bool:
        return self._root is None

    async def own_session(self) -> Session:
        return await attach(self._session)

    async def open_target(self) -> PageTarget:
        proxy = Proxy.from_environment()
        network = {"proxyServer": proxy.rules, "proxyBypassList": proxy.bypass}
        await self._log_in_to(proxy)
        context_id = (await self._session.send("Target.createBrowserContext", network))["browserContextId"]
        target = await self._session.send("Target.createTarget", {"url": "about:blank", "browserContextId": context_id})
        return PageTarget(await attach(self._session, target["targetId"]), target["targetId"], context_id)

    async def _log_in_to(self, proxy: Proxy) -> None:
        if proxy.login and not self._answers_proxy:
            self._answers_proxy = True
            await proxy.answer_challenges(self._session)

    async def load_extension(self, folder: Path) -> str:
        """Gives its origin. Unlike the flag --load-extension, this works in Chrome and Edge too."""
        await self._log_in_to(Proxy.from_environment())
        loaded = await self._session.send("Extensions.loadUnpacked", {"path": str(folder)})
        return f"chrome-extension://{loaded['id']}"

    async def open_in_the_background(self, url: str) -> PageTarget:
        """Returns once the page is in the process of its address. A new tab begins in another one."""
        target_id = (await self._session.send("Target.createTarget", {"url": url, "background": True}))["targetId"]
        page = PageTarget(await attach(self._session, target_id), target_id)
        await page.transport.send("Page.navigate", {"url": url})
        return page

    async def target_of(self, context: BrowserContext, page: Page) -> PageTarget:
        target_id = await target_id_of(context, page)
        return PageTarget(await attach(self._session, target_id), target_id)

    async def close_target(self, tab: PageTarget) -> None:
        tab.transport.close()
        with suppress(ProtocolError, TimeoutError):
            async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                await self._session.send("Target.disposeBrowserContext", {"browserContextId": tab.context_id})

    async def pids(self, kind: str) -> list[int]:
        """The browser's processes of one kind: `browser`, `renderer` or `GPU`."""
        listed = (await self._session.send("SystemInfo.getProcessInfo"))["processInfo"]
        self._processes = {each for each in self._processes if each.is_running()}
        known = {each.pid for each in self._processes}
        for entry in (entry for entry in listed if entry["id"] not in known):
            with suppress(psutil.Error):
                found = psutil.Process(entry["id"])
                # A browser in a sandbox of its own (Flatpak) reports ids that mean other processes here.
                if self._root in (found, *found.parents()):
                    self._processes.add(found)
        own = {each.pid for each in self._processes}
        return [entry["id"] for entry in listed if entry["type"] == kind and entry["id"] in own]

    async def renderer_of(self, tab: PageTarget) -> int | None:
        renderers = await self.pids("renderer")
        if len(renderers) <= 1:
            return renderers[0] if renderers else None
        # Only a trace says which renderer a frame is in.
        _, events = await Tracing(tab.transport).around("Runtime.evaluate", {"expression": "0"}, "devtools.timeline")
        for event in events:
            if event.get("name") == "TracingStartedInBrowser":
                for frame in event["args"]["data"].get("frames", ()):
                    if frame["frame"] == tab.target_id and frame.get("processId") in renderers:
                        return int(frame["processId"])
        return None

    async def close(self) -> None:
        """End a browser that ortmem started, or disconnect from any other."""
        self.on_death = None
        await self._stack.aclose()

    def _died(self, event: Json | None) -> None:
        if self.on_death:
            self.on_death(event)


async def target_id_of(context: BrowserContext, page: Page) -> str:
    """Takes the context separately, because `page.context` may belong to Playwright's synchronous API."""
    session = await context.new_cdp_session(page)
    about = await session.send("Target.getTargetInfo")
    await session.detach()
    return str(about["targetInfo"]["targetId"])
