"""Finds and uses a page's controls through Playwright."""

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Locator, Page

from ortmem.measure.targets.application.actions import one_line
from ortmem.measure.targets.application.gestures import WAIT_FOR, ControlState
from ortmem.measure.targets.application.page import AppPage
from ortmem.schema.app_trial import Gesture
from ortmem.util.errors import InputError

_FILE_FIELD = "xpath=self::input[@type='file'] | self::label[.//input[@type='file'] or @for=//input[@type='file']/@id]"
"""This is a selector because selectors run isolated from the page's scripts, while `evaluate` does not."""
_ENABLED_MS = 250


class PlaywrightControls:
    def __init__(self, page: Page, watched: AppPage) -> None:
        self._page, self._watched = page, watched
        self._found: dict[str, Locator] = {}

    async def find(self, kind: str, selector: str) -> ControlState:
        for frame in self._page.frames:
            matches = frame.locator(selector)
            matches = matches if kind == "upload" else matches.locator("visible=true")  # a file's field is often hidden
            try:
                if await matches.count():
                    self._found[kind] = matches.first
                    return "ready" if kind == WAIT_FOR or await _is_enabled(matches.first) else "disabled"
            except PlaywrightError as error:
                if "selector" in error.message:  # any other error comes from a frame that has just gone
                    raise InputError(f'--{kind} "{selector}" is not a selector: {one_line(error)}') from error
        return "missing"

    async def perform(self, gesture: Gesture, step: int, timeout: float) -> bool:
        if self._watched.has_popup:  # behind a popup, the page would get only one frame a second
            await self._page.bring_to_front()
        try:
            await self._perform(gesture, self._found[gesture.kind], step, max(1, 1000 * timeout))
        except PlaywrightError as error:
            if "is not an" in error.message:
                return False
            raise TimeoutError(one_line(error)) from error
        return True

    async def _perform(self, gesture: Gesture, target: Locator, step: int, timeout_ms: float) -> None:
        if gesture.kind == "click":
            await target.click(timeout=timeout_ms)
        elif gesture.kind == "fill":
            await target.fill(gesture.text_in(step), timeout=timeout_ms)
        elif await target.locator(_FILE_FIELD).count():
            await target.set_input_files(str(gesture.path), timeout=timeout_ms)
        else:
            async with self._page.expect_file_chooser(timeout=timeout_ms) as opening:
                await target.click(timeout=timeout_ms)
            chooser = await opening.value
            await chooser.set_files(str(gesture.path), timeout=timeout_ms)
            await chooser.element.dispose()


async def _is_enabled(control: Locator) -> bool:
    try:
        return await control.is_enabled(timeout=_ENABLED_MS)
    except PlaywrightError:  # The control has gone or the page is busy. The click waits in both cases.
        return True
