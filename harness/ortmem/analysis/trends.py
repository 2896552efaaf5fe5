"""The growth of every meter over a trial's measured steps."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

import numpy as np

from ortmem.analysis.growth import LEAST_STEPS, TOO_SHORT, Growth, classify
from ortmem.analysis.rules import Rules
from ortmem.meters import JS_METERS, LEAK_METERS, METERS, NATIVE_LEAK_METERS, PROCESS_METERS
from ortmem.trial import DEFAULT_WARMUP
from ortmem.units import KIB, MIB

if TYPE_CHECKING:
    import pandas as pd

# Meters that cannot make a leak but explain one, with the floor and the noise of each.
_CONTEXT = {
    **dict.fromkeys(PROCESS_METERS, (256 * KIB, 8 * MIB)),
    "wasm_holes": (KIB, 64 * KIB),
    **dict.fromkeys(("undisposed_outputs", "webnn_contexts", "webnn_graphs", "webnn_tensors"), (0, 0)),
}
_COUNTS = {"wasm_live": "wasm_blocks", "gpu_buffers": "gpu_buffer_count"}


def measured(steps: pd.DataFrame, warmup: int) -> pd.DataFrame:
    """The evenly spaced rows after warm-up, from the one that ends it."""
    window = steps[steps.index >= warmup - 1]
    if len(window) < 2:
        return window
    stride = 1 << (int(np.diff(window.index).max()).bit_length() - 1)
    return window[(window.index + 1) % stride == 0]


def trends(steps: pd.DataFrame, rules: Rules) -> dict[str, Growth]:
    """Each meter's growth. A meter that failed in any measured step is left out."""
    limits = {meter: (rules.floor(meter), METERS[meter].noise) for meter in (*LEAK_METERS, *NATIVE_LEAK_METERS)}
    limits |= _CONTEXT
    # V8 compiles tens of KiB a step into its heap at first, whatever warm-up a scenario asks for.
    javascript = {meter: limits.pop(meter) for meter in JS_METERS}
    return _classify(steps, rules.warmup, limits) | _classify(steps, max(rules.warmup, DEFAULT_WARMUP), javascript)


def _classify(steps: pd.DataFrame, warmup: int, limits: Mapping[str, tuple[float, float]]) -> dict[str, Growth]:
    window = measured(steps, warmup)
    too_short = len(window) <= LEAST_STEPS
    if too_short:
        # Steps of the warm-up can show that nothing grows, but not that something leaks.
        window = steps.tail(LEAST_STEPS + 2)
    stride = int(window.index[-1] - window.index[-2]) if len(window) > 1 else 1
    window = window.dropna(axis="columns")
    counts = {meter: classify(window[count], stride=stride).kind for meter, count in _COUNTS.items() if count in window}
    found = {
        meter: classify(window[meter], stride=stride, floor=floor, noise=noise, count=counts.get(meter))
        for meter, (floor, noise) in limits.items()
        if meter in window
    }
    if "wasm_live" in found and "wasm_blocks" in found:
        found["wasm_live"] = _live_given_blocks(window["wasm_live"], stride, found["wasm_live"], found["wasm_blocks"])
    if too_short:
        return {meter: growth if growth.kind == "flat" else TOO_SHORT for meter, growth in found.items()}
    return found


def _live_given_blocks(series: pd.Series[float], stride: int, live: Growth, blocks: Growth) -> Growth:
    """Padding moves the bytes a little by itself; the count of blocks says whether it is more than that."""
    if blocks.kind == "steady" and live.kind != "steady":
        unfloored = classify(series, stride=stride, count="steady")
        return unfloored if unfloored.kind == "steady" else live
    if blocks.kind != "steady" and live.kind == "steady" and live.rise <= METERS["wasm_live"].noise:
        return Growth("unclear", 0.0, live.rise)
    return live
