"""Samples as rows and as tables of numbers."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np
from numpy.typing import NDArray

from ortmem.schema.meter import WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import COLLECTED_METERS, FLOW_METERS, METERS, PEAK_SUFFIX, meter_names
from ortmem.schema.record import STEP, Reading, Sample

COLUMNS = ["step", "phase", "time", "source", "meter", "value"]
TYPES = {"step": "int64", "time": "float64", "value": "int64"}
_MAXIMA = meter_names(lambda meter: meter.is_maximum)

Series = NDArray[np.float64]


@dataclass(frozen=True)
class StepTable:
    """A row for the end of each sampled step, and a column for each meter that was seen or that failed."""

    steps: NDArray[np.int64]
    collected: NDArray[np.bool_]
    """Whether garbage was collected. In other rows, a meter that needs that says nothing."""
    columns: Mapping[str, Series]
    """A meter that failed is NaN. One with nothing to read, as when the only worker has ended, is 0."""

    def __len__(self) -> int:
        return len(self.steps)

    def __contains__(self, meter: str) -> bool:
        return meter in self.columns

    def __getitem__(self, meter: str) -> Series:
        return self.columns[meter]

    def rows(self, which: slice | NDArray[np.bool_]) -> "StepTable":
        columns = {meter: values[which] for meter, values in self.columns.items()}
        return StepTable(self.steps[which], self.collected[which], columns)


def rows(samples: Sequence[Sample]) -> Iterator[tuple[int, str, float, str, str, int]]:
    return (
        (sample.step, sample.phase, sample.time, source, meter, value)
        for sample in samples
        for source, values in sample.values.items()
        for meter, value in values.items()
    )


def total(sample: Reading) -> dict[str, int]:
    totals: dict[str, int] = {}
    for values in sample.values.values():
        for meter, value in values.items():
            known = totals.get(meter, 0)
            totals[meter] = max(known, value) if meter in _MAXIMA else known + value
    return totals


def at_rest(sample: Reading) -> dict[str, int]:
    return {meter: value for meter, value in total(sample).items() if meter in METERS and meter not in FLOW_METERS}


def peaks(samples: Sequence[Sample]) -> dict[str, int]:
    """The highest value of each meter, at a sample or between two. Flows have none."""
    highest: dict[str, int] = {}
    for sample in (sample for sample in samples if not sample.is_traced):
        for name, value in total(sample).items():
            meter = name.removesuffix(PEAK_SUFFIX)
            highest[meter] = max(value, highest.get(meter, value))
    return {meter: value for meter, value in highest.items() if meter not in FLOW_METERS}


def largest_memory(readings: Sequence[Reading]) -> int:
    """The most linear memory that one realm had."""
    return max((values.get(WASM_SIZE, 0) for each in readings for values in each.values.values()), default=0)


def live_between_calls(samples: Sequence[Sample]) -> int | None:
    """The highest sample of `wasm_live`. Its peak is a bound that depends on when linear memory grew."""
    read = (total(sample).get(WASM_LIVE) for sample in samples if not sample.is_traced)
    return max((value for value in read if value is not None), default=None)


def is_collected(sample: Reading) -> bool:
    """Whether the meters that need a garbage collection were tried in a sample."""
    tried = set(sample.failed).union(*sample.values.values())
    return not tried.isdisjoint(COLLECTED_METERS)


def always_rising(samples: Sequence[Sample], meters: Sequence[str]) -> set[str]:
    """The meters that rose by more than their noise from each of these samples to the next."""
    totals = [total(sample) for sample in samples]
    return {
        meter
        for meter in meters
        if all(after.get(meter, 0) - before.get(meter, 0) > METERS[meter].noise for before, after in pairwise(totals))
    }


def by_step(samples: Sequence[Sample]) -> StepTable:
    ends = [sample for sample in samples if sample.phase == STEP]
    totals = [at_rest(end) for end in ends]
    steps = np.array([end.step for end in ends], dtype=np.int64)
    collected = np.array([is_collected(end) for end in ends], dtype=bool)
    columns = {}
    for meter in dict.fromkeys(
        meter for end, values in zip(ends, totals, strict=True) for meter in (*values, *end.failed)
    ):
        read = [
            np.nan if meter in end.failed else values.get(meter, 0) for end, values in zip(ends, totals, strict=True)
        ]
        columns[meter] = np.array(read, dtype=np.float64)
    return StepTable(steps, collected, columns)


def gains(samples: Sequence[Sample], warmup: int, meter: str) -> tuple[list[int], list[int]]:
    """The steps after which a meter was read, and what it had gained by each since warm-up, if that has ended."""
    has_ended = any(each.phase == STEP and each.step >= warmup for each in samples)
    steps = by_step([each for each in samples if each.step >= warmup - 1 or not has_ended])
    if meter not in steps:
        return [], []
    read = steps.rows(~np.isnan(steps[meter]) & (steps.collected | (not METERS[meter].needs_collection)))
    return read.steps.tolist(), (read[meter] - read[meter][:1]).astype(int).tolist()
