"""The growth of every meter over a trial's measured steps, with each realm and each wasm memory judged apart."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.frames import Series
from ortmem.analysis.growth.classifier import LEAST_STEPS, TOO_SHORT, Growth, classify
from ortmem.analysis.growth.curve import MOST_STRAY, Curve
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.meters import METERS
from ortmem.schema.record import STEP, Sample
from ortmem.util.units import KIB

_MOST_CODE = 4 * KIB
"""The floor for uneven growth of a heap whose compiled code is not known."""
_METADATA = 0.5
"""While V8 compiles much, it adds up to this share again in tables that it does not report as code."""
_EARLY_CODE, _EARLY_STEPS = 32 * KIB, 12
"""V8 may compile so much in each of the first measured steps."""
_MORE_TOGETHER = 1.5
"""The sum of all places is believed over them singly if it leaks so many times more."""
_NEARLY = 0.9
"""Allows for the estimate of a rate."""
_SOME_OF_IT = 0.5
"""Allows for code that V8 dropped, and for that of other heaps, which a dump does not tell apart."""


class Place(NamedTuple):
    """A realm, or a wasm memory of one. With no source, it is all that came and went."""

    source: str | None = None
    memory: int | None = None


@dataclass(frozen=True)
class Trend(Growth):
    places: Mapping[Place, Growth] = field(default_factory=dict)
    """Where it is steady."""


def trends(samples: Sequence[Sample], rules: Rules, meters: Sequence[str] = tuple(METERS)) -> dict[str, Trend]:
    ends = [sample for sample in samples if sample.phase == STEP]
    followed = [meter for meter in meters if rules.floor(meter) is not None]
    every = _Window(ends, rules.warmup, rules)
    collected = _Window([end for end in ends if frames.is_collected(end)], rules.javascript_warmup, rules)
    found = {meter: (collected if METERS[meter].needs_collection else every).trend(meter) for meter in followed}
    return {meter: trend for meter, trend in found.items() if trend}


def code_growth(ends: Sequence[Sample], least_span: int = 1, left_out: float = math.inf) -> float | None:
    """What V8 compiled into the JavaScript heaps per step, if the dumps of these steps say.

    A one-off jump is left out, but no more of it than the heap's own rate has `left_out` of that heap's rise.
    """
    dumps = [end for end in ends if "malloc" in end.allocators.get("renderer", {})]
    if not dumps or dumps[-1].step - dumps[0].step < least_span:
        return None
    sizes = [sum(process.get("code", 0) for process in dump.allocators.values()) for dump in dumps]
    code = Curve(np.array([dump.step for dump in dumps], float), np.array(sizes, float))
    return max(0, code.without_one_offs().rise, code.rise - left_out) / code.span


class _Window:
    """The ends of the measured steps, from the one that ends warm-up."""

    def __init__(self, ends: Sequence[Sample], warmup: int, rules: Rules) -> None:
        measured = [end for end in ends if end.step >= warmup - 1]
        # Steps of the warm-up can show that nothing grows, but not that something leaks.
        self._is_too_short = len(measured) <= LEAST_STEPS
        self._ends = ends[-LEAST_STEPS - 2 :] if self._is_too_short else measured
        self._rules, self._steps = rules, [end.step for end in self._ends]
        self._failed = {meter for end in self._ends for meter in end.failed}
        self._values: dict[str, dict[Place, dict[int, int]]] = {}
        for row, end in enumerate(self._ends):
            apart = {(memory.source, meter) for memory in end.memories for meter in memory.values}
            for memory in end.memories:
                for meter, value in memory.values.items():
                    self._put(meter, Place(memory.source, memory.number), row, value)
            for source, values in end.values.items():
                for meter, value in values.items():
                    if (source, meter) not in apart:
                        self._put(meter, Place(source), row, value)

    def trend(self, meter: str) -> Trend | None:
        if meter in self._failed or meter not in self._values:
            return None
        counts = self._parts(next((name for name, each in METERS.items() if each.count_of == meter), ""))
        parts = self._parts(meter)
        found = {place: self._classify(meter, series, counts.get(place)) for place, series in parts.items()}
        if self._is_too_short:
            is_flat = all(growth.kind == "flat" for growth in found.values())
            return (
                Trend("flat", hides=max(growth.hides for growth in found.values()))
                if is_flat
                else Trend(**vars(TOO_SHORT))
            )
        rise = sum(growth.rise for growth in found.values())
        steady = {place: growth for place, growth in found.items() if growth.kind == "steady"}
        undecided = [growth for growth in found.values() if growth.kind == "unclear"]
        if len(parts) > 1 and (undecided or not steady):
            # Places that take turns show their rhythm only together.
            whole = self._classify(meter, np.sum(list(parts.values()), axis=0), None)
            if whole.kind == "steady" and whole.rate > _MORE_TOGETHER * sum(growth.rate for growth in steady.values()):
                steady = {Place(): whole}
        if steady:
            return Trend("steady", sum(growth.rate for growth in steady.values()), rise, places=steady)
        if undecided:
            return Trend(**vars(max(undecided, key=lambda growth: growth.rise)))
        settled = [growth.rise for growth in found.values() if growth.kind == "settled"]
        hides = max(growth.hides for growth in found.values())
        return Trend("settled" if settled else "flat", 0.0, max(settled, default=rise), hides=hides)

    def _put(self, meter: str, place: Place, row: int, value: int) -> None:
        self._values.setdefault(meter, {}).setdefault(place, {})[row] = value

    def _parts(self, meter: str) -> dict[Place, Series]:
        """A place that outlasts the steps stands alone, and so does the only one that does not."""
        places, last = self._values.get(meter, {}), len(self._ends) - 1
        passing = {place for place, rows in places.items() if 0 not in rows or last not in rows}
        parts: dict[Place, Series] = {}
        for place, rows in places.items():
            name = Place() if place in passing and len(passing) > 1 else place
            parts.setdefault(name, np.zeros(last + 1))[list(rows)] += list(rows.values())
        return parts

    def _classify(self, meter: str, series: Series, counts: Series | None) -> Growth:
        count = None if counts is None else classify(counts, steps=self._steps).kind
        noise = METERS[meter].noise
        # Padding moves the bytes a little by itself; the count says whether it is more than that.
        floor = 0 if count == "steady" else self._rules.floor(meter) or 0
        growth = classify(series, steps=self._steps, floor=floor, noise=noise, count=count)
        if METERS[meter].holds_code and growth.kind != "flat":
            growth = self._less_code(growth, series, floor, noise)
            if growth.kind == "unclear" and self._is_all_code(meter, series, floor):
                return Growth("flat", 0.0, growth.rise, hides=max(0, growth.rise) / (self._steps[-1] - self._steps[0]))
            return growth
        if count not in (None, "steady") and growth.kind == "steady" and growth.rise <= noise:
            return replace(growth, kind="unclear", rate=0.0)
        return growth

    def _is_all_code(self, meter: str, series: Series, floor: float) -> bool:
        """Whether this heap, and all heaps together, gained no more than V8 compiled, with every burst counted."""
        span = self._steps[-1] - self._steps[0]
        code = code_growth(self._ends, max(_EARLY_STEPS, span), left_out=0)
        together = np.sum(list(self._parts(meter).values()), axis=0)
        return code is not None and all(each.max() - each[0] <= (floor + code) * span for each in (series, together))

    def _less_code(self, growth: Growth, series: Series, floor: float, noise: float) -> Growth:
        """The growth of a JavaScript heap beyond what V8 compiled into it. An exact rate has none of that in it."""
        first, last = self._steps[0], self._steps[-1]
        code = code_growth(self._ends, _EARLY_STEPS, max(0, growth.rise - growth.rate * (last - first)))
        surely = (1 - MOST_STRAY) * growth.rate  # compiling can be as even as a rate that counts as exact
        # Otherwise the rise must have room for the code and for such a leak beside it.
        beside = growth.rise / max(1, last - first) - max(_NEARLY * floor, _SOME_OF_IT * growth.rate)
        if growth.is_exact and max(surely, beside) > (code or 0):
            return growth
        least = _MOST_CODE if code is None else floor + code + _METADATA * max(0, code - _MOST_CODE)
        growth = classify(series, steps=self._steps, floor=least, noise=noise)
        if code is None and last - first < _EARLY_STEPS and growth.kind == "steady" and growth.rate < _EARLY_CODE:
            return TOO_SHORT
        if code and growth.rate < _NEARLY * growth.rise / (last - first):  # the rate is that of the second half
            late = code_growth([end for end in self._ends if 2 * end.step >= first + last])
            code = code if late is None else late
        return replace(growth, rate=max(0.0, growth.rate - (code or 0)))
