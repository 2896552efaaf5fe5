"""What the subjects that are a browser's tab have in common."""

from abc import abstractmethod
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Generic, TypeVar

from ortmem.analysis import failures
from ortmem.measure.engines.engine import Tab
from ortmem.measure.subject import EndedError, Subject, Tracer
from ortmem.schema.record import Reading

TabType = TypeVar("TabType", bound=Tab)


class TabSubject(Subject, Generic[TabType]):
    """Reads its tab. How it is stepped is left to a subclass."""

    def __init__(self, tab: TabType) -> None:
        self.tab = tab

    @property
    def facts(self) -> Mapping[str, str]:
        return self.tab.facts

    @property
    def pid(self) -> int | None:
        return self.tab.processes.main_pid

    async def read(self, *, collect: bool = True) -> Reading:
        return await self.tab.read(collect=collect)

    async def read_allocators(self, most_compiler: float) -> Reading:
        return await self.tab.read_allocators(most_compiler)

    async def buffer_sizes(self, source: str) -> list[tuple[int, int]] | None:
        return await self.tab.buffer_sizes(source)

    def tracer(self, folder: Path, wasm_modules: Collection[str]) -> Tracer | None:
        return self.tab.tracer(self.fetch, folder, wasm_modules)

    @abstractmethod
    async def fetch(self, url: str) -> bytes | None:
        """See `Fetch`."""

    def read_from_outside(self) -> Reading:
        return self.tab.read_from_outside()

    async def cue(self, name: str) -> None:
        await self.tab.cue(name)

    async def details(self, names: Sequence[str]) -> list[dict[str, Any]]:
        return await self.tab.details(names)

    def _check_device(self) -> None:
        if ending := failures.device_error(self.tab.facts):
            raise EndedError(ending)
