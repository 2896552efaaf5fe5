"""Measures the baseline, each remedy, and combinations of them."""

from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import partial
from pathlib import Path

from ortmem.analysis import frames
from ortmem.analysis.compare.symptoms import ran_through
from ortmem.analysis.verdict.judge import make_record
from ortmem.inputs.options import OTHER_ENGINES, Actions, Recorded
from ortmem.inputs.plan import Plan
from ortmem.jobs.batch import Batch
from ortmem.jobs.recorded import with_the_recorded_session
from ortmem.jobs.session import Caller, Session, engines_of, open_catalog, settings_of
from ortmem.schema.findings import finding
from ortmem.schema.meter import RENDERER_RSS, WASM_BLOCKS, WASM_SIZE
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import TEARDOWN, Record
from ortmem.storage.store import Contents
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError
from ortmem.util.files import shipped
from ortmem.util.flags import listed
from ortmem.verbs.advise import AdviseRequest, handover, outputs, ranking, remedies
from ortmem.verbs.advise.application import Application
from ortmem.verbs.advise.ranking import Advice, Times, Variant
from ortmem.verbs.advise.remedies import BASELINE, PADDED, UNREAD
from ortmem.verbs.profile import ProfileRequest

_KEPT_SESSIONS = 5
"""Sessions that are held at once, to extrapolate how many fit."""
_TIMED_TURNS = 3
"""The fewest measurements whose median ignores one that a busy machine has spoilt."""
_TIMES = {"load_ms": "ms to load", "run_ms": "ms a run"}
_HEAT_S = 30
"""Seconds of work in WebKit, so that its optimising compiler starts."""
_IDLE_S = 90.0
"""The longest wait after that work for WebKit's compiler to finish."""
_SHORT_OF_MEMORY = ("out-of-memory", "over-budget", "crash")


def perform(request: AdviseRequest, caller: Caller) -> Contents:
    session, scenario = Session(request, request.browser_options, caller), shipped("web") / "advice" / "variant.toml"
    application = Application.from_request(request)
    request = with_the_recorded_session(request, needs_a_model=True)
    settings, engines = settings_of(request), engines_of(request)
    plan = Plan(request.model, [scenario], [request.provider], listed(request.bundle), settings, engines=engines)
    base = _baseline(plan.resolved(open_catalog(False, caller.progress), listed(request.ort)), request.tolerance)
    if application and application.unread:
        base = base.replace(params=base.params | {UNREAD: application.unread})
    tried = remedies.selected(listed(request.tried), base)

    def profile_command(best: ModelTrial, results: Path) -> str:
        return caller.spell(_profile_request(request, base, best, results))

    return session.measure(partial(_advise, base, tried, request.tolerance, application, profile_command))


def _profile_request(request: AdviseRequest, base: ModelTrial, best: ModelTrial, results: Path) -> ProfileRequest:
    """Profiles a variant's runs, with the same build and inputs. A converted model is in the results folder."""
    variant: dict[str, object] = {"scenario": "steady-state", "options": best.options or None}
    if best.model.file != base.model.file:
        variant["model"] = str(results / handover.FOLDER / handover.model_name(best))
    if best.bundle != base.bundle:
        variant["bundle"] = best.bundle
    # With --from, the request has the recorded session's values by now. A profile works only in Chromium.
    dropped = {"params", "budgets", "idle", *OTHER_ENGINES}
    dropped |= {each.name for group in (Actions, Recorded) for each in fields(group)}
    kept = {name: request.values[name] for name in request.given() - dropped}
    return ProfileRequest.from_flags(kept | variant)


def _baseline(trials: Sequence[ModelTrial], tolerance: float) -> ModelTrial:
    if len(trials) != 1:
        raise InputError(f"advise tries its remedies on one build, and --ort names {len(trials)}. Name one version.")
    if trials[0].provider not in ("wasm", "webgpu"):
        raise InputError(f"advise serves the providers wasm and webgpu, not {trials[0].provider}. Use `ortmem run`.")
    if trials[0].proxy or trials[0].reload:
        raise InputError("advise loads each variant once, in the page. Drop proxy and reload.")
    if not 0 <= tolerance < 1:
        raise InputError(f"--tolerance is a share, from 0 to under 1, not {tolerance:g}. The default is 0.001.")
    trial = _for("outputs", trials[0], scenario="advise")
    if trial.engine != "webkit":
        return trial
    # WebKit's compiler starts on a function once that is hot, and goes on after the work has ended.
    heated = {"params": {"heat_seconds": _HEAT_S} | trial.params, "idle": trial.idle or _IDLE_S}
    return trial.replace(**heated)


