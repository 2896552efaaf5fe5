"""Lets the calls of many tests share one event loop, one Playwright driver and one browser."""

import asyncio
import shlex
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from ortmem.jobs import local, session
from ortmem.measure.runner import Runner
from ortmem.util.background import run_blocking

NO_OPTIMISING = "--liftoff-only"
"""Optimising wasm takes a third of a short trial's CPU time. Recordings and slow tests have its noise."""


def without_optimising(program, folder):
    """A script of the same name that starts a browser with that flag of V8's, in whichever process ortmem runs."""
    script = folder / Path(program).name
    script.write_text(f"""#!/bin/sh
for flag; do case $flag in --js-flags=*) given=${{flag#*=}};; esac; done
exec {shlex.quote(program)} "$@" "--js-flags=$given {NO_OPTIMISING}"
""")
    script.chmod(0o755)
    return script


class SharedBrowser:
    def __init__(self):
        self._loop, self._stack, self._runner, self._is_lent = None, AsyncExitStack(), None, False
        self._program = None

    def lend(self, monkeypatch, program):
        """`program` is the browser for this test, and for the commands that it starts. None leaves it to ortmem."""
        if program != self._program:
            self.close()
        self._program = program
        if program:
            monkeypatch.setenv("ORTMEM_BROWSER", str(program))
        monkeypatch.setattr(session, "run_blocking", self._run)
        monkeypatch.setattr(local, "Runner", self)

    @asynccontextmanager
    async def open(self, browser, remote):
        """Stands for `Runner.open`. A second job, another browser and a remote one each get a runner of their own."""
        if browser != (self._program and str(self._program)) or remote or self._is_lent:
            async with Runner.open(browser, remote) as own:
                yield own
            return
        self._runner = self._runner or await self._stack.enter_async_context(Runner.open(browser))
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
