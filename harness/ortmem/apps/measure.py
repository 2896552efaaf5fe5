"""`ortmem app`: loads an application in a browser of its own, and repeats an action."""

import asyncio
from collections.abc import Coroutine, Sequence
from contextlib import AsyncExitStack, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from playwright import async_api, sync_api

from ortmem import urls
from ortmem.apps import folder
from ortmem.apps.actions import ActionFile, Clicks, ticking
from ortmem.apps.bridge import Bridge, twin
from ortmem.apps.page import REST_S, AppPage, Script
from ortmem.browser import system
from ortmem.browser.find import candidates
from ortmem.browser.launch import Browser, flags_for
from ortmem.browser.proxy import Proxy
from ortmem.errors import InputError, UnavailableError, choose
from ortmem.files import sha256
from ortmem.lab import safe_memory
from ortmem.meters import LEAK_METERS
from ortmem.progress import Progress
from ortmem.record import Ending
from ortmem.settings import Settings
from ortmem.store import Store
from ortmem.subject import EndedError
from ortmem.trial import DEFAULT_WARMUP, App, Trial

T = TypeVar("T")

DEFAULT_DURATION_S = 30.0
MAX_DURATION_S = 86400
_TIMEOUT_S = 60.0
_TICK_S, _LEAST_TICKS, _MOST_TICKS = 0.2, 20, 90
"""Measured steps of a watch. Over 80 let growth that keeps no time with them count as steady."""


class Job:
    """One application to measure. Bad input is refused as it is made, before a browser starts."""

    def __init__(
        self,
        address: str,
        settings: Settings,
        *,
        clicks: Sequence[str] = (),
        wait_for: str | None = None,
        action: Path | None = None,
        duration: float | None = None,
        meters: Sequence[str] = (),
        isolate: bool = False,
    ) -> None:
        if action and (clicks or wait_for):
            raise InputError("--action replaces --click and --wait-for. Do those in its step(page).")
        if duration is not None and (action or clicks):
            raise InputError("--duration is for watching with no action. Use --steps to repeat one more often.")
        if duration is not None and not 1 <= duration <= MAX_DURATION_S:
            raise InputError(f"--duration must be from 1 to {MAX_DURATION_S:,} seconds, not {duration:g}.")
        if isolate and urls.is_url(address):
            raise InputError("--isolate sets the headers of a folder's server. A URL's own server decides its headers.")
        self._address, self._isolate = address, isolate
        self._entry = None if urls.is_url(address) else folder.entry(address)
        self._action = action and ActionFile.load(action)
        self._bridge = Bridge()
        self._playwright: sync_api.Playwright | None = None
        fields: dict[str, Any] = {"timeout": _TIMEOUT_S, **settings.model_dump(exclude_defaults=True)}
        interval = None
        if not action and not clicks:
            seconds = duration or DEFAULT_DURATION_S
            steps = fields.setdefault("steps", max(_LEAST_TICKS, min(_MOST_TICKS, int(seconds / _TICK_S))))
            interval = seconds / (fields.get("warmup", DEFAULT_WARMUP) + steps)
        app = App(
            address=urls.redact(address) if self._entry is None else address,
            clicks=list(clicks),
            wait_for=wait_for,
            action=self._action and sha256(self._action.path),
            interval=interval,
            isolated=isolate,
        )
        judged = [choose("leak meter", meter.replace("-", "_"), LEAK_METERS) for meter in meters]
        self.trial = Trial.of_app("app", app, meters=judged, **fields)

    def runner(self, work: Coroutine[Any, Any, T]) -> T:
        """Stands for `asyncio.run`, with a loop on which an action can be synchronous."""
        with sync_api.sync_playwright() as self._playwright:
            return self._bridge.run(self._playwright, work)

    async def measure(self, program: str | None, store: Store, progress: Progress) -> None:
        """Measure it into a store. Call it under `runner`."""
        trial, call = self.trial, self._bridge.call
        assert self._playwright
        chromium = twin(async_api.BrowserType, self._playwright.chromium)
        programs = candidates(program, chromium.executable_path)
        progress.planned(1)
        progress.started(trial)
        async with AsyncExitStack() as stack:
            url = self._address
            if self._entry:
                url = await stack.enter_async_context(folder.serving(self._entry, isolate=self._isolate))
            browser, sandboxed = await _launch(chromium, programs)
            stack.push_async_callback(browser.close)
            # Whatever a page hands out is of the API that made it.
            is_sync = self._action and not self._action.is_async
            own = twin(sync_api.Browser, browser.playwright) if is_sync else browser.playwright
            page = await call((await call(own.new_context, proxy=Proxy.of_environment().for_playwright)).new_page)
            page.set_default_timeout(1000 * min(30, trial.timeout))
            max_memory = trial.max_memory or safe_memory()
            watched = await AppPage.watch(browser, page, max_memory)
            stack.callback(watched.close)
            observed = await watched.measure(trial, self._script(page, watched, url), partial(progress.stepped, trial))
            record = watched.record(trial, observed, sandbox=sandboxed, max_memory=max_memory)
        store.add(record)
        progress.finished(trial, record)
        if record.is_interrupted:
            raise asyncio.CancelledError

    def _script(self, page: Any, watched: AppPage, url: str) -> Script:
        app, action, timeout = self.trial.app, self._action, self.trial.timeout
        assert app
        clicks = Clicks(page, app.clicks, app.wait_for, timeout, watched.errors, watched.console_errors)

        async def setup() -> None:
            await self._load(page, url)
            if action:
                await action.perform("setup", self._bridge, page)
            elif not app.clicks:
                await clicks.step(0)

        if action:
            teardown = partial(action.perform, "teardown", self._bridge, page)
            return Script(lambda _: action.perform("step", self._bridge, page), setup, teardown)
        if app.interval:
            return Script(ticking(app.interval), setup, rest=min(REST_S, app.interval / 2))
        return Script(clicks.step, setup)

    async def _load(self, page: Any, url: str) -> None:
        shown, timeout = urls.redact(url), self.trial.timeout
        try:
            response = await self._bridge.call(page.goto, url, timeout=1000 * timeout)
            problem = f"the server answered {response.status}" if response and not response.ok else None
        except async_api.TimeoutError:
            problem = f"it had not finished after {timeout:g} s. If it is only slow, raise --timeout"
        except async_api.Error as error:
            problem = error.message.partition("\n")[0].removeprefix("Page.goto: ").partition(" at http")[0]
        if problem:
            text = f"{shown} did not load: {problem}. Check the address, and that its server is running."
            raise EndedError(Ending(cause="error", text=text))


async def _launch(chromium: async_api.BrowserType, programs: Sequence[str]) -> tuple[Browser, bool]:
    """An application may be anybody's, so the sandbox is on wherever it starts. It never does for root."""
    if not system.is_root():
        with suppress(UnavailableError):
            return await Browser.launch(chromium, programs, flags_for("webgpu"), sandbox=True), True
    return await Browser.launch(chromium, programs, flags_for("webgpu")), False
