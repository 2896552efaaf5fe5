"""Findings about how much memory is taken and given back, leak or no leak."""

import math
import re
from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.findings.case import Case
from ortmem.analysis.verdict.account import COMPILER, RENDERER
from ortmem.analysis.verdict.evidence import tidy
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import (
    ALLOCATED_BYTES,
    ALLOCATIONS,
    ARRAY_BUFFERS,
    FREES,
    GPU_BUFFERS,
    MALLOC_LIVE,
    PROCESS_RSS,
    RENDERER_RSS,
    SESSIONS,
    WASM_FREE,
    WASM_HOLES,
    WASM_LARGEST_FREE,
    WASM_LIVE,
    WASM_SIZE,
    WORKERS,
)
from ortmem.schema.meters import FLOW_METERS, METERS, PEAK_SUFFIX
from ortmem.schema.record import IDLE
from ortmem.util.units import KIB, MIB

_CLOSE = 1.02
"""Two sizes within this factor may be printed alike."""
_MOST_FIGURES = 12
_TOKENS = "tokens generated"
_BUSY_MS, _COMPILING_BYTES = 1000, 16 * MIB
_COMPILER_THREADS = re.compile(r"wasm|jit|worklist|^t Helper Thread$", re.IGNORECASE)
"""The last is what Linux keeps of JavaScriptCore's "Wasm Worklist Helper Thread"."""


def passed_budgets(case: Case) -> Iterator[Finding]:
    words = "{title:capital} peaked at {peak:value}[{at_least:if} or more], "
    words += "[{excess:value} ]over its budget of {limit:value}."
    for meter, limit in case.evidence.exceeded.items():
        peak = case.evidence.peak[meter]
        excess = peak - limit if peak < _CLOSE * limit else None
        yield finding("over-budget", words, meter, peak=peak, limit=limit, excess=excess, at_least=meter == WASM_LIVE)


def sampled_peaks(case: Case) -> Iterator[Finding]:
    """The budgets that were met by a meter which may have been higher between two readings."""
    evidence, peak = case.evidence, case.evidence.peak
    for meter in evidence.rules.budgets:
        if meter not in peak or meter in (*evidence.exceeded, *evidence.blind) or METERS[meter].has_true_peak:
            continue
        if meter == WASM_LIVE and evidence.most_live:
            words = "{title:capital} peaked at between {least:size} and {most:size}, which is within its budget."
            yield finding("bounded-peak", words, meter, least=peak[meter], most=evidence.most_live)
            continue
        words = (
            "The budget on {title} was checked against the highest sample, {peak:value}. It may have been higher in "
            "between[{stops:if}, although it was also read as each download ended and as each create and run began]."
            "[{in_wasm:if} A budget on linear memory (`wasm_size`) has no such gap.]"
        )
        stops = meter == ARRAY_BUFFERS and "stopped_at_peaks" in case.observed.facts
        yield finding("sampled-peak", words, meter, peak=peak[meter], stops=stops, in_wasm=meter == WASM_LIVE)


def allocations(case: Case) -> Iterator[Finding]:
    flows = case.evidence.flows
    if flows.doubt and not case.evidence.blind.keys() & FLOW_METERS:
        yield finding("allocations-unmeasured", "Allocations were not measured: {reason}.", reason=flows.doubt)
    if flows.typical:
        count, frees, size = (tidy(flows.typical[meter]) for meter in (ALLOCATIONS, FREES, ALLOCATED_BYTES))
        words = (
            "A step makes {allocations:allocation} ({size:size}) and {frees:free}[; the busiest makes {busiest:count}]."
            " The difference matches a count of the heap's blocks[{is_exact:if} exactly][ to within {residual:block}]."
        )
        busiest = flows.highest[ALLOCATIONS] if flows.highest[ALLOCATIONS] > count + 1 else None
        closeness = {"is_exact": not flows.residual, "residual": flows.residual or None}
        yield finding("allocations", words, allocations=count, size=size, frees=frees, busiest=busiest, **closeness)


