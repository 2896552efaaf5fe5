"""Profiles a trial: counts it for the verdict, then traces it, times it, and tries its scenario's remedies.

Those are separate trials because each would spoil the others: tracing grows the JavaScript heap and takes time.
Only the counted one is stored, with what the others found.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import fields
from functools import partial
from heapq import nlargest
from itertools import pairwise
from pathlib import Path
from typing import Any

from ortmem.analysis.compare import changes
from ortmem.analysis.compare.symptoms import ran_through
from ortmem.inputs.application import app_trial
from ortmem.inputs.models.load import is_path, read_signature
from ortmem.inputs.options import Actions
from ortmem.jobs.batch import Batch
from ortmem.jobs.recorded import with_the_recorded_session
from ortmem.jobs.session import Caller, Session, open_catalog, plan_of, settings_of
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.profile import STACKS_FILE, Profile
from ortmem.schema.record import Record
from ortmem.schema.trial import Trial
from ortmem.storage.store import Contents
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError
from ortmem.util.files import user_path
from ortmem.util.flags import listed
from ortmem.verbs.app import AppRequest
from ortmem.verbs.profile import ProfileRequest, digest, speedscope
from ortmem.verbs.profile.naming import AppNamer, Namer, WorkloadNamer

_TRACED_ALLOCATIONS = 20_000
"""About how many allocations to trace. Taking a stack for each is slow."""
_TRACED_STEPS = (4, 20)
"""The fewest and the most steps to trace."""
_TIMED_SECONDS = 4
"""About how long to time runs for."""
_TIMED_STEPS = (10, 500)
"""The fewest and the most steps to time."""
_SAMPLE_SECONDS = 0.05
"""The most that a sample is assumed to take, when a step's time is estimated."""
_REMEDY_STEPS = 5
"""Enough steps to count a remedy's allocations, which are the same in each."""
_MOST_WEIGHTS = 20
"""The largest weights that are stored."""


def perform(request: ProfileRequest, caller: Caller) -> Contents:
    session = Session(request, request.browser_options, caller)
    request = with_the_recorded_session(request)
    if _names_an_application(request):
        application = _application(request).replace(heap_text=request.heap_text)
        return session.measure(partial(_profile_all, [application], lambda _: {}))
    plan = plan_of(request, counted=True)
    trials = plan.resolved(open_catalog(False, caller.progress), listed(request.sweep.ort), dev=request.sweep.dev)
    if any(trial.host != "browser" for trial in trials):
        raise InputError("A profile rewrites a wasm file, and the native provider has none. Use `ortmem run`.")
    if any(trial.reload for trial in trials):
        raise InputError("A profile follows blocks from step to step, and a reload ends them all. Use `ortmem run`.")
    trials = [trial.replace(heap_text=request.heap_text) for trial in trials]
    return session.measure(partial(_profile_all, trials, plan.remedies))


def _names_an_application(request: ProfileRequest) -> bool:
    """A bare URL may be a model's, so there the flags decide."""
    named = str(request.sweep.model or "")
    is_a_path = bool(named) and is_path(named)
    is_local = is_a_path and (user_path(named).is_dir() or named.lower().endswith((".html", ".htm")))
    return is_local or bool(request.given() & {each.name for each in fields(Actions)})


def _application(request: ProfileRequest) -> AppTrial:
    if request.sweep.model is None:
        raise InputError("There is no application to profile. Name a URL or a folder.")
    if foreign := request.given() - {each.name for each in AppRequest.flags()} - {"model"}:
        flags = [each.metadata["flag"].name.partition("/")[0] for each in request.flags() if each.name in foreign]
        raise InputError(f"An application brings its own model and ort-web. Drop {', '.join(flags)}.")
    if request.actions.attach:
        raise InputError(
            "A profile rewrites every wasm file that its browser loads, so it cannot use yours. Drop --attach."
        )
    return app_trial(str(request.sweep.model), settings_of(request), request.actions, request.meter).replace(
        instrument="count"
    )


async def _profile_all(trials: Sequence[Trial], remedies: Callable[[Any], Mapping[str, Trial]], batch: Batch) -> None:
    store = batch.store
    for trial in trials:
        counted = await batch.measure_one(trial)
        if counted.result.allocations_per_step is not None and ran_through(counted):
            # This stays in the store if the command goes no further.
            awaited = digest.unmeasured("stacks and latency", "The command ended before them.")
            store.add(counted.replace(result=counted.result.with_findings(after=[awaited])))
            await _profile(batch, trial, counted, remedies(trial))
    store.conclude(changes.summary(store.records))
    if found := store.contents.stacks:
        store.attach(speedscope.FILE, speedscope.document(store.records, found))


