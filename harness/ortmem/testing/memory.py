"""The `memory` fixture: measures a test's own Playwright page."""

import inspect
import time
from collections.abc import Callable, Coroutine, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import pandas as pd
import pytest
from playwright import async_api, sync_api

from ortmem.analysis import frames
from ortmem.analysis.verdict import make_record
from ortmem.inputs.settings import Settings
from ortmem.measure.engines.chromium import find
from ortmem.measure.engines.chromium.launch import Browser
from ortmem.measure.observer import observe
from ortmem.measure.runner import here_and_now, safe_memory
from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.bridge import Bridge, twin
from ortmem.measure.targets.application.page import AppPage, Script
from ortmem.reports import tables
from ortmem.schema.app_trial import App, AppTrial
from ortmem.schema.meters import format_value, leak_meters
from ortmem.schema.meters.wasm import OPAQUE, WALK_METERS
from ortmem.schema.record import BEFORE_STEPS, STEP, Observed, Record, Sample
from ortmem.schema.trial import Expectation, Trial
from ortmem.storage import summary
from ortmem.testing.checks import Checks, Sizes, failing_without_traceback
from ortmem.util import urls
from ortmem.util.errors import InputError, choose

T = TypeVar("T")

_SAMPLE = "sample"


def offer_browser(browser_type: Any, launch_args: dict[str, Any]) -> None:
    """Give pytest-playwright the browser of ORTMEM_BROWSER; or the system's, if it has none of its own."""
    if browser_type.name == "chromium" and not launch_args.keys() & {"executable_path", "channel"}:
        with failing_without_traceback():
            if find.named_browser(None) or not Path(browser_type.executable_path).exists():
                launch_args["executable_path"] = find.first_that_starts(browser_type)


class Watches:
    """The pages that one test measures."""

    def __init__(self, checks: Checks) -> None:
        self._checks = checks
        self._memories: dict[sync_api.Page, Memory] = {}

    def start(self, page: object) -> None:
        """Put the probe into a page, if it is one that can be measured."""
        if isinstance(page, sync_api.Page) and page not in self._memories:
            browser = page.context.browser
            if browser and browser.browser_type.name == "chromium":
                self._memories[page] = Memory(page, browser, self._checks)

    def memory_of(self, page: object) -> "Memory":
        """A page's fixture."""
        if not isinstance(page, sync_api.Page):
            pytest.fail("ortmem measures the synchronous `page` of pytest-playwright.", pytrace=False)
        self.start(page)
        if page not in self._memories:
            pytest.skip("ortmem measures memory only in Chromium")
        return self._memories[page]

    def close(self) -> None:
        """Leave the pages as they were found."""
        for memory in self._memories.values():
            memory._close()


