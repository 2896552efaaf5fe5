"""A tab whose page loads the probe itself, and passes it on to its workers: see `web/relay/`.

The tab needs only a WebSocket from its browser. Any further feature of a browser is used through its `Driver`.
"""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from typing import Any

from ortmem.analysis import frames
from ortmem.measure import probe
from ortmem.measure.engines.engine import Tab, TabOptions
from ortmem.schema.meter import RENDERER_RSS, WASM_SIZE
from ortmem.schema.record import PAGE, Ending, Reading
from ortmem.util.background import start_task
from ortmem.util.text import Json

_POLL_S = 0.1


class Driver(ABC):
    description: str
    is_local = False
    """Whether the browser runs on this machine, so that ortmem can force collections and read its processes."""

    @abstractmethod
    async def visit(self, url: str) -> None:
        """Start to load the trial's page."""

    @abstractmethod
    async def why_lost(self, tab: int | None) -> Ending:
        """The ending for a page that has closed its connection."""

    async def find_tab(self) -> int | None:
        return None

    async def collect(self) -> None:
        """Collect garbage in every realm, unless the page can ask for that itself."""
        return

    def ending(self) -> Ending | None:
        """Not None once the browser is gone."""
        return None


class RelayedTab(Tab):
    def __init__(self, driver: Driver, options: TabOptions) -> None:
        super().__init__(options.max_memory)
        self._driver = driver
        self.relayed_signals = list(options.first_signals)
        self.facts: dict[str, str] = {} if driver.is_local else {"device": driver.description}
        self.sources: dict[str, str] = {}
        self.on_event: Callable[[str, Json], None] = lambda *_: None
        self.alive = {PAGE}
        """The sources that existed at the last `ask_all`."""
        self._workers = self._wasm_size = 0
        start_task(self._watch(), self._tasks)

    @property
    def environment(self) -> Json:
        return {"browser": self._driver.description} | (
            {"peaks": self.processes.peaks} if self._driver.is_local else {}
        )

    async def navigate(self, url: str | None) -> None:
        await self.while_alive(self._driver.visit(url) if url else self.ask_page("reload", None))

    async def follow_processes(self) -> None:
        self.processes.follow(RENDERER_RSS, await self.while_alive(self._driver.find_tab()))

    async def read(self, *, collect: bool = True) -> Reading:
        collects = (collect or bool(self.sources)) and self._driver.is_local
        if collects:
            await self.while_alive(self._driver.collect())
        samples = await self.ask_all("collectAndSample" if collects else "sample", None)
        reading = self._joined(samples, is_collected=collects)
        return reading.joined(self.processes.read()) if self._driver.is_local else reading

    def reading_of(self, sample: Mapping[str, Any]) -> Reading:
        self.facts |= sample["facts"]
        return self._joined({PAGE: sample}, is_collected=False)

    def note(self, fact: str, value: str) -> None:
        self.facts[fact] = value

    def _last_wasm_size(self) -> int:
        return self._wasm_size

    async def explain(self, address: int) -> str | None:
        return next((str(text) for text in (await self.ask_all("explain", address)).values() if text), None)

    async def ask_all(self, method: str, argument: object) -> dict[str, Any]:
        relayed = await self.ask_page("relay", [method, argument])
        self.facts |= relayed["facts"]
        self.sources |= relayed["sources"]
        self._workers = relayed["workers"]
        for source, event in relayed["events"]:
            self.on_event(source, event)
        answers = dict(relayed["answers"])
        self.alive = set(answers)
        return answers

    def _joined(self, samples: Mapping[str, Any], *, is_collected: bool) -> Reading:
        counts = {PAGE: {"workers": self._workers}}
        readings = [
            probe.reading_of(source, sample, counts.get(source, {}), is_collected=is_collected)
            if sample
            else probe.unread(source, "is too busy to answer")
            for source, sample in samples.items()
        ]
        self._wasm_size = sum(frames.total(each).get(WASM_SIZE, 0) for each in readings)
        return probe.whole(readings, self.facts, created="created" in samples[PAGE]["facts"])

    async def _why_lost(self, error: Exception) -> Ending:
        return await self._driver.why_lost(self.processes.main_pid)

    async def _watch(self) -> None:
        while not (ending := self._driver.ending()):
            await asyncio.sleep(_POLL_S)
        self._die(ending)
