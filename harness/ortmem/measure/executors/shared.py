"""A runner that outlives one call, so that many calls in one process share a browser."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterator
from contextlib import AsyncExitStack, contextmanager
from typing import Any, ClassVar, TypeVar

from ortmem.measure.executors.local import LocalExecutor
from ortmem.measure.runner import Runner
from ortmem.util.background import new_loop, run_blocking

T = TypeVar("T")


class SharedRunner:
    """Keeps a runner on a thread of its own, from the first call that uses it until `close`."""

    current: ClassVar["SharedRunner | None"] = None

    def __init__(self) -> None:
        self._loop: asyncio.AbstractEventLoop | None = None
        self._runners: dict[str | None, Runner] = {}
        self._stack = AsyncExitStack()

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """Have the calls in a block that measure one trial at a time use it."""
        previous, SharedRunner.current = SharedRunner.current, self
        try:
            yield
        finally:
            SharedRunner.current = previous

    def run(self, browser: str | None, work: Callable[[LocalExecutor], Coroutine[Any, Any, T]]) -> T:
        """Run `work` with its runner for a browser. Blocks."""

        async def with_executor() -> T:
            if browser not in self._runners:
                self._runners[browser] = await self._stack.enter_async_context(Runner.open(browser))
            return await work(LocalExecutor([self._runners[browser]]))

        if self._loop is None:
            self._loop = new_loop()
            threading.Thread(target=_serve, args=(self._loop,), name="ortmem-shared", daemon=True).start()
        loop = self._loop
        return run_blocking(with_executor(), lambda main: asyncio.run_coroutine_threadsafe(main, loop).result())

    def close(self) -> None:
        """End its browsers. A later call starts them again."""
        loop, self._loop, self._runners = self._loop, None, {}
        if loop:
            asyncio.run_coroutine_threadsafe(self._stack.aclose(), loop).result()
            loop.call_soon_threadsafe(loop.stop)


def _serve(loop: asyncio.AbstractEventLoop) -> None:
    loop.run_forever()
    loop.close()
