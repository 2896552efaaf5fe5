"""Lets the calls of many tests share one event loop, one Playwright driver and one browser."""

import asyncio
from contextlib import AsyncExitStack, asynccontextmanager

from ortmem.jobs import local, session
from ortmem.measure.engines.chromium import engine
from ortmem.measure.engines.chromium.launch import flags_for
from ortmem.measure.runner import Runner
from ortmem.util.background import run_blocking


def _without_optimising(provider, *, more):
    return flags_for(provider, more=[*more, "--js-flags=--liftoff-only"])


class SharedBrowser:
    def __init__(self):
        self._loop, self._stack, self._runner, self._is_lent = None, AsyncExitStack(), None, False

    def lend(self, monkeypatch, *, optimises):
        """Optimising wasm takes a third of a short trial's CPU time. Recordings and slow tests have its noise."""
        if not optimises:
            monkeypatch.setattr(engine, "flags_for", _without_optimising)
        monkeypatch.setattr(session, "run_blocking", self._run)
        monkeypatch.setattr(local, "Runner", self)

    @asynccontextmanager
    async def open(self, browser, remote):
        """Stands for `Runner.open`. A second job, a named browser and a remote one each get a runner of their own."""
        if browser or remote or self._is_lent:
            async with Runner.open(browser, remote) as own:
                yield own
            return
        self._runner = self._runner or await self._stack.enter_async_context(Runner.open())
        self._is_lent = True
        try:
            yield self._runner
        finally:
            self._is_lent = False

    def close(self):
        if self._loop:
            self._run(self._stack.aclose())
            run_blocking(asyncio.sleep(0), self._run_last)
        self._loop = self._runner = None

    def _run(self, work):
        self._loop = self._loop or asyncio.Runner(loop_factory=asyncio.new_event_loop)
        return run_blocking(work, self._loop.run)

    def _run_last(self, work):
        with self._loop as loop:
            loop.run(work)
