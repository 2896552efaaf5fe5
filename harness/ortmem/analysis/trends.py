"""The growth of every meter over a trial's measured steps."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from ortmem.analysis.frames import Series, StepTable
from ortmem.analysis.growth import LEAST_STEPS, TOO_SHORT, Growth, classify
from ortmem.analysis.rules import Rules
from ortmem.schema.meters import COLLECTED_METERS, METERS


def measured(table: StepTable, warmup: int) -> StepTable:
    """The evenly spaced rows after warm-up, from the one that ends it."""
    window = table.rows(table.steps >= warmup - 1)
    if len(window) < 2:
        return window
    stride = 1 << (int(np.diff(window.steps).max()).bit_length() - 1)
    return window.rows((window.steps + 1) % stride == 0)


def trends(table: StepTable, rules: Rules) -> dict[str, Growth]:
    """Each meter's growth. A meter that failed in any measured step is left out."""
    followed = [meter for meter in METERS if rules.floor(meter) is not None]
    found = _classify(table, rules.warmup, [meter for meter in followed if meter not in COLLECTED_METERS], rules)
    if table.collected.any():
        # After the last collection, nothing is known of these.
        known = table.rows(table.steps <= table.steps[table.collected][-1])
        found |= _classify(known, rules.javascript_warmup, COLLECTED_METERS, rules)
    return {meter: found[meter] for meter in followed if meter in found}


def _classify(table: StepTable, warmup: int, meters: Sequence[str], rules: Rules) -> dict[str, Growth]:
    window = measured(table, warmup)
    too_short = len(window) <= LEAST_STEPS
    if too_short:
        # Steps of the warm-up can show that nothing grows, but not that something leaks.
        window = table.rows(slice(-LEAST_STEPS - 2, None))
    stride = int(window.steps[-1] - window.steps[-2]) if len(window) > 1 else 1
    whole = {meter: values for meter, values in window.columns.items() if not np.isnan(values).any()}
    counts = {METERS[name].count_of: values for name, values in whole.items() if METERS[name].count_of}
    found = {}
    for meter in filter(whole.__contains__, meters):
        count = classify(counts[meter], stride=stride).kind if meter in counts else None
        floor, noise = rules.floor(meter) or 0, METERS[meter].noise
        found[meter] = growth = classify(whole[meter], stride=stride, floor=floor, noise=noise, count=count)
        if meter in COLLECTED_METERS and growth.kind != "flat" and not growth.slowing and (tail := _tail(window)):
            exact = classify(whole[meter][tail], stride=stride, floor=floor, noise=noise)
            found[meter] = replace(exact, rise=growth.rise) if exact.kind == "steady" else growth
    if "wasm_live" in found and "wasm_blocks" in found:
        found["wasm_live"] = _live_given_blocks(whole["wasm_live"], stride, found["wasm_live"], found["wasm_blocks"])
    if too_short:
        return {meter: growth if growth.kind == "flat" else TOO_SHORT for meter, growth in found.items()}
    return found


def _tail(window: StepTable) -> slice | None:
    """The rows since collections came in every step, if those are most. Interpolation would blur a leak's rhythm."""
    skipped = np.flatnonzero(~window.collected)
    return slice(skipped[-1] + 1, None) if len(skipped) and skipped[-1] < len(window) / 3 else None


def _live_given_blocks(series: Series, stride: int, live: Growth, blocks: Growth) -> Growth:
    """Padding moves the bytes a little by itself; the count of blocks says whether it is more than that."""
    if blocks.kind == "steady" and live.kind != "steady":
        unfloored = classify(series, stride=stride, count="steady")
        return unfloored if unfloored.kind == "steady" else live
    if blocks.kind != "steady" and live.kind == "steady" and live.rise <= METERS["wasm_live"].noise:
        return Growth("unclear", 0.0, live.rise)
    return live
