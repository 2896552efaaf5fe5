"""Profiles a trial: counts it for the verdict, then traces it, times it, and tries its scenario's remedies.

Those are separate trials because each would spoil the others: tracing grows the JavaScript heap and takes time.
Only the counted one is stored, with what the others found.
"""

from collections.abc import Callable, Mapping, Sequence
from itertools import pairwise
from typing import Any

from ortmem.analysis import changes
from ortmem.analysis.symptoms import ran_through
from ortmem.schema import stacks
from ortmem.schema.findings import finding
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Profile, Record
from ortmem.schema.trial import Trial
from ortmem.util.background import in_thread
from ortmem.workflows.batch import Batch
from ortmem.workflows.profile import digest, speedscope
from ortmem.workflows.profile.naming import AppNamer, Namer, WorkloadNamer

_TRACED_ALLOCATIONS = 20_000
_TRACED_STEPS = (4, 20)
_TIMED_SECONDS = 4
_TIMED_STEPS = (10, 500)
_SAMPLE_SECONDS = 0.05
_REMEDY_STEPS = 5


async def profile_all(trials: Sequence[Trial], remedies: Callable[[Any], Mapping[str, Trial]], batch: Batch) -> None:
    """Profile each trial into the store."""
    store = batch.store
    for trial in trials:
        (counted,) = await batch.measure([trial])
        if counted.result.allocations_per_step is not None and ran_through(counted):
            # This stays in the store if the command goes no further.
            awaited = finding("unmeasured", part="stacks and latency", reason="The command ended before them.")
            store.add(counted.model_copy(update={"result": counted.result.with_findings(after=[awaited])}))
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
    wanted = {"stacks": trial.model_copy(update={"instrument": "trace", "steps": traced_steps})}
    if isinstance(trial, ModelTrial):  # an application keeps its `ort` to itself, so its runs cannot be timed
        wanted["latency"] = trial.model_copy(update={"instrument": "time", "steps": timed_steps})
    if trial.demands & {"wasm", "proxy"} == {"wasm"} and "run" in counted.observed.facts:
        wanted["tensors"] = trial.model_copy(update={"instrument": "nodes", "warmup": 1, "steps": 1})
    wanted |= {name: remedy.model_copy(update={"steps": _REMEDY_STEPS}) for name, remedy in remedies.items()}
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
    profile = Profile(
        **digest.tensors_of(runs, counted.observed),
        latency_ms=digest.latency_of(measured["latency"].observed) if "latency" in measured else None,
        named_share=round(share, 3) if isinstance(share, float) else None,
        sizes=digest.sizes_of(traced) if found else [],
        peak_live=digest.peaks_of(found) if found else {},
        remedies={name: each.result.allocations_per_step for name, each in tried.items()},
        unmeasured=unmeasured,
    )
    result = result.with_findings(after=list(digest.findings(result, traced.observed, profile, found)))
    record = counted.model_copy(update={"result": result.model_copy(update={"profile": profile})})
    batch.store.add(record, {stacks.ATTACHMENT: found.model_dump_json().encode()} if found else None)


def _why(record: Record) -> str | None:
    """Why one of the further trials cannot be used."""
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
