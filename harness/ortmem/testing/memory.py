"""The `memory` fixture: measures a test's own Playwright page."""

import inspect
from collections.abc import Callable, Coroutine, Sequence
from contextlib import AsyncExitStack, suppress
from typing import Any, TypeVar

import pandas as pd
import pytest
from playwright import async_api, sync_api

from ortmem.analysis import frames
from ortmem.jobs.watch import SAMPLE, Watch
from ortmem.measure.engines.chromium import find
from ortmem.measure.engines.chromium.browser import Browser
from ortmem.measure.engines.chromium.cdp import through_playwright
from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.bridge import Bridge, twin
from ortmem.measure.targets.application.page import AppPage
from ortmem.schema.app_trial import DialogAnswer
from ortmem.storage import summary
from ortmem.testing.checks import Checks, Sizes, failing_without_traceback
from ortmem.util.errors import InputError

T = TypeVar("T")


def offer_browser(browser_type: Any, launch_args: dict[str, Any]) -> None:
    """Give pytest-playwright the browser of ORTMEM_BROWSER; or the system's, if it has none of its own."""
    if browser_type.name == "chromium" and not launch_args.keys() & {"executable_path", "channel"}:
        with failing_without_traceback():
            if find.named_browser(None) or not _has_its_own(browser_type):
                launch_args["executable_path"] = find.first_that_starts(browser_type)


def _has_its_own(browser_type: sync_api.BrowserType) -> bool:
    """Playwright launches a headless shell, which `ortmem setup` leaves out, and it does not say where that is."""
    try:
        browser_type.launch().close()
    except sync_api.Error:
        return False
    return True


class Watches:
    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self._memories: dict[sync_api.Page, Memory] = {}

    def start(self, page: object) -> None:
        if isinstance(page, sync_api.Page) and page not in self._memories:
            browser = page.context.browser
            if browser and browser.browser_type.name == "chromium":
                self._memories[page] = Memory(page, browser, self._checks)

    def memory_of(self, page: object) -> "Memory":
        if not isinstance(page, sync_api.Page):
            pytest.fail("ortmem measures the synchronous `page` of pytest-playwright.", pytrace=False)
        self.start(page)
        if page not in self._memories:
            pytest.skip("ortmem measures memory only in Chromium")
        return self._memories[page]

    def close(self) -> None:
        for memory in self._memories.values():
            memory._close()


class Memory:
    """The memory of a page, its frames and its workers."""

    def __init__(self, page: sync_api.Page, browser: sync_api.Browser, checks: Checks) -> None:
        self._page, self._checks, self._bridge = page, checks, Bridge()
        self._browser = self._run(_join(browser))
        self._watched = self._run(AppPage.watch(self._browser, page))
        # The test's Playwright lets a popup start once its init scripts are in, so the probe has to be an init script.
        page.context.add_init_script(self._watched.tab.realms.probe_script())
        self._watch = Watch(self._watched, checks.name, lambda: page.url)

    @property
    def samples(self) -> pd.DataFrame:
        """All so far, with a row for each sample, source and meter: step, phase, time, source, meter, value."""
        return pd.DataFrame(frames.rows(self._watch.samples), columns=frames.COLUMNS).astype(frames.TYPES)

    def sample(self, phase: str = SAMPLE) -> dict[str, int]:
        """Wait until the application is at rest, and read it. A meter that cannot be read is absent."""
        __tracebackhide__ = True
        return self._run(self._watch.sample(phase))

    def assert_no_leak(
        self,
        action: Callable[..., object],
        *,
        check: str | None = None,
        steps: int | None = None,
        warmup: int | None = None,
        allow: Sizes | None = None,
        accept: str | Sequence[str] = (),
        meters: Sequence[str] = (),
        explain: bool = True,
        dialog: DialogAnswer | None = None,
        ignore_errors: Sequence[str] = (),
        timeout: float | None = None,
        time_limit: float | None = None,
    ) -> dict[str, Any]:
        """Repeat `action`, which takes nothing or the page, and fail unless the verdict is clean.

        `check` names one in ortmem.toml, whose steps, budgets and accepted causes then apply.
        `accept` has the ids of causes that are meant, `allow` the most per step that a meter is known to leak, and
        `meters` the only ones to judge.
        With `explain`, a leak is traced to its line in a few more steps. `dialog` answers the page's questions,
        `ignore_errors` has patterns of harmless errors and failed loads, and `time_limit` is in seconds.
        `timeout` is the seconds for which the work that an action sets going is waited for.
        Returns the result as `summary.json` has it.
        """
        __tracebackhide__ = True
        with failing_without_traceback():
            arguments = _arguments(action, self._page)
            stepping = {"check": check, "steps": steps, "warmup": warmup, "time_limit": time_limit, "explain": explain}
            stepping |= {"timeout": timeout}
            judging = {"allow": self._checks.allowances(allow), "meters": meters, "ignore_errors": ignore_errors}
            trial = self._watch.leak_trial({**stepping, **judging, "dialog": dialog, "accept": accept})
        failures = []

        def act() -> None:
            __tracebackhide__ = True
            try:
                action(*arguments)
            except Exception as error:
                failures.append((error, error.__traceback__))
                raise

        try:
            with failing_without_traceback(InputError):
                outcome = self._run(self._watch.check_leaks(trial, lambda: self._bridge.call(act)))
        except Exception:
            if failures:  # the action's own error, without the frames of the machinery between
                raise failures[0][0].with_traceback(failures[0][1]) from None
            raise
        self._checks.conclude(outcome)
        return summary.result(outcome.record)

    def assert_peak(self, **budgets: int | str) -> None:
        """Take a sample, and fail if a meter has passed its size at any time, or could not be read."""
        __tracebackhide__ = True
        with failing_without_traceback():
            outcome = self._run(self._watch.check_peaks(budgets or self._checks.budgets(None)))
        self._checks.conclude(outcome)

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        __tracebackhide__ = True
        with failing_without_traceback(EndedError):
            return self._bridge.run(self._page, work)

    def _close(self) -> None:
        with suppress(sync_api.Error):
            self._run(self._watched.close())
            self._run(self._browser.close())


async def _join(running: sync_api.Browser) -> Browser:
    async with AsyncExitStack() as stack:
        browser = await Browser.join(await through_playwright(twin(async_api.Browser, running), stack), stack)
    browser.has_other_playwright = True
    return browser


def _arguments(action: Callable[..., object], page: sync_api.Page) -> list[sync_api.Page]:
    if not callable(action) or inspect.iscoroutinefunction(action):
        raise InputError('assert_no_leak takes a plain function to repeat, such as lambda: page.click("#run").')
    try:
        inspect.signature(action).bind()
    except TypeError:
        return [page]
    except ValueError:  # it has no signature to ask
        pass
    return []
