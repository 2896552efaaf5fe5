"""`ortmem app`: a trial for each address."""

from ortmem.inputs.application import app_trial
from ortmem.schema.app_trial import AppTrial
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError
from ortmem.workflows.batch import Batch
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import listed
from ortmem.workflows.planning import as_asked, keeping_snapshots, settings_of
from ortmem.workflows.requests import AppRequest
from ortmem.workflows.session import Session


def perform(request: AppRequest, caller: Caller) -> Contents:
    """Measure the applications."""
    session, settings = Session(request, caller, jobs=request.jobs), settings_of(request)
    asked = [
        app_trial(
            str(address),
            settings,
            clicks=listed(request.click),
            wait_for=request.wait_for,
            action=request.action,
            duration=request.duration,
            meters=listed(request.meter),
            isolate=request.isolate,
        )
        for address in listed(request.address)
    ]
    if not asked:
        raise InputError("There is no application to measure. Name a URL or a folder.")
    trials: dict[str, AppTrial] = {}
    for trial in (as_asked(each, request) for each in asked):
        if (first := trials.setdefault(trial.id, trial)).subject != trial.subject:
            caller.progress.warn(f"{trial.subject} has the same files as {first.subject}, and is not measured again.")

    async def work(batch: Batch) -> None:
        batch.store.expect(list(trials.values()))
        await batch.measure(keeping_snapshots(list(trials.values()), request, batch.store), range(len(trials)))

    return session.measure(work, resume=request.resume)
