"""The step of `--click`, `--fill`, `--upload` and `--wait-for`."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NoReturn

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Locator, Page

from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.actions import NotReadyError, one_line
from ortmem.measure.targets.application.page import AppPage
from ortmem.schema.app_trial import Gesture, controls_in_words
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util.errors import InputError

_UPLOAD, _WAIT_FOR = "--upload", "--wait-for"
_FILE_FIELD = "xpath=self::input[@type='file'] | self::label[.//input[@type='file'] or @for=//input[@type='file']/@id]"
"""A selector runs apart from the page's scripts, as `evaluate` does not."""
_POLL_S = 0.01
_LOOK_S = 0.25
"""Between two looks at what the page is doing, while a selector is waited for."""
_DORMANT_S = 5
"""A page with no request, timer or task for so long is not going to enable a control, or get over a failure."""


@dataclass(frozen=True)
class Clicks:
    page: Page
    watched: AppPage
    gestures: Sequence[Gesture]
    wait_for: str | None
    timeout: float

    async def step(self, index: int) -> None:
        """In the first step, a selector that never matches is the user's slip. In a later one, the page hangs."""
        deadline, was_visible = time.monotonic() + self.timeout, False
        if self.gestures and self.watched.has_popup:  # behind that, the page would get one frame a second
            await self.page.bring_to_front()
        for number, gesture in enumerate(self.gestures):
            if number:  # a handler that is busy with the last click would ignore this one
                await self.watched.settle()
            target = await self._wait(f"--{gesture.kind}", gesture.selector, deadline, index)
            was_visible = bool(self.wait_for and await self._visible(_WAIT_FOR, self.wait_for))
            assert target
            try:
                await self._perform(gesture, target, index, max(1, 1000 * (deadline - time.monotonic())))
            except PlaywrightError as error:
                if "is not an" in error.message:
                    raise InputError(
                        f'--{gesture.kind} "{gesture.selector}" matches no field.{await self._controls()}'
                    ) from error
                text = f'The {gesture.kind} on "{gesture.selector}" in step {index} did not finish: {one_line(error)}'
                raise EndedError.by("timeout", text + self._logged()) from error
        if not self.wait_for:
            return
        await self._wait(_WAIT_FOR, self.wait_for, deadline, index)
        if was_visible:  # that may have been the last step's, and the work may be about to hide it
            await self.watched.settle()
            self.watched.is_settled = await self._visible(_WAIT_FOR, self.wait_for) is not None
            if not self.watched.is_settled:
                await self._wait(_WAIT_FOR, self.wait_for, deadline, index)

    async def _perform(self, gesture: Gesture, target: Locator, index: int, timeout: float) -> None:
        if gesture.kind == "click":
            await target.click(timeout=timeout)
        elif gesture.kind == "fill":
            await target.fill(gesture.text_in(index), timeout=timeout)
        elif await target.locator(_FILE_FIELD).count():
            await target.set_input_files(str(gesture.path), timeout=timeout)
        else:
            async with self.page.expect_file_chooser(timeout=timeout) as opening:
                await target.click(timeout=timeout)
            chooser = await opening.value
            await chooser.set_files(str(gesture.path), timeout=timeout)
            await chooser.element.dispose()

    async def _controls(self) -> str:
        return controls_in_words(await self.watched.controls())

    async def _wait(self, flag: str, selector: str, deadline: float, index: int) -> Locator | None:
        """None if the step has failed, so that what it was to show will not come."""
        began = last_look = last_active = time.monotonic()
        while True:
            found = await self._visible(flag, selector)
            if found and (flag == _WAIT_FOR or await _is_enabled(found)):
                return found
            if (now := time.monotonic()) - last_look >= _LOOK_S or now >= deadline:
                outlook, last_look = await self.watched.outlook(), now
                if outlook.is_quiet and outlook.has_step_failed and flag == _WAIT_FOR:
                    return None
                last_active = last_active if outlook.is_dormant else now
                if is_dormant := now - last_active >= _DORMANT_S:
                    await self.watched.end_if_out_of_memory()
                if now >= deadline or (is_dormant and (found or outlook.has_any_failure)):
                    await self._give_up(flag, selector, now - began, index, is_disabled=bool(found))
            await asyncio.sleep(_POLL_S)

    async def _visible(self, flag: str, selector: str) -> Locator | None:
        for frame in self.page.frames:
            matches = frame.locator(selector)
            matches = matches if flag == _UPLOAD else matches.locator("visible=true")  # a file's field is often hidden
            try:
                if await matches.count():
                    return matches.first
            except PlaywrightError as error:
                if "selector" in error.message:  # any other is of a frame that has just gone
                    raise InputError(f'{flag} "{selector}" is not a selector: {one_line(error)}') from error
        return None

    async def _give_up(self, flag: str, selector: str, waited: float, index: int, *, is_disabled: bool) -> NoReturn:
        await self.watched.end_if_out_of_memory()
        what = "was still disabled after" if is_disabled else "matched nothing visible within"
        text = f'{flag} "{selector}" {what} {waited:.0f} s.'
        if self.watched.step_log.failures:
            raise EndedError.by("error", f"In step {index}, {text}")
        if is_disabled and index < DEFAULT_WARMUP:
            remedy = "Click first on what enables it; or if the page is only slow, raise --timeout."
            raise NotReadyError(f"{f'In step {index}, ' if index else ''}{text}{self._logged()}", remedy)
        if index:
            raise EndedError.by("error" if is_disabled else "timeout", f"In step {index}, {text}{self._logged()}")
        raise NotReadyError(text + self._logged(), f"Check the selector, or raise --timeout.{await self._controls()}")

    def _logged(self) -> str:
        return "".join(f" The console says: {error.rstrip('.')}." for error in self.watched.console_errors)


async def _is_enabled(control: Locator) -> bool:
    try:
        return await control.is_enabled(timeout=1000 * _LOOK_S)
    except PlaywrightError:  # it has gone meanwhile or the page is busy, and the click waits for either
        return True