async def _advise(
    base: ModelTrial,
    tried: Sequence[str],
    tolerance: float,
    application: Application | None,
    profile_command: Callable[[ModelTrial, Path], str],
    batch: Batch,
) -> None:
    store, search = batch.store, _Search(batch, base, tolerance)
    handover.check_free(store.folder)
    await search.explore(tried)
    advice = search.advice()
    # The steps that follow can fail or be interrupted, and the ranking stands without them.
    store.conclude(advice)
    if advice.best:
        written = await in_thread(handover.write, store.folder, search.trials[advice.best])
        if padded := next(
            (each for each in advice.variants if PADDED in each.remedies and each.outputs == "equal"), None
        ):
            written += await in_thread(handover.write_padded, store.folder, search.wasm_files[padded.name])
        files = [path.relative_to(store.folder).as_posix() for path in written]
        best = advice.named(advice.best)
        if best.verdict == "leak":
            advice = advice.replace(profile_command=profile_command(search.trials[best.name], store.folder))
        store.conclude(advice := await search.with_prospects(advice.replace(files=files), best.name))
        if best.remedies:
            store.conclude(advice := await search.with_times(advice, best.name))
        if best.remedies and application:
            store.conclude(await application.with_proof(advice, base, batch))


def _for(goal: str, trial: ModelTrial, **fields: object) -> ModelTrial:
    return trial.replace(params=trial.params | {"goal": goal}, idle=trial.idle if goal == "outputs" else 0, **fields)


