"""Findings about how much memory is taken and given back, leak or no leak."""

import math
import re
from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.idle_memory import other_module_with_most_free
from ortmem.analysis.findings.phrases import capitalized, joined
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
from ortmem.schema.meters import FLOW_METERS, METERS, PEAK_SUFFIX, format_value
from ortmem.schema.record import IDLE
from ortmem.util.text import Json
from ortmem.util.units import KIB, MIB, counted, format_count, format_milliseconds, format_size, format_time

_CLOSE = 1.02
"""A peak within this factor of its budget may print as the same size, so the difference is given too."""
_MOST_FIGURES = 12
"""The JSON has any further figures that a workload reports."""
_TOKENS = "tokens generated"
_BUSY_MS = 1000
"""An idle process may use less CPU time than this for housekeeping, such as garbage collection."""
_COMPILING_BYTES = 16 * MIB
"""The compiler's working memory is too small to mention below this size."""
_COMPILER_THREADS = re.compile(r"wasm|jit|worklist|^t Helper Thread$", re.IGNORECASE)
"""Linux shortens thread names, so JavaScriptCore's "Wasm Worklist Helper Thread" becomes "t Helper Thread"."""


def passed_budgets(case: Case) -> Iterator[Finding]:
    for meter, limit in case.evidence.exceeded.items():
        peak, at_least = case.evidence.peak[meter], meter == WASM_LIVE
        excess = peak - limit if peak < _CLOSE * limit else None
        level = format_value(meter, peak) + (" or more" if at_least else "")
        over = "over" if excess is None else f"{format_value(meter, excess)} over"
        title = capitalized(METERS[meter].title)
        sentence = f"{title} peaked at {level}, {over} its budget of {format_value(meter, limit)}."
        yield finding("over-budget", sentence, meter, peak=peak, limit=limit, excess=excess, at_least=at_least)


def sampled_peaks(case: Case) -> Iterator[Finding]:
    """Budgets that were met in every sample, by a meter that may have been higher between two samples."""
    evidence, peak = case.evidence, case.evidence.peak
    for meter in evidence.rules.budgets:
        if meter not in peak or meter in (*evidence.exceeded, *evidence.blind) or METERS[meter].has_true_peak:
            continue
        title, highest = METERS[meter].title, format_value(meter, peak[meter])
        if meter == WASM_LIVE and evidence.most_live:
            most = format_size(evidence.most_live)
            sentence = f"{capitalized(title)} peaked at between {highest} and {most}, which is within its budget."
            yield finding("bounded-peak", sentence, meter, least=peak[meter], most=evidence.most_live)
            continue
        sentence = f"The budget on {title} was checked against the highest sample, {highest}. "
        sentence += "The true peak may have come between two samples"
        stops = meter == ARRAY_BUFFERS and "stopped_at_peaks" in case.observed.facts
        sentence += (
            ", although samples were also taken after each download and before each create and run." if stops else "."
        )
        if meter == WASM_LIVE:
            sentence += " A budget on linear memory (`wasm_size`) has no such gap."
        yield finding("sampled-peak", sentence, meter, peak=peak[meter], stops=stops)


def allocations(case: Case) -> Iterator[Finding]:
    flows = case.evidence.flows
    if flows.doubt and not case.evidence.blind.keys() & FLOW_METERS:
        yield finding("allocations-unmeasured", f"Allocations were not measured: {flows.doubt}.", reason=flows.doubt)
    if not flows.typical:
        return
    count, frees, size = (tidy(flows.typical[meter]) for meter in (ALLOCATIONS, FREES, ALLOCATED_BYTES))
    busiest = flows.highest[ALLOCATIONS] if flows.highest[ALLOCATIONS] > count + 1 else None
    sentence = f"A step makes {counted(count, 'allocation')} ({format_size(size)}) and {counted(frees, 'free')}"
    sentence += f"; the busiest makes {format_count(busiest)}." if busiest else "."
    closeness = f"to within {counted(flows.residual, 'allocation')}" if flows.residual else "exactly"
    sentence += f" A separate count of the allocations in the heap agrees {closeness}."
    yield finding(
        "allocations",
        sentence,
        allocations=count,
        size=size,
        frees=frees,
        busiest=busiest,
        residual=flows.residual or None,
    )


