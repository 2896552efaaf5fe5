"""`ortmem app`: a trial for each address."""

from ortmem.schema.app_trial import AppTrial
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError
from ortmem.workflows import compare
from ortmem.workflows.batch import Batch
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import listed
from ortmem.workflows.planning import app_trial_of, as_asked, keeping_snapshots
from ortmem.workflows.requests import AppRequest
from ortmem.workflows.session import Session


def perform(request: AppRequest, caller: Caller) -> Contents:
    """Measure the applications."""
    session, baseline = Session(request, caller, jobs=request.jobs), compare.read_baseline(request.baseline)
    if request.attach and request.jobs > 1:
        raise InputError("--attach has one browser, and --jobs needs one for each trial. Drop one of them.")
    asked = [app_trial_of(request, address) for address in listed(request.address)]
    if not asked:
        raise InputError("There is no application to measure. Name a URL or a folder.")
    trials: dict[str, AppTrial] = {}
    for trial in (as_asked(each, request) for each in asked):
        if (first := trials.setdefault(trial.id, trial)).subject != trial.subject:
            caller.progress.warn(f"{trial.subject} has the same files as {first.subject}, and is not measured again.")

    async def work(batch: Batch) -> None:
        batch.store.expect(list(trials.values()))
        await batch.measure(keeping_snapshots(list(trials.values()), request, batch.store), range(len(trials)))
        if baseline:
            compare.conclude(batch.store, baseline)

    return session.measure(work, resume=request.resume)
