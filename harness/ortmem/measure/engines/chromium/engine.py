"""Chromium as an engine. Its one browser is replaced when a trial needs other flags, or may have polluted it."""

import asyncio
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from urllib.parse import urlsplit

from playwright.async_api import Browser as PlaywrightBrowser
from playwright.async_api import BrowserType, async_playwright

from ortmem.measure.engines.chromium import find
from ortmem.measure.engines.chromium.browser import Browser
from ortmem.measure.engines.chromium.cdp import through_a_port
from ortmem.measure.engines.chromium.flags import LOADS_EXTENSIONS, flags_for
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.engines.engine import Engine, TabOptions
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.measure.subject import EndedError
from ortmem.schema.trial import Provider
from ortmem.util import system
from ortmem.util.errors import UnavailableError
from ortmem.util.log import get_logger

_OPENING_TIMEOUT_S = 60
_ATTACHING_TIMEOUT_S = 30
_log = get_logger(__name__)


class ChromiumEngine(Engine):
    def __init__(self, program: str | None, chromium: BrowserType | None = None) -> None:
        """`program` is the executable that the user named. Without `chromium`, it starts its own Playwright."""
        self.program, self._chromium = program, chromium
        self._working: str | None = None
        """The executable that has started successfully before."""
        self._browser: Browser | None = None
        self._launched_as: tuple[tuple[str, ...], bool] | None = None
        self._stack = AsyncExitStack()

    async def aclose(self) -> None:
        try:
            await self.close_browser()
        finally:
            await self._stack.aclose()

    async def check(self) -> None:
        if not find.installed(self.program):
            await self._candidates()

    async def playwrights(self) -> BrowserType:
        self._chromium = self._chromium or (await self._stack.enter_async_context(async_playwright())).chromium
        return self._chromium

    async def _candidates(self) -> list[str]:
        """Playwright takes half a second to start, so it is asked for its own browser only where no other works."""
        return find.candidates(self.program, (await self.playwrights()).executable_path)

    @asynccontextmanager
    async def attached(
        self, url: str, *, keeps_bodies: bool = False
    ) -> AsyncIterator[tuple[Browser, PlaywrightBrowser]]:
        """Somebody else's browser, with Playwright connected to it."""
        parts = urlsplit(url)
        async with AsyncExitStack() as stack:
            try:
                async with asyncio.timeout(_ATTACHING_TIMEOUT_S):
                    browser = await Browser.join(await through_a_port(url, stack), stack, parts.port)
            except (ProtocolError, TimeoutError) as error:
                cause = str(error).replace(parts.path[1:] or url, "") or "it does not answer"
                raise UnavailableError(
                    f"Cannot attach to a browser at {parts.hostname}:{parts.port}: {cause.rstrip('.')}. "
                    "Start it with --remote-debugging-port and a --user-data-dir of its own, and check the port."
                ) from error
            stack.push_async_callback(browser.close)
            connecting = browser.with_playwright(await self.playwrights(), keeps_bodies=keeps_bodies)
            connected = await stack.enter_async_context(connecting)
            for context in connected.contexts:
                context.on("dialog", lambda _: None)  # with no listener, Playwright dismisses those of every tab
            yield browser, connected

    async def describe(self) -> str:
        return (await self.browser_for("wasm")).description

    async def browser_for(
        self, provider: Provider, *, sandbox: bool = False, more: Sequence[str] = (), with_extensions: bool = False
    ) -> Browser:
        """Return a running browser.

        With `sandbox`, the sandbox is used if the browser starts with it, but never for root.
        """
        flags, sandbox = (
            flags_for(provider, more=more, with_extensions=with_extensions),
            sandbox and not system.is_root(),
        )
        if self._browser and (self._launched_as != (flags, sandbox) or not self._browser.alive):
            await self.close_browser()
        if self._browser is None and sandbox:
            with suppress(UnavailableError):
                self._browser = await self._launch(flags, sandbox=True)
        self._browser = self._browser or await self._launch(flags, sandbox=False)
        self._launched_as = flags, sandbox
        self._working = self._working if with_extensions else self._browser.program
        return self._browser

    async def _launch(self, flags: Sequence[str], *, sandbox: bool) -> Browser:
        """Launch the first executable that works. Ubuntu's `chromium-browser` may be only a stub."""
        failures: dict[str, str] = {}

        async def first_of(programs: Sequence[str]) -> Browser | None:
            usable = find.full_browsers(programs) if LOADS_EXTENSIONS in flags else programs
            for program in (each for each in usable if each not in failures):
                try:
                    return await Browser.launch(program, flags, sandbox=sandbox)
                except UnavailableError as error:
                    failures[program] = str(error)
                    _log.debug("%s", error)
            return None

        known = [self._working] if self._working else find.installed(self.program)
        if browser := await first_of(known) or await first_of(await self._candidates()):
            return browser
        if not failures:
            raise UnavailableError(
                "An extension needs a full Chromium, and the browser here is a headless shell. "
                "Run `ortmem setup`, or pass --browser PATH."
            )
        raise UnavailableError(
            " ".join([*failures.values(), "It has to be Chromium, Chrome or Edge. Run `ortmem setup`."])
        )

    @asynccontextmanager
    async def open_tab(self, options: TabOptions) -> AsyncIterator[ChromiumTab]:
        browser = await self.browser_for(options.provider)
        try:
            async with asyncio.timeout(_OPENING_TIMEOUT_S):
                target = await browser.open_target()
        except (ProtocolError, TimeoutError) as error:
            await self.close_browser()
            raise EndedError.by("error", f"The browser did not open a tab. {error}") from error
        tab = ChromiumTab(browser, target, options.max_memory, options.first_signals)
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
