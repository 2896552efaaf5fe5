"""Findings: sentences that a user can act on, each with its evidence."""

import math
from collections.abc import Iterator

from ortmem.analysis import frames, leak_findings
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.meters import FLOW_METERS, METERS, PEAK_SUFFIX, PROCESS_METERS, format_value
from ortmem.record import FAILURE
from ortmem.trial import Trial, Verdict
from ortmem.units import KIB, MIB, counted, format_size

_MOST_FIGURES = 12


def write(trial: Trial, evidence: Evidence, verdict: Verdict, error: str | None, explanation: str | None) -> list[str]:
    """The most important first."""
    sentences = [explanation] if explanation else []
    if evidence.observed.ending or verdict == "unsupported":
        sentences += _ending(trial, evidence, verdict, error or "")
    if verdict == "unsupported":
        return sentences
    for meter, limit in evidence.exceeded.items():
        sentences.append(
            f"{meter} peaked at {format_value(meter, evidence.peak[meter])}, "
            f"over its budget of {format_value(meter, limit)}."
        )
    sentences += leak_findings.write(trial, evidence)
    if not evidence.observed.ending:
        sentences += _doubts(trial, evidence, verdict)
        sentences += _allocations(evidence)
        sentences += _footprint(evidence) if trial.is_native else _high_water(evidence)
        sentences += _given_back(evidence)
        sentences += _reported(evidence)
        sentences += _notes(trial, evidence)
        sentences += _about_the_app(trial, evidence)
    return sentences


def _ending(trial: Trial, evidence: Evidence, verdict: Verdict, error: str) -> Iterator[str]:
    observed, peak = evidence.observed, evidence.peak
    if verdict == "out-of-memory" and observed.ending and observed.ending.cause == "thrown":
        yield from _ceiling(evidence, error)
    elif observed.ending and observed.ending.cause == "thrown":
        step = observed.samples[-1].step if observed.samples else -1
        where = "Teardown" if observed.steps_done > step >= 0 else f"Step {step}" if step >= 0 else "Set-up"
        yield error if verdict == "unsupported" else f"{where} failed: {error}"
        if verdict == "error" and observed.ending.during == "run":
            yield from _inputs(trial)
    else:
        yield error
    if verdict == "timeout":
        stuck = "The page is spinning or waits for a promise that never settles. " * (not trial.is_native)
        yield f"{stuck}If it is only slow, raise --timeout."
    held = sum(peak.get(meter, 0) for meter in PROCESS_METERS)
    last = observed.samples[-1] if observed.samples else None
    if last and last.phase == FAILURE and verdict == "over-budget" and held and not trial.is_native:
        size = frames.total(last).get("wasm_size", 0)
        if size < held / 2:
            yield (
                f"The memory is outside the wasm heap, which was {format_size(size)}: it is in JavaScript, "
                "on the GPU, or the browser's own, as when V8 compiles a very large wasm function."
            )
        else:
            yield f"Most of it is wasm linear memory, which had reached {format_size(size)}."


def _ceiling(evidence: Evidence, error: str) -> Iterator[str]:
    final, limit = evidence.final, evidence.observed.wasm_max
    fitted = f"{counted(final['sessions'], 'session')} fitted" if final.get("sessions") else "Memory ran out"
    yield f"{fitted}, then: {error}"
    if "wasm_live" in final:
        yield (
            f"Linear memory reached {format_size(final['wasm_size'])} ({final['wasm_size']:,} bytes)"
            f"{f' of a declared limit of {format_size(limit)}' if limit else ''}: "
            f"{format_size(final['wasm_live'])} live and {format_size(final['wasm_free'])} in holes, "
            f"of which the largest is {format_size(final['wasm_largest_free'])}."
        )


def _inputs(trial: Trial) -> Iterator[str]:
    """Each input, with the flags that set what was guessed of it."""
    feeds = trial.model.feeds
    if not any(feed.guessed_shape or feed.guessed_value for feed in feeds):
        return
    lines = ["ortmem guessed inputs, and the model may need others. Set them with:"]
    for feed in feeds:
        flags = [f"--shape {feed.name}={','.join(map(str, feed.dims))}"] if feed.guessed_shape else []
        flags += [f"--dim {symbol}=N" for symbol in feed.symbols if symbol and feed.guessed_shape]
        flags += [f"--input {feed.name}=VALUE|FILE.npy"] if feed.guessed_value else []
        lines.append(f"  {feed.name} ({feed.type} {feed.dims}): {'  '.join(flags) or 'given'}")
    yield "\n".join(lines)


