"""Tries sizes until the largest that fits is known."""

from dataclasses import replace

from ortmem.analysis import frames
from ortmem.inputs.models import dimensions
from ortmem.inputs.models.feeds import TooLargeError
from ortmem.jobs.batch import Batch
from ortmem.jobs.recorded import with_the_recorded_session
from ortmem.jobs.session import Caller, Session, open_catalog, plan_of
from ortmem.schema.meter import GPU_BUFFERS, PROCESS_RSS, WASM_FREE, WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import process_meter
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Record
from ortmem.schema.refs import BuildRef, ModelRef
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError, suggest
from ortmem.verbs.fit import FitRequest, search
from ortmem.verbs.fit.search import Fitting, TriedSize

TOKENS = "tokens"
_LEAP = 8
"""The factor between sizes until one fails or memory starts to rise."""
_LEAP_OF_TOKENS = 4
"""A smaller factor for a generation, in which each token takes a run."""
_FIRST_TOKENS = 16


def perform(request: FitRequest, caller: Caller) -> Contents:
    session = Session(request, request.browser_options, caller)
    grow = request.grow or _largest_dimension(request, caller)
    sizer = _Sizer(with_the_recorded_session(request.changed(grow=grow), needs_a_model=True), grow, caller)

    async def work(batch: Batch) -> None:
        batch = replace(batch, outcome_of=_outcome)
        sizes: list[TriedSize] = []
        records: list[Record] = []
        size: int | None = sizer.first_size
        while size is not None:
            try:
                record = await batch.measure_one(sizer.trial_at(size))
            except TooLargeError as error:
                sizes.append(TriedSize(size=size, limit="memory", reason=str(error)))
            else:
                records.append(record)
                if (tried := search.size_of(size, record)) is None:
                    batch.store.conclude(_conclusion(sizer, sizes, records, _why_not(record)))
                    return
                sizes.append(tried)
            size = search.next_size(sizes, _limits(records), _idle(records), sizer.leap)
            size = size or search.size_for_the_order(sizes, _followed(sizes, records), _idle(records))
        batch.store.conclude(_conclusion(sizer, sizes, records, None))

    return session.measure(work)


def _planned(request: FitRequest, caller: Caller) -> ModelTrial:
    plan = plan_of(request if request.scenario else request.changed(scenario="cycle", params=None))
    trials = plan.resolved(open_catalog(False, caller.progress), [request.ort])
    if trials and WASM_LIVE in trials[0].budgets:
        raise InputError("The peak of wasm_live inside a run is known only roughly. Fit a budget on wasm_size.")
    if len(trials) != 1:
        raise InputError(f"fit measures one build, and --ort names {len(trials)}. Name one version.")
    return trials[0]


def _largest_dimension(request: FitRequest, caller: Caller) -> str:
    model = _planned(with_the_recorded_session(request, needs_a_model=True), caller).model
    sizes = dimensions.with_parts(model.named_sizes)
    names = [name for name in sizes if name not in dimensions.formulas(sizes)]
    if not names:
        raise InputError(
            f"No input of {model.name} has a named dimension, so there is no size to grow. "
            "Use `ortmem run` with --shape to measure one shape, or export the model with dynamic axes."
        )
    # Of equal sizes, take the last: a batch comes before a length.
    return max(reversed(names), key=sizes.__getitem__)


