"""Finds the pair, and says how to see it again."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import fields
from pathlib import Path

from ortmem.analysis.compare import bisection
from ortmem.analysis.compare.symptoms import LEVELS
from ortmem.inputs.application import app_trial, in_engine
from ortmem.inputs.models.load import is_path
from ortmem.inputs.options import Actions, Building, ModelSettings
from ortmem.inputs.plan import catalog_for, check_countable
from ortmem.jobs.batch import Batch, on_versions
from ortmem.jobs.building import BuiltApplication
from ortmem.jobs.session import Caller, Session, engines_of, open_catalog, plan_of, settings_of
from ortmem.schema.meter import IDLE_CPU
from ortmem.schema.meters import COUNTED_METERS
from ortmem.schema.refs import BuildRef
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError, choose
from ortmem.util.files import user_path
from ortmem.util.flags import Request, listed
from ortmem.verbs.app import AppRequest
from ortmem.verbs.bisect import BisectRequest
from ortmem.verbs.profile import ProfileRequest
from ortmem.verbs.run import RunRequest

_OF_AN_APPLICATION = {"accept", "explain", *(each.name for group in (Building, Actions) for each in fields(group))}
_OF_A_MODEL = {
    "model",
    "scenario",
    "provider",
    "bundle",
    "models",
    "cdn",
    *(each.name for each in fields(ModelSettings) if each.name != "idle"),
}
_LEVEL_STEPS = 5
"""The steps for --meter. A few are enough to read a peak, as long as every build takes the same number."""


def perform(request: BisectRequest, caller: Caller) -> Contents:
    if request.meter and request.stepping.budgets:
        raise InputError("--meter finds its own threshold, and --budget gives one. Use one of them.")
    meter = choose("meter", request.meter.replace("-", "_"), LEVELS) if request.meter else None
    session = Session(request, request.browser_options, caller)
    _check_flags(request)
    if request.app:
        return session.measure(_of_an_application(request, meter, caller))
    (trial,) = plan_of(request, counted=meter in COUNTED_METERS).trials([BuildRef.none()])
    catalog, steps = catalog_for(trial.provider, open_catalog(request.cdn, caller.progress)), request.stepping.steps
    if meter and trial.steps is None:
        trial, steps = trial.replace(steps=_LEVEL_STEPS), _LEVEL_STEPS
    if meter == IDLE_CPU and not trial.idle:
        raise InputError("idle_cpu is measured in an idle phase. Add --idle 60, or use --scenario after-work.")
    check_countable(trial.on_build(catalog.published("")))
    line = catalog.line(request.good, request.bad, dev=request.dev)

    async def work(batch: Batch) -> None:
        measure = batch.along(on_versions(trial, catalog))
        found = await bisection.bisect(line, measure, meter=meter, budgets_only=bool(request.stepping.budgets))
        dropped = ("dev", "scheduler", "meter", *_OF_AN_APPLICATION)
        kept = {name: value for name, value in request.values.items() if name not in dropped} | {"steps": steps}
        again = (ProfileRequest if meter in COUNTED_METERS else RunRequest).from_flags(kept)
        if pair := found.chronological:
            found = found.replace(reproduce=caller.spell(again.changed(ort=pair)))
        if versions := found.versions_to_try:
            found = found.replace(follow_up=caller.spell(again.changed(ort=versions)))
        batch.store.conclude(found.dated(catalog.dates))

    return session.measure(work)


def _check_flags(request: BisectRequest) -> None:
    foreign = request.given() & (_OF_A_MODEL if request.app else _OF_AN_APPLICATION)
    names = ", ".join(
        (each.metadata["flag"].name or "MODEL").partition("/")[0] for each in request.flags() if each.name in foreign
    )
    if request.model and is_path(str(request.model)) and user_path(request.model).is_dir():
        raise InputError(
            f'{request.model} is a folder. For an application, use --app {request.model} --build "npm run build".'
        )
    if foreign:
        raise InputError(
            f"An application brings its own model. Drop {names}." if request.app else f"{names} needs --app FOLDER."
        )
    if request.app and request.building.build is None and not request.building.serve:
        raise InputError(
            'Each version or commit has to be built. Add --build "npm run build", or --serve with your server.'
        )


def _of_an_application(request: BisectRequest, meter: str | None, caller: Caller) -> Callable[[Batch], Awaitable[None]]:
    if meter in (*COUNTED_METERS, IDLE_CPU):
        raise InputError(f"{meter} is measured only on a model. Follow another meter, such as wasm_size.")
    if meter and request.stepping.steps is None:
        request = request.changed(steps=_LEVEL_STEPS)
    trial = app_trial(str(request.app), settings_of(request), request.actions, building=request.building)
    trial = trial.excusing({}, listed(request.accept), explains=request.explain)
    trial = in_engine(trial, (engines_of(request) or ["chromium"])[0])
    application = BuiltApplication(trial, request.building, Path(), resumes=request.resume)
    if application.specs:
        raise InputError(f"--good and --bad give the versions, so write --package {application.package}.")
    oldest_first = application.line(request.good, request.bad, dev=request.dev)
    line = oldest_first if oldest_first[0] == application.label_of(request.good) else oldest_first[::-1]
    commits, budgets_only = [] if application.package else oldest_first, bool(request.stepping.budgets)

    def on_packages(versions: Sequence[str]) -> AppRequest:
        packages = [f"{application.package}@{version}" for version in versions]
        return AppRequest.from_flags(request.values | {"address": request.app, "package": packages, "meter": ()})

    async def work(batch: Batch) -> None:
        measure = batch.along(application.built)
        found = await bisection.bisect(line, measure, meter=meter, budgets_only=budgets_only, commits=commits)
        about = {commit: application.project.repository.about(commit) for commit in found.commits}
        dates = application.index.dates if application.package else {name: each[0] for name, each in about.items()}
        found = found.replace(package=application.package, subjects={name: each[1] for name, each in about.items()})
        if found.good and found.bad:
            again: Request = request.changed(good=found.good[:12], bad=found.bad[:12])
            again = on_packages(found.chronological) if application.package else again
            found = bisection.with_what_changed(found, batch.store.records).replace(reproduce=caller.spell(again))
        if versions := found.versions_to_try:
            found = found.replace(follow_up=caller.spell(on_packages(versions)))
        batch.store.conclude(found.dated(dates))

    return work
