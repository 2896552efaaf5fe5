"""The one way to measure a trial: a server, a browser, and a fresh context for each."""

import asyncio
import hashlib
import platform
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from datetime import UTC, datetime
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import TYPE_CHECKING, Any

from playwright.async_api import BrowserType, async_playwright

from ortmem.analysis.rules import Rules
from ortmem.analysis.verdict import judge
from ortmem.background import importing, in_thread
from ortmem.browser import system
from ortmem.browser.cdp import CdpError
from ortmem.browser.find import candidates
from ortmem.browser.launch import Browser, flags_for
from ortmem.browser.page import WorkloadPage
from ortmem.builds import quirks
from ortmem.builds.fetch import Build, fetch
from ortmem.errors import UnavailableError
from ortmem.native.process import observe_native
from ortmem.paths import shipped
from ortmem.record import Ending, Observed, Record
from ortmem.subject import Pace, observe
from ortmem.trial import Provider, Trial

if TYPE_CHECKING:
    from ortmem.server import Server

_SAFE_SHARE = 0.75


def safe_memory() -> int:
    """What trials may take together without hurting the machine."""
    return int(system.available_memory() * _SAFE_SHARE)


def here_and_now() -> dict[str, Any]:
    """What every record's environment starts with."""
    return {"ortmem": version("ortmem"), "date": datetime.now(UTC).isoformat(timespec="seconds"), "system": _system()}


class Lab:
    """Measures trials one after another."""

    def __init__(self, server: "Server", chromium: BrowserType, wanted: str | Path | None) -> None:
        self.server = server
        self._chromium, self._wanted = chromium, wanted
        self._browser: Browser | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, browser: str | Path | None = None) -> AsyncIterator["Lab"]:
        """Start the server and Playwright. The browser starts with the first trial that needs it."""
        # Each takes as long to import as Playwright and a browser take to start, in processes of their own.
        async with importing("aiohttp.web", "pandas"), async_playwright() as playwright:
            from ortmem.server import Server

            async with Server().listening() as server, cls(server, playwright.chromium, browser).sibling() as lab:
                yield lab

    @cached_property
    def _programs(self) -> list[str]:
        """The browsers to try. A native trial does without."""
        return candidates(self._wanted, self._chromium.executable_path)

    @asynccontextmanager
    async def sibling(self) -> AsyncIterator["Lab"]:
        """A lab that shares this one's server, and has a browser of its own."""
        lab = Lab(self.server, self._chromium, self._wanted)
        try:
            yield lab
        finally:
            await lab._close_browser()

    async def conditions(self) -> str:
        """All that could move a figure, apart from the trial: the browser, the system and ortmem itself."""
        browser = await self.browser_for("wasm")
        scripts = sorted(file for part in ("probe", "runner") for file in (shipped("web") / part).glob("*.js"))
        page_code = hashlib.sha256(b"".join(script.read_bytes() for script in scripts)).hexdigest()[:7]
        return f"{browser.description} on {_system()}, ortmem {version('ortmem')} ({page_code})"

    async def browser_for(self, provider: Provider, *, calm: bool = True) -> Browser:
        """A running browser. See `flags_for`."""
        flags = flags_for(provider, calm=calm)
        if self._browser and (self._browser.flags != flags or not self._browser.alive):
            await self._close_browser()
        self._browser = self._browser or await Browser.launch(self._chromium, self._programs, flags)
        self._programs = [self._browser.program]
        return self._browser

    async def measure(
        self, trial: Trial, on_step: Callable[[int, int], None] = lambda *_: None, room: int | None = None
    ) -> Record:
        """Run a trial. Whatever goes wrong in it is its verdict, unless the user's input is at fault.

        `room` is the memory that it may take if it names no limit; by default, a safe share of what is free.
        """
        environment = here_and_now()
        observing = observe_native if trial.is_native else self._observe
        observed = await observing(trial, environment, on_step, trial.max_memory or room or safe_memory())
        result = judge(trial, observed)
        return Record(id=trial.id, trial=trial, environment=environment, observed=observed, result=result)

    async def _observe(
        self, trial: Trial, environment: dict[str, Any], on_step: Callable[[int, int], None], max_memory: int
    ) -> Observed:
        if reason := trial.model.unsupported or quirks.unsupported(trial):
            return Observed(ending=Ending(cause="unsupported", text=reason))
        _ = self._programs  # before a download, which is in vain without a browser
        try:
            build = await in_thread(lambda: fetch(trial.build, trial.bundle))
        except UnavailableError as error:
            return Observed(ending=Ending(cause="error", text=str(error)))
        script = quirks.bundle_file(trial.bundle, "js", build.files)
        environment["build"] = {"source": build.source, "integrity": build.integrity, "script": script}
        if reason := quirks.lacks_bundle(trial, build.files):
            return Observed(ending=Ending(cause="unsupported", text=reason))

        # The compiler's working memory is part of the renderer's peak, so a budget on that gets V8 as it comes.
        browser = await self.browser_for(trial.provider, calm="renderer_rss" not in trial.budgets)
        environment |= {"browser": browser.description, "max_memory": max_memory}
        try:
            async with asyncio.timeout(max(trial.timeout, 30)):
                tab = await browser.open_tab()
        except (CdpError, TimeoutError) as error:
            await self._close_browser()
            return Observed(ending=Ending(cause="error", text=f"The browser did not open a tab. {error}"))
        with self.server.site(trial, build) as site:
            page = WorkloadPage(browser, tab, site, trial, max_memory)
            try:
                pace = Pace(trial.steps, trial.timeout, trial.expect.step_fails, trial.instrument in ("trace", "time"))
                observed = await observe(page, Rules.of(trial), pace, on_step)
            finally:
                page.close()
                await browser.close_tab(tab)
        if site.refusal:
            observed = Observed(ending=site.refusal)

        noted = page.noted()
        facts = noted.facts
        environment["build"]["wasm"] = ", ".join(noted.wasm_files) or None
        environment |= {"peaks": page.processes.peaks, **noted.adapter}
        # The GPU process outlives a context, and a tab that died may have left anything behind.
        if observed.ending or "gpu_device" in facts or "webnn_context" in facts:
            await self._close_browser()
        wasm_max = noted.wasm_max or await in_thread(lambda: _declared_maximum(build, noted.wasm_files))
        return observed.model_copy(update={"facts": facts, "sources": page.realms.sources, "wasm_max": wasm_max})

    async def _close_browser(self) -> None:
        browser, self._browser = self._browser, None
        if browser:
            await browser.close()


def _system() -> str:
    return f"{platform.system()} {platform.machine()}"


def _declared_maximum(build: Build, files: list[str]) -> int | None:
    return max((build.declared_maximum(name) or 0 for name in files), default=0) or None
