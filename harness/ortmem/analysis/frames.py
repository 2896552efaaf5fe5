"""Samples as pandas frames. pandas is imported on first use, which a browser need not wait for."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import numpy as np

from ortmem.meters import FLOW_METERS, PEAK_SUFFIX
from ortmem.record import STEP, Reading, Sample

if TYPE_CHECKING:
    import pandas as pd

COLUMNS = ["step", "phase", "time", "source", "meter", "value"]
TYPES = {"step": "int64", "time": "float64", "value": "int64"}


def rows(samples: Sequence[Sample]) -> Iterator[tuple[int, str, float, str, str, int]]:
    """One row of `COLUMNS` for each sample, source and meter."""
    return (
        (sample.step, sample.phase, sample.time, source, meter, value)
        for sample in samples
        for source, values in sample.values.items()
        for meter, value in values.items()
    )


def long(samples: Sequence[Sample]) -> pd.DataFrame:
    """The same as a frame."""
    import pandas as pd

    return pd.DataFrame(rows(samples), columns=COLUMNS).astype(TYPES)


def by_sample(samples: Sequence[Sample]) -> pd.DataFrame:
    """A row for each sample, a column for each meter's total."""
    import pandas as pd

    return pd.DataFrame([total(sample) for sample in samples], dtype=float)


def total(sample: Reading) -> dict[str, int]:
    """Each meter over all of a sample's sources."""
    totals: dict[str, int] = {}
    for values in sample.values.values():
        for meter, value in values.items():
            known = totals.get(meter, 0)
            totals[meter] = max(known, value) if meter == "wasm_largest_free" else known + value
    return totals


def at_rest(sample: Sample) -> dict[str, int]:
    """A sample's totals without the peaks and the flows that led up to it."""
    totals = total(sample).items()
    return {meter: value for meter, value in totals if not meter.endswith(PEAK_SUFFIX) and meter not in FLOW_METERS}


def peaks(samples: Sequence[Sample]) -> dict[str, int]:
    """The highest value of each meter, at a sample or between two. Flows have none."""
    highest: dict[str, int] = {}
    for sample in samples:
        for name, value in total(sample).items():
            meter = name.removesuffix(PEAK_SUFFIX)
            highest[meter] = max(value, highest.get(meter, value))
    return {meter: value for meter, value in highest.items() if meter not in FLOW_METERS}


def by_step(samples: Sequence[Sample]) -> pd.DataFrame:
    """A row for the end of each sampled step, a column for each meter that was seen or that failed.

    A meter that failed is NaN. One with nothing to read, as when the only worker has ended, holds nothing.
    """
    import pandas as pd

    ends = [sample for sample in samples if sample.phase == STEP]
    frame = pd.DataFrame([at_rest(end) for end in ends], index=[end.step for end in ends], dtype=float).fillna(0)
    for meter in {meter for end in ends for meter in end.failed}:
        values = frame[meter] if meter in frame else pd.Series(0.0, index=frame.index)
        frame[meter] = values.mask(np.array([meter in end.failed for end in ends]))
    return frame
