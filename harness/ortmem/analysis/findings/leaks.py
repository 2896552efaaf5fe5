"""Sentences about a leak: its size, its place, whose fault it is, and how long it can go on."""

from collections.abc import Iterator

from ortmem.analysis import survivors
from ortmem.analysis.evidence import Evidence
from ortmem.analysis.limits import nearest_limit
from ortmem.meters import JS_METERS, METERS, format_value
from ortmem.record import PAGE, STEP
from ortmem.trial import Trial
from ortmem.units import counted, format_count, format_size

_WORDED = {"wasm_live", "wasm_blocks", "wasm_stack", "malloc_live", "gpu_buffers", "sessions", "workers", *JS_METERS}
"""The meters that have a sentence of their own."""


def write(trial: Trial, evidence: Evidence) -> Iterator[str]:
    """Nothing when no meter leaks."""
    leaks = evidence.leaks
    if not leaks or (trial.expect.verdict == "out-of-memory" and evidence.observed.ending):
        return
    per = "per failed step" if trial.expect.step_fails else "per step"
    neglect = list(_neglect(evidence))
    yield from neglect
    # What the application still holds explains what grows with it; anything else is ort's.
    by_runtime = (not neglect and "session" in evidence.observed.facts) or trial.expect.step_fails
    who = trial.runtime if by_runtime and not trial.app else "The page"
    if "wasm_live" in leaks or "wasm_blocks" in leaks:
        size = format_size(leaks["wasm_live"]) if "wasm_live" in leaks else None
        blocks = counted(leaks["wasm_blocks"], "block") if "wasm_blocks" in leaks else None
        amount = f"{size} ({blocks})" if size and blocks else size or blocks
        meter = "wasm_live" if size else "wasm_blocks"
        yield f"{who} leaks {amount} of wasm memory {per}{_place(evidence, meter)}."
        yield from survivors.sentences(evidence, can_profile=not trial.app)
    if "malloc_live" in leaks:
        yield f"{trial.runtime} leaks {format_size(leaks['malloc_live'])} of malloc memory {per}, with no browser."
    if "wasm_stack" in leaks:
        yield (
            f"{who} leaks {format_size(leaks['wasm_stack'])} of wasm stack {per}{_place(evidence, 'wasm_stack')}. "
            "The heap does not show this. It happens when runs overlap: await each run() before the next."
        )
    if "gpu_buffers" in leaks:
        yield f"{who} leaks {format_size(leaks['gpu_buffers'])} of GPU buffers {per}{_place(evidence, 'gpu_buffers')}."
    if by_runtime and leaks.keys() & {"wasm_live", "wasm_blocks", "gpu_buffers"}:
        own, how = ("page", "of ort-web") if trial.app else ("workload", "with --ort")
        yield (
            f"No sessions, workers or outputs pile up, so unless the {own} allocates this itself, the fault "
            f"is the runtime's. Try another version {how}."
        )
    for meter in JS_METERS:
        if meter in leaks:
            advice = "" if neglect else " Look for what keeps a reference: a list, a map, a listener."
            amount = f"{format_size(leaks[meter])} of {METERS[meter].title}"
            yield f"The page keeps {amount} {per}{_place(evidence, meter)}.{advice}"
    for meter in sorted(leaks.keys() - _WORDED):
        yield f"Growth in {METERS[meter].title}: {format_value(meter, leaks[meter])} {per}{_place(evidence, meter)}."
    if not evidence.observed.ending and (limit := nearest_limit(evidence)):
        yield f"At this rate {limit.name} after about {_roughly(limit.steps)} more steps."
    if evidence.observed.expected_error:
        yield f"Each step fails with: {evidence.observed.expected_error}"


def _neglect(evidence: Evidence) -> Iterator[str]:
    """What the application piles up."""
    kinds = {
        "sessions": (
            "session",
            "released",
            "Call session.release() when done with one, or keep one and reuse it.",
        ),
        "workers": ("worker", "ended", "Call worker.terminate(), or keep one and reuse it."),
        "undisposed_outputs": (
            "output",
            "disposed",
            "Call dispose() or getData(true) on an output left on the GPU.",
        ),
    }
    for meter, (noun, verb, remedy) in kinds.items():
        growth = evidence.trends.get(meter)
        if growth and growth.kind == "steady":
            count = int(evidence.window[meter].iloc[-1])
            yield (
                f"{counted(count, noun)} {'was' if count == 1 else 'were'} never {verb} "
                f"({format_count(growth.rate)} per step). The fault is the application's. {remedy}"
            )


def _place(evidence: Evidence, meter: str) -> str:
    """Which worker or frame holds the growth, when one does."""
    ends = {sample.step: sample for sample in evidence.observed.samples if sample.phase == STEP}
    first, last = (ends[int(step)].values for step in evidence.window.index[[0, -1]])
    rises = {source: values.get(meter, 0) - first.get(source, {}).get(meter, 0) for source, values in last.items()}
    source = max(rises, key=lambda name: rises[name])
    if source == PAGE or source not in first or rises[source] < sum(rises.values()) / 2:
        return ""
    return f", in {source} ({evidence.observed.sources.get(source, 'unnamed')})"


def _roughly(count: int) -> str:
    return f"{int(float(f'{count:.2g}')):,}"