def _doubts(trial: Trial, evidence: Evidence, verdict: Verdict) -> Iterator[str]:
    steps = evidence.observed.steps_done - trial.warmup
    if steps <= 0:
        done = counted(evidence.observed.steps_done, "step")
        if verdict == "inconclusive":
            yield f"Too early to tell after {done}: the first {trial.warmup:,} are warm-up. Run more."
        return
    if verdict == "clean":
        judged = f" in {', '.join(trial.meters)}" if trial.meters else ""
        yield f"No leak{judged} over {counted(steps, 'step')}."
    if trial.by_hand:
        yield (
            "A page opened by hand cannot read JavaScript memory, so a leak there would go unseen. Nor can it force a "
            "collection, so a dropped GPU buffer or wasm memory counts until the next. `ortmem run` has neither limit."
        )
    for why in dict.fromkeys(evidence.blind.values()):
        meters = ", ".join(meter for meter, reason in evidence.blind.items() if reason == why)
        yield f"Not measured, so a leak there would go unseen: {meters}. The reason: {why}."
    if evidence.is_partial:
        first, last = (format_size(size) for size in evidence.window["wasm_opaque"].iloc[[0, -1]])
        yield (
            f"Live bytes were not measured in {last} of linear memory, whose allocator is not Emscripten's dlmalloc. "
            f"It {'was the same size' if first == last else f'was {first}'} after warm-up."
            + " To judge the rest without it, name the meters to judge."
            * (verdict == "inconclusive" and not trial.by_hand)
        )
    if verdict != "inconclusive":
        return
    unclear = evidence.of_kind("unclear")
    if short := [meter for meter, growth in unclear.items() if growth.too_short]:
        yield (
            f"{counted(steps, 'step')} cannot tell a leak from a one-off in {', '.join(short)}. "
            "Raise --steps, or leave it out."
        )
    for meter, growth in unclear.items():
        if growth.too_short:
            continue
        yield (
            f"{meter} changed by {format_value(meter, growth.rise)} over {counted(steps, 'step')}, neither "
            f"steadily nor to a level that it stays at. Try --steps {max(4 * steps, 80)}."
        )


def _allocations(evidence: Evidence) -> Iterator[str]:
    flows = evidence.flows
    if flows.doubt and not evidence.blind.keys() & FLOW_METERS:
        yield f"Allocations were not measured: {flows.doubt}."
    if not flows.typical:
        return
    count, frees, size = (tidy(flows.typical[meter]) for meter in FLOW_METERS)
    closeness = f"to within {counted(flows.residual, 'block')}" if flows.residual else "exactly"
    busiest = flows.highest["allocations"]
    yield (
        f"A step makes {counted(count, 'allocation')} ({format_size(size)}) and {counted(frees, 'free')}"
        f"{f'; the busiest makes {busiest:,}' if busiest > count + 1 else ''}. "
        f"Allocations less frees match the heap walk {closeness}."
    )


def _high_water(evidence: Evidence) -> Iterator[str]:
    """What came back inside the heap, and why the page does not look any smaller for it."""
    totals = [(sample, frames.total(sample)) for sample in evidence.observed.samples]
    walked = [(sample, total) for sample, total in totals if "wasm_live" in total]
    if not walked:
        return
    last_step = [total for sample, total in walked if sample.step == walked[-1][0].step]
    highest, end = max(last_step, key=lambda total: total["wasm_live"]), last_step[-1]
    freed = highest["wasm_live"] - end["wasm_live"]
    if freed >= 64 * KIB and end["wasm_size"] >= highest["wasm_size"]:
        released = highest.get("sessions", 0) > end.get("sessions", 0)
        yield (
            f"{'release()' if released else 'The step'} freed {format_size(freed)} inside the heap, leaving "
            f"{format_size(end['wasm_live'])} live. Linear memory stays at {format_size(end['wasm_size'])} "
            "because it cannot shrink: a high-water mark, and the free part is used again."
        )
    elif end["wasm_free"] >= max(32 * MIB, end["wasm_size"] / 2) and end["wasm_holes"] < end["wasm_free"] / 2:
        yield (
            f"Only {format_size(end['wasm_live'])} of {format_size(end['wasm_size'])} of linear memory is live. "
            "The rest is a high-water mark: it is free for ort to use, but linear memory cannot shrink."
        )
    holes = evidence.trends.get("wasm_holes")
    scattered = (
        end["wasm_holes"] >= max(8 * MIB, end["wasm_size"] / 4) and end["wasm_largest_free"] < end["wasm_free"] / 4
    )
    if scattered or (holes and holes.kind == "steady" and holes.rise >= MIB):
        growing = f", and they grow by {format_size(holes.rate)} a step" if holes and holes.rate else ""
        yield (
            f"The heap is fragmented: {format_size(end['wasm_holes'])} lie in holes between live blocks{growing}. "
            f"A request over {format_size(end['wasm_largest_free'])} makes linear memory grow."
        )