async def _profile(batch: Batch, trial: Trial, counted: Record, remedies: Mapping[str, Trial]) -> None:
    result = counted.result
    # A multiple of four, so that a leak in every second or fourth step gets its true size.
    traced_steps = _within(_TRACED_STEPS, _TRACED_ALLOCATIONS / (result.allocations_per_step or 1)) // 4 * 4
    # A large leak must not be taken further than the counted trial has shown that it can go.
    most = result.steps if max(result.leaks.values(), default=0) > 2**20 else _TIMED_STEPS[1]
    timed_steps = min(most, _within(_TIMED_STEPS, _TIMED_SECONDS / _seconds_per_step(counted)))
    wanted = {"stacks": trial.replace(instrument="trace", steps=traced_steps)}
    if isinstance(trial, ModelTrial):  # an application keeps its `ort` to itself, so its runs cannot be timed
        wanted["latency"] = trial.replace(instrument="time", steps=timed_steps)
    if trial.demands & {"wasm", "proxy"} == {"wasm"} and "run" in counted.observed.facts:
        wanted["tensors"] = trial.replace(instrument="nodes", warmup=1, steps=1)
    wanted |= {name: remedy.replace(steps=_REMEDY_STEPS) for name, remedy in remedies.items()}
    measured = dict(zip(wanted, await batch.measure_aside(list(wanted.values())), strict=True))
    traced, tried = measured["stacks"], {name: measured[name] for name in remedies}
    unmeasured = {part: why for part, each in measured.items() if (why := _why(each))}

    def namer() -> Namer:
        return WorkloadNamer(trial, traced) if isinstance(trial, ModelTrial) else AppNamer(traced)

    found = None
    if "stacks" not in unmeasured:
        found = await in_thread(lambda: digest.stacks_of(traced, result, namer().frames))
    share = found and found.named_share()
    runs = measured["tensors"].observed.detail("nodes") if "tensors" in measured else []
    weights = await in_thread(_largest_weights, trial) if isinstance(trial, ModelTrial) else []
    profile = Profile(
        largest_weights=weights,
        **digest.tensors_of(runs, counted.observed),
        latency_ms=digest.latency_of(measured["latency"].observed) if "latency" in measured else None,
        named_share=round(share, 3) if isinstance(share, float) else None,
        sizes=digest.sizes_of(traced) if found else [],
        peak_live=digest.peaks_of(found) if found else {},
        remedies={name: each.result.allocations_per_step for name, each in tried.items()},
        unmeasured=unmeasured,
    )
    result = result.with_findings(after=list(digest.findings(result, counted.observed, profile, found)))
    record = counted.replace(result=digest.with_the_peak(result, profile).replace(profile=profile))
    batch.store.add(record, {STACKS_FILE: found.model_dump_json().encode()} if found else None)


def _largest_weights(trial: ModelTrial) -> list[tuple[str, int]]:
    weights = read_signature(Path(trial.model.file.path), trial.model.name).weights
    return [(each.name, each.bytes) for each in nlargest(_MOST_WEIGHTS, weights, key=lambda each: each.bytes)]


def _why(record: Record) -> str | None:
    if not ran_through(record):
        return record.result.error
    for detail in record.observed.details:
        if "unread" in detail and detail["name"] in ("stacks", "nodes"):
            return f"They could not be read from {detail['source']}: {detail['unread']}."
    if "nodes" in record.trial.demands and not record.observed.detail("nodes"):
        return "No run() in the page took a block of a KiB or more."
    if "time" in record.trial.demands and not digest.latency_of(record.observed):
        return "No run() ended in the page during the measured steps."
    return None


def _seconds_per_step(record: Record) -> float:
    """Roughly: the time from one sample to the next, less what a sample takes, which is the shortest such time."""
    times = [sample.time for sample in record.observed.samples if sample.step >= 0]
    gaps = [later - earlier for earlier, later in pairwise(times)] or [0.0]
    sampling = min(*gaps, _SAMPLE_SECONDS)
    return max(sum(gap - sampling for gap in gaps) / record.observed.steps_done, 1e-3)


def _within(bounds: tuple[int, int], value: float) -> int:
    return int(min(max(value, bounds[0]), bounds[1]))
