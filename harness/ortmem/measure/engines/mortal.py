"""What every engine's tab does about dying."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Awaitable, Coroutine
from typing import Any, ClassVar, TypeVar

from ortmem.measure.processes import Processes
from ortmem.measure.server.channel import PageGoneError
from ortmem.measure.subject import EndedError
from ortmem.schema.record import Ending
from ortmem.util.units import format_size

T = TypeVar("T")

BROWSER_ENDED = Ending(cause="crash", text="The whole browser ended, killed or crashed.")


class MortalTab(ABC):
    """Ends each wait on a tab that has died, and kills one that takes more than `max_memory`."""

    _losses: ClassVar[tuple[type[Exception], ...]] = (PageGoneError,)
    """What a call on a page that is gone raises."""

    def __init__(self, max_memory: int | None) -> None:
        self.processes = Processes()
        self.is_suspect = False
        """It died, or was given up on while it was busy."""
        self._death: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._tasks: set[asyncio.Task[Any]] = set()
        if max_memory:
            self._spawn(self.processes.guard(max_memory, lambda held: self._over_budget(held, max_memory)))

    @abstractmethod
    async def _why_lost(self, error: Exception) -> Ending:
        """The ending for one of `_losses`, unless it has one by then."""

    async def while_alive(self, work: Awaitable[T]) -> T:
        """See `Tab`."""
        task = asyncio.ensure_future(work)
        either: list[asyncio.Future[Any]] = [task, self._death]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
        except self._losses as error:
            self._die(await self._why_lost(error))
        except asyncio.CancelledError:
            self.is_suspect = True
            raise
        finally:
            task.cancel()
        raise EndedError(self._death.result())

    async def death_within(self, seconds: float) -> Ending | None:
        """How it died, if it does. A call on a dying page fails a moment before the browser says why."""
        await asyncio.wait([self._death], timeout=seconds)
        return self._death.result() if self._death.done() else None

    def _die(self, ending: Ending) -> None:
        self.is_suspect = True
        if not self._death.done():
            self._death.set_result(ending)

    def _over_budget(self, held: int, limit: int) -> None:
        text = f"The tab was stopped at {format_size(held)}, past --max-memory {format_size(limit)}."
        self._die(Ending(cause="over-budget", text=text))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    def _stop_tasks(self) -> None:
        for task in self._tasks:
            task.cancel()
