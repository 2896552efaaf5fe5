"""Measures each application once."""

from ortmem.inputs.application import app_trial
from ortmem.jobs.batch import Batch
from ortmem.jobs.session import Caller, Session, as_asked, measure_all, settings_of
from ortmem.schema.app_trial import AppTrial
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError
from ortmem.util.flags import listed
from ortmem.verbs.app import AppRequest


def perform(request: AppRequest, caller: Caller) -> Contents:
    session = Session(request, request.venue, caller)
    if request.actions.attach and request.jobs > 1:
        raise InputError("--attach has one browser, and --jobs needs one for each trial. Drop one of them.")
    asked = [app_trial(str(address), settings_of(request), request.actions) for address in listed(request.address)]
    if not asked:
        raise InputError("There is no application to measure. Name a URL or a folder.")
    trials: dict[str, AppTrial] = {}
    for trial in (as_asked(each, request.leaks) for each in asked):
        if (first := trials.setdefault(trial.id, trial)).subject != trial.subject:
            caller.progress.warn(f"{trial.subject} has the same files as {first.subject}, and is not measured again.")

    async def work(batch: Batch) -> None:
        folders = {name: str(batch.store.attachments(name).absolute()) for name in trials if request.save_models}
        placed = [trial.replace(models_folder=folders.get(name)) for name, trial in trials.items()]
        await measure_all(placed, range(len(placed)), request.leaks, batch)

    return session.measure(work)
