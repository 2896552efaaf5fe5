"""Measures each application once."""

from functools import partial

from ortmem.inputs.application import app_trial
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
    return session.measure(partial(measure_all, list(trials.values()), range(len(trials)), request.leaks))
