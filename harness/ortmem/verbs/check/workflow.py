"""Builds what the checks need, and measures each once."""

from dataclasses import replace
from pathlib import Path

from ortmem.inputs.checks import find_project_file, named_checks, read_checks
from ortmem.inputs.plan import catalog_for
from ortmem.jobs.batch import Batch
from ortmem.jobs.building import BuiltApplication, check_building
from ortmem.jobs.session import Caller, Session, engines_of, open_catalog
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.trial import Trial
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError
from ortmem.util.files import user_path
from ortmem.util.flags import listed
from ortmem.verbs.check import CheckRequest


def perform(request: CheckRequest, caller: Caller) -> Contents:
    path = user_path(request.config) if request.config else find_project_file(Path())
    file, session = read_checks(path), Session(request, request.browser_options, caller)
    checks = named_checks(file, listed(request.name), path)
    engines = engines_of(request)
    planned: list[Trial | BuiltApplication] = []
    checks = [each.model_copy(update={"engine": engine}) for each in checks for engine in engines] or checks
    for check in checks:
        try:
            trial = check.trial(path.parent)
            check_building(check.building)
            if not isinstance(trial, AppTrial):
                catalog = catalog_for(trial.provider, open_catalog(False, caller.progress))
                planned += map(trial.on_build, catalog.resolve(check.ort or file.ort or "latest"))
            elif check.build is None:
                planned.append(trial)
            else:  # Build the project unchanged. Only the nightly job varies the check's package.
                building = replace(check.building, package=(), rebuild=check.rebuild or request.rebuild)
                planned.append(BuiltApplication(trial, building, path.parent, resumes=request.resume))
        except InputError as error:
            raise InputError(f"{path}{f', check {check.name}' if check.name else ''}: {error}") from error

    async def work(batch: Batch) -> None:
        trials = [each if isinstance(each, Trial) else await each.built(batch, "") for each in planned]
        trials = list({trial.id: trial for trial in trials}.values())
        batch.store.expect(trials)
        await batch.measure(trials, range(len(trials)))

    return session.measure(work)
