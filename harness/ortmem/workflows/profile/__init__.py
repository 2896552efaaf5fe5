"""`ortmem profile`: which trials it asks for, and how their stacks get names."""

from functools import partial

from ortmem.storage.store import Contents
from ortmem.util.errors import InputError
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import listed
from ortmem.workflows.planning import open_catalog, plan_of
from ortmem.workflows.profile.trials import profile_all
from ortmem.workflows.requests import ProfileRequest
from ortmem.workflows.session import Session


def perform(request: ProfileRequest, caller: Caller) -> Contents:
    """Profile each trial."""
    session, plan = Session(request, caller), plan_of(request, counted=True)
    trials = plan.resolved(open_catalog(False, caller.progress), listed(request.ort), dev=request.dev)
    if any(trial.host != "browser" for trial in trials):
        raise InputError("A profile rewrites a wasm file, and the native provider has none. Use `ortmem run`.")
    if any(trial.reload for trial in trials):
        raise InputError("A profile follows blocks from step to step, and a reload ends them all. Use `ortmem run`.")
    return session.measure(partial(profile_all, plan, trials))
