"""The step of `--click`, `--fill`, `--upload` and `--wait-for`, in any engine."""

import asyncio
import time
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal, NoReturn, Protocol

from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.actions import NotReadyError
from ortmem.measure.targets.application.stepper import Stepper
from ortmem.schema.app_trial import Gesture, controls_in_words
from ortmem.schema.trial import DEFAULT_WARMUP
from ortmem.util.errors import InputError

WAIT_FOR = "wait-for"
ControlState = Literal["missing", "disabled", "ready"]

_POLL_S = 0.01
_LOOK_S = 0.25
"""How often to check what the page is doing, while waiting for a selector."""
_DORMANT_S = 5
"""A page with no request, timer or task for this long is not going to enable a control, or recover from a failure."""


class Controls(Protocol):
    """How an engine finds a page's controls, and uses them."""

    async def find(self, kind: str, selector: str) -> ControlState:
        """`kind` is a gesture's, or `WAIT_FOR`. Raises `InputError` for what is no selector."""

    async def perform(self, gesture: Gesture, step: int, timeout: float) -> bool:
        """After `find`. False if the control is no field. Raises `TimeoutError`, with the reason, if it hangs."""


@dataclass(frozen=True)
class Gestures:
    controls: Controls
    stepper: Stepper
    gestures: Sequence[Gesture]
    wait_for: str | None
    timeout: float

    async def step(self, index: int) -> None:
        """Take one step.

        A selector that never matches is the user's mistake in the first step, and a hang in a later step.
        """
        was_visible, deadline = False, time.monotonic() + self.timeout
        for number, gesture in enumerate(self.gestures):
            if number:  # a handler that is busy with the last click would ignore this one
                await self.stepper.settle(number - 1)
                deadline = time.monotonic() + self.timeout
            await self._wait(gesture.kind, gesture.selector, deadline, index)
            was_visible = await self._is_done_visible()
            await self._perform(gesture, index, deadline)
        if not self.wait_for:
            return
        await self._wait(WAIT_FOR, self.wait_for, deadline, index)
        # The element may be left over from the last step, and this step's work may be about to hide it.
        if was_visible:
            await self.stepper.settle()
            self.stepper.is_settled = await self._is_done_visible()
            if not self.stepper.is_settled:
                await self._wait(WAIT_FOR, self.wait_for, max(deadline, time.monotonic() + _DORMANT_S), index)

    async def _is_done_visible(self) -> bool:
        return self.wait_for is not None and await self.controls.find(WAIT_FOR, self.wait_for) == "ready"

    async def _perform(self, gesture: Gesture, index: int, deadline: float) -> None:
        try:
            is_done = await self.controls.perform(gesture, index, deadline - time.monotonic())
        except TimeoutError as error:
            text = f'The {gesture.kind} on "{gesture.selector}" in step {index} did not finish: {error}'
            raise EndedError.by("timeout", text + self._logged()) from error
        if not is_done:
            raise InputError(f'--{gesture.kind} "{gesture.selector}" matches no field.{await self._controls()}')

    async def _controls(self) -> str:
        return controls_in_words(await self.stepper.controls())

    async def _wait(self, kind: str, selector: str, deadline: float, index: int) -> None:
        """Wait until a selector is ready, or until the step has failed so that the awaited element will never come."""
        began = last_look = last_active = time.monotonic()
        while (state := await self.controls.find(kind, selector)) != "ready":
            if (now := time.monotonic()) - last_look >= _LOOK_S or now >= deadline:
                activity, last_look = await self.stepper.activity(), now
                if activity.is_quiet and activity.has_step_failed and kind == WAIT_FOR:
                    return
                last_active = last_active if activity.is_dormant else now
                if is_dormant := now - last_active >= _DORMANT_S:
                    await self.stepper.end_if_out_of_memory()
                if now >= deadline or (is_dormant and (state == "disabled" or activity.has_any_failure)):
                    await self._give_up(f'--{kind} "{selector}"', now - began, index, is_disabled=state == "disabled")
            await asyncio.sleep(_POLL_S)

    async def _give_up(self, flag: str, waited: float, index: int, *, is_disabled: bool) -> NoReturn:
        await self.stepper.end_if_out_of_memory()
        what = "was still disabled after" if is_disabled else "matched nothing visible within"
        text = f"{flag} {what} {waited:.0f} s."
        if self.stepper.step_log.failures:
            raise EndedError.by("error", f"In step {index}, {text}")
        if is_disabled and index < DEFAULT_WARMUP:
            remedy = "Click first on what enables it; or if the page is only slow, raise --timeout."
            raise NotReadyError(f"{f'In step {index}, ' if index else ''}{text}{self._logged()}", remedy)
        if index:
            raise EndedError.by("error" if is_disabled else "timeout", f"In step {index}, {text}{self._logged()}")
        raise NotReadyError(text + self._logged(), f"Check the selector, or raise --timeout.{await self._controls()}")

    def _logged(self) -> str:
        return "".join(f" The console says: {error.rstrip('.')}." for error in self.stepper.console_errors)
