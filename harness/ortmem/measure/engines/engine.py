"""What a trial needs of a browser, whichever it is."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

from ortmem.analysis.verdict import failures
from ortmem.inputs.script_loader import ScriptLoader
from ortmem.measure.engines.chromium.tracing.tracer import Tracer
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.measure.processes import Processes
from ortmem.measure.server.http import Server
from ortmem.measure.subject import EndedError, Gauges
from ortmem.schema.meter import WASM_SIZE
from ortmem.schema.record import PAGE, Ending, Reading
from ortmem.schema.trial import DEFAULT_TIMEOUT_S, Provider
from ortmem.util.background import start_task
from ortmem.util.log import get_logger
from ortmem.util.text import Json

T = TypeVar("T")
AskPage = Callable[[str, object], Awaitable[Any]]
BROWSER_ENDED = Ending(cause="crash", text="The whole browser ended, killed or crashed.")
_log = get_logger(__name__)


@dataclass(frozen=True)
class TabOptions:
    provider: Provider
    max_memory: int
    first_signals: Sequence[str] = ()
    patience: float = DEFAULT_TIMEOUT_S
    """Seconds to wait for a browser that somebody else has to open."""


class Tab(Gauges):
    """A page with its frames and workers, which are its realms. It is killed if it takes more than `max_memory`."""

    relayed_signals: Sequence[str] | None = None
    """The first signals for the probe, if the page has to load the probe itself. None if the engine installs it."""
    sources: Mapping[str, str]
    ask_page: AskPage

    def __init__(self, max_memory: int | None) -> None:
        self.processes = Processes()
        self.is_suspect = False
        """The tab died, or ortmem stopped waiting for it while it was busy."""
        self._death: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[Any]] = set()
        if max_memory:
            start_task(self.processes.guard("tab", max_memory, self._die), self._tasks)

    @property
    @abstractmethod
    def environment(self) -> Json:
        """The part of a record's environment that names the browser."""

    @abstractmethod
    async def navigate(self, url: str | None) -> None:
        """Start to load an address, or with None, to load the page again."""

    @abstractmethod
    async def follow_processes(self) -> None:
        """Find the processes of the page that has loaded."""

    @abstractmethod
    def reading_of(self, sample: Mapping[str, Any]) -> Reading:
        """Convert a sample that the page took by itself, while it had no other realm."""

    @abstractmethod
    async def explain(self, address: int) -> str | None:
        """The C++ exception at an address in some realm's memory."""

    @abstractmethod
    async def ask_all(self, method: str, argument: object) -> Json:
        """What a method of the probe gives in each realm that runs scripts; None from one that does not answer."""

    @abstractmethod
    def _last_wasm_size(self) -> int: ...

    @abstractmethod
    async def _why_lost(self, error: Exception) -> Ending: ...

    def tracer(self, loader: ScriptLoader, folder: Path, wasm_modules: Collection[str]) -> Tracer | None:
        return None

    def read_from_outside(self) -> Reading:
        size = self._last_wasm_size()
        return Reading(values={PAGE: {WASM_SIZE: size}} if size else {}).joined(super().read_from_outside())

    async def signal(self, name: str) -> None:
        await self.ask_all("signal", name)

    async def details(self, names: Sequence[str]) -> list[Json]:
        answers = await self.ask_all("details", list(names))
        unread = [{"name": name, "unread": "it did not answer"} for name in names]
        return [
            {**each, "source": source}
            for source, details in answers.items()
            for each in (unread if details is None else details)
        ]

    def check_device(self) -> None:
        if ending := failures.device_error(self.facts):
            raise EndedError(ending)

    async def while_alive(self, work: Awaitable[T]) -> T:
        """Await `work`, but raise `EndedError` if the page dies first, since its answer would then never come."""
        task = asyncio.ensure_future(work)
        # A cancelled gather() ends with an exception, and asyncio would print that nobody has looked at it.
        task.add_done_callback(lambda done: done.cancelled() or done.exception())
        either: list[asyncio.Future[Any]] = [task, self._death]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
        except ProtocolError as error:
            self._die(await self._why_lost(error))
        except asyncio.CancelledError:
            self.is_suspect = True
            raise
        finally:
            task.cancel()
        raise EndedError(self._death.result())

    async def death_within(self, seconds: float) -> Ending | None:
        """Return how the tab died, if it dies within this time. A call fails a moment before the browser says why."""
        await asyncio.wait([self._death], timeout=seconds)
        return self._death.result() if self._death.done() else None

    def _die(self, ending: Ending) -> None:
        self.is_suspect = True
        if not self._death.done():
            _log.debug("the tab died: %s", ending.text)
            self._death.set_result(ending)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()


class Engine(ABC):
    own_server: Server | None = None
    """The server that this engine's pages must come from, if the browser cannot reach the runner's server."""

    async def check(self) -> None:
        """Raise `UnavailableError` if there is no such browser."""
        return

    @abstractmethod
    async def describe(self) -> str:
        """The browser's name and version."""

    @abstractmethod
    def open_tab(self, options: TabOptions) -> AbstractAsyncContextManager[Tab]:
        """An empty tab that shares nothing with earlier ones."""
