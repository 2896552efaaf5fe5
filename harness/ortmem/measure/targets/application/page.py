"""An application's Playwright page, in Chromium, as a subject."""

import asyncio
from collections.abc import Collection, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self
from urllib.parse import urlsplit

from playwright import async_api

from ortmem.analysis import frames
from ortmem.analysis.verdict import failures
from ortmem.inputs.application import project_folders
from ortmem.inputs.hosting import base_before
from ortmem.inputs.script_loader import ScriptLoader
from ortmem.measure import probe
from ortmem.measure.engines.chromium.browser import Browser
from ortmem.measure.engines.chromium.coverage import CallCounter
from ortmem.measure.engines.chromium.realm import POPUP
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.engines.chromium.tracing.tracer import Tracer
from ortmem.measure.server import static_folder
from ortmem.measure.subject import EndedError, Notes
from ortmem.measure.targets.application import inventory
from ortmem.measure.targets.application.bridge import inner, twin
from ortmem.measure.targets.application.dialogs import Dialogs
from ortmem.measure.targets.application.inventory_taker import InventoryTaker
from ortmem.measure.targets.application.stepper import FOLLOW_WORK, Script, Stepper
from ortmem.measure.targets.application.waiting import Pace
from ortmem.schema.inventory import Inventory
from ortmem.schema.meter import WASM_SIZE
from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.record import PAGE, Observed, Reading
from ortmem.util import urls

_SOURCE_LINES_TIMEOUT_S = 20
_INVENTORY_TIMEOUT_S = 120
_MAX_CONSOLE_ERRORS = 3


