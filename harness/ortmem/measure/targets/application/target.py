"""An application as a target: loaded in a browser of its own, while an action is repeated."""

from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from playwright import async_api

from ortmem.measure.engines.chromium.engine import ChromiumEngine
from ortmem.measure.engines.chromium.proxy import Proxy
from ortmem.measure.subject import EndedError, Subject
from ortmem.measure.targets.application.actions import ActionFile, Clicks, ticking
from ortmem.measure.targets.application.bridge import Bridge, twin
from ortmem.measure.targets.application.page import REST_S, AppPage, Script
from ortmem.measure.targets.target import Resources, Target
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.record import Ending
from ortmem.util import urls
from ortmem.util.background import in_other_loop
from ortmem.util.errors import UnavailableError

T = TypeVar("T")


class AppTarget(Target[AppTrial]):
    """An action that is written for Playwright's synchronous API gets a thread and a Playwright of its own."""

    trial_type = AppTrial

    def __init__(self, trial: AppTrial, resources: Resources) -> None:
        super().__init__(trial, resources)
        self._action = ActionFile.load(Path(trial.app.action_path)) if trial.app.action_path else None
        self._is_sync = self._action is not None and not self._action.is_async
        self._bridge, self._engine = Bridge(), resources.engine

    async def host(self, work: Coroutine[Any, Any, T]) -> T:
        return await in_other_loop(work, self._run_beside_sync_playwright) if self._is_sync else await work

    def _run_beside_sync_playwright(self, work: Coroutine[Any, Any, T]) -> T:
        from playwright.sync_api import sync_playwright

        try:
            playwright = sync_playwright().start()
        except NotImplementedError as error:  # a notebook on Windows has loops that cannot start a process
            raise UnavailableError(
                "Playwright's synchronous API cannot start here. Use async def in the action."
            ) from error
        try:
            self._engine = ChromiumEngine(self._engine.program, twin(async_api.BrowserType, playwright.chromium))
            return self._bridge.run(playwright, work)
        finally:
            playwright.stop()

    @asynccontextmanager
    async def open(self) -> AsyncIterator[Subject]:
        from playwright import sync_api

        from ortmem.measure.server import static_folder

        app, call = self.trial.app, self._bridge.call
        async with AsyncExitStack() as stack:
            url = app.url or app.address
            if app.entry_path:
                url = await stack.enter_async_context(static_folder.serving(Path(app.entry_path), isolate=app.isolated))
            # An application may be anybody's.
            browser = await self._engine.browser_for("webgpu", calm=False, sandbox=True)
            stack.push_async_callback(self._engine.close_browser)
            # Whatever a page hands out is of the API that made it.
            own = twin(sync_api.Browser, browser.playwright) if self._is_sync else browser.playwright
            page = await call((await call(own.new_context, proxy=Proxy.from_environment().for_playwright)).new_page)
            page.set_default_timeout(1000 * min(30, self.trial.timeout))
            watched = await AppPage.watch(browser, page, self.resources.max_memory)
            stack.callback(watched.tab.close)
            watched.environment["sandbox"] = browser.is_sandboxed
            watched.follow(self._script(page, watched, url))
            yield watched

    def _script(self, page: Any, watched: AppPage, url: str) -> Script:
        app, action = self.trial.app, self._action
        clicks = Clicks(page, app.clicks, app.wait_for, self.trial.timeout, watched.errors, watched.console_errors)

        async def setup() -> None:
            await self._load(page, url)
            if action:
                await action.perform("setup", self._bridge, page)
            elif not app.clicks:
                await clicks.step(0)

        if action:
            script = Script(lambda _: action.perform("step", self._bridge, page), setup)
            teardown = partial(action.perform, "teardown", self._bridge, page)
            return replace(script, teardown=teardown) if "teardown" in action.functions else script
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
