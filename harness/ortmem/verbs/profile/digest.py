"""From what a traced and a timed trial observed to a profile's stacks, figures and findings. Pure."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.verdict.evidence import tidy
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import IN_THE_WASM_HEAP
from ortmem.schema.profile import VIEW_TITLES, Frame, Latency, Profile, Stack, Stacks, View, merged_stacks, total_of
from ortmem.schema.record import PAGE, Observed, Record, Result
from ortmem.util.units import format_size
from ortmem.verbs.profile import tensors

_LEAK_VIEWS = {"leaked": IN_THE_WASM_HEAP, "gpu_buffers": ("gpu_buffers",), "sessions": ("sessions",)}
_SIZES_KEPT, _TENSORS_TOLD = 64, 5
_FREED = Frame(name="(older blocks that were freed)", kind="none")


def stacks_of(traced: Record, result: Result, name: Callable[[Sequence[str]], list[Frame]]) -> Stacks:
    """The stacks of a traced trial. `result` is the verdict of the counted one, which says what leaks."""
    numbers: dict[Frame, int] = {}
    views: dict[View, list[Stack]] = {}
    for detail in traced.observed.detail("stacks"):
        view = detail["view"]
        is_stand_in = view == "sessions" and "proxy" in traced.trial.demands and detail["source"] != PAGE
        if is_stand_in or (view in _LEAK_VIEWS and not result.leaks.keys() & _LEAK_VIEWS[view]):
            continue
        steps = 1 if view.startswith("peak") else traced.result.steps
        found = []
        for lines, blocks, size in detail["stacks"]:
            named = name([detail["lines"][line] for line in lines])
            named = [_FREED] if view == "leaked" and not lines and size < 0 else named
            found.append(Stack(tuple(numbers.setdefault(frame, len(numbers)) for frame in named), blocks, size))
        found = [Stack(each.frames, each.blocks / steps, each.size / steps) for each in merged_stacks(found)]
        # Two heaps need not peak at the same moment, so their peaks do not add up.
        if view.startswith("peak"):
            views[view] = max(views.get(view, []), found, key=lambda each: total_of(each)[1])
        else:
            views[view] = merged_stacks([*views.get(view, []), *found])
    return Stacks(frames=list(numbers), views={view: views[view] for view in VIEW_TITLES if views.get(view)})


def sizes_of(traced: Record) -> list[tuple[int, float]]:
    sizes: Counter[int] = Counter()
    for detail in traced.observed.detail("stacks"):
        sizes.update(dict(detail.get("sizes", ())))
    return [(size, tidy(count / traced.result.steps)) for size, count in sizes.most_common(_SIZES_KEPT)]


def peaks_of(stacks: Stacks) -> dict[str, int]:
    peaks = {view: found for view, found in stacks.views.items() if view.startswith("peak")}
    return {view.removeprefix("peak-"): int(total_of(found)[1]) for view, found in peaks.items()}


def tensors_of(runs: Sequence[Mapping[str, Any]], counted: Observed) -> dict[str, Any]:
    """Fields of a `Profile`. What a session holds between runs is taken from a trial without ort's profiler."""
    peak = tensors.find_peak(runs[0]) if runs else None
    if peak is None:
        return {}
    idle = frames.live_between_calls(counted.samples) or 0
    parts = {"weights": idle, **peak.parts}
    return {"peak_node": peak.node, "peak_tensors": peak.tensors, "peak_parts": parts, "by_node": peak.by_node}


def latency_of(timed: Observed) -> Latency | None:
    """None if no run ended in the page."""
    runs = [each for detail in timed.detail("timings") for each in detail["run"]]
    if not runs:
        return None
    median, p99, most = (round(float(value), 3) for value in np.percentile(runs, [50, 99, 100]))
    return Latency(median=median, p99=p99, max=most, runs=len(runs))


def findings(result: Result, traced: Observed, profile: Profile, stacks: Stacks | None) -> Iterator[Finding]:
    if stacks and "leaked" in stacks.views:
        blocks, size = map(tidy, total_of(stacks.views["leaked"]))
        first = stacks.sites("leaked", 1)[0]
        words = "In a second, shorter trial, the leaking stacks add up to {size:size} ({blocks:block}) per step. "
        words += "The most, {most:size}, comes from {site}."
        yield finding(
            "leaking-stacks", words, size=size, blocks=blocks, most=tidy(first.size), site=first.frames[0].label
        )
    if at := profile.peak_node:
        words = (
            "A run peaks at {total:size} in the node {node} ({op}): {weights:size} of weights and runtime, "
            "{tensors:size} of tensors, {scratch:size} of scratch and {inputs:size} of inputs."
            "[ The largest tensors that the run has made by then:{largest:lines}]"
        )
        largest = [f"{each.tensor} {each.shape}, {format_size(each.bytes)}" for each in profile.peak_tensors]
        sizes = {"total": sum(profile.peak_parts.values()), **profile.peak_parts}
        yield finding("peak-tensors", words, node=at.node, op=at.op, largest=largest[:_TENSORS_TOLD] or None, **sizes)
    if weights := profile.largest_weights[:_TENSORS_TOLD]:
        listed = [f"{name}, {format_size(size)}" for name, size in weights]
        yield finding(
            "largest-weights", "The largest weights, as the model's files have them:{listed:lines}", listed=listed
        )
    if profile.latency_ms:
        words = "A run takes {median:duration} at the median, {p99:duration} at the 99th percentile and "
        words += "{max:duration} at most, over {runs:run} of the untouched binary."
        yield finding("latency", words, **dict(profile.latency_ms))
    if peaks := profile.peak_live:
        inside = " and ".join(f"{format_size(size)} inside a {name}" for name, size in peaks.items())
        words = f"Live wasm memory peaks at {inside}[; between calls, the most was {{sampled:size}}]."
        yield finding("peak-live", words, peaks=peaks, sampled=frames.live_between_calls(traced.samples))
    base = result.allocations_per_step
    for name, count in profile.remedies.items():
        if count is not None and base is not None:
            words = "With {name}: {allocations:allocation} per step, "
            words += "[{is_same:if}no change][{more:count} more][{fewer:count} fewer]."
            change = {"is_same": True} if count == base else {"more" if count > base else "fewer": abs(count - base)}
            yield finding("remedy", words, name=name, allocations=count, **change)
    yield from (unmeasured(part, why) for part, why in profile.unmeasured.items())


def unmeasured(part: str, reason: str) -> Finding:
    return finding("unmeasured", "Not measured: {part}. {reason}", part=part, reason=reason)
