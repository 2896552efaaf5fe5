"""An application's Playwright page, as a subject."""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, Self

from playwright import async_api

from ortmem import record, urls
from ortmem.analysis import frames
from ortmem.analysis.rules import Rules
from ortmem.analysis.verdict import judge
from ortmem.apps.bridge import twin
from ortmem.apps.rest import Rest
from ortmem.browser.cdp import CdpError
from ortmem.browser.launch import Browser, Tab
from ortmem.browser.watch import Watch
from ortmem.lab import here_and_now
from ortmem.meters import PEAK_SUFFIX
from ortmem.record import Observed, Reading, Record
from ortmem.subject import EndedError, Mark, Pace, observe
from ortmem.trial import Trial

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


class AppPage(Watch):
    """Follows a script, and samples once the application has come to rest."""

    def __init__(self, browser: Browser, tab: Tab, page: Any, max_memory: int | None) -> None:
        super().__init__(browser, tab, max_memory)
        self.errors: list[str] = []
        """The first few that the page did not catch."""
        self.console_errors: list[str] = []
        """The first few that it logged, failed requests included."""
        self._rest = Rest(page, self._pulse)
        self._script = Script(lambda _: _nothing())
        self._has_moved = True
        page.on("pageerror", self._uncaught)
        page.on("console", self._logged)
        tab.transport.on("Page.frameNavigated", self._navigated)

    @classmethod
    async def watch(cls, browser: Browser, page: Any, max_memory: int | None = None) -> Self:
        """Start on a page of either API, best before it has loaded anything."""
        tab = await browser.tab_of(twin(async_api.BrowserContext, page.context), twin(async_api.Page, page))
        watched = cls(browser, tab, page, max_memory)
        await watched.attach()
        await watched._follow_processes()
        return watched

    async def measure(
        self, trial: Trial, script: Script, on_step: Callable[[int, int], None] = lambda *_: None
    ) -> Observed:
        """Repeat a script's step as often as the trial says."""
        self._script, self._rest.missed = script, 0
        # The script's own deadlines come first, since they can say what was waited for.
        return await observe(self, Rules.of(trial), Pace(trial.steps, trial.timeout + script.rest + 2), on_step)

    def record(self, trial: Trial, observed: Observed, **environment: Any) -> Record:
        """Judge what was observed, by the provider that the application turned out to use."""
        noted = self.noted()
        used = [name for name, fact in (("webgpu", "gpu_dispatch"), ("webnn", "webnn_graph")) if fact in noted.facts]
        trial = trial.model_copy(update={"provider": used[0] if used else "wasm"})
        facts = noted.facts | ({"uncaught": self.errors[0]} if self.errors else {})
        facts |= {"restless": str(self._rest.missed)} if self._rest.missed else {}
        observed = observed.model_copy(
            update={"facts": facts, "sources": dict(self.realms.sources), "wasm_max": noted.wasm_max}
        )
        environment = {
            **here_and_now(),
            "browser": self._browser.description,
            **environment,
            "wasm": ", ".join(noted.wasm_files) or None,
            "peaks": self.processes.peaks,
            **noted.adapter,
        }
        result = judge(trial, observed)
        return Record(id=trial.id, trial=trial, environment=environment, observed=observed, result=result)

    async def start(self, mark: Mark) -> None:
        """See `Subject`."""
        await self._do(self._script.setup(), REST_S)
        await mark(record.SETUP)

    async def step(self, index: int, mark: Mark | None) -> None:
        """See `Subject`."""
        await self._do(self._script.step(index), self._script.rest)

    async def finish(self, mark: Mark) -> None:
        """See `Subject`."""
        if self._script.teardown is not _nothing:
            await self._do(self._script.teardown(), self._script.rest)
            await mark(record.TEARDOWN)
        self._check_device()

    async def settle(self, limit: float = REST_S) -> None:
        """Wait for rest."""
        await self._alive(self._rest.wait(limit))

    async def sample(self, *, collect: bool = True) -> Reading:
        """See `Subject`. A worker may have come and gone since the last, so linear memory has a peak too."""
        if self._has_moved:
            self._has_moved = False
            await self._alive(self._follow_processes())
        reading = await super().sample(collect=collect)
        highest = self.realms.take_wasm_peak()
        if highest > frames.total(reading).get("wasm_size", 0) and "wasm_size" not in reading.failed:
            reading.values[record.PAGE][f"wasm_size{PEAK_SUFFIX}"] = highest
        return reading

    async def _do(self, work: Awaitable[object], rest: float) -> None:
        __tracebackhide__ = True
        try:
            await self._alive(work)
        except Exception:
            # A call on a page that is dying fails first, and says less.
            await asyncio.wait([self._death], timeout=_DEATH_NOTICE_S)
            if not self._death.done():
                raise
            raise EndedError(self._death.result()) from None
        await self.settle(rest)
        self._check_device()

    async def _pulse(self) -> object:
        with suppress(CdpError):  # between two documents
            return await self._reader.pulse()
        return None

    def _uncaught(self, error: Exception) -> None:
        self.errors += [str(error).strip()[:300]] * (len(self.errors) < 3)

    def _logged(self, message: Any) -> None:
        if message.type != "error" or len(self.console_errors) == 3:
            return
        text, url = message.text.strip()[:300], message.location.get("url", "")
        if text.startswith("Failed to load resource") and urls.is_url(url):
            text += f": {urls.redact(url)}"
        if text not in self.console_errors:
            self.console_errors.append(text)

    def _navigated(self, event: dict[str, Any]) -> None:
        self._has_moved |= event["frame"]["id"] == self._tab.target_id
