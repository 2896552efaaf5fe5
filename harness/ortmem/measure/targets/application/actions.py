"""What `ortmem app` repeats in place of clicks: the user's own Playwright code, or nothing but the passing of time."""

import asyncio
import inspect
import re
import runpy
import sys
import time
import traceback
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.bridge import Bridge
from ortmem.util.errors import InputError
from ortmem.util.files import refuse_utf16
from ortmem.util.secrets.variables import expand, placeholder

_RECORDED_VARIABLE = re.compile(r'^[^#\n]*os\.environ\["(ORTMEM_(?:TEXT|PASSWORD)\w*)"\]', re.MULTILINE)
"""`record` writes these variables in place of typed text. An unset variable is refused before the page loads."""
_STAGES = ("setup", "step", "teardown")


class NotReadyError(InputError):
    """A control never appeared or stayed disabled. That is the user's mistake, unless the probe broke the page."""

    def __init__(self, symptom: str, remedy: str = "") -> None:
        super().__init__(f"{symptom} {remedy}".rstrip())
        self.symptom = symptom


@dataclass(frozen=True)
class ActionFile:
    path: Path
    functions: dict[str, Callable[[Any], Any]]

    @classmethod
    def load(cls, path: Path) -> Self:
        """Run the file. Its folder comes first in the module path, as a script's does."""
        refuse_utf16(path)
        for name in _RECORDED_VARIABLE.findall(path.read_text("utf-8", errors="replace")):
            expand(placeholder(name), path.name)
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
        return inspect.iscoroutinefunction(self.functions["step"])

    async def perform(self, stage: str, bridge: Bridge, page: Any) -> None:
        try:
            if stage in self.functions:
                await bridge.call(self.functions[stage], page)
        except Exception as error:
            if "element is not enabled" in str(error):
                raise NotReadyError(f"The control stayed disabled. {_located(self.path, error)}") from error
            raise EndedError.by("error", _located(self.path, error)) from error


def ticking(interval: float) -> Callable[[int], Awaitable[None]]:
    """A step that ends `interval` seconds after the last one did, unless sampling took far longer."""
    due = 0.0

    async def step(index: int) -> None:
        nonlocal due
        due = max(due, time.monotonic() - (interval if index else 0)) + interval
        await asyncio.sleep(due - time.monotonic())

    return step


def _located(path: Path, error: BaseException) -> str:
    lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == str(path)]
    line, text = (error.lineno, error.msg) if isinstance(error, SyntaxError) else (None, one_line(error))
    where = lines[-1] if lines else line
    place = f"{path.name}, line {where}" if where else path.name
    return f"{place}: {type(error).__name__}: {text}"


def one_line(error: BaseException) -> str:
    """An error on one line. Of Playwright's call log, the first and last entries say what it waited for."""
    head, _, log = str(error).partition("Call log:")
    entries = [line.strip(" -") for line in log.splitlines() if line.strip(" -") and "retrying" not in line]
    entries = [entry for entry in entries if not entry.removeprefix("waiting ").removesuffix("ms").isdecimal()]
    told = "; ".join(dict.fromkeys(entries[:1] + entries[-1:]))
    return " ".join([*head.split(), f"({told})"] if told else head.split())