class _Sizer:
    def __init__(self, request: FitRequest, grow: str, caller: Caller) -> None:
        planned = _planned(request, caller)
        known = dimensions.with_parts(planned.model.named_sizes)
        self._generates = grow == TOKENS and (TOKENS not in known or request.scenario is not None)
        if not self._generates and grow not in known:
            raise InputError(f'The model has no named dimension "{grow}". {suggest(grow, [*known, TOKENS])}')
        self._build: BuildRef = planned.build
        scenario = request.scenario or ("generate" if self._generates else "cycle")
        steps = request.stepping.steps or (1 if self._generates else 3)
        self._request = request.changed(scenario=scenario, steps=steps, warmup=request.stepping.warmup or 0)
        self.first_size = _FIRST_TOKENS if self._generates else max(1, known[grow])
        self.leap = _LEAP_OF_TOKENS if self._generates else _LEAP
        self.grow = grow
        # A generation makes its own inputs, and a generated model's sizes are no guess.
        model = planned.model
        is_guessed = not self._generates and not model.name.startswith("generated:")
        self.guessed = _guessed_sizes(model, self.grow) if is_guessed else []

    def trial_at(self, size: int) -> ModelTrial:
        table = "params" if self._generates else "dims"
        sized = self._request.changed(**{table: {**(self._request.values[table] or {}), self.grow: size}})
        (trial,) = plan_of(sized).trials([self._build])
        # Other shapes must not stand in for those that the model refuses.
        feeds = [feed.replace(guessed_axes=[]) for feed in trial.model.feeds]
        model = trial.model if self._generates else trial.model.replace(feeds=feeds)
        return trial.replace(model=model, sized=f"{self.grow}={size}")


def _guessed_sizes(model: ModelRef, grow: str) -> list[str]:
    """Each size that ortmem chose, apart from the one that grows and those that are computed from it."""
    formulas = dimensions.formulas(model.named_sizes)
    growing = {grow, *(name for name, formula in formulas.items() if grow in formula.parts)}
    found = []
    for feed in (each for each in model.feeds if each.guessed_shape):
        found += [] if feed.guessed_axes else [f"{feed.name} {feed.dims}"]
        for axis in feed.guessed_axes:
            name, size = feed.symbols[axis], feed.dims[axis]
            if not name:
                found.append(f"axis {axis} of {feed.name}={size}")
            elif name not in growing:
                found.append(f"{name}={size}")
    return list(dict.fromkeys(found))


def _outcome(record: Record) -> str:
    tried = search.size_of(0, record)
    return ("does not fit" if tried.limit else "fits") if tried else record.result.verdict


def _limits(records: list[Record]) -> dict[str, int]:
    if not records:
        return {}
    first = records[0]
    ends = {WASM_SIZE: first.result.wasm_max, process_meter(first.trial.host): first.environment.get("max_memory")}
    return {meter: size for meter, size in ends.items() if isinstance(size, int)} | first.trial.budgets


def _idle(records: list[Record]) -> dict[str, int]:
    """What the smallest size holds between its runs. The free part of linear memory is there for a run to use."""
    samples = next((record.observed.samples for record in records if record.result.steps), [])
    rested = max((frames.at_rest(sample) for sample in samples), key=lambda each: each.get(WASM_LIVE, 0), default={})
    return rested | ({WASM_SIZE: rested[WASM_SIZE] - rested[WASM_FREE]} if WASM_FREE in rested else {})


def _why_not(record: Record) -> str:
    result = record.result
    blind = (meter for meter in record.trial.budgets if meter in result.unmeasured)
    return result.error or next(f"{meter} was not measured: {result.unmeasured[meter]}." for meter in blind)


def _followed(sizes: list[TriedSize], records: list[Record]) -> str:
    trial, peaks = records[0].trial if records else None, {meter for each in sizes for meter in each.peak}
    on_the_gpu = [GPU_BUFFERS] if trial and "webgpu" in trial.demands else []
    wanted = (*(trial.budgets if trial else ()), *on_the_gpu, WASM_SIZE, PROCESS_RSS)
    return next((each for each in wanted if each in peaks), WASM_SIZE)


def _conclusion(sizer: _Sizer, sizes: list[TriedSize], records: list[Record], unmeasured: str | None) -> Fitting:
    low, high = search.bracket(sizes)
    budgets, meter = records[0].trial.budgets if records else {}, _followed(sizes, records)
    order = search.order_of_growth(sizes, meter, _idle(records))
    if low is None and high and high.limit == "model":
        unmeasured = f"The model refused the first size, {high.size}. Give one that it takes with --dim. {high.reason}"
    return Fitting(
        grow=sizer.grow,
        guessed=sizer.guessed,
        largest=low and low.size,
        limit=high and high.limit,
        sizes=sorted(sizes, key=lambda each: each.size),
        meter=meter,
        budgets=budgets,
        order=None if order is None else round(order, 2),
        unmeasured=unmeasured,
    )
