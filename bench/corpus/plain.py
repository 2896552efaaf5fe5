"""Takes a page's steps in a plain browser, with nothing of ortmem's in it."""

import json
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from playwright.sync_api import Page, sync_playwright

from bench.common import served
from bench.corpus.build import site_of
from bench.corpus.packages import Form, Package
from ortmem.measure.engines.chromium.find import first_that_starts
from ortmem.measure.engines.chromium.flags import flags_for

TIMEOUT_S = 60

_WAIT_UNTIL_ENABLED = """(milliseconds) => new Promise((resolve, reject) => {
  const button = document.querySelector("#go");
  if (!button.disabled) return resolve();
  const timer = setTimeout(() => reject(new Error("The button stayed disabled.")), milliseconds);
  new MutationObserver((_, observer) => {
    observer.disconnect();
    clearTimeout(timer);
    resolve();
  }).observe(button, { attributeFilter: ["disabled"] });
})"""
_CLICK_IN_A_LOOP = """async (count) => {
  const button = document.querySelector("#go");
  while (count--) {
    button.click();
    do await new Promise((resolve) => setTimeout(resolve, 5));
    while (button.disabled);
  }
  await new Promise((resolve) => setTimeout(resolve, 500));  // for what the last step left to a timer
}"""


class PageError(Exception):
    """The page does not work even without ortmem."""


class BareRun(NamedTuple):
    answers: list[int]
    seconds: list[float]
    """From the start of Playwright to the end of each step."""


@contextmanager
def address_of(package: Package, form: Form) -> Iterator[str]:
    with served(site_of(package), isolate=package.isolate) as url:
        yield url + ("?leak" if form == "leaking" else "")


class PlainTab:
    def __init__(self, page: Page) -> None:
        self.page = page
        self._errors: list[str] = []
        page.on("pageerror", lambda error: self._errors.append(str(error)))
        page.on("crash", lambda _: page.close())  # or a CDP call would wait for ever

    def load(self, url: str) -> None:
        self.page.goto(url)
        self._wait()

    def step(self) -> None:
        self.page.click("#go")
        self._wait()

    def steps_by_script(self, count: int) -> None:
        """Playwright's own click runs much code in the page, which would show in its heap."""
        self.page.evaluate(_CLICK_IN_A_LOOP, count)
        self._wait()

    def _wait(self) -> None:
        try:
            if not self._errors:
                self.page.evaluate(_WAIT_UNTIL_ENABLED, 1000 * TIMEOUT_S)
        finally:
            if self._errors:  # these say more than a timeout does
                raise PageError(json.dumps(self._errors))


@contextmanager
def plain_tab(more_flags: Sequence[str] = ()) -> Iterator[PlainTab]:
    """The program and the flags are those that ortmem uses, so that only the measuring differs."""
    with sync_playwright() as playwright:
        program = first_that_starts(playwright.chromium)
        flags = flags_for("webgpu", more=more_flags)
        with playwright.chromium.launch(executable_path=program, args=flags) as browser:
            yield PlainTab(browser.new_page())


def bare_run(url: str, steps: int) -> BareRun:
    began, seconds = time.perf_counter(), []
    with plain_tab() as tab:
        tab.load(url)
        for _ in range(steps):
            tab.step()
            seconds.append(time.perf_counter() - began)
        return BareRun(tab.page.evaluate("corpus.answers()"), seconds)
