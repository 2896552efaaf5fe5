"""Sentences about how far a verdict reaches."""

from collections.abc import Iterator

from ortmem.analysis.evidence import Evidence, tidy
from ortmem.meters import METERS, PROCESS_METERS, format_value
from ortmem.trial import Trial, Verdict
from ortmem.units import counted, format_milliseconds, format_size


def about_the_verdict(trial: Trial, evidence: Evidence, verdict: Verdict) -> Iterator[str]:
    """What it covers, and what stands in the way of `clean`."""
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
        slowing = " It is slowing, as a cache that fills does." * growth.slowing
        yield (
            f"{meter} changed by {format_value(meter, growth.rise)} over {counted(steps, 'step')}, neither "
            f"steadily nor to a level that it stays at.{slowing} Try --steps {max(4 * steps, 80)}."
        )


def about_other_growth(trial: Trial, evidence: Evidence) -> Iterator[str]:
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


def about_the_app(trial: Trial, evidence: Evidence) -> Iterator[str]:
    """What could make an application's verdict say less than it seems to."""
    if not trial.app:
        return
    facts = evidence.observed.facts
    if trial.app.interval:
        yield f"A step is {format_milliseconds(1000 * trial.app.interval)} of watching."
    elif missed := int(facts.get("restless", 0)):
        yield f"The page did not come to rest before {counted(missed, 'sample')}, which may have caught it at work."
    if "uncaught" in facts:
        yield f"The page threw an error that it did not catch, so it may not have done its work: {facts['uncaught']}"
    if not (evidence.leaks or evidence.peak.keys() & {"wasm_size", "gpu_buffers"} or "wasm_size" in evidence.failed):
        yield "No WebAssembly memory or WebGPU device was found. If the page should have one, check the action."
