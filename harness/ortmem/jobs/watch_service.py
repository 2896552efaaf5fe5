"""A `Watch` for another program, which drives the page. `packages/playwright/client.js` is the other end.

Each line is one JSON value. The program asks with a `method`, and gets `{"answer": ...}` or `{"error": ...}`.
During a leak check it gets `{"step": true}` for each step, and answers `{}` when that has ended, or `{"failed": true}`.
"""

import json
from contextlib import aclosing
from pathlib import Path
from typing import Any, BinaryIO

from playwright.async_api import Browser, Page

from ortmem.jobs.session import writing
from ortmem.jobs.watch import Outcome, Watch
from ortmem.measure.engines.chromium.browser import target_id_of
from ortmem.measure.engines.chromium.engine import ChromiumEngine
from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.page import AppPage
from ortmem.storage import summary
from ortmem.storage.store import REPORT_FILE
from ortmem.util.background import in_thread
from ortmem.util.errors import OrtmemError, UnavailableError
from ortmem.util.text import printable


class _StepFailedError(Exception):
    """A step failed in the other program, which has the error and reports it itself."""


class _Lines:
    def __init__(self, incoming: BinaryIO, outgoing: BinaryIO) -> None:
        self._incoming, self._outgoing = incoming, outgoing

    def send(self, **message: object) -> None:
        self._outgoing.write(f"{json.dumps(message)}\n".encode())
        self._outgoing.flush()

    async def receive(self) -> dict[str, Any] | None:
        return json.loads(await in_thread(self._incoming.readline) or "null")  # type: ignore[no-any-return]

    async def step(self) -> None:
        self.send(step=True)
        if await self.receive() != {}:
            raise _StepFailedError


async def serve(address: str, target_id: str, name: str, incoming: BinaryIO, outgoing: BinaryIO) -> None:
    """Answer requests until the input ends.

    The first answer is sent once the probe is in the page. It has the probe's script, for use in popups.
    """
    lines = _Lines(incoming, outgoing)
    async with aclosing(ChromiumEngine(None)) as engine, engine.attached(address) as (browser, connected):
        browser.has_other_playwright = True
        page = await _page(connected, target_id)
        watched = await AppPage.watch(browser, page, answers=False)
        watch = Watch(watched, name, lambda: page.url)
        lines.send(answer=watched.tab.realms.probe_script())
        while request := await lines.receive():
            try:
                lines.send(answer=await _answer(watch, request, lines))
            except (OrtmemError, EndedError, _StepFailedError) as error:
                lines.send(error=printable(str(error)))
        await watched.close()


async def _page(browser: Browser, target_id: str) -> Page:
    for page in (page for context in browser.contexts for page in context.pages):
        if await target_id_of(page.context, page) == target_id:
            return page
    raise UnavailableError("The test's page is not in the browser at that port. Run the test again.")


async def _answer(watch: Watch, request: dict[str, Any], lines: _Lines) -> object:
    if request["method"] == "sample":
        return await watch.sample(request["phase"])
    if request["method"] == "peak":
        return _store_and_report(await watch.check_peaks(request["budgets"]), request["out"])
    trial = watch.leak_trial(
        request | {"ignore_errors": request.get("ignoreErrors"), "time_limit": request.get("timeLimit")}
    )
    return _store_and_report(await watch.check_leaks(trial, lines.step), request["out"])


def _store_and_report(outcome: Outcome, out: str) -> dict[str, object]:
    with writing(Path(out), "pytest", None) as store:
        store.add(outcome.record)
    failure = outcome.message if outcome.problems else None
    return {"failure": failure, "report": str(store.folder / REPORT_FILE), "result": summary.result(outcome.record)}
