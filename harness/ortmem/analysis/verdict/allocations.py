"""Allocations per step, from the counters of a rewritten wasm file, checked against the heap walk."""

import math
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from statistics import fmean
from typing import Self

from ortmem.analysis import frames
from ortmem.schema.meter import COUNTED_BLOCKS, WASM_BLOCKS
from ortmem.schema.meters import FLOW_METERS
from ortmem.schema.record import STEP, Sample

MAX_RESIDUAL = 0.002
"""The share of all blocks by which the counters may differ from the heap walk and still be trusted."""


@dataclass(frozen=True)
class Flows:
    typical: dict[str, float] = field(default_factory=dict)
    """The mean per step."""
    highest: dict[str, int] = field(default_factory=dict)
    residual: int | None = None
    doubt: str | None = None

    @classmethod
    def from_samples(cls, samples: Sequence[Sample], warmup: int) -> Self:
        if not any(COUNTED_BLOCKS in values for sample in samples for values in sample.values.values()):
            return cls()
        totals = [frames.total(sample) for sample in samples]
        walked = [total for total in totals if WASM_BLOCKS in total]
        if not walked or any(WASM_BLOCKS in sample.failed for sample in samples if sample.step >= warmup - 1):
            return cls(doubt="a heap could not be walked, so the counters could not be checked")
        residual = max(abs(total[WASM_BLOCKS] - total.get(COUNTED_BLOCKS, 0)) for total in walked)
        if residual > MAX_RESIDUAL * max(total[WASM_BLOCKS] for total in walked):
            return cls(residual=residual, doubt=f"allocations less frees is {residual:,} blocks off the heap walk")

        spans: list[tuple[int, Counter[str]]] = []
        since: Counter[str] = Counter()
        last = warmup - 1
        for sample, total in zip(samples, totals, strict=True):
            if sample.step > last:
                since.update({meter: total.get(meter, 0) for meter in FLOW_METERS})
                if sample.phase == STEP:
                    spans.append((sample.step - last, since))
                    last, since = sample.step, Counter()
        if not spans:
            return cls(residual=residual, doubt="no measured step ended")
        rates = {meter: [flow[meter] / steps for steps, flow in spans] for meter in FLOW_METERS}
        weights = [steps for steps, _ in spans]
        typical = {meter: fmean(each, weights) for meter, each in rates.items()}
        return cls(typical, {meter: math.ceil(max(each)) for meter, each in rates.items()}, residual)
