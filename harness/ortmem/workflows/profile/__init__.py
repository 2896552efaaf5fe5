"""`ortmem profile`: which trials it asks for, and how their stacks get names."""

from dataclasses import fields
from functools import partial

from ortmem.inputs.models.load import is_path
from ortmem.schema.app_trial import AppTrial
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError
from ortmem.util.files import user_path
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import listed
from ortmem.workflows.planning import app_trial_of, open_catalog, plan_of
from ortmem.workflows.profile.trials import profile_all
from ortmem.workflows.requests import Actions, AppRequest, ProfileRequest
from ortmem.workflows.session import Session


def perform(request: ProfileRequest, caller: Caller) -> Contents:
    """Profile each trial."""
    session = Session(request, caller)
    if _names_an_application(request):
        return session.measure(partial(profile_all, [_application(request)], lambda _: {}))
    plan = plan_of(request, counted=True)
    trials = plan.resolved(open_catalog(False, caller.progress), listed(request.ort), dev=request.dev)
    if any(trial.host != "browser" for trial in trials):
        raise InputError("A profile rewrites a wasm file, and the native provider has none. Use `ortmem run`.")
    if any(trial.reload for trial in trials):
        raise InputError("A profile follows blocks from step to step, and a reload ends them all. Use `ortmem run`.")
    return session.measure(partial(profile_all, trials, plan.remedies))


def _names_an_application(request: ProfileRequest) -> bool:
    """A bare URL may be a model's, so there the flags decide."""
    named = str(request.model or "")
    is_local = (
        bool(named) and is_path(named) and (user_path(named).is_dir() or named.lower().endswith((".html", ".htm")))
    )
    return is_local or bool(request.given() & {each.name for each in fields(Actions)})


def _application(request: ProfileRequest) -> AppTrial:
    if request.model is None:
        raise InputError("There is no application to profile. Name a URL or a folder.")
    if foreign := request.given() - {each.name for each in fields(AppRequest)} - {"model"}:
        flags = [each.metadata["flag"].name.partition("/")[0] for each in fields(request) if each.name in foreign]
        raise InputError(f"An application brings its own model and ort-web. Drop {', '.join(flags)}.")
    if request.attach:
        raise InputError(
            "A profile rewrites every wasm file that its browser loads, so it cannot use yours. Drop --attach."
        )
    return app_trial_of(request, request.model).model_copy(update={"instrument": "count"})
