"""Chromium as an engine: one browser at a time, replaced when a trial needs other flags or may have left something."""

import asyncio
import inspect
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import BrowserType, async_playwright
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.chromium.cdp import playwright_cause
from ortmem.measure.engines.chromium.find import candidates
from ortmem.measure.engines.chromium.flags import flags_for
from ortmem.measure.engines.chromium.launch import Browser
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.engines.engine import Engine, TabOptions
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.measure.subject import EndedError
from ortmem.schema.trial import Provider
from ortmem.util import system
from ortmem.util.errors import UnavailableError

_OPENING_TIMEOUT_S, _ATTACHING_TIMEOUT_MS = 60, 30_000


class ChromiumEngine(Engine):
    def __init__(self, program: str | None, chromium: BrowserType | None = None) -> None:
        """`program` is the executable that the user named. Without `chromium`, it starts its own Playwright."""
        self.program, self._chromium = program, chromium
        self._candidates: list[str] = []
        self._browser: Browser | None = None
        self._launched_as: tuple[tuple[str, ...], bool] | None = None
        self._stack = AsyncExitStack()

    async def aclose(self) -> None:
        try:
            await self.close_browser()
        finally:
            await self._stack.aclose()

    async def check(self) -> None:
        chromium = await self._playwrights()
        self._candidates = self._candidates or candidates(self.program, chromium.executable_path)

    async def _playwrights(self) -> BrowserType:
        self._chromium = self._chromium or (await self._stack.enter_async_context(async_playwright())).chromium
        return self._chromium

    @asynccontextmanager
    async def attached(self, url: str) -> AsyncIterator[Browser]:
        chromium, parts = await self._playwrights(), urlsplit(url)
        # Otherwise Playwright redirects the browser's downloads, and overrides the focus and colour scheme of its tabs.
        has_choice = "no_defaults" in inspect.signature(chromium.connect_over_cdp).parameters
        as_it_is: dict[str, Any] = {"no_defaults": True} if has_choice else {}
        try:
            running = await chromium.connect_over_cdp(url, timeout=_ATTACHING_TIMEOUT_MS, **as_it_is)
        except PlaywrightError as error:
            cause = playwright_cause(error).replace(parts.path[1:] or url, "")
            raise UnavailableError(
                f"Cannot attach to a browser at {parts.hostname}:{parts.port}: {cause.rstrip('.')}. "
                "Start it with --remote-debugging-port and a --user-data-dir of its own, and check the port."
            ) from error
        for context in running.contexts:
            context.on("dialog", lambda _: None)  # with no listener, Playwright dismisses those of every tab
        browser = await Browser.join(running, port=parts.port)
        try:
            yield browser
        finally:
            await browser.leave()
            with suppress(PlaywrightError):
                await running.close()  # for a browser that Playwright did not start, this only hangs up

    async def describe(self) -> str:
        return (await self.browser_for("wasm")).description

    async def browser_for(self, provider: Provider, *, sandbox: bool = False, more: Sequence[str] = ()) -> Browser:
        """A running browser. With `sandbox`, that is on wherever it starts. It never does for root."""
        flags, sandbox = flags_for(provider, more=more), sandbox and not system.is_root()
        if self._browser and (self._launched_as != (flags, sandbox) or not self._browser.alive):
            await self.close_browser()
        await self.check()
        assert self._chromium
        if self._browser is None and sandbox:
            with suppress(UnavailableError):
                self._browser = await Browser.launch(self._chromium, self._candidates, flags, sandbox=True)
        self._browser = self._browser or await Browser.launch(self._chromium, self._candidates, flags)
        self._launched_as, self._candidates = (flags, sandbox), [self._browser.program]
        return self._browser

    @asynccontextmanager
    async def open_tab(self, options: TabOptions) -> AsyncIterator[ChromiumTab]:
        browser = await self.browser_for(options.provider)
        try:
            async with asyncio.timeout(_OPENING_TIMEOUT_S):
                target = await browser.open_target()
        except (ProtocolError, TimeoutError) as error:
            await self.close_browser()
            raise EndedError.by("error", f"The browser did not open a tab. {error}") from error
        tab = ChromiumTab(browser, target, options.max_memory, options.first_cues)
        try:
            await tab.attach()
            yield tab
        finally:
            await tab.close()
            if tab.spoils_its_browser:
                await self.close_browser()
            else:
                await browser.close_target(target)

    async def close_browser(self) -> None:
        browser, self._browser = self._browser, None
        if browser:
            await browser.close()
