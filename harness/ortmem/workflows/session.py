"""What the verbs that measure have in common: a results folder, a place to measure, and somebody who waits."""

import asyncio
from collections.abc import Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from typing import Any

from ortmem.measure.engines.chromium.driver import run_beside_driver
from ortmem.measure.engines.chromium.find import named_browser
from ortmem.measure.engines.remote.access import RemoteAccess
from ortmem.measure.executors.local import Executor, LocalExecutor
from ortmem.measure.executors.shared import SharedRunner
from ortmem.reports import html
from ortmem.storage.store import Contents
from ortmem.util.background import run_blocking, start_thread
from ortmem.util.errors import InputError
from ortmem.workflows.batch import Batch
from ortmem.workflows.caller import Caller
from ortmem.workflows.folders import writing
from ortmem.workflows.planning import engines_of
from ortmem.workflows.requests import Measuring

MAX_JOBS = 64
_BROWSER_START_S = 1
"""After that, Python mostly waits for the page, and has time to prepare the report."""


class Session:
    """One request's measuring. Making it checks where that is to happen, and starts nothing."""

    def __init__(self, request: Measuring, caller: Caller, *, jobs: int = 1, scheduler: str | None = None) -> None:
        if not 1 <= jobs <= MAX_JOBS:
            raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {jobs}.")
        if scheduler and jobs > 1:
            raise InputError("--jobs does not go with --scheduler: a cluster runs one trial on each of its workers.")
        self._request, self._caller, self._jobs, self._scheduler = request, caller, jobs, scheduler
        self._browser, self._remote = named_browser(request.browser), None
        if "remote" in engines_of(request):
            if jobs > 1 or scheduler:
                raise InputError(
                    "--engine remote has one device, which runs one trial at a time. Drop --jobs and --scheduler."
                )
            self._remote = RemoteAccess.checked(
                request.host, request.port, request.certificate, request.key, caller.progress.call
            )
        elif given := request.given() & {"host", "port", "certificate", "key"}:
            raise InputError(f"--{min(given)} is for --engine remote. Add that, or drop it.")

    def measure(self, work: Callable[[Batch], Coroutine[Any, Any, None]], *, resume: bool = False) -> Contents:
        """Have `work` fill the results folder. Blocks."""
        request, progress = self._request, self._caller.progress
        with writing(request.out, request.verb, self._caller.spell(request), resume=resume) as store:
            progress.storing(store)

            async def on_own_executor() -> None:
                async with self._open_executor() as executor:
                    asyncio.get_running_loop().call_later(_BROWSER_START_S, start_thread, html.prepare)
                    await work(Batch(executor, store, progress))

            if SharedRunner.current and self._jobs == 1 and not (self._scheduler or self._remote):
                SharedRunner.current.run(self._browser, lambda executor: work(Batch(executor, store, progress)))
            else:
                run_blocking(on_own_executor(), run_beside_driver)
        return store.contents

    def _open_executor(self) -> AbstractAsyncContextManager[Executor]:
        if self._scheduler:
            from ortmem.measure.executors.cluster import ClusterExecutor

            return ClusterExecutor.open(self._scheduler)
        return LocalExecutor.open(self._browser, self._jobs, self._remote)
