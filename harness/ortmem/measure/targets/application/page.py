"""An application's Playwright page, as a subject."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from playwright import async_api

from ortmem.analysis import frames
from ortmem.measure import probe
from ortmem.measure.engines.chromium.cdp import CdpError
from ortmem.measure.engines.chromium.launch import Browser
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.subject import EndedError, Mark, Notes, Recorder, Stretch
from ortmem.measure.targets.application.bridge import twin
from ortmem.measure.targets.application.rest import Rest
from ortmem.measure.targets.tab_subject import TabSubject
from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.record import PAGE, SETUP, TEARDOWN, Reading
from ortmem.util import urls

REST_S = 20.0
_DEATH_NOTICE_S = 0.3


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Script:
    """What is done to the page."""

    step: Callable[[int], Awaitable[object]]
    setup: Callable[[], Awaitable[object]] = _nothing
    teardown: Callable[[], Awaitable[object]] = _nothing
    rest: float = REST_S
    """The longest wait for rest after a step."""


class AppPage(TabSubject[ChromiumTab]):
    """Follows a script, and samples once the application has come to rest."""

    brings_its_own_files = True

    def __init__(self, tab: ChromiumTab, page: Any) -> None:
        super().__init__(tab)
        self.errors: list[str] = []
        """The first few that the page did not catch."""
        self.console_errors: list[str] = []
        """The first few that it logged, failed requests included."""
        self.environment: dict[str, Any] = {}
        self._rest = Rest(page, self._pulse, tab.realms.shared_workers)
        self._script = Script(lambda _: _nothing())
        self._has_moved = True
        self._requests = twin(async_api.BrowserContext, page.context).request
        page.on("pageerror", self._uncaught)
        page.on("console", self._logged)
        tab.target.transport.on("Page.frameNavigated", self._navigated)

    @classmethod
    async def watch(cls, browser: Browser, page: Any, max_memory: int | None = None, cues: Sequence[str] = ()) -> Self:
        """Start on a page of either API, best before it has loaded anything."""
        target = await browser.target_of(twin(async_api.BrowserContext, page.context), twin(async_api.Page, page))
        watched = cls(ChromiumTab(browser, target, max_memory, cues), page)
        await watched.tab.attach()
        await watched.tab.follow_processes()
        return watched

    def follow(self, script: Script) -> None:
        """Say what its steps are."""
        self._script, self._rest.missed = script, 0
        # The script's own deadlines come first, since they can say what was waited for.
        self.grace = script.rest + 2
        self.has_teardown = script.teardown is not _nothing

    async def start(self, mark: Mark) -> None:
        await self._do(self._script.setup(), REST_S)
        await mark(SETUP)

    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        await self._do(self._script.step(stretch.first), self._script.rest)

    async def finish(self, mark: Mark) -> None:
        if self.has_teardown:
            await self._do(self._script.teardown(), self._script.rest)
            await mark(TEARDOWN)
        self._check_device()

    async def settle(self, limit: float = REST_S) -> None:
        """Wait for rest."""
        await self.tab.while_alive(self._rest.wait(limit))

    async def read(self, *, collect: bool = True) -> Reading:
        """A worker may have come and gone since the last reading, so linear memory has a peak too."""
        if self._has_moved:
            self._has_moved = False
            await self.tab.follow_processes()
        reading = await super().read(collect=collect)
        highest = self.tab.realms.take_wasm_peak()
        if highest > frames.total(reading).get("wasm_size", 0) and "wasm_size" not in reading.failed:
            reading.values[PAGE][f"wasm_size{PEAK_SUFFIX}"] = highest
        return reading

    async def fetch(self, url: str) -> bytes | None:
        """With the page's cookies, and whatever its Content-Security-Policy says."""
        with suppress(async_api.Error):
            response = await self._requests.get(url, max_redirects=0)
            body = await response.body() if response.ok else None
            await response.dispose()
            return body
        return None

    async def notes(self) -> Notes:
        noted = probe.Noted.from_facts(self.facts)
        facts = noted.facts
        if self.errors:
            facts["uncaught"] = self.errors[0]
        if self._rest.missed:
            facts["restless"] = str(self._rest.missed)
        wasm = {"wasm": ", ".join(noted.wasm_files) or None}
        environment = self.tab.environment | self.environment | wasm | noted.adapter
        return Notes(facts, dict(self.tab.sources), noted.wasm_max, environment)

    async def _do(self, work: Awaitable[object], rest: float) -> None:
        __tracebackhide__ = True
        try:
            await self.tab.while_alive(work)
        except Exception:
            if ending := await self.tab.death_within(_DEATH_NOTICE_S):
                raise EndedError(ending) from None
            raise
        await self.settle(rest)
        self._check_device()

    async def _pulse(self) -> object:
        with suppress(CdpError):  # between two documents
            return await self.tab.reader.pulse()
        return None

    def _uncaught(self, error: Exception) -> None:
        if len(self.errors) < 3:
            self.errors.append(str(error).strip()[:300])

    def _logged(self, message: Any) -> None:
        if message.type != "error" or len(self.console_errors) == 3:
            return
        text, url = message.text.strip()[:300], message.location.get("url", "")
        if text.startswith("Failed to load resource") and urls.is_url(url):
            text += f": {urls.redact(url)}"
        if text not in self.console_errors:
            self.console_errors.append(text)

    def _navigated(self, event: dict[str, Any]) -> None:
        self._has_moved |= event["frame"]["id"] == self.tab.target.target_id
