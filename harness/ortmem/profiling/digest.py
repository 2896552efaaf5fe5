"""From what a traced and a timed trial observed to a profile's stacks, figures and sentences. Pure."""

from collections import Counter
from collections.abc import Callable, Iterator, Sequence

import numpy as np

from ortmem import stacks as stored
from ortmem.analysis.evidence import tidy
from ortmem.record import PAGE, Latency, Observed, Profile, Record, Result
from ortmem.stacks import Frame, Stack, Stacks, View
from ortmem.units import counted, format_count, format_milliseconds, format_size

_LEAK_VIEWS = {"leaked": ("wasm_live", "wasm_blocks"), "gpu_buffers": ("gpu_buffers",), "sessions": ("sessions",)}
_SIZES_KEPT = 64
_FREED = Frame(name="(older blocks that were freed)", kind="none")


def stacks_of(traced: Record, result: Result, name: Callable[[Sequence[str]], list[Frame]]) -> Stacks:
    """The stacks of a traced trial. `result` is the verdict of the counted one, which says what leaks."""
    numbers: dict[Frame, int] = {}
    views: dict[View, list[Stack]] = {}
    for detail in traced.observed.detail("stacks"):
        view = detail["view"]
        is_stand_in = view == "sessions" and traced.trial.proxy and detail["source"] != PAGE
        if is_stand_in or (view in _LEAK_VIEWS and not result.leaks.keys() & _LEAK_VIEWS[view]):
            continue
        steps = 1 if view.startswith("peak") else traced.result.steps
        found = []
        for lines, blocks, size in detail["stacks"]:
            frames = name([detail["lines"][line] for line in lines])
            frames = [_FREED] if view == "leaked" and not lines and size < 0 else frames
            found.append(Stack(tuple(numbers.setdefault(frame, len(numbers)) for frame in frames), blocks, size))
        found = [Stack(each.frames, each.blocks / steps, each.size / steps) for each in stored.merged(found)]
        # Two heaps need not peak at the same moment, so their peaks do not add up.
        if view.startswith("peak"):
            views[view] = max(views.get(view, []), found, key=lambda each: stored.total(each)[1])
        else:
            views[view] = stored.merged([*views.get(view, []), *found])
    return Stacks(frames=list(numbers), views={view: views[view] for view in stored.TITLES if views.get(view)})


def sizes_of(traced: Record) -> list[tuple[int, float]]:
    """The sizes that are asked for most often, each with how often per step."""
    sizes: Counter[int] = Counter()
    for detail in traced.observed.detail("stacks"):
        sizes.update(dict(detail.get("sizes", ())))
    return [(size, tidy(count / traced.result.steps)) for size, count in sizes.most_common(_SIZES_KEPT)]


def peaks_of(stacks: Stacks) -> dict[str, int]:
    """The most that was live inside each activity."""
    peaks = {view: found for view, found in stacks.views.items() if view.startswith("peak")}
    return {view.removeprefix("peak-"): int(stored.total(found)[1]) for view, found in peaks.items()}


def latency_of(timed: Observed) -> Latency | None:
    """None if no run ended in the page."""
    runs = [each for detail in timed.detail("timings") for each in detail["run"]]
    if not runs:
        return None
    median, p99, most = (round(float(value), 3) for value in np.percentile(runs, [50, 99, 100]))
    return Latency(median=median, p99=p99, max=most, runs=len(runs))


def sentences(result: Result, traced: Result, profile: Profile, stacks: Stacks | None) -> Iterator[str]:
    """What a profile adds to a trial's findings."""
    if stacks and "leaked" in stacks.views:
        blocks, size = stored.total(stacks.views["leaked"])
        first = stacks.sites("leaked", 1)[0]
        yield (
            f"The leaking stacks add up to {format_size(tidy(size))} ({counted(tidy(blocks), 'block')}) per step. "
            f"The most, {format_size(tidy(first.size))}, comes from {first.frames[0].label}."
        )
    if latency := profile.latency_ms:
        median, p99, most = map(format_milliseconds, (latency.median, latency.p99, latency.max))
        yield (
            f"A run takes {median} at the median, {p99} at the 99th percentile and {most} at most, "
            f"over {counted(latency.runs, 'run')} of the untouched binary."
        )
    if profile.peak_live:
        peaks = " and ".join(f"{format_size(size)} inside a {name}" for name, size in profile.peak_live.items())
        sampled = traced.peak.get("wasm_live")
        between = f"; between calls, the most was {format_size(sampled)}" if sampled else ""
        yield f"Live wasm memory peaks at {peaks}{between}."
    base = result.allocations_per_step
    for name, count in profile.remedies.items():
        if count is not None and base is not None:
            change = "no change" if count == base else f"{format_count(abs(base - count))} {_more(count > base)}"
            yield f"With {name}: {counted(count, 'allocation')} per step, {change}."
    for part, why in profile.unmeasured.items():
        yield f"Not measured: {part}. {why}"


def _more(is_more: bool) -> str:
    return "more" if is_more else "fewer"