def generation(case: Case) -> Iterator[Finding]:
    """From the phases that `generate` marks. The last step's have a collection before them."""
    tokens = case.observed.figures.get(_TOKENS)
    at = {sample.phase: frames.total(sample) for sample in case.observed.samples}
    totals = [at[phase] for phase in ("create", "prompt", "tokens") if phase in at]
    if not tokens or len(totals) < 3:
        return
    meters = [meter for meter in (WASM_LIVE, ARRAY_BUFFERS, GPU_BUFFERS) if all(meter in each for each in totals)]
    loaded, prompted, generated = (sum(total[meter] for meter in meters) for total in totals)
    yield finding(
        "generation",
        "Loaded, it holds {loaded:size}; after the prompt, {prompted:size}; and after {tokens:token} more, "
        "{generated:size}. That is {per_token:size} a token, counting {meters:list}."
        "[ The runs themselves took linear memory to {size:size}.]",
        loaded=loaded,
        prompted=prompted,
        tokens=tokens,
        generated=generated,
        per_token=round((generated - prompted) / tokens),
        meters=[METERS[meter].title for meter in meters],
        size=case.evidence.peak.get(WASM_SIZE),
    )


def high_water(case: Case) -> Iterator[Finding]:
    walked = [(each.step, total) for each in case.observed.samples if WASM_LIVE in (total := frames.total(each))]
    if not walked:
        return
    last_step = [total for step, total in walked if step == walked[-1][0]]
    highest, end = max(last_step, key=lambda total: total[WASM_LIVE]), last_step[-1]
    live, size, free, holes = (end[meter] for meter in (WASM_LIVE, WASM_SIZE, WASM_FREE, WASM_HOLES))
    freed = highest[WASM_LIVE] - live
    if freed >= 64 * KIB and size >= highest[WASM_SIZE]:
        words = (
            "{freed_by} freed {freed:size} inside the heap, leaving {live:size} live. Linear memory stays at "
            "{size:size} because it cannot shrink: a high-water mark, and the free part is used again."
        )
        freed_by = "release()" if highest.get(SESSIONS, 0) > end.get(SESSIONS, 0) else "The step"
        yield finding("high-water", words, freed_by=freed_by, freed=freed, live=live, size=size)
    elif free >= max(32 * MIB, size / 2) and holes < free / 2:
        words = "Only {live:size} of {size:size} of linear memory is live. "
        words += "The rest is a high-water mark: it is free to be used again, but linear memory cannot shrink."
        yield finding("mostly-free", words, live=live, size=size)
    growth, largest = case.evidence.trends.get(WASM_HOLES), end[WASM_LARGEST_FREE]
    is_scattered = holes >= max(8 * MIB, size / 4) and largest < free / 4
    if is_scattered or (growth and growth.kind == "steady" and growth.rise >= MIB):
        words = "The heap is fragmented: {holes:size} lie in holes between live blocks"
        words += "[, and they grow by {rate:size} a step]. A request over {largest:size} makes linear memory grow."
        yield finding("fragmented", words, holes=holes, rate=(growth and growth.rate) or None, largest=largest)


def given_back(case: Case) -> Iterator[Finding]:
    totals = [frames.total(sample) for sample in case.observed.samples]
    held = max(totals, key=lambda total: total.get(WASM_SIZE, 0), default={})
    if not held.get(WORKERS) or WASM_SIZE not in held or WASM_SIZE in case.evidence.unmeasured:
        return
    moments = {"start": totals[0], "held": held, "end": totals[-1]}
    if WASM_SIZE not in totals[-1] and all(RENDERER_RSS in total for total in moments.values()):
        words = (
            "{workers:worker} held {size:size} of linear memory[{is_past_limit:if}, more than one wasm memory can]. "
            "With them ended, the renderer went from {held:size} to {end:size}; it began at {start:size}."
        )
        resident = {name: total[RENDERER_RSS] for name, total in moments.items()}
        size, limit = held[WASM_SIZE], case.observed.wasm_max or math.inf
        yield finding("given-back", words, workers=held[WORKERS], size=size, is_past_limit=size > limit, **resident)


