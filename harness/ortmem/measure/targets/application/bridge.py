"""Lets the asynchronous core share a thread with synchronous Playwright code.

Synchronous Playwright has an event loop, which turns while any of its calls waits. The core runs there, so it probes
a new worker even while the user's code waits for a click. Playwright has no public way in: the private names that
this takes are used nowhere else.
"""

import asyncio
import inspect
from collections.abc import Callable, Coroutine
from contextlib import suppress
from functools import partial
from importlib.metadata import version
from typing import Any, TypeVar

from ortmem.util.errors import UnavailableError

T = TypeVar("T")

_TESTED = "1.66"


def twin(kind: Callable[[Any], T], other: Any) -> T:
    """Wrap a Playwright object in the matching class of the other API, synchronous or asynchronous."""
    return kind(inner(other))


def inner(wrapper: Any) -> Any:
    """The implementation object behind a wrapper of either API.

    Its events have no wrappers to share with the user's code.
    """
    return _private(wrapper, "_impl_obj")


async def start_recording(context: Any, listener: object) -> None:
    """Playwright's recorder calls the listener's `action_added`, `action_updated` and `signal_added`."""
    await _private(inner(context), "_start_recording")({"language": "python"}, listener)


def _private(owner: Any, name: str) -> Any:
    try:
        return getattr(owner, name)
    except AttributeError:
        raise UnavailableError(
            f"Playwright {version('playwright')} lacks `{name}`, which ortmem needs for an application. "
            f'Upgrade ortmem, or install a Playwright that it was tested with: pip install "playwright=={_TESTED}.*".'
        ) from None


class Bridge:
    def __init__(self) -> None:
        self._jobs: asyncio.Queue[tuple[Callable[[], Any], asyncio.Future[Any]] | None] = asyncio.Queue()

    def run(self, anchor: Any, work: Coroutine[Any, Any, T]) -> T:
        """Wait for `work` on the loop of `anchor`, which is any object of the synchronous API."""
        __tracebackhide__ = True
        try:
            loop, wait_for = _private(anchor, "_loop"), _private(anchor, "_sync")
        except UnavailableError:
            work.close()
            raise
        jobs = self._jobs = asyncio.Queue()
        task: asyncio.Task[T] = loop.create_task(work)
        task.add_done_callback(lambda _: jobs.put_nowait(None))
        try:
            while job := wait_for(jobs.get()):
                _perform(*job)
        except BaseException:
            task.cancel()
            with suppress(Exception):
                wait_for(asyncio.wait([task]))
            raise
        return task.result()

    async def call(self, function: Callable[..., Any], *arguments: Any, **named: Any) -> Any:
        """Call a function of either kind, from the coroutine that `run` waits for."""
        __tracebackhide__ = True
        if inspect.iscoroutinefunction(function):
            return await function(*arguments, **named)
        outcome = asyncio.get_running_loop().create_future()
        self._jobs.put_nowait((partial(function, *arguments, **named), outcome))
        return await outcome


def _perform(function: Callable[[], Any], outcome: asyncio.Future[Any]) -> None:
    __tracebackhide__ = True
    if outcome.done():
        return
    try:
        settle = partial(outcome.set_result, function())
    except Exception as error:
        settle = partial(outcome.set_exception, error)
    if not outcome.done():  # the caller may have given up meanwhile
        settle()
