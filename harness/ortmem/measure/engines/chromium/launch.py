"""Starts Chromium, opens tabs in it, and makes sure that nothing of it is left afterwards."""

import asyncio
import logging
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

import psutil
from playwright.async_api import Browser as PlaywrightBrowser
from playwright.async_api import BrowserContext, BrowserType, CDPSession, Page
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.chromium.cdp import PlaywrightTransport, Tabs, Tracing
from ortmem.measure.engines.chromium.flags import with_features_off
from ortmem.measure.engines.chromium.proxy import Proxy
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util import system
from ortmem.util.errors import UnavailableError
from ortmem.util.text import Json
from ortmem.util.urls import redact_argument

_LAUNCH_TIMEOUT_S = 60
_CLOSE_TIMEOUT_S = 5
_log = logging.getLogger(__name__)


@dataclass(frozen=True)
class PageTarget:
    """A page. One that ortmem opened has a context of its own."""

    transport: Session
    target_id: str
    context_id: str | None = None


class Browser:
    """A running browser.

    A trial's tab is opened over CDP and not as a Playwright page, because Playwright's own session with
    a page has the renderer keep response bodies, which adds a model's size to the process at each load.
    """

    def __init__(self, browser: PlaywrightBrowser, session: CDPSession, is_sandboxed: bool) -> None:
        self.playwright, self.is_sandboxed = browser, is_sandboxed
        self._session, self._transport = session, PlaywrightTransport(session)
        self.version = browser.version
        self.program = "Chromium"
        self._answers_proxy = False
        self._tabs, self.tracing = Tabs(self._transport), Tracing(self._transport)
        self._processes: set[psutil.Process] = set()
        self._root: psutil.Process | None = psutil.Process()
        """What its processes descend from. None if they are on another machine."""
        self.on_death: Callable[[Json | None], None] | None = None
        """Gets the `Target.targetCrashed` event, or None when the whole browser has gone."""
        self._transport.on("Target.targetCrashed", self._died)
        browser.on("disconnected", self._disconnected)

    @classmethod
    async def join(
        cls, running: PlaywrightBrowser, *, is_sandboxed: bool = False, port: int | None = None
    ) -> "Browser":
        """Join a browser that Playwright has: one that it started, or one that it reached at a `port`."""
        browser = cls(running, await running.new_browser_cdp_session(), is_sandboxed)
        if port:
            listed = (await browser._transport.send("SystemInfo.getProcessInfo"))["processInfo"]
            browser._root = system.listener(next(each["id"] for each in listed if each["type"] == "browser"), port)
        await browser._transport.send("Target.setDiscoverTargets", {"discover": True})
        await browser.pids("browser")
        return browser

    @classmethod
    async def launch(
        cls, chromium: BrowserType, programs: Sequence[str], flags: Sequence[str], *, sandbox: bool = False
    ) -> "Browser":
        """Start the first of some programs that works, headless. Ubuntu's `chromium-browser` may be only a stub."""
        failures, flags = [], await with_features_off(chromium, flags)
        options: Json = {"args": flags, "handle_sigint": False, "timeout": _LAUNCH_TIMEOUT_S * 1000}
        for program in programs:
            try:
                launched = await chromium.launch(executable_path=program, chromium_sandbox=sandbox, **options)
                browser = await cls.join(launched, is_sandboxed=sandbox)
            except (PlaywrightError, ProtocolError) as error:
                lines = str(error).splitlines()
                said = [line.partition("[err] ")[2] for line in lines if "[err] " in line]
                cause = (said or lines)[0].removeprefix("BrowserType.launch: ").rstrip(".")
                failures.append(f"The browser {program} did not start: {cause}.")
                _log.debug("%s", failures[-1])
            else:
                browser.program = program
                _log.debug("started %s %s with %s", program, browser.version, " ".join(map(redact_argument, flags)))
                return browser
        raise UnavailableError(" ".join([*failures, "It has to be Chromium, Chrome or Edge. Run `ortmem setup`."]))

    @property
    def description(self) -> str:
        return f"{Path(self.program).name} {self.version}"

    @property
    def alive(self) -> bool:
        return self.playwright.is_connected()

    @property
    def is_remote(self) -> bool:
        return self._root is None

    async def own_session(self) -> Session:
        listed = await self._transport.send("Target.getTargetInfo")
        return await self._tabs.attach(listed["targetInfo"]["targetId"])

    async def open_target(self) -> PageTarget:
        proxy = Proxy.from_environment()
        network = {"proxyServer": proxy.rules, "proxyBypassList": proxy.bypass}
        if proxy.login and not self._answers_proxy:
            self._answers_proxy = True
            await proxy.answer_challenges(self._transport)
        context_id = (await self._transport.send("Target.createBrowserContext", network))["browserContextId"]
        target = await self._transport.send(
            "Target.createTarget", {"url": "about:blank", "browserContextId": context_id}
        )
        return PageTarget(await self._tabs.attach(target["targetId"]), target["targetId"], context_id)

    async def target_of(self, context: BrowserContext, page: Page) -> PageTarget:
        target_id = await target_id_of(context, page)
        return PageTarget(await self._tabs.attach(target_id), target_id)

    async def close_target(self, tab: PageTarget) -> None:
        tab.transport.close()
        with suppress(ProtocolError, TimeoutError):
            async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                await self._transport.send("Target.disposeBrowserContext", {"browserContextId": tab.context_id})

    async def pids(self, kind: str) -> list[int]:
        """The browser's processes of one kind: `browser`, `renderer` or `GPU`."""
        listed = (await self._transport.send("SystemInfo.getProcessInfo"))["processInfo"]
        self._processes = {process for process in self._processes if process.is_running()}
        known = {process.pid for process in self._processes}
        for entry in (entry for entry in listed if entry["id"] not in known):
            with suppress(psutil.Error):
                process = psutil.Process(entry["id"])
                # A browser in a sandbox of its own (Flatpak) reports ids that mean other processes here.
                if self._root in (process, *process.parents()):
                    self._processes.add(process)
        own = {process.pid for process in self._processes}
        return [entry["id"] for entry in listed if entry["type"] == kind and entry["id"] in own]

    async def renderer_of(self, tab: PageTarget) -> int | None:
        renderers = await self.pids("renderer")
        if len(renderers) <= 1:
            return renderers[0] if renderers else None
        # Full Chromium has spare renderers, and only a trace says which one a frame is in.
        _, events = await Tracing(tab.transport).around("Runtime.evaluate", {"expression": "0"}, "devtools.timeline")
        for event in events:
            if event.get("name") == "TracingStartedInBrowser":
                for frame in event["args"]["data"].get("frames", ()):
                    if frame["frame"] == tab.target_id and frame.get("processId") in renderers:
                        return int(frame["processId"])
        return None

    async def close(self) -> None:
        self.on_death = None
        for process in list(self._processes):
            with suppress(psutil.Error):
                self._processes.update(process.children(recursive=True))
        try:
            with suppress(Exception):  # whatever state the driver is in, the processes end below
                async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                    await self.playwright.close()
        finally:
            system.kill(list(self._processes))

    async def leave(self) -> None:
        self.on_death = None
        self.playwright.remove_listener("disconnected", self._disconnected)
        self._tabs.close()
        with suppress(PlaywrightError):
            await self._session.detach()

    def _disconnected(self, _: object) -> None:
        self._died(None)

    def _died(self, event: Json | None) -> None:
        if self.on_death:
            self.on_death(event)
        if event is None:
            self._tabs.close()


async def target_id_of(context: BrowserContext, page: Page) -> str:
    """`page.context` would be of the API that made the page, which may be the synchronous one."""
    session = await context.new_cdp_session(page)
    about = await session.send("Target.getTargetInfo")
    await session.detach()
    return str(about["targetInfo"]["targetId"])
