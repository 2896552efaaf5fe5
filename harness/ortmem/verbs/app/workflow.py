"""Measures each application once."""

from functools import partial
from pathlib import Path

from ortmem.analysis.compare import changes
from ortmem.inputs.application import app_trial, in_engine
from ortmem.inputs.projects.toolchains import UnbuiltError
from ortmem.jobs.batch import Batch
from ortmem.jobs.building import BuiltApplication, check_building
from ortmem.jobs.session import Caller, Session, as_asked, engines_of, measure_all, settings_of
from ortmem.schema.app_trial import AppTrial
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError
from ortmem.util.flags import listed
from ortmem.util.secrets.placeholders import Placeholders
from ortmem.verbs.app import AppRequest


def perform(request: AppRequest, caller: Caller) -> Contents:
    session, building = Session(request, request.browser_options, caller), request.building
    check_building(building)
    if request.actions.attach and (request.jobs > 1 or request.scheduler):
        raise InputError("--attach has one browser, and --jobs and --scheduler need one for each trial. Drop one.")
    if request.scheduler and (request.leaks.snapshots or request.save_models):
        raise InputError(
            "--snapshots and --save-models write files where a trial runs, and --scheduler runs it elsewhere."
        )
    engines = engines_of(request) or ["chromium"]
    if engines != ["chromium"] and (request.leaks.snapshots or request.save_models):
        raise InputError("--snapshots and --save-models work only in Chromium. Drop them, or --engine.")
    is_built, addresses = building.needs_a_copy, [str(each) for each in listed(request.address)]
    if not addresses or (is_built and addresses[1:]):
        raise InputError(
            "Name one folder for --build."
            if is_built
            else "There is no application to measure. Name a URL or a folder."
        )
    make = partial(
        app_trial, settings=settings_of(request), actions=request.actions, meters=request.meter, building=building
    )
    try:
        asked = [in_engine(as_asked(make(each), request.leaks), engine) for each in addresses for engine in engines]
    except UnbuiltError as error:
        raise _with_the_whole_command(error, request, caller) from None
    application = (
        BuiltApplication(as_asked(make(addresses[0]), request.leaks), building, Path(), resumes=request.resume)
        if is_built
        else None
    )
    labels = application.labels(dev=request.dev) if application else []

    async def work(batch: Batch) -> None:
        trials: dict[str, AppTrial] = {}
        built = [
            in_engine(await application.built(batch, each), engine)
            for each in labels
            for engine in engines
            if application
        ]
        for trial in built if application else asked:
            if (first := trials.setdefault(trial.id, trial)).subject != trial.subject:
                caller.progress.warn(
                    f"{trial.subject} has the same files as {first.subject}, and is not measured again."
                )
        folders = {name: str(batch.store.attachments(name).absolute()) for name in trials if request.save_models}
        placed = [trial.replace(models_folder=folders.get(name)) for name, trial in trials.items()]
        await measure_all(placed, range(len(placed)), request.leaks, batch)
        batch.store.conclude(changes.summary(batch.store.records))

    return session.measure(work)


def _with_the_whole_command(error: UnbuiltError, request: AppRequest, caller: Caller) -> InputError:
    """Extend the error with a command that works. Its paths are written to work from the project's folder too."""
    actions = request.actions if error.folder.samefile(Path()) else request.actions.with_paths_from(Path.cwd())
    mended = request.changed(**vars(actions) | error.setup.flags | {"address": error.setup.app})
    placeholders = Placeholders()
    placeholders.in_flags(mended.values)
    lines = [error.with_command(caller.spell(mended))]
    if placeholders.purposes:
        lines.append(placeholders.in_words("that command", offers_keeping=False))
    return InputError("\n".join(lines))
