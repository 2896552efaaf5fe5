"""What a workload's trial needs of a browser."""

from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, Protocol, TypeVar

from ortmem.measure.processes import Processes
from ortmem.measure.subject import Tracer
from ortmem.schema.record import Reading
from ortmem.schema.trial import DEFAULT_TIMEOUT_S, Provider

if TYPE_CHECKING:
    from ortmem.measure.server.http import Server

T = TypeVar("T")

AskPage = Callable[[str, object], Awaitable[Any]]
"""Calls a method of the page's own probe with an argument."""
Fetch = Callable[[str], Awaitable[bytes | None]]
"""Gets a file from the page's server, if it has that."""


@dataclass(frozen=True)
class TabOptions:
    """How to open a tab."""

    provider: Provider
    max_memory: int
    """A tab that takes more is killed."""
    first_cues: Sequence[str] = ()
    keeps_compiler_as_it_comes: bool = False
    """Otherwise the browser may hold back its optimising compiler, to leave the page a core."""
    patience: float = DEFAULT_TIMEOUT_S
    """Seconds to wait for a browser that somebody else has to open."""


class Tab(Protocol):
    """A page with its frames and workers, which are its realms. A call on one that has died raises `EndedError`."""

    processes: Processes

    @property
    def carried_cues(self) -> Sequence[str] | None:
        """The first cues, if its pages have to bring the probe along. None if the engine puts that in."""

    @property
    def facts(self) -> Mapping[str, str]:
        """What its probes have noted, the ended ones included."""

    @property
    def sources(self) -> Mapping[str, str]:
        """The script or document of each frame and worker that it has had."""

    @property
    def environment(self) -> dict[str, Any]:
        """The part of a record's environment that names the browser."""

    def ask_page_through(self, ask: AskPage) -> None:
        """Reach the page's own probe this way from now on."""

    async def navigate(self, url: str | None) -> None:
        """Start to load an address, or with None, to load the page again."""

    async def follow_processes(self) -> None:
        """Find the processes of the page that has loaded."""

    async def while_alive(self, work: Awaitable[T]) -> T:
        """Wait for something that would never come from a page that has died."""

    async def read(self, *, collect: bool) -> Reading:
        """Every meter in every realm and process; see `Subject.read`."""

    async def read_allocators(self, most_compiler: float) -> Reading:
        """See `Subject`."""

    async def buffer_sizes(self, source: str) -> list[tuple[int, int]] | None:
        """See `Subject`."""

    def tracer(self, fetch: Fetch, folder: Path, wasm_modules: Collection[str]) -> Tracer | None:
        """See `Subject`."""

    def reading_of(self, sample: Mapping[str, Any]) -> Reading:
        """A sample that the page took by itself, while it had no other realm."""

    def read_from_outside(self) -> Reading:
        """See `Subject`."""

    async def cue(self, name: str) -> None:
        """Tell every probe, and those of workers to come."""

    async def details(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """See `Subject`."""

    async def explain(self, address: int) -> str | None:
        """The C++ exception at an address in some worker's memory."""


class Engine(Protocol):
    """A kind of browser. It starts one when a tab is first asked for."""

    @property
    def own_server(self) -> "Server | None":
        """The one that its pages must come from, if the runner's cannot be reached."""

    async def check(self) -> None:
        """Raise `UnavailableError` if there is no such browser."""

    async def describe(self) -> str:
        """The browser's name and version."""

    def open_tab(self, options: TabOptions) -> AbstractAsyncContextManager[Tab]:
        """An empty tab that shares nothing with earlier ones."""
