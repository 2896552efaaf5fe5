"""`ortmem advise`: tries the remedies on a model, and hands over the best."""

from functools import partial

from ortmem.inputs.plan import Plan
from ortmem.storage.store import Contents
from ortmem.util.paths import shipped
from ortmem.workflows.advise import remedies, search
from ortmem.workflows.caller import Caller
from ortmem.workflows.flags import listed
from ortmem.workflows.planning import engines_of, open_catalog, settings_of
from ortmem.workflows.requests import AdviseRequest
from ortmem.workflows.session import Session


def perform(request: AdviseRequest, caller: Caller) -> Contents:
    """Measure the variants."""
    session, scenario = Session(request, caller), shipped("web") / "advice" / "variant.toml"
    plan = Plan(
        request.model,
        [scenario],
        [request.provider],
        listed(request.bundle),
        settings_of(request),
        engines=engines_of(request),
    )
    base = search.baseline(plan.resolved(open_catalog(False, caller.progress), listed(request.ort)), request.tolerance)
    tried = remedies.selected(listed(request.tried), base)
    return session.measure(partial(search.advise, base, tried, request.tolerance))
