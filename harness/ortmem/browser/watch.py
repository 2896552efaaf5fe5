"""A tab under observation: the part of a subject that does not depend on who drives the tab."""

import asyncio
import signal
from collections.abc import Awaitable, Coroutine, Sequence
from typing import Any, TypeVar

from ortmem import probe, record
from ortmem.analysis import failures
from ortmem.browser.cdp import CdpError, Json
from ortmem.browser.launch import Browser, Tab
from ortmem.browser.processes import Processes
from ortmem.browser.reading import Reader
from ortmem.browser.realms import Realms
from ortmem.record import Ending, Reading
from ortmem.subject import EndedError
from ortmem.units import GIB, format_size

T = TypeVar("T")

_CRASH_NOTICE_S = 1
_SIGTRAP = 5


class Watch:
    """Samples a tab, and notices when it dies."""

    def __init__(self, browser: Browser, tab: Tab, max_memory: int | None, cues: Sequence[str] = ()) -> None:
        """A tab that passes `max_memory` is killed."""
        self._browser, self._tab = browser, tab
        self.realms = Realms(tab.transport, cues)
        self.processes = Processes()
        self._reader = Reader(self.realms)
        self._death: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[Any]] = set()
        browser.on_death = self._crashed
        if max_memory:
            self._spawn(self.processes.guard(max_memory, lambda held: self._over_budget(held, max_memory)))

    def close(self) -> None:
        """Stop watching."""
        self._browser.on_death = None
        self.realms.close()
        for task in self._tasks:
            task.cancel()

    async def attach(self) -> None:
        """Call before the page navigates."""
        await self._alive(self.realms.attach(self._tab.target_id))

    async def sample(self, *, collect: bool = True) -> Reading:
        """See `Subject`."""
        inside, outside = await self._alive(self._reader.read(collect=collect)), self.processes.read()
        return Reading(values=inside.values | outside.values, failed=inside.failed | outside.failed)

    async def cue(self, name: str) -> None:
        """See `Subject`."""
        await self._alive(self._reader.cue(name))

    async def details(self) -> list[Json]:
        """See `Subject`."""
        return await self._alive(self._reader.details())

    async def last_sample(self, *, responsive: bool) -> Reading | None:
        """See `Subject`."""
        if responsive and not self._death.done():
            return await self.sample()
        values = self.processes.read().values
        if size := self.realms.wasm_size:
            values = {record.PAGE: {"wasm_size": size}, **values}
        return Reading(values=values) if any(values.values()) else None

    def noted(self) -> probe.Noted:
        """What the probes have noted so far."""
        return probe.Noted.of(self.realms.facts)

    def _check_device(self) -> None:
        if ending := failures.device_error(self.realms.facts):
            raise EndedError(ending)

    async def _follow_processes(self) -> None:
        self.processes.follow("renderer_rss", await self._browser.renderer_of(self._tab))
        self.processes.follow("gpu_process_rss", next(iter(await self._browser.pids("GPU")), None))

    async def _alive(self, work: Awaitable[T]) -> T:
        """Wait for a CDP call, which would wait for ever on a page that has died."""
        task = asyncio.ensure_future(work)
        either: list[asyncio.Future[Any]] = [task, self._death]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
        except CdpError as error:
            # The call can fail a moment before the browser says why.
            await asyncio.wait([self._death], timeout=_CRASH_NOTICE_S)
            self._die(Ending(cause="error", text=f"The page navigated away or stopped answering: {error}"))
        finally:
            task.cancel()
        raise EndedError(self._death.result())

    def _die(self, ending: Ending) -> None:
        if not self._death.done():
            self._death.set_result(ending)

    def _crashed(self, event: Json | None) -> None:
        if event is None:
            self._die(Ending(cause="crash", text="The whole browser ended, killed or crashed."))
        elif event["targetId"] == self._tab.target_id:
            self._die(describe_crash(event["status"], event["errorCode"], self.processes.highest))

    def _over_budget(self, held: int, limit: int) -> None:
        text = f"The tab was stopped at {format_size(held)}, past --max-memory {format_size(limit)}."
        self._die(Ending(cause="over-budget", text=text))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def describe_crash(status: str, code: int, held: int) -> Ending:
    """The ending for a `Target.targetCrashed` event, given the most memory that the tab held."""
    # A wait status has the signal beside the core dump bit. Windows gives an exception's code, such as 0xC0000005.
    number = code & 0x7F if 0 < code < 256 else 0
    # V8 traps when its heap is full, and so does any failed internal check: the size tells them apart.
    if status == "oom" or (number == _SIGTRAP and held > GIB):
        text = f"The renderer ran out of memory and crashed, holding {format_size(held)}."
        return Ending(cause="out-of-memory", text=text)
    names = {member.value: member.name for member in signal.Signals}
    how = names.get(number, f"code {code}")
    if status == "killed":
        return Ending(cause="crash", text=f"The renderer was killed ({how}), perhaps by the system for its memory.")
    return Ending(cause="crash", text=f"The renderer crashed ({how}).")
