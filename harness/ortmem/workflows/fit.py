"""`ortmem fit`: one trial at the sizes that a search asks for."""

from dataclasses import replace

from ortmem.analysis import fitting, frames
from ortmem.inputs.models import dimensions
from ortmem.inputs.models.feeds import TooLargeError
from ortmem.schema.fitting import Fitting, Size
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Record
from ortmem.schema.refs import BuildRef
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError, suggest
from ortmem.workflows.batch import Batch
from ortmem.workflows.caller import Caller
from ortmem.workflows.planning import open_catalog, plan_of
from ortmem.workflows.requests import FitRequest
from ortmem.workflows.session import Session

TOKENS = "tokens"
_LEAP, _LEAP_OF_TOKENS = 8, 4
_FIRST_TOKENS = 16


def perform(request: FitRequest, caller: Caller) -> Contents:
    """Search, and store what was found after each trial."""
    session, sizer = Session(request, caller), _Sizer(request, caller)

    async def work(batch: Batch) -> None:
        sizes: list[Size] = []
        records: list[Record] = []
        size: int | None = sizer.first_size
        while size is not None:
            try:
                (record,) = await batch.measure([sizer.trial_at(size)])
            except TooLargeError as error:
                sizes.append(Size(size=size, limit="memory", reason=str(error)))
            else:
                records.append(record)
                if (tried := fitting.size_of(size, record)) is None:
                    batch.store.conclude(_conclusion(request.grow, sizes, records, _why_not(record)))
                    return
                sizes.append(tried)
            size = fitting.next_size(sizes, _limits(records), _idle(records), sizer.leap)
            size = size or fitting.size_for_the_order(sizes, _followed(sizes, records), _idle(records))
        batch.store.conclude(_conclusion(request.grow, sizes, records, None))

    return session.measure(work)


class _Sizer:
    """Makes the trial of any size."""

    def __init__(self, request: FitRequest, caller: Caller) -> None:
        plan = plan_of(request if request.scenario else replace(request, scenario="cycle", params=None))
        trials = plan.resolved(open_catalog(False, caller.progress), [request.ort])
        if trials and "wasm_live" in trials[0].budgets:
            raise InputError("The peak of wasm_live inside a run is known only roughly. Fit a budget on wasm_size.")
        if len(trials) != 1:
            raise InputError(f"fit measures one build, and --ort names {len(trials)}. Name one version.")
        feeds = trials[0].model.feeds
        named = {name: size for feed in feeds for name, size in zip(feed.symbols, feed.dims, strict=False) if name}
        known = dimensions.with_parts(named)
        self._generates = request.grow == TOKENS and (TOKENS not in known or request.scenario is not None)
        if not self._generates and request.grow not in known:
            raise InputError(
                f'The model has no named dimension "{request.grow}". {suggest(request.grow, [*known, TOKENS])}'
            )
        self._build: BuildRef = trials[0].build
        scenario = request.scenario or ("generate" if self._generates else "cycle")
        steps = request.steps or (1 if self._generates else 3)
        self._request = replace(request, scenario=scenario, steps=steps, warmup=request.warmup or 0)
        self.first_size = _FIRST_TOKENS if self._generates else max(1, known[request.grow])
        self.leap = _LEAP_OF_TOKENS if self._generates else _LEAP

    def trial_at(self, size: int) -> ModelTrial:
        request = self._request
        if self._generates:
            sized = replace(request, params={**(request.params or {}), TOKENS: size})
        else:
            sized = replace(request, dims={**(request.dims or {}), request.grow: size})
        (trial,) = plan_of(sized).trials([self._build])
        # Other shapes must not stand in for those that the model refuses.
        feeds = [feed.model_copy(update={"guessed_axes": []}) for feed in trial.model.feeds]
        model = trial.model if self._generates else trial.model.model_copy(update={"feeds": feeds})
        return trial.model_copy(update={"model": model, "sized": f"{request.grow}={size}"})


def _limits(records: list[Record]) -> dict[str, int]:
    """The budgets, and the ends that no trial can pass."""
    first = records[0] if records else None
    if first is None:
        return {}
    process = "renderer_rss" if first.trial.host == "browser" else "process_rss"
    ends = {"wasm_size": first.result.wasm_max, process: first.environment.get("max_memory")}
    return {meter: size for meter, size in ends.items() if isinstance(size, int)} | first.trial.budgets


def _idle(records: list[Record]) -> dict[str, int]:
    """What the smallest size holds between its runs. The free part of linear memory is there for a run to use."""
    samples = next((record.observed.samples for record in records if record.result.steps), [])
    rested = max((frames.at_rest(sample) for sample in samples), key=lambda each: each.get("wasm_live", 0), default={})
    return rested | ({"wasm_size": rested["wasm_size"] - rested["wasm_free"]} if "wasm_free" in rested else {})


def _why_not(record: Record) -> str:
    result = record.result
    blind = [
        f"{meter} was not measured: {result.unmeasured[meter]}."
        for meter in record.trial.budgets
        if meter in result.unmeasured
    ]
    return result.error or blind[0]


def _followed(sizes: list[Size], records: list[Record]) -> str:
    """The meter whose growth is told."""
    trial, peaks = records[0].trial if records else None, {meter for each in sizes for meter in each.peak}
    on_the_gpu = ["gpu_buffers"] if trial and "webgpu" in trial.demands else []
    wanted = (*(trial.budgets if trial else ()), *on_the_gpu, "wasm_size", "process_rss")
    return next((each for each in wanted if each in peaks), "wasm_size")


def _conclusion(grow: str, sizes: list[Size], records: list[Record], unmeasured: str | None) -> Fitting:
    low, high = fitting.bracket(sizes)
    budgets, meter = records[0].trial.budgets if records else {}, _followed(sizes, records)
    order = fitting.order_of_growth(sizes, meter, _idle(records))
    if low is None and high and high.limit == "model":
        unmeasured = f"The model refused the first size, {high.size}. Give one that it takes with --dim. {high.reason}"
    return Fitting(
        grow=grow,
        largest=low and low.size,
        limit=high and high.limit,
        sizes=sorted(sizes, key=lambda each: each.size),
        meter=meter,
        budgets=budgets,
        order=None if order is None else round(order, 2),
        unmeasured=unmeasured,
    )
