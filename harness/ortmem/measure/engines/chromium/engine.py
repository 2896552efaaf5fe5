"""Chromium as an engine: one browser at a time, replaced when a trial needs other flags or may have left something."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from typing import Self

from playwright.async_api import BrowserType

from ortmem.measure.engines.chromium.attach import attaching
from ortmem.measure.engines.chromium.cdp import CdpError
from ortmem.measure.engines.chromium.driver import open_chromium
from ortmem.measure.engines.chromium.find import candidates
from ortmem.measure.engines.chromium.launch import Browser, flags_for
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.engines.engine import TabOptions
from ortmem.measure.subject import EndedError
from ortmem.schema.record import Ending
from ortmem.schema.trial import Provider
from ortmem.util import system
from ortmem.util.errors import UnavailableError

_OPENING_TIMEOUT_S = 60


class ChromiumEngine:
    """See `Engine`. Use it in an `async with` block."""

    own_server = None

    def __init__(self, program: str | None, chromium: BrowserType | None = None) -> None:
        """`program` is the executable that the user named. Without `chromium`, it starts its own Playwright."""
        self.program, self._chromium = program, chromium
        self._candidates: list[str] = []
        self._browser: Browser | None = None
        self._launched_as: tuple[tuple[str, ...], bool] | None = None
        self._stack = AsyncExitStack()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        try:
            await self.close_browser()
        finally:
            await self._stack.aclose()

    async def check(self) -> None:
        chromium = await self._playwrights()
        self._candidates = self._candidates or candidates(self.program, chromium.executable_path)

    async def _playwrights(self) -> BrowserType:
        self._chromium = self._chromium or await open_chromium(self._stack)
        return self._chromium

    @asynccontextmanager
    async def attached(self, url: str) -> AsyncIterator[Browser]:
        """Somebody else's browser, for as long as a block lasts."""
        async with attaching(await self._playwrights(), url) as browser:
            yield browser

    async def describe(self) -> str:
        return (await self.browser_for("wasm")).description

    async def browser_for(
        self, provider: Provider, *, calm: bool = True, sandbox: bool = False, more: Sequence[str] = ()
    ) -> Browser:
        """A running browser; see `flags_for`. With `sandbox`, that is on wherever it starts. It never does for root."""
        flags = flags_for(provider, calm=calm, more=more)
        if self._browser and (self._launched_as != (flags, sandbox) or not self._browser.alive):
            await self.close_browser()
        await self.check()
        assert self._chromium
        if self._browser is None and sandbox and not system.is_root():
            with suppress(UnavailableError):
                self._browser = await Browser.launch(self._chromium, self._candidates, flags, sandbox=True)
        self._browser = self._browser or await Browser.launch(self._chromium, self._candidates, flags)
        self._launched_as, self._candidates = (flags, sandbox), [self._browser.program]
        return self._browser

    @asynccontextmanager
    async def open_tab(self, options: TabOptions) -> AsyncIterator[ChromiumTab]:
        browser = await self.browser_for(options.provider, calm=not options.keeps_compiler_as_it_comes)
        try:
            async with asyncio.timeout(_OPENING_TIMEOUT_S):
                target = await browser.open_target()
        except (CdpError, TimeoutError) as error:
            await self.close_browser()
            raise EndedError(Ending(cause="error", text=f"The browser did not open a tab. {error}")) from error
        tab = ChromiumTab(browser, target, options.max_memory, options.first_cues)
        try:
            await tab.attach()
            yield tab
        finally:
            await tab.close()
            # The GPU process outlives a context, and a tab that died or hangs may have left anything behind.
            if tab.is_suspect or tab.facts.keys() & {"gpu_device", "webnn_context"}:
                await self.close_browser()
            else:
                await browser.close_target(target)

    async def close_browser(self) -> None:
        """End the browser. The next trial starts another."""
        browser, self._browser = self._browser, None
        if browser:
            await browser.close()
