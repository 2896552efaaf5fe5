"""Starts Playwright's driver. That takes as long as importing a workflow, so it can begin before."""

import asyncio
from collections.abc import Coroutine, Iterator
from concurrent.futures import Future, wait
from contextlib import AsyncExitStack, contextmanager, suppress
from contextvars import ContextVar
from typing import Any, TypeVar

from playwright.async_api import BrowserType, Playwright, async_playwright

from ortmem.util.background import run_on_own_loop, start_thread

T = TypeVar("T")
_Work = Coroutine[Any, Any, Any]

_starting: ContextVar[asyncio.Task[Playwright] | None] = ContextVar("starting", default=None)
"""Set on the event loop of a head start."""
_waiting: list[tuple[Future[_Work | None], Future[Any]]] = []
"""The head start that has no work yet: where to hand it some, and what comes of that."""


@contextmanager
def head_start() -> Iterator[None]:
    """Start the driver on a loop of its own, for the block's first call of `run_beside_driver`."""
    handed: Future[_Work | None] = Future()
    outcome = start_thread(lambda: run_on_own_loop(_start_and_work(handed)))
    _waiting.append((handed, outcome))
    try:
        yield
    finally:
        with suppress(ValueError):  # it was taken
            _waiting.remove((handed, outcome))
            handed.set_result(None)
            wait([outcome])


def run_beside_driver(work: Coroutine[Any, Any, T]) -> T:
    """Like `asyncio.run`, on the loop of a head start if one is waiting."""
    try:
        handed, outcome = _waiting.pop()
    except IndexError:
        return run_on_own_loop(work)
    handed.set_result(work)
    result: T = outcome.result()
    return result


async def open_chromium(stack: AsyncExitStack) -> BrowserType:
    """From this loop's head start, or else from a new driver that ends with `stack`."""
    if starting := _starting.get():
        return (await asyncio.shield(starting)).chromium
    return (await stack.enter_async_context(async_playwright())).chromium


async def _start_and_work(handed: Future[_Work | None]) -> Any:
    starting = asyncio.create_task(async_playwright().start())
    _starting.set(starting)
    try:
        work = await asyncio.wrap_future(handed)
        return await work if work else None
    finally:
        with suppress(Exception):  # whoever needed the driver has heard why it did not start
            await (await starting).stop()