class _Search:
    def __init__(self, batch: Batch, base: ModelTrial, tolerance: float) -> None:
        self._batch, self._base, self._tolerance = batch, base, tolerance
        self._variants: dict[str, Variant] = {}
        self._reference: str | None = None
        self._outputs: outputs.Outputs = []
        self.trials: dict[str, ModelTrial] = {}
        self.wasm_files: dict[str, handover.WasmFile] = {}

    async def explore(self, tried: Sequence[str]) -> None:
        """Each remedy alone. Then others are added to the best, one at a time, for as long as that helps."""
        base = await self._measure([])
        if base.outputs != "equal" and (base.peak or base.verdict not in _SHORT_OF_MEMORY):
            return
        alone = {name: await self._measure([name]) for name in tried}
        promising = [name for name, variant in alone.items() if _is_promising(base, variant)]
        grown = None
        while (best := ranking.best_of(list(self._variants.values()))) is not grown and best:
            grown = best
            for name in promising:
                if remedies.go_together([*best.remedies, name]):
                    await self._measure([*best.remedies, name])

    def advice(self) -> Advice:
        variants = list(self._variants.values())
        best = ranking.best_of(variants)
        return Advice(
            baseline=BASELINE,
            best=best and best.name,
            reference=self._reference,
            tolerance=self._tolerance,
            variants=ranking.ranked(variants),
            blank_outputs=bool(self._reference) and outputs.say_nothing(self._outputs),
            budgets=self._base.budgets,
        )

    async def with_prospects(self, advice: Advice, best: str) -> Advice:
        names = [name for name in dict.fromkeys((BASELINE, best)) if self._variants[name].peak]
        alone = _for("isolation", self.trials[best], variant=f"{best}, isolated", warmup=0, steps=1)
        several = partial(_for, "capacity", warmup=0, steps=_KEPT_SESSIONS)
        crowded = [several(self.trials[name], variant=f"{name}, several sessions") for name in names]
        isolated, *kept = await self._batch.measure_aside([alone, *crowded])
        isolation, capacity, unmeasured = ranking.isolation_of(isolated), {}, {}
        for name, record in zip(names, kept, strict=True):
            if found := ranking.capacity_of(record):
                capacity[name] = found
            else:
                unmeasured[f"how many sessions of {name} fit"] = record.result.error or "The heap was not read."
        if not isolation:
            unmeasured["what isolation gives back"] = isolated.result.error or "The renderer was not read."
        return advice.replace(capacity=capacity, isolation=isolation, unmeasured=unmeasured)

    async def with_times(self, advice: Advice, best: str) -> Advice:
        """Time the baseline and the best in turns, since a single timing on a shared machine says little."""
        names = [name for name in (BASELINE, best) if self._variants[name].peak]
        turns = [(name, turn) for turn in range(_TIMED_TURNS) for name in names]
        trials = [_for("time", self.trials[name], variant=f"{name}, timed", repeat=turn) for name, turn in turns]
        records = await self._batch.measure_aside(trials)
        times = {}
        for name in names:
            own = [record for (each, _), record in zip(turns, records, strict=True) if each == name]
            if all(map(ran_through, own)):
                lists = {key: [record.result.figures[figure] for record in own] for key, figure in _TIMES.items()}
                times[name] = Times(**lists)
        return advice.replace(times=times)

    async def _measure(self, applied: Sequence[str]) -> Variant:
        name = remedies.name_of(applied)
        if name not in self._variants:
            self.trials[name] = trial = await in_thread(remedies.applied, self._base, applied)
            (whole,) = await self._batch.measure_aside([trial])
            record = _without_outputs(whole).replace(order=len(self._variants))
            variant = self._variant(name, applied, record, whole)
            if variant.peak and (trial.engine == "webkit" or trial.padded):
                self.wasm_files[name] = served = await in_thread(handover.wasm_file, trial, record)
                variant = variant.replace(download=served.sizes)
            self._variants[name] = variant
            rejected = (
                [finding("rejected", f"Rejected. {variant.reason}", reason=variant.reason)]
                if variant.peak and variant.reason
                else []
            )
            self._batch.store.add(record.replace(result=record.result.with_findings(rejected)))
        return self._variants[name]

    def _variant(self, name: str, applied: Sequence[str], record: Record, whole: Record) -> Variant:
        result = record.result
        variant = Variant(name=name, remedies=list(applied), trial=record.id, verdict=result.verdict)
        if not ran_through(record) or WASM_SIZE not in result.peak:
            return variant.replace(reason=result.error or "Its wasm memory was not found.")
        state, reason = self._compare(name, whole)
        times = {key: result.figures.get(figure) for key, figure in _TIMES.items()}
        ranked_by = RENDERER_RSS if RENDERER_RSS in result.peak else WASM_SIZE
        found = {"peak": result.peak, "outputs": state, "reason": reason, "ranked_by": ranked_by}
        live, tab = frames.live_between_calls(record.observed.samples), result.final.get(RENDERER_RSS)
        return variant.replace(**found | times, live_at_rest=live, tab_at_rest=tab)

    def _compare(self, name: str, record: Record) -> tuple[str, str | None]:
        found = record.observed.detail("outputs")
        if not found:
            whys = (each["unread"] for each in record.observed.details if each["name"] == "outputs")
            return "unchecked", f"Its outputs were not read: {next(whys, 'there are none').removeprefix('Error: ')}."
        if self._reference is None:
            self._reference, self._outputs = name, found
        if differs := outputs.difference(self._outputs, found, self._tolerance):
            return "different", f"The output {differs}."
        return "equal", None


def _is_promising(base: Variant, variant: Variant) -> bool:
    """Whether to try a remedy on top of others.

    One that frees memory below the peak of loading shows only once another has lowered that peak, as no prepacking
    does after external data. So it is enough that a remedy does no harm and is not inert.
    """
    if not base.peak:
        return variant.outputs == "equal" or variant.verdict in _SHORT_OF_MEMORY
    effect = ranking.effect(base, variant)
    stirs = any(variant.peak.get(meter) != base.peak.get(meter) for meter in (WASM_SIZE, WASM_BLOCKS))
    return variant.outputs == "equal" and (effect == "helps" or (effect == "nothing" and stirs))


def _without_outputs(record: Record) -> Record:
    """Drop the outputs, and the sample after they were read, since reading them takes memory in the page."""
    seen = record.observed
    samples = [sample for sample in seen.samples if sample.phase != TEARDOWN]
    details = [each for each in seen.details if each["name"] != "outputs"]
    observed = seen.replace(samples=samples, details=details)
    return make_record(record.trial, observed, record.environment)
