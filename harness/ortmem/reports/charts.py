"""The figures that a report's charts are drawn from. `web/types.d.ts` has their types."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from ortmem.analysis import frames
from ortmem.meters import METERS, PEAK_SUFFIX, PROCESS_METERS
from ortmem.record import STEP, Record
from ortmem.stacks import Stacks, View, counts, weight

if TYPE_CHECKING:
    import pandas as pd

_DRAWN = (
    *("wasm_size", "wasm_live", "js_heap", "array_buffers", "malloc_live"),
    *(name + ending for name in ("gpu_buffers", *PROCESS_METERS) for ending in ("", PEAK_SUFFIX)),
)
_NEAR = 0.5
"""The share of a limit from which it is drawn."""
_LEAST_FLAME = 0.0002
"""A narrower frame is part of its caller's own width."""


def thinned(frame: pd.DataFrame, most: int) -> pd.DataFrame:
    """At most about `most` rows, among them the lowest and highest of every column in each stretch, and each gap."""
    if len(frame) <= most:
        return frame
    stretches = max(1, most // (3 * max(1, len(frame.columns))))
    kept = {0, len(frame) - 1}
    for rows in np.array_split(np.arange(len(frame)), stretches):
        values = frame.iloc[rows[0] : rows[-1] + 1].to_numpy()
        gaps = np.isnan(values)
        for place in (np.where(gaps, np.inf, values).argmin(0), np.where(gaps, -np.inf, values).argmax(0)):
            kept.update(rows[place].tolist())
        kept.update(rows[gaps.argmax(0)].tolist())
    return frame.iloc[sorted(kept)]


def timeline(record: Record, most: int) -> dict[str, Any] | None:
    """Every drawn meter over time, in at most about `most` points."""
    samples, trial = record.observed.samples, record.trial
    totals = frames.by_sample(samples)
    drawn = thinned(totals[[name for name in _DRAWN if name in totals]], most)
    if drawn.empty:
        return None
    # Between two clicks any time may pass.
    times = list(range(len(samples))) if trial.by_hand else [sample.time for sample in samples]
    limits = [
        ("wasm_size", "limit", record.result.wasm_max),
        *((m, "budget", size) for m, size in trial.budgets.items()),
    ]
    warm = [time for time, sample in zip(times, samples, strict=True) if sample.step < trial.warmup]
    return {
        "x": [times[row] for row in drawn.index],
        "xTitle": "sample" if trial.by_hand else "seconds",
        "steps": [samples[row].step for row in drawn.index],
        "phases": [samples[row].phase for row in drawn.index],
        "series": {name: _listed(drawn[name]) for name in drawn},
        "limits": [
            {"meter": meter, "name": name, "value": size}
            for meter, name, size in limits
            if size and record.result.peak.get(meter, 0) >= _NEAR * size
        ],
        "warmupEnd": warm[-1] if trial.warmup and 0 < len(warm) < len(samples) else None,
    }


def growth(record: Record, most: int) -> list[dict[str, Any]]:
    """For each meter that leaks, what it has gained since warm-up. Beside the whole, a small leak is invisible."""
    leaks = record.result.leaks
    shown = [meter for meter in leaks if not METERS[meter].counts] or list(leaks)
    ends = [sample for sample in record.observed.samples if sample.phase == STEP] if shown else []
    steps = frames.by_step([end for end in ends if end.step >= record.trial.warmup - 1])
    found = []
    for meter in shown:
        series = thinned(steps[[meter]].dropna(), most)[meter]
        found.append(
            {
                "title": METERS[meter].title,
                "counts": METERS[meter].counts,
                "steps": series.index.tolist(),
                "gains": _listed(series - series.iloc[0]),
            }
        )
    return found


def heap_maps(record: Record) -> list[dict[str, Any]]:
    """The map of each heap at the end."""
    return [
        {key: heap[key] for key in ("source", "size", "cell", "start", "top", "used")}
        for heap in record.observed.detail("heap_map")
    ]


def flame(stacks: Stacks, view: View) -> dict[str, Any]:
    """A view's stacks as a tree, from the outermost frame in. A node is [frame, weight, children]."""
    paths = [(stack.frames[::-1], amount) for stack in stacks.views[view] if (amount := weight(view, stack)) > 0]
    whole = sum(amount for _, amount in paths)

    def children(below: Sequence[tuple[tuple[int, ...], float]], depth: int) -> list[Any]:
        groups: dict[int, list[tuple[tuple[int, ...], float]]] = {}
        for path, amount in below:
            if depth < len(path):
                groups.setdefault(path[depth], []).append((path, amount))
        sums = {frame: sum(amount for _, amount in group) for frame, group in groups.items()}
        wide = [frame for frame in sorted(sums, key=lambda frame: -sums[frame]) if sums[frame] >= _LEAST_FLAME * whole]
        return [[frame, round(sums[frame], 3), children(groups[frame], depth + 1)] for frame in wide]

    return {"counts": counts(view), "root": [-1, round(whole, 3), children(paths, 0)]}


def _listed(series: pd.Series[float]) -> list[int | None]:
    return [None if np.isnan(value) else int(value) for value in series]
