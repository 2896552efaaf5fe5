"""A tab whose page brings the probe along, and passes it on to its workers: see `web/relay/`.

It needs nothing of its browser but a WebSocket. What more a browser offers, its `Driver` does.
"""

import asyncio
from collections.abc import Collection, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol

from ortmem.measure import probe
from ortmem.measure.engines.engine import AskPage, Fetch, TabOptions
from ortmem.measure.engines.mortal import MortalTab
from ortmem.schema.record import PAGE, Ending, Reading

_POLL_S = 0.1


class Driver(Protocol):
    """One browser, for one trial."""

    description: str
    is_local: bool
    """Whether it can be made to collect garbage, and its processes be read."""

    async def visit(self, url: str) -> None:
        """Start to load the trial's page."""

    async def find_tab(self) -> int | None:
        """The id of the process that the page is in."""

    async def collect(self) -> None:
        """Collect garbage in every realm, unless the page can ask for that itself."""

    def ending(self) -> Ending | None:
        """Not None once the browser is gone."""

    async def why_lost(self, tab: int | None) -> Ending:
        """The ending for a page that has closed its connection."""


class CarriedTab(MortalTab):
    """See `Tab`."""

    _ask_page: AskPage

    def __init__(self, driver: Driver, options: TabOptions) -> None:
        super().__init__(options.max_memory)
        self._driver = driver
        self.carried_cues = list(options.first_cues)
        self.facts: dict[str, str] = {} if driver.is_local else {"device": driver.description}
        self.sources: dict[str, str] = {}
        self._workers = 0
        self._sizes: dict[str, int] = {}
        """Linear memory by realm, as it was last heard of."""
        self._spawn(self._watch())

    def close(self) -> None:
        """Stop watching."""
        self._stop_tasks()

    @property
    def environment(self) -> dict[str, Any]:
        return {
            "browser": self._driver.description,
            **({"peaks": self.processes.peaks} if self._driver.is_local else {}),
        }

    def ask_page_through(self, ask: AskPage) -> None:
        self._ask_page = ask

    async def navigate(self, url: str | None) -> None:
        await self.while_alive(self._driver.visit(url) if url else self._ask_page("reload", None))

    async def follow_processes(self) -> None:
        self.processes.follow("renderer_rss", await self.while_alive(self._driver.find_tab()))

    async def read(self, *, collect: bool) -> Reading:
        collects = (collect or bool(self.sources)) and self._driver.is_local
        if collects:
            await self.while_alive(self._driver.collect())
        samples = await self._ask_all("collectAndSample" if collects else "sample", None)
        return self._joined(samples, is_collected=collects).joined(self._read_processes())

    def reading_of(self, sample: Mapping[str, Any]) -> Reading:
        self.facts |= sample["facts"]
        return self._joined({PAGE: sample}, is_collected=False)

    def read_from_outside(self) -> Reading:
        size = sum(self._sizes.values())
        return Reading(values=({PAGE: {"wasm_size": size}} if size else {}) | self._read_processes().values)

    async def read_allocators(self, most_compiler: float) -> Reading:
        return Reading(values={})

    async def buffer_sizes(self, source: str) -> None:
        return None

    def tracer(self, fetch: Fetch, folder: Path, wasm_modules: Collection[str]) -> None:
        return None

    async def cue(self, name: str) -> None:
        await self._ask_all("cue", name)

    async def details(self, names: Sequence[str]) -> list[dict[str, Any]]:
        answers = await self._ask_all("details", list(names))
        unread = [{"name": name, "unread": "it did not answer"} for name in names]
        return [
            {**each, "source": source}
            for source, details in answers.items()
            for each in (unread if details is None else details)
        ]

    async def explain(self, address: int) -> str | None:
        return next((str(text) for text in (await self._ask_all("explain", address)).values() if text), None)

    async def _ask_all(self, method: str, argument: object) -> dict[str, Any]:
        """What a method of the probe gives in each realm that runs scripts; None from one that does not answer."""
        relayed = await self._ask_page("relay", [method, argument])
        self.facts |= relayed["facts"]
        self.sources |= relayed["sources"]
        self._workers = relayed["workers"]
        return dict(relayed["answers"])

    def _joined(self, samples: Mapping[str, Any], *, is_collected: bool) -> Reading:
        counts = {PAGE: {"workers": self._workers}}
        readings = [
            probe.reading_of(source, sample, counts.get(source, {}), is_collected=is_collected)
            if sample
            else probe.unread(source, "is too busy to answer")
            for source, sample in samples.items()
        ]
        joined = Reading(
            values={source: values for each in readings for source, values in each.values.items()},
            failed={meter: why for each in readings for meter, why in each.failed.items()},
            memories=[memory for each in readings for memory in each.memories],
        )
        self._sizes = {source: values.get("wasm_size", 0) for source, values in joined.values.items()}
        return probe.whole(joined, self.facts, created="created" in samples[PAGE]["facts"])

    def _read_processes(self) -> Reading:
        return self.processes.read() if self._driver.is_local else Reading(values={})

    async def _why_lost(self, error: Exception) -> Ending:
        return await self._driver.why_lost(self.processes.main_pid)

    async def _watch(self) -> None:
        while not (ending := self._driver.ending()):
            await asyncio.sleep(_POLL_S)
        self._die(ending)
