"""Runs the asynchronous core from anywhere: a script, a notebook or a test whose thread has a loop."""

import asyncio
import concurrent.futures
import sys
import threading
from collections.abc import AsyncIterator, Callable, Coroutine, Iterable
from contextlib import asynccontextmanager, suppress
from importlib import import_module
from typing import Any, TypeVar

T = TypeVar("T")
LoopRunner = Callable[[Coroutine[Any, Any, Any]], Any]
"""Runs a coroutine to its end, as `asyncio.run` does."""


def new_loop() -> asyncio.AbstractEventLoop:
    """An event loop that can start processes. On Windows, a notebook's policy makes one that cannot."""
    if sys.platform == "win32":
        return asyncio.ProactorEventLoop()
    return asyncio.SelectorEventLoop()


def run_on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run`, on such a loop."""
    with asyncio.Runner(loop_factory=new_loop) as runner:
        return runner.run(work)


def run_blocking(work: Coroutine[Any, Any, T], runner: LoopRunner = run_on_own_loop) -> T:
    """Run a coroutine on a thread of its own. Ctrl-C cancels it, and waits for it to clean up."""
    ended = _Latch()

    def run_and_tell(main: Coroutine[Any, Any, Any]) -> Any:
        try:
            return runner(main)
        finally:
            ended.open()

    outcome, cancel = _start_coroutine(work, run_and_tell)
    try:
        ended.wait()
    except BaseException:
        cancel()
        ended.wait()
        raise
    return outcome.result()


class _Latch:
    """A wait that is safe to interrupt. An event or a future can be left locked, and whoever sets it then hangs."""

    def __init__(self) -> None:
        self._is_open = False
        self._lock = threading.Lock()
        self._lock.acquire()

    def open(self) -> None:
        self._is_open = True
        self._lock.release()

    def wait(self) -> None:
        while not self._is_open:
            self._lock.acquire(timeout=0.2)  # in slices, because Windows cannot interrupt one long wait


async def in_other_loop(work: Coroutine[Any, Any, T], runner: LoopRunner) -> T:
    """The same from a coroutine. A cancellation is passed on to `work`, which decides what comes of it."""
    outcome, cancel = _start_coroutine(work, runner)
    waiting = asyncio.wrap_future(outcome)
    try:
        return await asyncio.shield(waiting)
    except asyncio.CancelledError:
        cancel()
        return await waiting


def _start_coroutine(
    work: Coroutine[Any, Any, T], runner: LoopRunner
) -> tuple[concurrent.futures.Future[T], Callable[[], None]]:
    """Its outcome, and a function that cancels it."""
    running: concurrent.futures.Future[asyncio.Task[Any] | None] = concurrent.futures.Future()

    async def main() -> T:
        running.set_result(asyncio.current_task())
        return await work

    def cancel_task(started: concurrent.futures.Future[asyncio.Task[Any] | None]) -> None:
        if task := started.result():
            with suppress(RuntimeError):  # the loop has just finished
                task.get_loop().call_soon_threadsafe(task.cancel)

    return start_thread(lambda: runner(main())), lambda: running.add_done_callback(cancel_task)


async def in_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a cancelled caller does not have to wait for a download to end."""
    return await asyncio.wrap_future(start_thread(function))


@asynccontextmanager
async def importing(*modules: str) -> AsyncIterator[None]:
    """Import modules meanwhile. Whatever needs one sooner waits at its own `import`, which also reports a failure."""
    imports = asyncio.wrap_future(start_thread(lambda: [import_module(name) for name in modules]))
    try:
        yield
    finally:
        with suppress(Exception):
            await imports  # Python must not end in the middle of one


async def together(works: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run coroutines at once. The first failure cancels the others, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for work in works:
                group.create_task(work)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def start_thread(function: Callable[[], T]) -> concurrent.futures.Future[T]:
    """Call a function on a thread that does not keep Python from ending."""
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="ortmem", daemon=True).start()
    return outcome
