"""The one way onto an event loop, which works from a script, a notebook or a test whose thread has a loop already."""

import asyncio
import threading
from collections.abc import Callable, Coroutine, Iterable
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, Generic, TypeVar

from ortmem.util.log import get_logger

T = TypeVar("T")
LoopRunner = Callable[[Coroutine[Any, Any, Any]], Any]
_log = get_logger(__name__)
_unowned: set[asyncio.Task[Any]] = set()


def _run_on_a_new_loop(work: Coroutine[Any, Any, T]) -> T:
    # On Windows, a notebook's policy makes a loop that cannot start processes.
    with asyncio.Runner(loop_factory=getattr(asyncio, "ProactorEventLoop", asyncio.SelectorEventLoop)) as runner:
        return runner.run(work)


class LoopThread(Generic[T]):
    def __init__(self, work: Coroutine[Any, Any, T], runner: LoopRunner) -> None:
        self._task: Future[asyncio.Task[Any] | None] = Future()
        self._running = threading.Lock()
        self._running.acquire()
        self._has_ended = False
        self.outcome: Future[T] = _start_thread(lambda: self._run(work, runner))

    def cancel(self) -> None:
        self._task.add_done_callback(self._cancel_task)

    def wait(self) -> None:
        """Wait in a way that is safe to interrupt.

        Interrupting a wait on a future can leave it locked, and hang its thread.
        """
        while not self._has_ended:
            self._running.acquire(timeout=0.2)  # in slices, because Windows cannot interrupt one long wait

    async def result(self) -> T:
        """For a coroutine on another loop. A cancellation is passed on to the work, which decides what comes of it."""
        waiting = asyncio.wrap_future(self.outcome)
        try:
            return await asyncio.shield(waiting)
        except asyncio.CancelledError:
            self.cancel()
            return await waiting

    async def _main(self, work: Coroutine[Any, Any, T]) -> T:
        self._task.set_result(asyncio.current_task())
        return await work

    def _run(self, work: Coroutine[Any, Any, T], runner: LoopRunner) -> Any:
        try:
            return runner(self._main(work))
        finally:
            self._has_ended = True
            self._running.release()

    def _cancel_task(self, _: object) -> None:
        if task := self._task.result():
            with suppress(RuntimeError):  # the loop has just finished
                task.get_loop().call_soon_threadsafe(task.cancel)


def run_blocking(work: Coroutine[Any, Any, T], runner: LoopRunner = _run_on_a_new_loop) -> T:
    """Ctrl-C cancels the work, and waits for it to clean up."""
    thread = LoopThread(work, runner)
    try:
        thread.wait()
    except BaseException:
        thread.cancel()
        thread.wait()
        raise
    return thread.outcome.result()


async def in_thread(function: Callable[..., T], *arguments: object) -> T:
    """Like `asyncio.to_thread`, but a cancelled caller does not have to wait for a download to end."""
    return await asyncio.wrap_future(_start_thread(lambda: function(*arguments)))


def start_task(work: Coroutine[Any, Any, T], owner: set[asyncio.Task[Any]] = _unowned) -> asyncio.Task[T]:
    """A task that nobody has to await. `owner` holds it while it runs, since a loop holds its tasks only weakly."""

    def ended(task: asyncio.Task[T]) -> None:
        owner.discard(task)
        if not task.cancelled() and (error := task.exception()):
            _log.debug("a task ended with %r", error)

    owner.add(task := asyncio.create_task(work))
    task.add_done_callback(ended)
    return task


async def together(works: Iterable[Coroutine[Any, Any, None]]) -> None:
    """Run coroutines at once. The first failure cancels the others, and is raised as it is."""
    try:
        async with asyncio.TaskGroup() as group:
            for work in works:
                group.create_task(work)
    except ExceptionGroup as failures:
        raise failures.exceptions[0] from None


def _start_thread(function: Callable[[], T]) -> Future[T]:
    outcome: Future[T] = Future()
    outcome.set_running_or_notify_cancel()

    def run() -> None:
        try:
            outcome.set_result(function())
        except BaseException as error:
            outcome.set_exception(error)

    threading.Thread(target=run, name="ortmem", daemon=True).start()
    return outcome
