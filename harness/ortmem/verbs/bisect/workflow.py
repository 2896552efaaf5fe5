"""Finds the pair, and says how to see it again."""

from ortmem.analysis.compare import bisection
from ortmem.analysis.compare.symptoms import LEVELS
from ortmem.inputs.plan import catalog_for, check_countable
from ortmem.jobs.batch import Batch
from ortmem.jobs.session import Caller, Session, open_catalog, plan_of
from ortmem.schema.meter import IDLE_CPU
from ortmem.schema.meters import COUNTED_METERS
from ortmem.schema.refs import BuildRef
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError, choose
from ortmem.verbs.bisect import BisectRequest
from ortmem.verbs.profile import ProfileRequest
from ortmem.verbs.run import RunRequest

_LEVEL_STEPS = 5
"""A level needs no verdict, and the same number of steps on every build."""


def perform(request: BisectRequest, caller: Caller) -> Contents:
    if request.meter and request.stepping.budgets:
        raise InputError("--meter finds its own threshold, and --budget gives one. Use one of them.")
    meter = choose("meter", request.meter.replace("-", "_"), LEVELS) if request.meter else None
    session = Session(request, request.venue, caller)
    (trial,) = plan_of(request, counted=meter in COUNTED_METERS).trials([BuildRef.none()])
    catalog, steps = catalog_for(trial.provider, open_catalog(request.cdn, caller.progress)), request.stepping.steps
    if meter and trial.steps is None:
        trial, steps = trial.replace(steps=_LEVEL_STEPS), _LEVEL_STEPS
    if meter == IDLE_CPU and not trial.idle:
        raise InputError("idle_cpu is measured in an idle phase. Add --idle 60, or use --scenario after-work.")
    check_countable(trial.on_build(catalog.published("")))
    line = catalog.line(request.good, request.bad, dev=request.dev)

    async def work(batch: Batch) -> None:
        measure = batch.on_versions(trial, catalog)
        found = await bisection.bisect(line, measure, meter=meter, budgets_only=bool(request.stepping.budgets))
        if pair := found.chronological:
            kept = {name: value for name, value in request.values.items() if name not in ("dev", "scheduler", "meter")}
            again = (ProfileRequest if meter in COUNTED_METERS else RunRequest).from_flags(kept)
            found = found.replace(reproduce=caller.spell(again.changed(steps=steps, ort=pair)))
        batch.store.conclude(found.dated(catalog.dates))

    return session.measure(work)
