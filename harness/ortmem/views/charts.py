"""The figures that a report's charts are drawn from. `web/types.d.ts` has their types."""

from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ortmem.analysis import frames
from ortmem.schema.inventory import HeapState
from ortmem.schema.meter import RENDERER_RSS, WASM_LIVE, WASM_SIZE, Line
from ortmem.schema.meters import METERS, PEAK_SUFFIX, process_meter
from ortmem.schema.profile import Stacks, View, is_counted_view, weight_of
from ortmem.schema.record import BEFORE_STEPS, LOAD, PAGE, STEP, Record, Sample
from ortmem.util.groups import grouped
from ortmem.util.text import Json

_NEAR = 0.5
"""The share of a limit from which it is drawn."""
_MOST_MARKS = 8
_LEAST_FLAME = 0.0002
"""A narrower frame is part of its caller's own width."""


def chart_lines(meters: Iterable[str]) -> list[dict[str, Any]]:
    lines = []
    for meter in map(METERS.__getitem__, meters):
        if line := meter.line or (
            Line(meter.title, meter.title) if meter.can_leak and meter.column == "leaking" else None
        ):
            is_sparse = meter.needs_collection or meter.scope == "process"
            lines.append({"meter": meter.name, **line._asdict(), "counts": meter.counts, "isSparse": is_sparse})
    return lines


def thinned(values: NDArray[np.float64], most: int) -> list[int]:
    """At most about `most` rows, among them the lowest and highest of every column in each stretch, and each gap."""
    length, width = values.shape
    if length <= most:
        return list(range(length))
    kept = {0, length - 1}
    for rows in np.array_split(np.arange(length), max(1, most // (3 * max(1, width)))):
        part = values[rows[0] : rows[-1] + 1]
        gaps = np.isnan(part)
        for place in (np.where(gaps, np.inf, part).argmin(0), np.where(gaps, -np.inf, part).argmax(0), gaps.argmax(0)):
            kept.update(rows[place].tolist())
    return sorted(kept)


def timeline(record: Record, most: int) -> dict[str, Any] | None:
    samples, trial = [*_while_loading(record), *record.observed.samples], record.trial
    samples.sort(key=lambda sample: sample.time)
    totals = [frames.total(sample) for sample in samples]
    seen = set().union(*totals)
    # A meter that has only a chart by default is drawn if it has moved.
    lines = chart_lines(name for name in METERS if name in seen and (METERS[name].line or name in record.result.leaks))
    names = [name for line in lines for name in (line["meter"], line["meter"] + PEAK_SUFFIX) if name in seen]
    if not names:
        return None
    values = np.array([[total.get(name, np.nan) for name in names] for total in totals], dtype=np.float64)
    drawn = thinned(values, most)
    times = [sample.time if trial.keeps_time else index for index, sample in enumerate(samples)]
    limits = [
        (WASM_SIZE, "limit", record.result.wasm_max),
        (process_meter(trial.host), "limit", record.environment.get("max_memory")),
        *((m, "budget", size) for m, size in trial.budgets.items()),
    ]
    has_failed = record.observed.ending is not None and not record.is_interrupted
    warm = [time for time, sample in zip(times, samples, strict=True) if sample.step < trial.warmup]
    return {
        "x": [times[row] for row in drawn],
        "xTitle": "seconds" if trial.keeps_time else "sample",
        "steps": [samples[row].step for row in drawn],
        "phases": [samples[row].phase for row in drawn],
        "lines": lines,
        "series": {name: _listed(values[drawn, column]) for column, name in enumerate(names)},
        "limits": [
            {"meter": meter, "name": name, "value": size}
            for meter, name, size in limits
            if isinstance(size, int) and record.result.peak.get(meter, 0) >= _NEAR * size > 0
        ],
        "failure": {"x": times[-1], "verdict": record.result.verdict} if has_failed else None,
        "sessions": [
            {"x": each.before.at, "name": f"S{number}", "model": each.model}
            for number, each in enumerate(record.result.sessions[:_MOST_MARKS], 1)
        ],
        "warmupEnd": warm[-1] if trial.warmup and 0 < len(warm) < len(samples) else None,
    }


def _while_loading(record: Record) -> list[Sample]:
    """What is known of an application from navigation to the end of its first step, which often loads the models."""
    inventory, samples = record.observed.inventory, record.observed.samples
    if not inventory:
        return []
    points = [(at, RENDERER_RSS, size) for at, size in inventory.resident]
    heaps: dict[str, HeapState] = {}
    for state, source in sorted(
        ((state, each.source) for each in inventory.sessions for state in each.states), key=lambda each: each[0].at
    ):
        heaps[source] = state
        points += [(state.at, WASM_SIZE, sum(each.size for each in heaps.values()))]
        points += [(state.at, WASM_LIVE, sum(each.live or 0 for each in heaps.values()))]
    found, values = [], {}
    for at, meter, size in sorted(points):
        values[meter] = size
        found.append(Sample(step=BEFORE_STEPS, phase=LOAD, time=at, values={PAGE: dict(values)}))
    first_step_ends = next((each.time for each in samples if each.phase == STEP), float("inf"))
    return [each for each in found if each.time < first_step_ends]


def growth(record: Record, meter: str, most: int) -> Json:
    """What a meter that leaks has gained since warm-up. Beside the whole, a small leak is invisible."""
    steps, gains = frames.gains(record.observed.samples, record.trial.warmup, meter)
    leaking = {cause.source for cause in record.result.causes if cause.meter == meter}
    heaps = [each for each in record.observed.heaps if each.source in leaking or None in leaking]
    if METERS[meter].holds_code and steps and heaps and all(each.steps[-1] >= steps[-1] for each in heaps):
        # A heap's total also has V8's compiled code, which is no part of the leak. The checkpoints leave that out.
        steps = sorted({step for each in heaps for step in each.steps})
        held = np.sum([np.interp(steps, each.steps, each.totals[meter]) for each in heaps], axis=0)
        gains = (held - held[0]).round().astype(int).tolist()
    drawn = thinned(np.array(gains, np.float64)[:, np.newaxis], most)
    about = {"title": METERS[meter].title, "counts": METERS[meter].counts}
    return about | {"steps": [steps[row] for row in drawn], "gains": [gains[row] for row in drawn]}


def flame(stacks: Stacks, view: View) -> dict[str, Any]:
    """A view's stacks as a tree, from the outermost frame in. A node is [frame, weight, children]."""
    paths = [(stack.frames[::-1], amount) for stack in stacks.views[view] if (amount := weight_of(view, stack)) > 0]
    whole = sum(amount for _, amount in paths)
    drawn: dict[int, tuple[str, str]] = {}

    def children(below: Sequence[tuple[tuple[int, ...], float]], depth: int) -> list[Any]:
        groups = grouped((each for each in below if depth < len(each[0])), lambda each: each[0][depth])
        sums = {frame: sum(amount for _, amount in group) for frame, group in groups.items()}
        wide = [frame for frame in sorted(sums, key=lambda frame: -sums[frame]) if sums[frame] >= _LEAST_FLAME * whole]
        drawn.update({frame: (stacks.frames[frame].label, stacks.frames[frame].kind) for frame in wide})
        return [[frame, round(sums[frame], 3), children(groups[frame], depth + 1)] for frame in wide]

    return {"counts": is_counted_view(view), "root": [-1, round(whole, 3), children(paths, 0)], "frames": drawn}


def _listed(series: NDArray[np.float64]) -> list[int | None]:
    return [None if np.isnan(value) else int(value) for value in series]
