"""The live memory of the browser's processes, less what the meters and the compiler explain."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from typing import Self

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.growth import Growth
from ortmem.analysis.rules import Rules
from ortmem.schema.meters import METERS
from ortmem.schema.record import STEP, Sample
from ortmem.util.units import KIB, MIB

UNEXPLAINED, RENDERER, FOOTPRINT, COMPILER = "unexplained", "renderer", "footprint", "compiler"
ALLOCATOR_FLOOR, FOOTPRINT_FLOOR = 64 * KIB, MIB
LEAST_ACCOUNTED_STEPS = 12
_JUDGED = ("malloc", "partition_alloc", "blink_gc", "blob_storage", "canvas", "gpu", "shared_memory", FOOTPRINT)
_NETWORK = "network"
"""That process holds the HTTP cache of a context, so its growth is a note."""
_SPANS = 3
_NOISE_STEPS = 16
"""A rise of so many steps at the floor can happen by itself."""
_COPIES = 2.1
"""A driver or an allocator may count a metered byte twice."""
_FLOOR_MARGIN, _SLOWING = 0.9, 0.6


@dataclass(frozen=True)
class Rest:
    """Growth that is left in one allocator of one process, per step."""

    process: str
    allocator: str
    rate: float


@dataclass(frozen=True)
class Account:
    """What a trial's dumps say."""

    is_taken: bool = False
    """There were enough of them to judge."""
    is_skipped: bool = False
    """Things of unknown size pile up, so the rest was not judged."""
    is_coarse: bool = False
    """They have only footprints, in which the compiler's work cannot be told from the renderer's other growth."""
    leaks: list[Rest] = field(default_factory=list)
    """Steady growth, in the allocator of each process that has the most."""
    notes: list[Rest] = field(default_factory=list)
    """The same where the browser is known to grow by itself."""
    doubts: list[Rest] = field(default_factory=list)
    """Growth in the last steps only."""
    compiler_hides: float = 0
    """The most a step that could be the work of V8's compiler, which had not finished."""
    responses_hide: float = 0
    """The same for the traffic that Playwright has the browser keep."""
    kept_traffic: tuple[float, float] | None = None
    """Per step, where the first can be copies of the second: the growth of the renderer's buffers, and the traffic."""

    @classmethod
    def from_samples(cls, samples: Sequence[Sample], rules: Rules, trends: Mapping[str, Growth]) -> Self:
        """`trends` are those of the meters."""
        dumps = _evenly_spaced([sample for sample in samples if sample.phase == STEP and sample.allocators], rules)
        if not dumps:
            return cls()
        if any(METERS[meter].has_unknown_size and trend.kind == "steady" for meter, trend in trends.items()):
            return cls(is_taken=True, is_skipped=True)
        steady: dict[str, Rest] = {}
        doubts = []
        is_coarse = any("malloc" not in dump.allocators.get(RENDERER, {}) for dump in dumps)
        spans = np.diff([dump.step for dump in dumps])
        for process in set.intersection(*(set(dump.allocators) for dump in dumps)):
            for allocator in (FOOTPRINT,) if is_coarse else _JUDGED:
                floor = FOOTPRINT_FLOOR if allocator == FOOTPRINT else ALLOCATOR_FLOOR
                left, certain = np.array([_left(*pair, process, allocator, rules) for pair in pairwise(dumps)]).T
                rates, grows = left / spans, certain / spans >= _FLOOR_MARGIN * floor
                rest = Rest(process, allocator, float(np.median(rates)))
                if grows.all() and rates[-1] >= _SLOWING * rates[-2] and left.sum() >= _NOISE_STEPS * floor:
                    # An allocator gives live bytes, so it is believed before the footprint.
                    if process not in steady or (allocator != FOOTPRINT and rest.rate > steady[process].rate):
                        steady[process] = rest
                elif grows[-1] and certain[-1] >= _NOISE_STEPS * floor:
                    doubts.append(Rest(process, allocator, float(rates[-1])))
        found = sorted(steady.values(), key=lambda rest: -rest.rate)
        hides = max(_compiling(*pair, RENDERER) / span for pair, span in zip(pairwise(dumps), spans, strict=True))
        doubts = sorted((rest for rest in doubts if rest.process not in steady), key=lambda rest: -rest.rate)
        loaded = [frames.total(dump).get("traffic", 0) for dump in dumps]
        responses = _COPIES * rules.inspectors * float((np.diff(loaded) / spans).max())
        is_judged = UNEXPLAINED in rules.judged and not rules.browser_grows
        judged = {rest.process for rest in (*found, *doubts) if is_judged} - {_NETWORK, RENDERER if is_coarse else None}
        return cls(
            is_taken=True,
            is_coarse=is_coarse,
            leaks=[rest for rest in found if rest.process in judged],
            notes=[rest for rest in found if rest.process not in judged],
            doubts=[rest for rest in doubts if rest.process in judged],
            compiler_hides=float(hides),
            responses_hide=responses,
            kept_traffic=None if is_coarse else _kept_traffic(samples, rules),
        )


