"""Judges ArrayBuffers by their number, where results of random size come and go among them."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from ortmem.analysis.growth.classifier import Growth
from ortmem.analysis.growth.trends import Place, Trend
from ortmem.schema.meter import ARRAY_BUFFERS, JS_HEAP
from ortmem.schema.meters import METERS
from ortmem.schema.record import STEP, Observed, Sample
from ortmem.util.groups import grouped
from ortmem.util.units import MIB

CENSUS = "census"
_LARGEST_HEAP = 64 * MIB
"""A snapshot of a larger one takes too long."""
_LEAST_TAKEN, _LEAST_FALLS = 3, 2
_EVEN = 0.6


def swinging_sources(samples: Sequence[Sample]) -> list[str]:
    found = []
    for source, now in samples[-1].values.items():
        series = [sample.values.get(source, {}).get(ARRAY_BUFFERS) for sample in samples if sample.phase == STEP]
        changes = np.diff([value for value in series if value is not None])
        falls, rises = (set(changes[sign * changes > METERS[ARRAY_BUFFERS].noise]) for sign in (-1, 1))
        if len(falls) >= _LEAST_FALLS and len(rises) >= _LEAST_FALLS and now.get(JS_HEAP, 0) <= _LARGEST_HEAP:
            found.append(source)
    return found


def with_census(trend: Trend, observed: Observed) -> Trend:
    by_source = grouped(observed.detail(CENSUS), lambda census: census["source"])
    judged = {Place(name): _growth(taken[-4:]) for name, taken in by_source.items() if len(taken) >= _LEAST_TAKEN}
    places = dict(trend.places) | {place: growth for place, growth in judged.items() if growth.kind == "steady"}
    if places:
        return Trend("steady", sum(growth.rate for growth in places.values()), trend.rise, places=places)
    if judged and len(judged) == len(by_source) and trend.kind == "settled":
        return replace(trend, hides=trend.hides if any(each.kind == "unclear" for each in judged.values()) else 0)
    return trend


def _growth(taken: Sequence[Mapping[str, Any]]) -> Growth:
    """Sized by the buffers that outlast one census, which the passing results do not."""
    steps, sizes = np.array([each["step"] for each in taken]), [Counter(dict(each["sizes"])) for each in taken]
    counts = np.diff([each.total() for each in sizes]) / np.diff(steps)
    lasting = [sum(size * count for size, count in (before & after).items()) for before, after in pairwise(sizes)]
    rates = np.diff(lasting) / np.diff(steps[:-1])
    if counts.min() > _EVEN * counts.max() > 0 and rates.min() > 0:
        return Growth("steady", float(rates[-1]))
    return Growth("flat" if counts[-1] <= 0 and rates[-1] <= 0 else "unclear")
