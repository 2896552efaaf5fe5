"""An application's Playwright page, as a subject."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple, Self

from playwright import async_api

from ortmem.analysis import frames
from ortmem.analysis.verdict import failures
from ortmem.inputs.application import base_path_of
from ortmem.measure import probe
from ortmem.measure.engines.chromium.browser import Browser
from ortmem.measure.engines.chromium.realms import POPUP
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.engines.chromium.tracing.tracer import Tracer
from ortmem.measure.subject import EndedError, Mark, Notes, Recorder, Stretch, Subject
from ortmem.measure.targets.application import inventory
from ortmem.measure.targets.application.bridge import inner, twin
from ortmem.measure.targets.application.dialogs import Dialogs
from ortmem.measure.targets.application.exceptions import Exceptions
from ortmem.measure.targets.application.journal import Journal
from ortmem.measure.targets.application.requests import Requests
from ortmem.measure.targets.application.stocktaking import Stocktaking
from ortmem.measure.targets.application.waiting import Pace, WorkWaiter
from ortmem.schema.app_trial import APP_TIMEOUT_S, CONTROLS, App, StepLog, as_flag
from ortmem.schema.inventory import Inventory
from ortmem.schema.meter import WASM_SIZE
from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.record import PAGE, SETUP, TEARDOWN, Ending, Reading
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util import urls
from ortmem.util.log import get_logger

FOLLOW_WORK = "follow-work"
_DEATH_NOTICE_S = 0.3
_SOURCE_LINES_TIMEOUT_S, _INVENTORY_TIMEOUT_S = 20, 120
_MOST_CONSOLE_ERRORS = 3
_log = get_logger(__name__)


async def _nothing() -> None:
    pass


@dataclass(frozen=True)
class Script:
    app: App
    step: Callable[[int], Awaitable[object]]
    setup: Callable[[], Awaitable[object]] = _nothing
    teardown: Callable[[], Awaitable[object]] = _nothing
    timeout: float = APP_TIMEOUT_S
    """For the work that an action sets going."""
    how_to_answer: str = "Add --dialog accept or --dialog dismiss."


class Outlook(NamedTuple):
    """Whether anything more can be expected of a page."""

    is_quiet: bool
    """None of the step's work is under way, loops of timers and frames aside."""
    is_dormant: bool
    """Nor is any other, and no timer is set."""
    has_step_failed: bool
    has_any_failure: bool