def _given_back(evidence: Evidence) -> Iterator[str]:
    """Linear memory that went with its workers, and whether the process shrank for it."""
    totals = [frames.total(sample) for sample in evidence.observed.samples]
    held = max(totals, key=lambda total: total.get("wasm_size", 0), default={})
    if not held.get("workers") or "wasm_size" not in held or "wasm_size" in evidence.unmeasured:
        return
    start, end = totals[0], totals[-1]
    if "wasm_size" in end or not all("renderer_rss" in total for total in (start, held, end)):
        return
    over = held["wasm_size"] > (evidence.observed.wasm_max or math.inf)
    yield (
        f"{counted(held['workers'], 'worker')} held {format_size(held['wasm_size'])} of linear memory"
        f"{', more than one wasm memory can' * over}. With them ended, the renderer went from "
        f"{format_size(held['renderer_rss'])} to {format_size(end['renderer_rss'])}; it began at "
        f"{format_size(start['renderer_rss'])}."
    )


def _reported(evidence: Evidence) -> Iterator[str]:
    if figures := list(evidence.observed.figures.items())[:_MOST_FIGURES]:
        yield f"The workload reports: {'; '.join(f'{tidy(figure):,} {name}' for name, figure in figures)}."


def _footprint(evidence: Evidence) -> Iterator[str]:
    """What a native process takes beyond Python and the library, in its first session and after its last."""
    totals = [frames.total(sample) for sample in evidence.observed.samples]
    created = next((total for total in totals if total.get("sessions")), None)
    if not created or not all("process_rss" in total for total in totals):
        return

    def gain(total: dict[str, int], meter: str = "process_rss") -> str:
        return format_size(max(0, total[meter] - totals[0][meter.removesuffix(PEAK_SUFFIX)]))

    def live(total: dict[str, int]) -> str:
        return f" ({gain(total, 'malloc_live')} live)" if "malloc_live" in total else ""

    yield (
        f"Creating a session grew the process by {gain(created, f'process_rss{PEAK_SUFFIX}')} at its peak, and by "
        f"{gain(created)}{live(created)} at rest. After the last release it is {gain(totals[-1])}{live(totals[-1])} "
        "above where it began."
    )


def _about_the_app(trial: Trial, evidence: Evidence) -> Iterator[str]:
    """What could make an application's verdict say less than it seems to."""
    if not trial.app:
        return
    facts = evidence.observed.facts
    if trial.app.interval:
        yield f"A step is {trial.app.interval:.3g} s of watching."
    elif missed := int(facts.get("restless", 0)):
        yield f"The page did not come to rest before {counted(missed, 'sample')}, which may have caught it at work."
    if "uncaught" in facts:
        yield f"The page threw an error that it did not catch, so it may not have done its work: {facts['uncaught']}"
    if not (evidence.leaks or evidence.peak.keys() & {"wasm_size", "gpu_buffers"} or "wasm_size" in evidence.failed):
        yield "No WebAssembly memory or WebGPU device was found. If the page should have one, check the action."


def _notes(trial: Trial, evidence: Evidence) -> Iterator[str]:
    """Growth that is no leak, or that this scenario does not judge."""
    for meter, growth in evidence.of_kind("settled").items():
        if growth.rise > METERS[meter].noise and meter != "wasm_blocks":
            yield (
                f"{meter} rose by {format_value(meter, growth.rise)} and then stayed within bounds, "
                "as a cache does. That is not a leak."
            )
    others = evidence.of_kind("steady", judged=False)
    for meter, growth in others.items():
        if meter not in (*PROCESS_METERS, "wasm_holes", "undisposed_outputs"):
            rate = format_value(meter, tidy(growth.rate))
            yield f"Note: {meter} grows by {rate} a step, which does not count towards this verdict."
    explained = sum(
        growth.rate
        for meter, growth in evidence.trends.items()
        if meter in ("wasm_live", "wasm_holes", "js_heap", "array_buffers", "gpu_buffers", "malloc_live")
    )
    keeper = "The C library keeps" if trial.is_native else "The browser keeps compiled code and"
    for meter in PROCESS_METERS:
        if meter in others and others[meter].rate > 2 * explained and "workers" not in evidence.leaks:
            yield (
                f"Note: {meter} grows by {format_size(others[meter].rate)} a {'reload' if trial.reload else 'step'}, "
                f"which no other meter explains. {keeper} freed pages"
                f"{', and response bodies for Playwright' * bool(trial.app)}, so that alone is not called a leak."
            )
    rss = evidence.window.get("renderer_rss")
    if trial.reload and rss is not None and len(rss.dropna()) > 1:
        yield (
            f"Over {counted(int(rss.index[-1] - rss.index[0]), 'reload')} the renderer went from "
            f"{format_size(rss.dropna().iloc[0])} to {format_size(rss.dropna().iloc[-1])}."
        )
