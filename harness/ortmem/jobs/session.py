"""What the verbs that measure have in common: a results folder, a place to measure, and somebody who waits."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from ortmem.analysis.compare import folders
from ortmem.analysis.compare.comparison import Gap
from ortmem.inputs.options import Venue
from ortmem.jobs.batch import Batch
from ortmem.jobs.cluster import ClusterExecutor
from ortmem.jobs.local import LocalExecutor
from ortmem.jobs.planning import engines_of
from ortmem.measure.engines.chromium.find import named_browser
from ortmem.measure.engines.remote import RemoteAccess
from ortmem.measure.progress import Progress
from ortmem.render import html, junit, markdown
from ortmem.render.blocks import Block
from ortmem.schema.run import Run
from ortmem.storage import store
from ortmem.storage.store import Contents, Store
from ortmem.util.background import run_blocking
from ortmem.util.errors import InputError
from ortmem.util.files import user_path
from ortmem.util.flags import Request
from ortmem.views.folder import folder_view

MAX_JOBS = 64
Viewer = Callable[[Contents], Sequence[Block]]


@dataclass(frozen=True)
class Caller:
    """Whoever made a request: the command line, or a Python program."""

    progress: Progress
    spell: Callable[[Request], str]
    view: Viewer


def writing(
    out: str | Path | None, workflow: str, command: str | None, view: Viewer = folder_view, *, resume: bool = False
) -> AbstractContextManager[Store]:
    run = Run(workflow=workflow, command=command)
    return Store.create(out, run, lambda contents: html.render(view(contents)), resume=resume)


class Session:
    """One request's measuring. Making it checks where that is to happen, and starts nothing."""

    def __init__(self, request: Request, venue: Venue, caller: Caller) -> None:
        self._request, self._venue, self._caller = request, venue, caller
        self._jobs, self._scheduler = request.values.get("jobs", 1), request.values.get("scheduler")
        if not 1 <= self._jobs <= MAX_JOBS:
            raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {self._jobs}.")
        if self._scheduler and self._jobs > 1:
            raise InputError("--jobs does not go with --scheduler: a cluster runs one trial on each of its workers.")
        self._browser, self._remote = named_browser(venue.browser), None
        if "remote" in engines_of(request):
            if self._jobs > 1 or self._scheduler:
                raise InputError(
                    "--engine remote has one device, which runs one trial at a time. Drop --jobs and --scheduler."
                )
            self._remote = RemoteAccess.checked(venue, caller.progress.call)
        elif given := request.given() & {"host", "port", "certificate", "key"}:
            raise InputError(f"--{min(given)} is for --engine remote. Add that, or drop it.")
        # Before anything is measured, so that a wrong name costs no time.
        self._baseline = store.read(user_path(folder)) if (folder := request.values.get("baseline")) else None

    def measure(self, work: Callable[[Batch], Awaitable[None]]) -> Contents:
        """Have `work` fill the results folder. Blocks."""
        request, caller = self._request, self._caller

        async def with_an_executor(into: Store) -> None:
            here = partial(LocalExecutor.open, self._browser, self._jobs, self._remote)
            async with ClusterExecutor.open(self._scheduler) if self._scheduler else here() as executor:
                await work(Batch(executor, into, caller.progress))

        resume = request.values.get("resume", False)
        with writing(self._venue.out, request.verb, caller.spell(request), caller.view, resume=resume) as into:
            caller.progress.storing(into)
            run_blocking(with_an_executor(into))
            if self._baseline:
                conclude_comparison(into, self._baseline, caller.view)
        return into.contents


def conclude_comparison(into: Store, base: Contents, view: Viewer, head: Run | None = None) -> None:
    """Compare a store's trials with the base's. `head` says how they were made, if that was earlier."""
    gaps = [
        Gap(text=f"The {side}: {run.unfinished.sentence}", blocks=side == "head")
        for side, run in (("base", base.run), ("head", head))
        if run and run.unfinished
    ]
    into.describe(workflow="compare")
    into.conclude(folders.compare(base.records, into.records, str(base.folder), gaps))
    blocks = view(Contents(into.folder, into.run.replace(unfinished=None), into.records))
    into.attach("comparison.md", markdown.render(blocks))
    into.attach("junit.xml", junit.render("ortmem compare", blocks))