class AppPage(Stepper):
    def __init__(self, tab: ChromiumTab, page: Any, *, answers_dialogs: bool, unprobed: Pace | None = None) -> None:
        super().__init__(tab, tab.reader.ask_scripted, CallCounter(tab.realms).listen, unprobed)
        self.tab = tab
        self.environment: dict[str, Any] = {}
        tab.realms.watchers += [self._exceptions.watch, self._requests.watch, self._downloads.watch]
        tab.realms.on_end, tab.realms.on_inventory = self._requests.forget_realm, self.hear
        self._loader = ScriptLoader(self._fetch)
        self.inventory_taker = InventoryTaker(tab, self._loader, self._downloads, self._sessions)
        self._dialogs = Dialogs(page, self._journal.add_dialog, answers=answers_dialogs)
        self._has_navigated = True
        self._wasm_max: int | None = None
        self._fetcher = async_api.APIRequestContext(inner(page).context.request)
        self._inventory: Inventory | None = None
        self._collected: Reading | None = None
        page.on("console", self._logged)
        tab.target.transport.on("Page.frameNavigated", self._navigated)

    @classmethod
    async def watch(
        cls,
        browser: Browser,
        page: Any,
        max_memory: int | None = None,
        signals: Sequence[str] = (),
        *,
        answers: bool = True,
        unprobed: Pace | None = None,
    ) -> Self:
        """Start watching a page of either Playwright API, ideally before it has loaded anything.

        `answers` says whether ortmem answers the page's dialogs.
        """
        target = await browser.target_of(twin(async_api.BrowserContext, page.context), twin(async_api.Page, page))
        tab = ChromiumTab(browser, target, max_memory, [*signals, FOLLOW_WORK, inventory.SIGNAL])
        tab.realms.is_probed = unprobed is None
        watched = cls(tab, page, answers_dialogs=answers, unprobed=unprobed)
        await tab.attach()
        await tab.follow_processes()
        return watched

    async def close(self) -> None:
        self._dialogs.close()
        await self.tab.close()

    def follow(self, script: Script) -> None:
        super().follow(script)
        self._inventory = None
        self._loader.base, self._loader.project_folders = script.app.base, project_folders(script.app)
        self._dialogs.restart(script.app.dialog)

    @property
    def has_popup(self) -> bool:
        return any(realm.kind == POPUP for realm in self.tab.realms.others.values())

    def refuse_unanswered(self) -> None:
        self._dialogs.refuse_unanswered(self.script.how_to_answer)

    async def wasm_memory(self) -> tuple[list[Reading], int | None]:
        reading = await self.read()
        version = Observed(facts=dict(self.tab.facts)).running_ort_version
        return [reading], failures.usable_limit(self._wasm_max, version)

    async def read(self, *, collect: bool = True) -> Reading:
        """A worker may have come and gone since the last reading, so linear memory has a peak too."""
        if self._has_navigated:
            self._has_navigated = False
            await self.tab.follow_processes()
        reading = await super().read(collect=collect)
        highest = self.tab.realms.take_wasm_peak()
        if highest > frames.total(reading).get(WASM_SIZE, 0) and WASM_SIZE not in reading.failed:
            reading.values[PAGE][f"wasm_size{PEAK_SUFFIX}"] = highest
        self._collected = reading if collect else self._collected
        limits = [self._wasm_max, *(memory.limit for memory in reading.memories)]
        self._wasm_max = max(filter(None, limits), default=None)
        return reading

    def tracer(self, folder: Path, wasm_modules: Collection[str]) -> Tracer:
        return self.tab.tracer(self._loader, folder, wasm_modules)

    async def _fetch(self, url: str) -> bytes | None:
        """Fetch a file with the page's cookies, regardless of the page's Content-Security-Policy."""
        # Playwright holds a body four times over, so a file of ortmem's own server is read from its folder.
        if urlsplit(url).netloc == self.tab.facts.get("folder_host"):
            return static_folder.read(self.script.app, url)
        if not urls.is_url(url):
            return None
        with suppress(async_api.Error):
            response = await self._fetcher.get(url, max_redirects=0)
            body = await response.body() if response.ok else None
            await response.dispose()
            return body
        return None

    async def notes(self) -> Notes:
        if not self.tab.is_suspect:
            with suppress(EndedError, TimeoutError):
                async with asyncio.timeout(_SOURCE_LINES_TIMEOUT_S):
                    await self._journal.catch_up(is_last=True)
                    await self._find_source_lines()
        with suppress(TimeoutError):
            async with asyncio.timeout(_INVENTORY_TIMEOUT_S):
                self._inventory = self._inventory or await self.inventory_taker.take(self._collected)
        noted = probe.Noted(self.tab.facts)
        wasm = {"wasm": ", ".join(noted.wasm_files) or None}
        environment = self.tab.environment | self.environment | wasm | noted.adapter
        log = self.step_log.replace(base_path=self._base_path())
        return Notes(
            noted.facts, dict(self.tab.sources), noted.wasm_max or self._wasm_max, environment, log, self._inventory
        )

    def _base_path(self) -> str | None:
        """The base path under which the folder would have served a file that failed to load."""
        app, host = self.script.app, self.tab.facts.get("folder_host")
        failed = [urlsplit(each.url) for each in self.step_log.failures if each.url]
        bases = (base_before(url.path, app.folder) for url in failed if url.netloc == host and not app.is_extension)
        return next((base for base in bases if base and base != app.base), None)

    async def _find_source_lines(self) -> None:
        if not (stack_lines := self._journal.stack_lines()):
            return
        tracer = self.tracer(Path(), ())
        self._journal.place_exceptions(await tracer.source_lines(stack_lines))
        await tracer.close()

    def _logged(self, message: Any) -> None:
        if message.type != "error" or len(self.console_errors) == _MAX_CONSOLE_ERRORS:
            return
        text, url = message.text.strip()[:300], message.location.get("url", "")
        if text.startswith("Failed to load resource") and urls.is_url(url):
            text += f": {urls.redact(url)}"
        if text not in self.console_errors:
            self.console_errors.append(text)

    def _navigated(self, event: dict[str, Any]) -> None:
        if event["frame"]["id"] == self.tab.target.target_id:
            self._has_navigated = True
            if not self._is_stepping:
                self._journal.forget_document()
