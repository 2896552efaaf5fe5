"""From the flags of a request to settings, builds and trials."""

from collections.abc import Sequence
from typing import TypeVar, cast, get_args

from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.cdn import default_base
from ortmem.inputs.options import LeakHandling
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings, allowances
from ortmem.jobs.batch import Batch
from ortmem.measure.progress import Progress
from ortmem.schema.trial import EngineName, Trial
from ortmem.util.errors import InputError, choose
from ortmem.util.flags import Request, listed
from ortmem.util.text import Json

TrialType = TypeVar("TrialType", bound=Trial)


def settings_of(request: Request) -> Settings:
    values = request.values
    return Settings.parse({name: values[name] for name in Settings.model_fields if values.get(name) is not None})


def plan_of(request: Request, *, counted: bool = False) -> Plan:
    values = request.values
    scenarios, providers, bundles = (listed(values[name]) for name in ("scenario", "provider", "bundle"))
    more: Json = {"counted": counted, "models": values["models"], "engines": engines_of(request)}
    return Plan(values["model"], scenarios, providers, bundles, settings_of(request), **more)


def engines_of(request: Request) -> list[EngineName]:
    """The engines that a request names, checked. Only a verb that has --jobs measures several."""
    names = listed(request.values.get("engine"))
    engines = list(dict.fromkeys(choose("engine", name, get_args(EngineName)) for name in names))
    if "engine" in request.unlisted and set(engines) - {"chromium"}:
        raise InputError(f"ortmem {request.verb} works only in Chromium, whose protocol it needs. Drop --engine.")
    if len(engines) > 1 and "jobs" not in request.values:
        raise InputError(f"ortmem {request.verb} takes one --engine. Run it once for each.")
    return cast("list[EngineName]", engines)


def open_catalog(cdn: bool | str, progress: Progress) -> Catalog:
    return Catalog(default_base() if cdn is True else cdn or None, progress.warn)


def as_asked(trial: TrialType, leaks: LeakHandling) -> TrialType:
    return trial.allowing(allowances(leaks.allow)).replace(explains=leaks.explain)


async def measure_all(trials: Sequence[Trial], orders: range, leaks: LeakHandling, batch: Batch) -> None:
    """Measure all the trials that a folder is to hold, keeping their snapshots there if those are wanted."""
    batch.store.expect(trials)
    if leaks.snapshots:
        trials = [trial.replace(snapshots=str(batch.store.attachments(trial.id).absolute())) for trial in trials]
    await batch.measure(trials, orders)
