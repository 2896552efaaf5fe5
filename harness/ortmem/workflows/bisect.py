"""`ortmem bisect`: one trial on the builds that a search asks for."""

from dataclasses import fields

from ortmem.analysis.symptoms import LEVELS
from ortmem.inputs.plan import catalog_for, check_countable
from ortmem.schema.meters import COUNTED_METERS
from ortmem.schema.record import Record
from ortmem.schema.refs import BuildRef
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError, choose
from ortmem.workflows import bisection
from ortmem.workflows.batch import Batch
from ortmem.workflows.caller import Caller
from ortmem.workflows.planning import open_catalog, plan_of
from ortmem.workflows.requests import BisectRequest, ProfileRequest, RunRequest
from ortmem.workflows.session import Session

_LEVEL_STEPS = 5
"""A level needs no verdict, and the same number of steps on every build."""


def perform(request: BisectRequest, caller: Caller) -> Contents:
    """Find the pair, and say how to see it again."""
    if request.meter and request.budgets:
        raise InputError("--meter finds its own threshold, and --budget gives one. Use one of them.")
    meter = choose("meter", request.meter.replace("-", "_"), LEVELS) if request.meter else None
    session = Session(request, caller, scheduler=request.scheduler)
    (trial,) = plan_of(request, counted=meter in COUNTED_METERS).trials([BuildRef.none()])
    catalog = catalog_for(trial.provider, open_catalog(request.cdn, caller.progress))
    steps = request.steps
    if meter and trial.steps is None:
        trial, steps = trial.model_copy(update={"steps": _LEVEL_STEPS}), _LEVEL_STEPS
    if meter == "idle_cpu" and not trial.idle:
        raise InputError("idle_cpu is measured in an idle phase. Add --idle 60, or use --scenario after-work.")
    check_countable(trial.on_build(catalog.published("")))
    line = catalog.line(request.good, request.bad, dev=request.dev)

    async def work(batch: Batch) -> None:
        async def measure(version: str, repeat: int) -> Record:
            return (await batch.measure([trial.on_build(catalog.published(version), repeat)]))[0]

        found = await bisection.bisect(line, measure, meter=meter, budgets_only=bool(request.budgets))
        if pair := found.chronological:
            kind = ProfileRequest if meter in COUNTED_METERS else RunRequest
            shared = {each.name for each in fields(kind)} & {each.name for each in fields(request)}
            kept = {name: getattr(request, name) for name in shared - {"dev", "scheduler", "meter"}}
            kept |= {"steps": steps, "ort": pair}
            found = found.model_copy(update={"reproduce": caller.spell(kind(**kept))})
        batch.store.conclude(found.dated(catalog.dates))

    return session.measure(work, resume=request.resume)