class Memory:
    """The memory of a page, its frames and its workers."""

    def __init__(self, page: sync_api.Page, browser: sync_api.Browser, checks: Checks) -> None:
        self._page, self._checks, self._bridge = page, checks, Bridge()
        self._samples: list[Sample] = []
        self._began = time.monotonic()
        self._browser = self._run(Browser.join(twin(async_api.Browser, browser)))
        self._watched = self._run(AppPage.watch(self._browser, page))

    @property
    def samples(self) -> pd.DataFrame:
        """All so far, with a row for each sample, source and meter: step, phase, time, source, meter, value."""
        return tables.long_frame(self._samples)

    def sample(self, phase: str = _SAMPLE) -> dict[str, int]:
        """Wait until the application is at rest, and read it. A meter that cannot be read is absent."""
        __tracebackhide__ = True

        async def read() -> Sample:
            await self._watched.settle()
            reading = await self._watched.read()
            return Sample(step=BEFORE_STEPS, phase=str(phase), time=self._now(), **dict(reading))

        self._samples.append(self._run(read()))
        return frames.at_rest(self._samples[-1])

    def assert_no_leak(
        self,
        action: Callable[..., object],
        *,
        steps: int | None = None,
        warmup: int | None = None,
        allow: Sizes | None = None,
        meters: Sequence[str] = (),
        explain: bool = True,
    ) -> dict[str, Any]:
        """Repeat `action`, which takes nothing or the page, and fail unless the verdict is clean.

        `allow` gives the most per step that a meter is known to leak, and `meters` names the only ones to judge.
        With `explain`, a leak is traced to its line in a few more steps. Returns the result as `summary.json` has it.
        """
        __tracebackhide__ = True
        with failing_without_traceback():
            arguments = _arguments(action, self._page)
            settings = Settings.parse({"steps": steps, "warmup": warmup}).model_dump(exclude_defaults=True)
            expect = Expectation(at_most=self._checks.allowances(allow))
            named = [meters] if isinstance(meters, str) else meters
            judged = [choose("leak meter", meter, leak_meters("browser")) for meter in named]
        # Playwright's own timeouts, and the test's, are the limit.
        trial = self._trial(expect=expect, meters=judged, timeout=86400, explains=explain, **settings)
        began, failures = self._now(), []

        def act() -> None:
            __tracebackhide__ = True
            try:
                action(*arguments)
            except Exception as error:
                failures.append((error, error.__traceback__))
                raise

        self._watched.follow(Script(lambda _: self._bridge.call(act)))
        try:
            observed, environment = self._run(observe(self._watched, trial, max_memory=safe_memory()))
        except Exception:
            if failures:  # the action's own error, without the frames of the machinery between
                raise failures[0][0].with_traceback(failures[0][1]) from None
            raise
        self._samples += [each.model_copy(update={"time": round(began + each.time, 4)}) for each in observed.samples]
        record = make_record(trial, observed, here_and_now() | environment)
        self._checks.conclude_verdict(record)
        return summary.result(record)

    def assert_peak(self, **budgets: int | str) -> None:
        """Take a sample, and fail if a meter has passed its size at any time, or could not be read."""
        __tracebackhide__ = True
        with failing_without_traceback():
            limits = Settings.parse({"budgets": budgets or self._checks.budgets(None)}).budgets
            if not limits:
                raise InputError('assert_peak needs a meter and a size, as in wasm_size="256 MiB".')
        self.sample()
        # The steps of separate checks are no series, so none of them is taken for one.
        samples = [
            each.model_copy(update={"step": BEFORE_STEPS, "phase": _SAMPLE if each.phase == STEP else each.phase})
            for each in self._samples
        ]
        notes = self._run(self._watched.notes())
        observed = Observed(samples=samples, facts=notes.facts, sources=notes.sources, wasm_max=notes.wasm_max)
        record = make_record(self._trial(budgets=limits), observed, here_and_now() | notes.environment)
        peaks = [f"{m} {format_value(m, record.result.peak[m])}" for m in limits if m in record.result.peak]
        self._checks.conclude(record, _against(record), f"peak {', '.join(peaks) or 'not measured'}")

    def _trial(self, **fields: Any) -> Trial:
        url = self._page.url
        app = App(address=urls.redact(url) if urls.is_url(url) else url[:80])
        return AppTrial(scenario=self._checks.name, app=app, **fields)

    def _now(self) -> float:
        return round(time.monotonic() - self._began, 4)

    def _run(self, work: Coroutine[Any, Any, T]) -> T:
        __tracebackhide__ = True
        try:
            return self._bridge.run(self._page, work)
        except EndedError as ended:
            raise pytest.fail.Exception(f"ortmem: {ended}", pytrace=False) from None

    def _close(self) -> None:
        self._watched.tab.close()
        with suppress(sync_api.Error):
            self._run(self._browser.leave())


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


def _against(record: Record) -> list[str]:
    """How a record's peaks fail its budgets."""
    result = record.result
    unmeasured = dict.fromkeys(WALK_METERS, OPAQUE) if "wasm_opaque" in result.peak else {}
    unmeasured |= result.unmeasured
    over = [each.sentence for each in result.finding_data if each.code == "over-budget"]
    return over + [f"{m} was not measured: {unmeasured[m]}." for m in record.trial.budgets if m in unmeasured]
