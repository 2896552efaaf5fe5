"""An application as a target: loaded in a browser context of its own, while an action is repeated."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import urlsplit

from playwright import async_api, sync_api

from ortmem.inputs.application import read_storage_state
from ortmem.measure.collectors import Collecting
from ortmem.measure.engines.chromium.browser import Browser
from ortmem.measure.engines.chromium.cdp import playwright_cause
from ortmem.measure.engines.chromium.engine import ChromiumEngine
from ortmem.measure.engines.chromium.proxy import Proxy
from ortmem.measure.server import static_folder
from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application import extension, requests
from ortmem.measure.targets.application.actions import ActionFile, ticking
from ortmem.measure.targets.application.bridge import Bridge, twin
from ortmem.measure.targets.application.gestures import Gestures
from ortmem.measure.targets.application.inventory import KEEP_MODELS
from ortmem.measure.targets.application.page import AppPage
from ortmem.measure.targets.application.playwright_controls import PlaywrightControls
from ortmem.measure.targets.application.rewriting import rewriting_wasm
from ortmem.measure.targets.application.stepper import Script
from ortmem.measure.targets.application.substitute import replaced_files, substitute_signals
from ortmem.measure.targets.application.waiting import Pace
from ortmem.schema.app_trial import AppTrial
from ortmem.util import urls
from ortmem.util.background import LoopThread
from ortmem.util.errors import InputError, UnavailableError

T = TypeVar("T")
_CLOSE_TIMEOUT_S = 5


class AppTarget:
    """Opens an application in Chromium.

    An action for Playwright's synchronous API gets its own thread and Playwright.
    """

    def __init__(self, trial: AppTrial, engine: ChromiumEngine, max_memory: int) -> None:
        self.trial, self._max_memory = trial, max_memory
        self._action = ActionFile.load(Path(trial.app.action_path)) if trial.app.action_path else None
        self._is_sync = self._action is not None and not self._action.is_async
        self._bridge, self._engine = Bridge(), engine
        self.watched: AppPage | None = None
        """The page that was opened last."""

    async def host(self, work: Coroutine[Any, Any, T]) -> T:
        return await LoopThread(work, self._run_beside_sync_playwright).result() if self._is_sync else await work

    def _run_beside_sync_playwright(self, work: Coroutine[Any, Any, T]) -> T:

        try:
            playwright = sync_api.sync_playwright().start()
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
    async def open(self, unprobed: Pace | None = None, more_signals: Sequence[str] = ()) -> AsyncIterator[AppPage]:
        """Open the application.

        With `unprobed`, for the control experiment, it gets no probe and steps at that pace.
        """

        def refused(path: str, why: str) -> None:
            watched.tab.realms.facts.setdefault("not_served", f"{path}: {why}")

        app = self.trial.app
        if app.built and app.built.failure:
            raise EndedError.by("error", app.built.failure)
        # Load the action afresh, since it may keep state such as a count of its steps.
        if self._action and self.watched:
            self._action = ActionFile.load(self._action.path)
        timeout = unprobed.timeout(self.trial.timeout) if unprobed else self.trial.timeout
        async with AsyncExitStack() as stack:
            url = app.url or app.address
            if app.entry_path and not app.is_extension:
                url = await stack.enter_async_context(
                    static_folder.serving(app, refused, replaced_files(app.substitute))
                )
            browser, page = await (
                self._in_their_browser(stack, url) if app.attach_url else self._in_a_new_context(stack, url)
            )
            page.set_default_timeout(1000 * min(30, self.trial.timeout))
            signals = [*Collecting(self.trial).first_signals, *([KEEP_MODELS] if self.trial.models_folder else [])]
            signals += [
                *substitute_signals(app.substitute),
                *more_signals,
                *([extension.SIGNAL] if app.is_extension else []),
            ]
            max_memory = None if app.attach_url else self._max_memory
            watched = await AppPage.watch(browser, page, max_memory, [] if unprobed else signals, unprobed=unprobed)
            stack.push_async_callback(watched.close)
            if self.trial.instrument and not unprobed:
                await stack.enter_async_context(rewriting_wasm(await browser.own_session(), watched.tab.realms.facts))
            origin = await extension.load(app, watched.tab, stack) if app.is_extension else url
            url = extension.first_page(app, origin) if app.is_extension else url
            self.watched = watched
            watched.tab.realms.facts |= {"folder_host": urlsplit(origin).netloc} if app.entry_path else {}
            watched.environment |= {} if app.attach_url else {"sandbox": browser.is_sandboxed}
            watched.inventory_taker.save_to = Path(self.trial.models_folder) if self.trial.models_folder else None
            watched.follow(self._script(page, watched, url, timeout))
            watched.inventory_taker.may_take_snapshots = not (self.trial.budgets and watched.has_teardown)
            yield watched

    async def _in_a_new_context(self, stack: AsyncExitStack, url: str) -> tuple[Browser, Any]:
        app = self.trial.app
        # Use the sandbox, since the application may be untrusted. But a sandboxed browser cannot read the files for a
        # fake microphone or camera.
        sandbox = not (app.microphone_path or app.camera_path)
        stack.push_async_callback(self._leave)
        browser, chromium = await asyncio.gather(
            self._engine.browser_for("webgpu", sandbox=sandbox, more=app.launch_args, with_extensions=app.is_extension),
            self._engine.playwrights(),
        )
        connected = await stack.enter_async_context(browser.with_playwright(chromium, keeps_bodies=bool(self._action)))
        if app.is_extension:  # it runs only in the profile's own context
            return browser, await self._bridge.call(self._in_the_actions_api(connected).contexts[0].new_page)
        options = {
            "base_url": url,
            "proxy": await Proxy.from_environment().for_playwright(stack),
            "permissions": [name for name, given in (("microphone", app.microphone), ("camera", app.camera)) if given],
            "storage_state": read_storage_state(Path(app.storage_state_path)) if app.storage_state_path else None,
        }
        try:
            context = await self._bridge.call(self._in_the_actions_api(connected).new_context, **options)
        except async_api.Error as error:
            if not app.storage_state_path:
                raise
            cause = playwright_cause(error)
            raise InputError(f"The browser refused {app.storage_state_path}: {cause}. Save it again.") from error
        stack.push_async_callback(_quietly, twin(async_api.BrowserContext, context).close)
        return browser, await self._bridge.call(context.new_page)

    async def _leave(self) -> None:
        """Close the browser if this trial could affect the next one. Otherwise the next trial reuses it."""
        is_marked = self._is_sync or self.trial.instrument or self.trial.app.is_extension
        if not self.watched or self.watched.tab.spoils_its_browser or is_marked:
            await self._engine.close_browser()

    async def _in_their_browser(self, stack: AsyncExitStack, url: str) -> tuple[Browser, Any]:
        """A new tab with the user's logins. Electron opens none, so there it is the window that shows the address."""
        attaching = self._engine.attached(self.trial.app.attach_url or "", keeps_bodies=bool(self._action))
        browser, connected = await stack.enter_async_context(attaching)
        context = self._in_the_actions_api(connected).contexts[0]
        try:
            page = await self._bridge.call(context.new_page)
            stack.push_async_callback(_close_with_popups, twin(async_api.Page, page))
        except async_api.Error as error:
            page = next((each for each in context.pages if each.url.startswith(url)), None)
            if page is None:
                shown = ", ".join(each.url for each in context.pages)
                raise InputError(f"That browser opens no new tab, so name one that it has: {shown}.") from error
            stack.push_async_callback(_quietly, twin(async_api.Page, page).goto, page.url)
        return browser, page

    def _in_the_actions_api(self, browser: async_api.Browser) -> Any:
        """Return the browser in the action's API, since every object that it creates belongs to the same API."""
        return twin(sync_api.Browser, browser) if self._is_sync else browser

    def _script(self, page: Any, watched: AppPage, url: str, patience: float) -> Script:
        """`patience` is the seconds to wait for a selector."""
        app, action = self.trial.app, self._action
        gestures = Gestures(PlaywrightControls(page, watched), watched, app.step, app.wait_for, patience)

        async def setup() -> None:
            watched.inventory_taker.begin(is_empty=page.url == "about:blank")
            await self._load(page, url)
            if action:
                await action.perform("setup", self._bridge, page)
            elif not app.step:
                await gestures.step(0)

        script = Script(
            app, ticking(app.interval) if app.interval else gestures.step, setup, timeout=self.trial.timeout
        )
        if action:
            script = replace(script, step=lambda _: action.perform("step", self._bridge, page))
        if action and "teardown" in action.functions:
            script = replace(script, teardown=partial(action.perform, "teardown", self._bridge, page))
        return script

    async def _load(self, page: Any, url: str) -> None:
        shown, timeout = urls.redact(url) if urls.is_url(url) else self.trial.app.address, self.trial.timeout
        try:
            response = await self._bridge.call(page.goto, url, timeout=1000 * timeout)
            problem = (
                response and not response.ok and f"the server {requests.answer(response.status, response.status_text)}"
            )
        except async_api.TimeoutError:
            problem = f"it had not finished after {timeout:g} s. If it is only slow, raise --timeout"
        except async_api.Error as error:
            problem = playwright_cause(error).partition(" at http")[0]
        if problem:
            text = f"{shown} did not load: {problem}. Check the address, and that its server is running."
            raise EndedError.by("error", text)


async def _close_with_popups(page: async_api.Page) -> None:
    for popup in [each for each in page.context.pages if await each.opener() == page]:
        await _close_with_popups(popup)
    await _quietly(page.close)


async def _quietly(call: Callable[..., Awaitable[object]], *arguments: object) -> None:
    with suppress(async_api.Error, TimeoutError):
        async with asyncio.timeout(_CLOSE_TIMEOUT_S):
            await call(*arguments)
