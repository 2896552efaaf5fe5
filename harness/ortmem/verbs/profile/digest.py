"""From what a traced and a timed trial observed to a profile's stacks, figures and findings. Pure."""

from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.verdict.evidence import tidy
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import WASM_LIVE
from ortmem.schema.meters import IN_THE_WASM_HEAP
from ortmem.schema.profile import (
    VIEW_TITLES,
    Frame,
    Latency,
    NodeLevel,
    Profile,
    Stack,
    Stacks,
    View,
    merged_stacks,
    total_of,
)
from ortmem.schema.record import PAGE, Observed, Record, Result
from ortmem.util.units import counted, format_count, format_milliseconds, format_size
from ortmem.verbs.profile import tensors
from ortmem.views.call_sites import CALLS

_LEAK_VIEWS = {"leaked": IN_THE_WASM_HEAP, "gpu_buffers": ("gpu_buffers",), "sessions": ("sessions",)}
_SIZES_KEPT = 64
"""The most frequent sizes of allocation that are stored. The largest size is stored as well."""
_TENSORS_TOLD = 5
"""Tensors or weights that a finding lists. The JSON has more."""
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
    kept = dict(sizes.most_common(_SIZES_KEPT)) | ({max(sizes): sizes[max(sizes)]} if sizes else {})
    return [(size, tidy(count / traced.result.steps)) for size, count in kept.items()]


def peaks_of(stacks: Stacks) -> dict[str, int]:
    peaks = {view: found for view, found in stacks.views.items() if view.startswith("peak")}
    return {view.removeprefix("peak-"): int(total_of(found)[1]) for view, found in peaks.items()}


def tensors_of(runs: Sequence[Mapping[str, Any]], observed: Observed) -> dict[str, Any]:
    """Fields of a `Profile`. What a session holds between runs is taken from a trial without ort's profiler."""
    peak = tensors.find_peak(runs[0]) if runs else None
    if peak is None:
        return {}
    idle = frames.live_between_calls(observed.samples) or 0
    parts = {"weights": idle, **peak.parts}
    return {"peak_node": peak.node, "peak_tensors": peak.tensors, "peak_parts": parts, "by_node": peak.by_node}


def latency_of(timed: Observed) -> Latency | None:
    """None if no run ended in the page."""
    runs = [each for detail in timed.detail("timings") for each in detail["run"]]
    if not runs:
        return None
    median, p99, most = (round(float(value), 3) for value in np.percentile(runs, [50, 99, 100]))
    return Latency(median=median, p99=p99, max=most, runs=len(runs))


def with_the_peak(result: Result, profile: Profile) -> Result:
    """Samples give only a lower bound of live memory's peak. The traced one replaces that, so a report has one peak."""
    traced = max(profile.peak_live.values(), default=0)
    is_higher = traced > result.peak.get(WASM_LIVE, traced)
    return result.replace(peak=result.peak | {WASM_LIVE: traced}) if is_higher else result


def findings(result: Result, observed: Observed, profile: Profile, stacks: Stacks | None) -> Iterator[Finding]:
    if stacks and "leaked" in stacks.views:
        yield _leaking_stacks(stacks)
    if profile.peak_node:
        yield _peak_tensors(profile, profile.peak_node)
    if weights := profile.largest_weights[:_TENSORS_TOLD]:
        listed = [f"{name}, {format_size(size)}" for name, size in weights]
        yield finding(
            "largest-weights", f"The largest weights, as the model's files have them:{_lines(listed)}", listed=listed
        )
    if latency := profile.latency_ms:
        median, p99, most = map(format_milliseconds, (latency.median, latency.p99, latency.max))
        sentence = (
            f"A run takes {median} at the median, {p99} at the 99th percentile and {most} at most, over "
            f"{counted(latency.runs, 'run')} of the untouched binary."
        )
        yield finding("latency", sentence, **dict(latency))
    if profile.peak_live:
        yield _peak_live(profile.peak_live, frames.live_between_calls(observed.samples))
    base = result.allocations_per_step
    for name, count in profile.remedies.items():
        if count is not None and base is not None:
            yield _remedy(name, count, base)
    yield from (unmeasured(part, why) for part, why in profile.unmeasured.items())


def unmeasured(part: str, reason: str) -> Finding:
    return finding("unmeasured", f"Not measured: {part}. {reason}", part=part, reason=reason)


def _leaking_stacks(stacks: Stacks) -> Finding:
    blocks, size = map(tidy, total_of(stacks.views["leaked"]))
    first = stacks.sites("leaked", 1)[0]
    most, site = tidy(first.size), first.frames[0].label
    sentence = (
        f"In a second, shorter trial, the leaking stacks add up to {format_size(size)} "
        f"({counted(blocks, 'block')}) per step. The most, {format_size(most)}, comes from {site}."
    )
    return finding("leaking-stacks", sentence, size=size, blocks=blocks, most=most, site=site)


def _peak_tensors(profile: Profile, at: NodeLevel) -> Finding:
    """The sentence has no total: the parts come from another trial than the peak, so they would give a second one."""
    parts = {name: format_size(size) for name, size in profile.peak_parts.items()}
    shown = profile.peak_tensors[:_TENSORS_TOLD]
    largest = [f"{each.tensor} {each.shape}, {format_size(each.bytes)}" for each in shown]
    sentence = (
        f"A run holds the most in the node {at.node} ({at.op}): {parts['weights']} of weights and runtime, "
        f"{parts['tensors']} of tensors, {parts['scratch']} of scratch and {parts['inputs']} of inputs."
    )
    sentence += f" The largest tensors that the run has made by then:{_lines(largest)}" if largest else ""
    sizes = {"total": sum(profile.peak_parts.values()), **profile.peak_parts}
    return finding("peak-tensors", sentence, node=at.node, op=at.op, largest=largest or None, **sizes)


def _peak_live(peaks: Mapping[str, int], sampled: int | None) -> Finding:
    highest, *lower = sorted(peaks, key=lambda call: -peaks[call])
    sentence = f"Live wasm memory peaks at {format_size(peaks[highest])}, {CALLS[highest]}."
    others = [f"{format_size(peaks[call])} {CALLS[call]}" for call in lower]
    others += [] if sampled is None else [f"{format_size(sampled)} between calls"]
    sentence += f" It reaches {', and '.join(others)}." if others else ""
    return finding("peak-live", sentence, peaks=peaks, sampled=sampled)


def _remedy(name: str, count: float, base: float) -> Finding:
    direction, difference = "more" if count > base else "fewer", abs(count - base)
    effect = f"{format_count(difference)} {direction}" if difference else "no change"
    change = {direction: difference} if difference else {"is_same": True}
    sentence = f"With {name}: {counted(count, 'allocation')} per step, {effect}."
    return finding("remedy", sentence, name=name, allocations=count, **change)


def _lines(lines: Sequence[str]) -> str:
    return "".join(f"\n  {line}" for line in lines)