def generation(case: Case) -> Iterator[Finding]:
    """Uses the last sample of each phase that `generate` marks, because garbage is collected before those."""
    tokens = case.observed.figures.get(_TOKENS)
    at = {sample.phase: frames.total(sample) for sample in case.observed.samples}
    totals = [at[phase] for phase in ("create", "prompt", "tokens") if phase in at]
    if not tokens or len(totals) < 3:
        return
    meters = [meter for meter in (WASM_LIVE, ARRAY_BUFFERS, GPU_BUFFERS) if all(meter in each for each in totals)]
    loaded, prompted, generated = (sum(total[meter] for meter in meters) for total in totals)
    per_token, titles = round((generated - prompted) / tokens), [METERS[meter].title for meter in meters]
    sentence = (
        f"Each generated token adds {format_size(per_token)}, counting {joined(titles)}. The model holds "
        f"{format_size(loaded)} once loaded, {format_size(prompted)} after the prompt, and {format_size(generated)} "
        f"after {counted(tokens, 'generated token')}."
    )
    if size := case.evidence.peak.get(WASM_SIZE):
        sentence += f" Linear memory peaked at {format_size(size)}."
    levels = {"loaded": loaded, "prompted": prompted, "generated": generated}
    yield finding("generation", sentence, **levels, tokens=tokens, per_token=per_token, meters=titles, size=size)


def high_water(case: Case) -> Iterator[Finding]:
    walked = [(each.step, total) for each in case.observed.samples if WASM_LIVE in (total := frames.total(each))]
    if not walked:
        return
    last_step = [total for step, total in walked if step == walked[-1][0]]
    highest, end = max(last_step, key=lambda total: total[WASM_LIVE]), last_step[-1]
    live, size, free, holes = (end[meter] for meter in (WASM_LIVE, WASM_SIZE, WASM_FREE, WASM_HOLES))
    freed = highest[WASM_LIVE] - live
    if freed >= 64 * KIB and size >= highest[WASM_SIZE]:
        freed_by = "release()" if highest.get(SESSIONS, 0) > end.get(SESSIONS, 0) else "The step"
        words = (
            f"{freed_by} freed {format_size(freed)} of wasm memory, leaving {format_size(live)} in use. Linear memory "
            f"stays at {format_size(size)}, because it never shrinks. {_who_can_reuse(case)}"
        )
        yield finding("high-water", words, freed_by=freed_by, freed=freed, live=live, size=size)
    elif free >= max(32 * MIB, size / 2) and holes < free / 2:
        words = f"Only {format_size(live)} of {format_size(size)} of linear memory is in use. "
        words += f"The rest is free, but linear memory never shrinks. {_who_can_reuse(case)}"
        yield finding("mostly-free", words, live=live, size=size)
    growth, largest = case.evidence.trends.get(WASM_HOLES), end[WASM_LARGEST_FREE]
    is_scattered = holes >= max(8 * MIB, size / 4) and largest < free / 4
    if is_scattered or (growth and growth.kind == "steady" and growth.rise >= MIB):
        words = f"Wasm memory is fragmented: {format_size(holes)} is free in gaps between allocations"
        words += f", and the gaps grow by {format_size(growth.rate)} a step." if growth and growth.rate else "."
        words += f" An allocation of over {format_size(largest)} makes linear memory grow."
        yield finding("fragmented", words, holes=holes, rate=(growth and growth.rate) or None, largest=largest)


def _who_can_reuse(case: Case) -> str:
    if module := other_module_with_most_free(case.observed):
        return f"Most of the free part belongs to {module}, and only that module can use it again."
    return "The free part can be used again by the wasm module that freed it."


def given_back(case: Case) -> Iterator[Finding]:
    totals = [frames.total(sample) for sample in case.observed.samples]
    held = max(totals, key=lambda total: total.get(WASM_SIZE, 0), default={})
    if not held.get(WORKERS) or WASM_SIZE not in held or WASM_SIZE in case.evidence.unmeasured:
        return
    moments = {"start": totals[0], "held": held, "end": totals[-1]}
    if WASM_SIZE not in totals[-1] and all(RENDERER_RSS in total for total in moments.values()):
        resident = {name: total[RENDERER_RSS] for name, total in moments.items()}
        size, limit = held[WASM_SIZE], case.observed.wasm_max or math.inf
        start, before, end = map(format_size, resident.values())
        words = f"{counted(held[WORKERS], 'worker')} held {format_size(size)} of linear memory"
        words += ", which is more than a single wasm memory can hold." if size > limit else "."
        workers = "that worker" if held[WORKERS] == 1 else "those workers"
        words += f" Terminating {workers} took the renderer from {before} to {end}."
        words += f" The renderer began at {start}."
        yield finding("given-back", words, workers=held[WORKERS], size=size, is_past_limit=size > limit, **resident)


def reported(case: Case) -> Iterator[Finding]:
    own = [(name, tidy(figure)) for name, figure in case.observed.figures.items() if name != _TOKENS][:_MOST_FIGURES]
    if own:
        listed = "; ".join(f"{figure:,} {name}" for name, figure in own)
        yield finding("reported", f"The workload reports: {listed}.", figures=dict(own), listed=listed)


