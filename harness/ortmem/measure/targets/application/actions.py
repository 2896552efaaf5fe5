"""What `ortmem app` repeats: clicks, the user's own Playwright code, or nothing but the passing of time."""

import asyncio
import inspect
import runpy
import sys
import time
import traceback
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from playwright.async_api import Error as PlaywrightError
from playwright.async_api import Locator, Page

from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.bridge import Bridge
from ortmem.schema.record import Ending
from ortmem.util.errors import InputError
from ortmem.util.files import refuse_utf16

_POLL_S = 0.01
_STAGES = ("setup", "step", "teardown")


@dataclass(frozen=True)
class Clicks:
    """Clicks on selectors in turn, then waits for one. Each may match in any frame."""

    page: Page
    selectors: Sequence[str]
    wait_for: str | None
    timeout: float
    errors: Sequence[str]
    """What the page has thrown, which may say why something never came."""
    console_errors: Sequence[str]

    async def step(self, index: int) -> None:
        """In the first step, a selector that never matches is the user's slip. In a later one, the page hangs."""
        deadline = time.monotonic() + self.timeout
        for selector in self.selectors:
            target = await self._find("--click", selector, deadline - time.monotonic(), index)
            try:
                await target.click(timeout=max(1, 1000 * (deadline - time.monotonic())))
            except PlaywrightError as error:
                text = f'The click on "{selector}" in step {index} did not finish: {_reason(error)}'
                raise EndedError(Ending(cause="timeout", text=text + self._thrown())) from error
        if self.wait_for:
            await self._find("--wait-for", self.wait_for, deadline - time.monotonic(), index)

    async def _find(self, flag: str, selector: str, patience: float, index: int) -> Locator:
        deadline = time.monotonic() + patience
        while True:
            for frame in self.page.frames:
                matches = frame.locator(selector).locator("visible=true")
                try:
                    if await matches.count():
                        return matches.first
                except PlaywrightError as error:
                    if "selector" in error.message:  # any other is of a frame that has just gone
                        raise InputError(f'{flag} "{selector}" is not a selector: {_reason(error)}') from error
            if time.monotonic() >= deadline:
                break
            await asyncio.sleep(_POLL_S)
        text = f'{flag} "{selector}" matched nothing visible within {patience:.0f} s'
        if index:
            raise EndedError(Ending(cause="timeout", text=f"In step {index}, {text}.{self._thrown()}"))
        raise InputError(f"{text}.{self._thrown()} Check the selector, or raise --timeout.")

    def _thrown(self) -> str:
        thrown = [f" The page threw: {error.rstrip('.')}." for error in self.errors[:1]]
        return "".join([*thrown, *(f" The console says: {error.rstrip('.')}." for error in self.console_errors)])


@dataclass(frozen=True)
class ActionFile:
    """A Python file with `step(page)`, and perhaps `setup(page)` and `teardown(page)`."""

    path: Path
    functions: dict[str, Callable[[Any], Any]]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Run the file. Its folder comes first in the module path, as a script's does."""
        refuse_utf16(path)
        sys.path.insert(0, str(path.parent))
        try:
            names = runpy.run_path(str(path), run_name="ortmem_action")
        except (Exception, SystemExit) as error:
            raise InputError(_located(path, error)) from error
        functions = {stage: names[stage] for stage in _STAGES if callable(names.get(stage))}
        if "step" not in functions:
            raise InputError(f"{path.name} has no step. Add: def step(page): ...")
        if len({inspect.iscoroutinefunction(function) for function in functions.values()}) > 1:
            raise InputError(f"{path.name} mixes def and async def. Use one of them for {', '.join(functions)}.")
        for stage, function in functions.items():
            try:
                inspect.signature(function).bind(None)
            except TypeError as error:
                raise InputError(f"{stage} in {path.name} must take one argument, the page.") from error
        return cls(path, functions)

    @property
    def is_async(self) -> bool:
        """Whether it is written for Playwright's asynchronous API."""
        return inspect.iscoroutinefunction(self.functions["step"])

    async def perform(self, stage: str, bridge: Bridge, page: Any) -> None:
        """Call one of its functions, if it has that."""
        try:
            if stage in self.functions:
                await bridge.call(self.functions[stage], page)
        except Exception as error:
            raise EndedError(Ending(cause="error", text=_located(self.path, error))) from error


def ticking(interval: float) -> Callable[[int], Awaitable[None]]:
    """A step that ends `interval` seconds after the last one did, however long sampling took."""
    due = 0.0

    async def step(index: int) -> None:
        nonlocal due
        due = (due if index else time.monotonic()) + interval
        await asyncio.sleep(due - time.monotonic())

    return step


def _located(path: Path, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    line, text = (error.lineno, error.msg) if isinstance(error, SyntaxError) else (None, _reason(error))
    where = lines[-1] if lines else line
    place = f"{path.name}, line {where}" if where else path.name
    return f"{place}: {type(error).__name__}: {text}"


def _reason(error: BaseException) -> str:
    """An error on one line. Of Playwright's call log, the first and last entries say what it waited for."""
    head, _, log = str(error).partition("Call log:")
    entries = [line.strip(" -") for line in log.splitlines() if line.strip(" -") and "retrying" not in line]
    entries = [entry for entry in entries if not entry.removeprefix("waiting ").removesuffix("ms").isdecimal()]
    told = "; ".join(dict.fromkeys(entries[:1] + entries[-1:]))
    return " ".join([*head.split(), f"({told})"] if told else head.split())