class AppPage(Subject):
    def __init__(self, tab: ChromiumTab, page: Any, *, answers_dialogs: bool, unprobed: Pace | None = None) -> None:
        """With `unprobed` the tab has no probe, and its work is given the time that it took in an earlier run."""
        self.gauges = self.tab = tab
        self.is_probed, self.pace = unprobed is None, unprobed or Pace()
        self.has_begun_teardown = False
        self._stage_began = time.monotonic()
        self.console_errors: list[str] = []
        """The first few that it logged, failed requests included."""
        self.environment: dict[str, Any] = {}
        self.is_settled = False
        """A script sets this if it ends with a `settle` of its own."""
        exceptions, self._requests = Exceptions(), Requests()
        tab.realms.watchers += [exceptions.watch, self._requests.watch]
        tab.realms.on_end = self._requests.forget_realm
        self.stocktaking = Stocktaking(tab, self._fetch)
        self._journal = Journal(exceptions, self._requests, self.stocktaking.sessions, tab.explain)
        self._waiter = WorkWaiter(tab.reader.ask_scripted, self._requests)
        self._dialogs = Dialogs(page, self._journal.add_dialog, answers=answers_dialogs)
        self._script = Script(App(address=""), lambda _: _nothing())
        self._has_moved, self._is_stepping = True, False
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
        cues: Sequence[str] = (),
        *,
        answers: bool = True,
        unprobed: Pace | None = None,
    ) -> Self:
        """Start on a page of either API, best before it has loaded anything. `answers` is about its dialogs."""
        target = await browser.target_of(twin(async_api.BrowserContext, page.context), twin(async_api.Page, page))
        tab = ChromiumTab(browser, target, max_memory, [*cues, FOLLOW_WORK, inventory.CUE])
        tab.realms.is_probed = unprobed is None
        watched = cls(tab, page, answers_dialogs=answers, unprobed=unprobed)
        await tab.attach()
        await tab.follow_processes()
        return watched

    async def close(self) -> None:
        self._dialogs.close()
        await self.tab.close()

    def follow(self, script: Script) -> None:
        self._script, self._inventory = script, None
        self._journal.restart(script.app.ignored_errors)
        self._dialogs.restart(script.app.dialog)
        # The script's own deadlines come first, since they can say what was waited for.
        self.grace = script.timeout + 2
        self.has_teardown = script.teardown is not _nothing

    @property
    def step_log(self) -> StepLog:
        return self._journal.log

    @property
    def step(self) -> int:
        return self._journal.step

    @property
    def has_popup(self) -> bool:
        return any(realm.kind == POPUP for realm in self.tab.realms.others.values())

    async def start(self, mark: Mark) -> None:
        await self._do(self._script.setup())
        await mark(SETUP)
        if self._script.app.interval:
            self.tab.realms.facts[CONTROLS] = "\n".join(await self.controls())

    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        if stretch.first == DEFAULT_WARMUP:
            self._journal.refuse_idle_steps(self._script.app)
        self._journal.step, self._is_stepping = stretch.first, True
        self._requests.open.clear()
        try:
            await self._ask("beginStep")
            await self._do(self._script.step(stretch.first))
            # A realm that is too busy to say, or has no probe, may have done anything.
            signs = [each or {"code_ran": True} for each in (await self._ask("endStep")).values()]
        finally:
            self._is_stepping = False
        self._journal.end_step(signs)

    async def finish(self, mark: Mark) -> None:
        self._journal.refuse_idle_steps(self._script.app)
        if self.has_teardown:
            self.has_begun_teardown = True
            await self._do(self._script.teardown())
            await mark(TEARDOWN)
        self.tab.check_device()

    async def settle(self) -> None:
        if not self.is_probed:
            await asyncio.sleep(self.pace.wait_in(self.step))
            return
        began = time.monotonic()
        await self._wait_for_rest()
        self.pace.waits[self.step] = max(self.pace.waits.get(self.step, 0), time.monotonic() - began)
        self._note_work()

    def _note_work(self) -> None:
        if self.is_probed:
            self.pace.longest = max(self.pace.longest, time.monotonic() - self._stage_began)

    async def _wait_for_rest(self) -> None:
        interval = self._script.app.interval
        if interval and self._is_stepping:  # nothing was started, but a sample is best taken between two bursts
            await self.tab.while_alive(self._waiter.pause(interval / 2))
            return
        kinds, seconds = await self.tab.while_alive(
            self._waiter.wait_until_idle(self._script.timeout, is_step=self._is_stepping)
        )
        if kinds:
            _log.debug("gave up waiting for %s after %g s", ", ".join(kinds), seconds)
            self._journal.add_pending(seconds, kinds)

    async def outlook(self) -> Outlook:
        """For a script that has been waiting. Raises if the page has asked a question, or has run out of memory."""
        self._dialogs.refuse_unanswered(self._script.how_to_answer)
        is_quiet, is_dormant = await self._waiter.look() if self.is_probed else (False, False)
        if not is_dormant:
            self._note_work()
        if is_quiet:
            await self.catch_up()
        has_step_failed = self._is_stepping and self._journal.has_this_step_failed
        return Outlook(is_quiet, is_dormant, has_step_failed, bool(self.step_log.failures))

    async def end_if_out_of_memory(self) -> None:
        """For a page whose work never ended. There, an error that it caught and logged says why too."""
        await self.catch_up()
        caught = [self.tab.facts.get("ort_error", "")]
        caught += [
            await self.tab.explain(int(text)) or text if text.isdecimal() else text for text in self.console_errors
        ]
        await self._end_on_out_of_memory(caught)

    async def read(self, *, collect: bool = True) -> Reading:
        """A worker may have come and gone since the last reading, so linear memory has a peak too."""
        if self._has_moved:
            self._has_moved = False
            await self.tab.follow_processes()
        reading = await super().read(collect=collect)
        highest = self.tab.realms.take_wasm_peak()
        if highest > frames.total(reading).get(WASM_SIZE, 0) and WASM_SIZE not in reading.failed:
            reading.values[PAGE][f"wasm_size{PEAK_SUFFIX}"] = highest
        self._collected = reading if collect else self._collected
        limits = [self._wasm_max, *(memory.limit for memory in reading.memories)]
        self._wasm_max = max(filter(None, limits), default=None)
        return reading

    async def controls(self) -> list[str]:
        return [as_flag(each) for found in (await self._ask("controls")).values() for each in found or ()]

    def tracer(self, folder: Path, wasm_modules: Collection[str]) -> Tracer:
        return self.tab.tracer(self._fetch, folder, wasm_modules)

    async def _fetch(self, url: str) -> bytes | None:
        """With the page's cookies, and whatever its Content-Security-Policy says."""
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
                self._inventory = self._inventory or await self.stocktaking.take(self._collected)
        noted = probe.Noted(self.tab.facts)
        wasm = {"wasm": ", ".join(noted.wasm_files) or None}
        environment = self.tab.environment | self.environment | wasm | noted.adapter
        log = self.step_log.replace(base_path=self._base_path())
        return Notes(
            noted.facts, dict(self.tab.sources), noted.wasm_max or self._wasm_max, environment, log, self._inventory
        )

    async def _do(self, work: Awaitable[object]) -> None:
        __tracebackhide__ = True
        self.is_settled, self._stage_began = False, time.monotonic()
        try:
            await self.tab.while_alive(work)
        except Exception:
            if ending := await self.tab.death_within(_DEATH_NOTICE_S):
                raise EndedError(ending) from None
            self._dialogs.refuse_unanswered(self._script.how_to_answer)
            await self.tab.while_alive(self.catch_up())
            raise
        if not self.is_settled:
            await self.settle()
        self._dialogs.refuse_unanswered(self._script.how_to_answer)
        await self.tab.while_alive(self.catch_up())
        self.tab.check_device()

    async def _ask(self, method: str) -> dict[str, Any]:
        return await self.tab.while_alive(self.tab.reader.ask_scripted(method, None))

    async def catch_up(self, *, is_last: bool = False) -> None:
        """Puts what has failed meanwhile into the log."""
        await self._end_on_out_of_memory(await self._journal.catch_up(is_last=is_last))

    async def _end_on_out_of_memory(self, errors: Sequence[str]) -> None:
        suspects = [text for text in errors if failures.is_out_of_memory(text, is_full=True)]
        size = frames.total(await self.read(collect=False)).get(WASM_SIZE, 0) if suspects else 0
        for text in suspects:
            if failures.is_out_of_memory(text, is_full=failures.is_full(size, self._wasm_max)):
                raise EndedError(
                    Ending(cause="thrown", text=text, during="create" if "run" not in self.tab.facts else None)
                )

    def _base_path(self) -> str | None:
        entry, failed = self._script.app.entry_path, [each.url for each in self.step_log.failures if each.url]
        return next(filter(None, (base_path_of(url, Path(entry).parent) for url in failed)), None) if entry else None

    async def _find_source_lines(self) -> None:
        if not (stack_lines := self._journal.stack_lines()):
            return
        tracer = self.tracer(Path(), ())
        self._journal.place_exceptions(await tracer.source_lines(stack_lines))
        await tracer.close()

    def _logged(self, message: Any) -> None:
        if message.type != "error" or len(self.console_errors) == _MOST_CONSOLE_ERRORS:
            return
        text, url = message.text.strip()[:300], message.location.get("url", "")
        if text.startswith("Failed to load resource") and urls.is_url(url):
            text += f": {urls.redact(url)}"
        if text not in self.console_errors:
            self.console_errors.append(text)

    def _navigated(self, event: dict[str, Any]) -> None:
        if event["frame"]["id"] == self.tab.target.target_id:
            self._has_moved = True
            if not self._is_stepping:
                self._journal.forget_document()
