"""What the verbs that measure have in common: from the flags of a request to its trials and its results folder."""

from collections.abc import Awaitable, Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar, cast, get_args

from ortmem.analysis.compare import folders
from ortmem.analysis.compare.comparison import Gap, Origin
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.cdn import default_base
from ortmem.inputs.options import BrowserOptions, LeakHandling
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings, allowances
from ortmem.jobs.batch import Batch
from ortmem.jobs.cluster import ClusterExecutor
from ortmem.jobs.local import LocalExecutor
from ortmem.measure.engines.chromium.find import named_browser
from ortmem.measure.engines.remote import RemoteAccess
from ortmem.measure.progress import Progress
from ortmem.render import html, junit, markdown
from ortmem.render.blocks import Block
from ortmem.schema.run import Run
from ortmem.schema.trial import EngineName, Trial
from ortmem.storage import store
from ortmem.storage.store import Contents, Store
from ortmem.util.background import run_blocking
from ortmem.util.errors import InputError, choose
from ortmem.util.files import user_path
from ortmem.util.flags import Request, listed
from ortmem.util.text import Json
from ortmem.views.folder import folder_view

MAX_JOBS = 64
Viewer = Callable[[Contents], Sequence[Block]]
TrialType = TypeVar("TrialType", bound=Trial)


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
    """Measures the trials of one request. The constructor only checks the request's flags, and starts nothing."""

    def __init__(self, request: Request, browser_options: BrowserOptions, caller: Caller) -> None:
        self._request, self._browser_options, self._caller = request, browser_options, caller
        self._jobs, self._scheduler = request.values.get("jobs", 1), request.values.get("scheduler")
        if not 1 <= self._jobs <= MAX_JOBS:
            raise InputError(f"--jobs must be from 1 to {MAX_JOBS}, not {self._jobs}.")
        if self._scheduler and self._jobs > 1:
            raise InputError("--jobs does not go with --scheduler: a cluster runs one trial on each of its workers.")
        if self._scheduler and request.values.get("serve"):
            raise InputError("--serve starts a server on this machine, and --scheduler measures elsewhere. Drop one.")
        self._browser, self._remote = named_browser(browser_options.browser), None
        if "remote" in engines_of(request):
            if self._jobs > 1 or self._scheduler:
                raise InputError(
                    "--engine remote has one device, which runs one trial at a time. Drop --jobs and --scheduler."
                )
            self._remote = RemoteAccess.checked(browser_options, caller.progress.call)
        elif given := request.given() & {"host", "port", "certificate", "key"}:
            raise InputError(f"--{min(given)} is for --engine remote. Add that, or drop it.")
        # Before anything is measured, so that a wrong name costs no time.
        self._baseline = store.read(user_path(folder)) if (folder := request.values.get("baseline")) else None

    def measure(self, work: Callable[[Batch], Awaitable[None]]) -> Contents:
        """Open the results folder and an executor, and run `work` with a `Batch` of them. Blocks until it is done."""
        request, caller = self._request, self._caller

        async def with_an_executor(into: Store) -> None:
            here = partial(LocalExecutor.open, self._browser, self._jobs, self._remote)
            async with ClusterExecutor.open(self._scheduler) if self._scheduler else here() as executor:
                with ExitStack() as resources:
                    await work(Batch(executor, into, caller.progress, resources))

        resume = request.values.get("resume", False)
        with writing(
            self._browser_options.out, request.verb, caller.spell(request), caller.view, resume=resume
        ) as into:
            caller.progress.storing(into)
            run_blocking(with_an_executor(into))
            if self._baseline:
                conclude_comparison(into, self._baseline, caller.view)
        return into.contents


def conclude_comparison(into: Store, base: Contents, view: Viewer, head: Contents | None = None) -> None:
    """Compare a store's trials with the base's. `head` is the folder that they were copied from, if any."""
    gaps = [
        Gap(text=f"The {side}: {run.unfinished.sentence}", blocks=side == "head")
        for side, run in (("base", base.run), ("head", head and head.run))
        if run and run.unfinished
    ]
    into.describe(workflow="compare")
    sides = {"base": base, "head": head or into.contents}
    origins = {name: Origin.of(str(each.folder), each.run.command, each.records) for name, each in sides.items()}
    into.conclude(folders.compare(base.records, into.records, str(base.folder), gaps).replace(**origins))
    blocks = view(Contents(into.folder, into.run.replace(unfinished=None), into.records))
    into.attach("comparison.md", markdown.render(blocks))
    into.attach("junit.xml", junit.render("ortmem compare", blocks))


def settings_of(request: Request) -> Settings:
    values = request.values
    return Settings.parse({name: values[name] for name in Settings.model_fields if values.get(name) is not None})


def plan_of(request: Request, *, counted: bool = False) -> Plan:
    values = request.values
    scenarios, providers, bundles = (listed(values[name]) for name in ("scenario", "provider", "bundle"))
    more: Json = {"counted": counted, "models": values["models"], "engines": engines_of(request)}
    return Plan(values["model"], scenarios, providers, bundles, settings_of(request), **more)


def engines_of(request: Request) -> list[EngineName]:
    """The engines that a request names, checked. Only a verb that has --jobs measures several."""
    names = listed(request.values.get("engine"))
    engines = list(dict.fromkeys(choose("engine", name, get_args(EngineName)) for name in names))
    if "engine" in request.unlisted and set(engines) - {"chromium"}:
        raise InputError(f"ortmem {request.verb} works only in Chromium, whose protocol it needs. Drop --engine.")
    if len(engines) > 1 and "jobs" not in request.values:
        raise InputError(f"ortmem {request.verb} takes one --engine. Run it once for each.")
    return cast("list[EngineName]", engines)


def open_catalog(cdn: bool | str, progress: Progress) -> Catalog:
    return Catalog(default_base() if cdn is True else cdn or None, progress.warn)


def as_asked(trial: TrialType, leaks: LeakHandling) -> TrialType:
    trial = trial.replace(heap_text=leaks.heap_text)
    return trial.excusing(allowances(leaks.allow), listed(leaks.accept), explains=leaks.explain)


async def measure_all(trials: Sequence[Trial], orders: range, leaks: LeakHandling, batch: Batch) -> None:
    """Measure all the trials that a folder is to hold, keeping their snapshots there if those are wanted."""
    batch.store.expect(trials)
    if leaks.snapshots:
        trials = [trial.replace(snapshots=str(batch.store.attachments(trial.id).absolute())) for trial in trials]
    await batch.measure(trials, orders)