def reported(case: Case) -> Iterator[Finding]:
    own = [(name, tidy(figure)) for name, figure in case.observed.figures.items() if name != _TOKENS][:_MOST_FIGURES]
    if own:
        listed = "; ".join(f"{figure:,} {name}" for name, figure in own)
        yield finding("reported", "The workload reports: {listed}.", figures=dict(own), listed=listed)


def footprint(case: Case) -> Iterator[Finding]:
    """What a Python process takes beyond the interpreter and the library, in its first session and after its last."""
    totals = [frames.total(sample) for sample in case.observed.samples]
    created = next((total for total in totals if total.get(SESSIONS)), None)
    if not created or not all(PROCESS_RSS in total for total in totals):
        return

    def gain(total: dict[str, int], meter: str) -> int | None:
        return max(0, total[meter] - totals[0][meter.removesuffix(PEAK_SUFFIX)]) if meter in total else None

    yield finding(
        "footprint",
        "Creating a session grew the process by {peak:size} at its peak, and by {created:size}[ ({created_live:size} "
        "live)] at rest. After the last release it is {end:size}[ ({end_live:size} live)] above where it began.",
        peak=gain(created, PROCESS_RSS + PEAK_SUFFIX),
        created=gain(created, PROCESS_RSS),
        created_live=gain(created, MALLOC_LIVE),
        end=gain(totals[-1], PROCESS_RSS),
        end_live=gain(totals[-1], MALLOC_LIVE),
    )


def idle_phase(case: Case) -> Iterator[Finding]:
    """A compiler is blamed only if its threads took most of the time, or the browser reports its working memory."""
    samples, peak = case.observed.samples, case.evidence.peak
    for idled in case.observed.detail(IDLE):
        used = idled["cpu_ms"]
        if used < _BUSY_MS and idled["is_quiet"]:
            words = "After the work, the process was quiet within {seconds} s, and used {used:duration} of CPU time."
            yield finding("quiet", words, used=used, seconds=round(idled["seconds"], 1))
            continue
        thread = next((name for name, share in idled["threads"].items() if share > used / 2), None)
        is_compiler = bool(thread and _COMPILER_THREADS.search(thread))
        dumps = [each.allocators[RENDERER] for each in samples if RENDERER in each.allocators]
        compiling = dumps[-1].get(COMPILER, 0) if dumps else 0
        yield finding(
            "busy-while-idle",
            "After the work had ended, the process used {used:duration} of CPU time in {seconds} s"
            '[{is_still_busy:if}, and was still busy].[ Most of that was in threads named "{thread}".]'
            "[{is_compiler:if} Most of that was in the browser's compiler, whose memory is outside the wasm heap.]"
            "[ As the work ended, the browser's compiler held {compiling:size}, which is outside the wasm heap.]"
            "[ The process went from {loaded:size} to a peak of {peak:size}, with {wasm:size} of linear memory.]"
            "[{can_advise:if} `ortmem advise --engine webkit` measures the remedies.]"
            "[{has_webgpu:if} WebKit's compiler does that with ort-web's WebGPU build. Import "
            "onnxruntime-web/wasm, and "
            "serve its wasm file.]",
            used=used,
            seconds=round(idled["seconds"]),
            is_still_busy=not idled["is_quiet"],
            thread=None if is_compiler else thread,
            compiling=compiling if compiling > _COMPILING_BYTES else None,
            is_compiler=is_compiler,
            loaded=frames.total(samples[0]).get(RENDERER_RSS),
            peak=peak.get(RENDERER_RSS),
            wasm=peak.get(WASM_SIZE),
            has_webgpu=is_compiler
            and case.trial.engine == "webkit"
            and any(each.code == "unused-webgpu-build" for each in case.savings),
            can_advise=is_compiler and case.trial.engine == "webkit" and "outputs" not in case.trial.demands,
        )