def footprint(case: Case) -> Iterator[Finding]:
    """What a Python process takes beyond the interpreter and the library, in its first session and after its last."""
    totals = [frames.total(sample) for sample in case.observed.samples]
    created = next((total for total in totals if total.get(SESSIONS)), None)
    if not created or not all(PROCESS_RSS in total for total in totals):
        return

    def gain(total: dict[str, int], meter: str) -> int | None:
        return max(0, total[meter] - totals[0][meter.removesuffix(PEAK_SUFFIX)]) if meter in total else None

    def gain_in_words(total: dict[str, int]) -> str:
        size, live = format_size(gain(total, PROCESS_RSS) or 0), gain(total, MALLOC_LIVE)
        return size if live is None else f"{size} ({format_size(live)} live)"

    peak = gain(created, PROCESS_RSS + PEAK_SUFFIX)
    at_peak = "" if peak is None else f"by {format_size(peak)} at its peak, and "
    yield finding(
        "footprint",
        f"Creating a session grew the process {at_peak}by {gain_in_words(created)} at rest. "
        f"After the last release the process is {gain_in_words(totals[-1])} above where it began.",
        peak=peak,
        created=gain(created, PROCESS_RSS),
        created_live=gain(created, MALLOC_LIVE),
        end=gain(totals[-1], PROCESS_RSS),
        end_live=gain(totals[-1], MALLOC_LIVE),
    )


def idle_phase(case: Case) -> Iterator[Finding]:
    for idled in case.observed.detail(IDLE):
        used, seconds = idled["cpu_ms"], round(idled["seconds"], 1)
        if used < _BUSY_MS and idled["is_quiet"]:
            cpu_time = format_milliseconds(used)
            sentence = f"After the work, the process was quiet within {seconds} s, and used {cpu_time} of CPU time."
            yield finding("quiet", sentence, used=used, seconds=seconds)
        else:
            yield _busy_while_idle(case, idled)


def _busy_while_idle(case: Case, idled: Json) -> Finding:
    """A compiler is blamed only if its threads took most of the time, or the browser reports its working memory."""
    samples, used, seconds = case.observed.samples, idled["cpu_ms"], round(idled["seconds"])
    cpu_time, span = format_milliseconds(used), format_time(idled["seconds"])
    sentence = f"After the work had ended, the process used {cpu_time} of CPU time in {span}"
    sentence += "." if idled["is_quiet"] else ", and was still busy."
    thread = next((name for name, share in idled["threads"].items() if share > used / 2), None)
    is_compiler = bool(thread and _COMPILER_THREADS.search(thread))
    if is_compiler:
        sentence += " Most of that time was spent in the browser's compiler, whose memory is outside wasm."
    elif thread:
        sentence += f' Most of that time was spent in threads named "{thread}".'
    dumps = [each.allocators[RENDERER] for each in samples if RENDERER in each.allocators]
    compiling = dumps[-1].get(COMPILER, 0) if dumps else 0
    if compiling > _COMPILING_BYTES:
        sentence += (
            f" As the work ended, the browser's compiler held {format_size(compiling)}, which is outside the wasm heap."
        )
    loaded = frames.total(samples[0]).get(RENDERER_RSS)
    peak, wasm = case.evidence.peak.get(RENDERER_RSS), case.evidence.peak.get(WASM_SIZE)
    if loaded and peak and wasm:
        sentence += (
            f" The process began at {format_size(loaded)} and peaked at {format_size(peak)}. Linear memory peaked at "
            f"{format_size(wasm)}."
        )
    is_webkits_compiler = is_compiler and case.trial.engine == "webkit"
    can_advise = is_webkits_compiler and "outputs" not in case.trial.demands
    has_webgpu = is_webkits_compiler and any(each.code == "unused-webgpu-build" for each in case.savings)
    if has_webgpu:
        sentence += (
            " WebKit's compiler stays busy with ort-web's WebGPU build. Import onnxruntime-web/wasm, and serve its "
            "wasm file."
        )
    return finding(
        "busy-while-idle",
        sentence,
        used=used,
        seconds=seconds,
        is_still_busy=not idled["is_quiet"],
        thread=None if is_compiler else thread,
        compiling=compiling if compiling > _COMPILING_BYTES else None,
        is_compiler=is_compiler,
        loaded=loaded,
        peak=peak,
        wasm=wasm,
        has_webgpu=has_webgpu,
        can_advise=can_advise,
        follow_up="advise" if can_advise else None,
    )