def _kept_traffic(samples: Sequence[Sample], rules: Rules) -> tuple[float, float] | None:
    """Between the first two dumps, since the browser keeps only so much."""
    before, after, *_ = (each for each in samples if each.allocators and each.step >= rules.javascript_warmup - 1)
    steps = after.step - before.step
    buffers = _left(before, after, RENDERER, "partition_alloc", rules)[0] / steps
    traffic = (frames.total(after).get("traffic", 0) - frames.total(before).get("traffic", 0)) / steps
    return (buffers, traffic) if ALLOCATOR_FLOOR < buffers <= _COPIES * rules.inspectors * traffic else None


def _evenly_spaced(dumps: Sequence[Sample], rules: Rules) -> list[Sample]:
    """Four that divide the last three quarters or more of the measured steps; or none."""
    measured = [dump for dump in dumps if dump.step >= rules.javascript_warmup - 1]
    if len(measured) <= _SPANS or measured[-1].step - measured[0].step < LEAST_ACCOUNTED_STEPS:
        return []
    first, last = measured[0].step, measured[-1].step
    chosen = [measured.pop()]
    for part in range(_SPANS - 1, -1, -1):
        aim = last - (last - first) * (_SPANS - part) / (_SPANS + 1)
        nearest = min(range(part, len(measured)), key=lambda index: abs(measured[index].step - aim))
        chosen.insert(0, measured[nearest])
        del measured[nearest:]
    return chosen


def _left(before: Sample, after: Sample, process: str, allocator: str, rules: Rules) -> tuple[float, float]:
    """What an allocator gained beyond the meters; and the part of that which nothing else can have caused."""

    def gain(name: str) -> int:
        return after.allocators[process].get(name, 0) - before.allocators[process].get(name, 0)

    then, now = frames.total(before), frames.total(after)

    def rise(meter: str) -> int:
        return max(0, now.get(meter, 0) - then.get(meter, 0))

    metered = sum(
        rise(name)
        for name, meter in METERS.items()
        if allocator in meter.lies_in or (meter.lies_in and allocator == FOOTPRINT)
    )
    left = gain(allocator) - metered
    doubtful = (_COPIES - 1) * metered + _COPIES * rules.inspectors * rise("traffic")
    if allocator in ("malloc", FOOTPRINT):
        left -= gain(COMPILER)
        doubtful += _compiling(before, after, process)
    return left, left - doubtful


def _compiling(before: Sample, after: Sample, process: str) -> int:
    """While V8 optimises wasm, it takes about as much again as it reports."""
    held = [dump.allocators.get(process, {}).get(COMPILER, 0) for dump in (before, after)]
    return max(held) if abs(held[1] - held[0]) > MIB else 0


def breakdown(samples: Sequence[Sample]) -> dict[str, dict[str, int]]:
    """By process, its footprint after the last step that has a dump, and what that is made of."""
    last = next((sample for sample in reversed(samples) if sample.allocators), None)
    if last is None:
        return {}
    meters = frames.total(last)
    found = {}
    for process, sizes in last.allocators.items():
        parts = {name: size for name, size in sizes.items() if name not in (FOOTPRINT, "code", "gpu", "shared_memory")}
        parts["malloc"] = parts.get("malloc", 0) - parts.get(COMPILER, 0)
        if process == RENDERER:
            parts["wasm"] = meters.get("wasm_size", 0)
        parts["other"] = sizes.get(FOOTPRINT, 0) - sum(parts.values())
        ordered = sorted(parts.items(), key=lambda part: -part[1])
        found[process] = {FOOTPRINT: sizes.get(FOOTPRINT, 0)} | {name: size for name, size in ordered if size > 0}
    return found
