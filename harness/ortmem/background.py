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
Runner = Callable[[Coroutine[Any, Any, Any]], Any]


def run_on_own_loop(work: Coroutine[Any, Any, T]) -> T:
    """`asyncio.run` on a loop that can start processes. On Windows, a notebook's policy makes one that cannot."""
    factory = asyncio.ProactorEventLoop if sys.platform == "win32" else asyncio.SelectorEventLoop  # type: ignore[attr-defined, unused-ignore]
    with asyncio.Runner(loop_factory=factory) as runner:
        return runner.run(work)


def run_blocking(work: Coroutine[Any, Any, T], runner: Runner = run_on_own_loop) -> T:
    """Run a coroutine on a thread of its own. Ctrl-C cancels it, and waits for it to clean up."""
    running: concurrent.futures.Future[Callable[[], object]] = concurrent.futures.Future()

    async def main() -> T:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        running.set_result(lambda: task and loop.call_soon_threadsafe(task.cancel))
        return await work

    outcome: concurrent.futures.Future[T] = _start(lambda: runner(main()))
    try:
        # In slices, because Windows cannot interrupt one long wait.
        while concurrent.futures.wait([outcome], timeout=0.2).not_done:
            pass
    except KeyboardInterrupt:
        with suppress(RuntimeError):  # the loop has just finished
            running.result()()
        concurrent.futures.wait([outcome])
        raise
    return outcome.result()


async def in_thread(function: Callable[[], T]) -> T:
    """Like `asyncio.to_thread`, but a cancelled caller does not have to wait for a download to end."""
    return await asyncio.wrap_future(_start(function))


@asynccontextmanager
async def importing(*modules: str) -> AsyncIterator[None]:
    """Import modules meanwhile. Whatever needs one sooner waits at its own `import`, which also reports a failure."""
    imports = asyncio.wrap_future(_start(lambda: [import_module(name) for name in modules]))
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


def _start(function: Callable[[], T]) -> concurrent.futures.Future[T]:
    outcome: concurrent.futures.Future[T] = concurrent.futures.Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="ortmem", daemon=True).start()
    return outcome
