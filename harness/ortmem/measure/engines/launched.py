"""An engine that starts a new browser for each trial, with a profile of its own, and leaves none of it behind."""

import asyncio
import os
import shutil
from abc import abstractmethod
from collections.abc import AsyncIterator, Iterable, Mapping, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from typing import ClassVar

import psutil

from ortmem.measure.engines.engine import BROWSER_ENDED, Engine, TabOptions
from ortmem.measure.engines.relayed import Driver, RelayedTab
from ortmem.schema.record import Ending
from ortmem.schema.trial import ENGINE_TITLES, EngineName
from ortmem.util import system
from ortmem.util.background import in_thread
from ortmem.util.children import Children
from ortmem.util.errors import InputError, UnavailableError, explaining_os_errors
from ortmem.util.system import run_program

POLL_S = 0.05
_NOTICE_POLLS = 20
_VERSION_TIMEOUT_S = 30
_LOG_TAIL = 300


class LaunchedBrowser(Driver):
    name: ClassVar[EngineName]
    is_local = True

    def __init__(self, program: str, description: str, stack: AsyncExitStack) -> None:
        self.program, self.description, self.stack = program, description, stack
        if parent := self.confined_to(program):
            parent.mkdir(parents=True, exist_ok=True)
        self._children = Children(stack, parent)
        self.folder = self._children.folder
        self.process: psutil.Popen | None = None
        self._has_loaded = False

    @classmethod
    @abstractmethod
    def usual_programs(cls) -> Iterable[str]:
        """Names and paths, best first."""

    @classmethod
    @abstractmethod
    def describe(cls, program: str) -> str:
        """Return the browser's name and version. This blocks, and raises `UnavailableError` if it cannot run here."""

    @classmethod
    def confined_to(cls, program: str) -> Path | None:
        """The folder for the profile, if the browser runs in a container that hides the system's temporary folder."""
        return None

    @abstractmethod
    async def tab_pid(self) -> int | None:
        """The id of the process that the page is in."""

    async def find_tab(self) -> int | None:
        self._has_loaded = True
        return await self.tab_pid()

    def ending(self) -> Ending | None:
        if self.process is None or self.process.poll() is None:
            return None
        if self._has_loaded:
            return BROWSER_ENDED
        said = " ".join(self._children.output().split())[-_LOG_TAIL:]
        return Ending(cause="error", text=f"{self.program} ended before it loaded the page. {said}".strip())

    async def why_lost(self, tab: int | None) -> Ending:
        """Wait a little for the cause, since the connection closes a moment before the process is gone."""
        for _ in range(_NOTICE_POLLS):
            await asyncio.sleep(POLL_S)
            if ending := self.ending():
                return ending
            if tab and not system.is_alive(tab):
                return Ending(cause="crash", text="The tab's process crashed, or was killed.")
        return Ending(cause="error", text="The page navigated away or closed its connection.")

    def start(self, command: Sequence[str], variables: Mapping[str, str], keeps: Sequence[int] = ()) -> psutil.Popen:
        """A process that writes only into this trial's folder. It inherits the file descriptors in `keeps`."""
        homes = ("HOME", "XDG_CACHE_HOME", "XDG_CONFIG_HOME", "XDG_DATA_HOME", "XDG_RUNTIME_DIR", "TMPDIR")
        own = {} if self.confined_to(self.program) else dict.fromkeys(homes, str(self.folder))  # a container sets them
        direct = ",".join(filter(None, ["127.0.0.1", os.environ.get("no_proxy")]))
        environment = {**os.environ, **own, "no_proxy": direct, **variables}
        with explaining_os_errors(f"{command[0]} did not start", remedy(self.name), UnavailableError):
            return self._children.start(command, env=environment, pass_fds=keeps)


class LaunchedEngine(Engine):
    def __init__(self, kind: type[LaunchedBrowser]) -> None:
        self._kind = kind
        self.program = self._description = ""

    async def check(self) -> None:
        if not self._description:
            self.program = self._find()
            self._description = await in_thread(lambda: self._kind.describe(self.program))

    async def describe(self) -> str:
        await self.check()
        return self._description

    @asynccontextmanager
    async def open_tab(self, options: TabOptions) -> AsyncIterator[RelayedTab]:
        await self.check()
        async with AsyncExitStack() as stack:
            tab = RelayedTab(self._kind(self.program, self._description, stack), options)
            stack.push_async_callback(tab.close)
            yield tab

    def _find(self) -> str:
        name = self._kind.name
        variable = f"ORTMEM_{name.upper()}"
        named = os.environ.get(variable)
        if program := next(filter(None, map(shutil.which, [named] if named else self._kind.usual_programs())), None):
            return program
        if named:
            raise InputError(f"The browser {named} (from {variable}) is not an executable file. Check the path.")
        raise UnavailableError(f"No {ENGINE_TITLES[name]} was found. {remedy(name)}")


def remedy(name: EngineName) -> str:
    return f"Run `ortmem setup --engine {name}`, or set ORTMEM_{name.upper()} to its path."


def output_of(command: Sequence[str], name: EngineName, variables: Mapping[str, str] | None = None) -> str:
    failure = f"{command[0]} does not start"
    done = run_program(command, _VERSION_TIMEOUT_S, failure, remedy(name), env={**os.environ, **(variables or {})})
    if done.returncode:
        raise UnavailableError(f"{failure}. {remedy(name)}")
    return done.stdout
