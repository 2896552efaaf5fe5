"""From the fields of a request to settings, builds and trials."""

from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Any, TypeVar, cast, get_args

from ortmem.inputs.application import app_trial
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.cdn import default_base
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings, allowances
from ortmem.inputs.surroundings import app_surroundings
from ortmem.measure.progress import Progress
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.engines import EngineName
from ortmem.schema.trial import Trial
from ortmem.storage.store import Store
from ortmem.util.errors import InputError, choose
from ortmem.workflows.flags import Request, listed
from ortmem.workflows.requests import (
    Actions,
    BisectRequest,
    FitRequest,
    Leaks,
    Measuring,
    NightlyRequest,
    ProfileRequest,
    RunRequest,
    ServeRequest,
)

TrialType = TypeVar("TrialType", bound=Trial)


def settings_of(request: Request) -> Settings:
    """Those of a request's fields that are settings, checked."""
    given = {each.name: getattr(request, each.name) for each in fields(request) if each.name in Settings.model_fields}
    return Settings.parse({name: value for name, value in given.items() if value is not None})


def plan_of(
    request: RunRequest | BisectRequest | ProfileRequest | ServeRequest | FitRequest, *, counted: bool = False
) -> Plan:
    """Its scenarios, on no build yet."""
    scenarios, providers, bundles = map(listed, (request.scenario, request.provider, request.bundle))
    more: dict[str, Any] = {"counted": counted, "models": request.models, "engines": engines_of(request)}
    return Plan(request.model, scenarios, providers, bundles, settings_of(request), **more)


def engines_of(request: Request) -> list[EngineName]:
    """Those that it names, checked."""
    names = listed(request.engine) if isinstance(request, Measuring) else []
    engines = list(dict.fromkeys(choose("engine", name, get_args(EngineName)) for name in names))
    if isinstance(request, Actions) and set(engines) - {"chromium"}:
        raise InputError(f"ortmem {request.verb} works only in Chromium, whose protocol it needs. Drop --engine.")
    if len(engines) > 1 and not isinstance(request, RunRequest | NightlyRequest):
        raise InputError(f"ortmem {request.verb} takes one --engine. Run it once for each.")
    return cast("list[EngineName]", engines)


def open_catalog(cdn: bool | str, progress: Progress) -> Catalog:
    """The builds that `--cdn` asks for."""
    return Catalog(default_base() if cdn is True else cdn or None, progress.warn)


def as_asked(trial: TrialType, request: Leaks) -> TrialType:
    """A trial with what its request says of leaks."""
    return trial.allowing(allowances(request.allow)).model_copy(update={"explains": request.explain})


def keeping_snapshots(trials: Sequence[TrialType], request: Leaks, store: Store) -> list[TrialType]:
    """Each trial with the folder of its attachments, if snapshots are wanted."""
    if not request.snapshots:
        return list(trials)
    return [trial.model_copy(update={"snapshots": str(store.attachments(trial.id).absolute())}) for trial in trials]


def app_trial_of(request: Actions, address: str | Path) -> AppTrial:
    """That of one application."""
    surroundings = app_surroundings(
        microphone=request.microphone,
        camera=request.camera,
        storage_state=request.storage_state,
        browser_args=listed(request.browser_arg),
        attach=request.attach,
    )
    return app_trial(
        str(address),
        settings_of(request),
        clicks=listed(request.click),
        wait_for=request.wait_for,
        action=request.action,
        duration=request.duration,
        meters=listed(request.meter),
        isolate=request.isolate,
        dialog=request.dialog,
        ignored_errors=listed(request.ignore_error),
        surroundings=surroundings,
    )
