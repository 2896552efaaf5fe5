"""Accounts for the memory of the browser's processes, to find growth that no meter explains.

The meters and the browser's own overhead are subtracted from each allocator. What is left is a `Remainder`.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal, Self

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.frames import Series
from ortmem.analysis.growth.classifier import REST, Growth, classify
from ortmem.analysis.growth.curve import Curve
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.meter import KEPT_TRAFFIC, WASM_SIZE
from ortmem.schema.meters import METERS
from ortmem.schema.record import STEP, Sample
from ortmem.util.units import KIB, MIB

RENDERER = "renderer"
FOOTPRINT = "footprint"
COMPILER = "compiler"
ALLOCATOR_FLOOR = 64 * KIB
"""Bytes a step. The browser's own caches and pools move a single allocator by less."""
FOOTPRINT_FLOOR = MIB
"""The same for the footprint of a whole process."""
_ALLOCATORS = ("malloc", "partition_alloc", "blink_gc", "blob_storage", "canvas", "gpu", "shared_memory")
_NO_PART_OF_A_FOOTPRINT = (FOOTPRINT, "code", "gpu", "shared_memory", "image_cache")
_MAX_ONE_OFF_BYTES = 8 * MIB
"""A process may allocate this much once, to set something up on first use."""
_COPIES = 2.1
"""A driver or an allocator may count a metered byte twice."""
_UNREPORTED_COMPILER = 0.35
"""While V8 optimises wasm, its true share differs from what it reports by up to a third."""
_MAX_COMPILER_BYTES = 512 * MIB
"""The most that the compiler is assumed to take when V8 does not report it. It takes about 250 MiB for ort-web."""
_MAX_KEPT_TRAFFIC = 200_000_000
"""The most bytes of network traffic that Chromium keeps for one DevTools session with one realm."""
_HOLDS_TRAFFIC = ("partition_alloc", FOOTPRINT)
"""The allocators in which a renderer keeps that traffic."""
_HTTP_CACHE = 64 * MIB
"""A context's cache lies in the network process, and holds up to 50 MB."""

ALLOCATOR_TITLES = {
    "wasm": "wasm linear memory",
    "v8": "the JavaScript heap",
    "compiler": "the working memory of V8's compiler",
    "malloc": "the browser's malloc",
    "partition_alloc": "buffers and strings (partition_alloc)",
    "blink_gc": "DOM objects (blink_gc)",
    "blob_storage": "Blob storage",
    "canvas": "canvas pixels",
    "gpu": "GPU resources",
    "shared_memory": "shared memory",
    "footprint": "its private memory",
    "other": "no allocator that reports",
}
Doubt = Literal["reload", "attach", "compiler", "pile"]
"""Why growth may come from the browser itself, or from objects that are known to pile up, by an unmeasured amount."""


@dataclass(frozen=True)
class Remainder:
    process: str
    allocator: str
    growth: Growth
    floor: float
    """The smallest growth per step that can be detected in this allocator."""
    doubt: Doubt | None = None
    may_be_traffic: bool = False
    """The allocator grows, but by no more than the traffic that the browser may keep for a test's Playwright."""

    @property
    def is_level(self) -> bool:
        return self.growth.kind in ("flat", "settled")

    @property
    def is_leak(self) -> bool:
        return self.growth.kind == "steady" and not self.doubt


@dataclass(frozen=True)
class Account:
    remainders: list[Remainder] = field(default_factory=list)
    """Empty if there were fewer than two dumps."""
    is_coarse: bool = False
    """The dumps have only each process's footprint, and no sizes by allocator."""

    @classmethod
    def from_samples(cls, samples: Sequence[Sample], rules: Rules, *, has_pile: bool) -> Self:
        dumps = [each for each in samples if each.phase == STEP and each.allocators]
        dumps = [dump for dump in dumps if dump.step >= rules.warmup - 1]
        if len(dumps) < 2:
            return cls()
        is_coarse = any("malloc" not in dump.allocators.get(RENDERER, {}) for dump in dumps)
        ledger = _Ledger(dumps, rules)
        found = [
            replace(remainder, doubt="pile" if has_pile else _doubt(remainder, rules))
            for process in sorted(set.intersection(*(set(dump.allocators) for dump in dumps)))
            for remainder in ledger.remainders(process, is_coarse=is_coarse)
        ]
        return cls(found, is_coarse)

    @property
    def leaks(self) -> list[Remainder]:
        return _one_per_process([each for each in self.remainders if each.is_leak])

    @property
    def unknowns(self) -> list[Remainder]:
        leaking = {each.process for each in self.leaks}
        return _one_per_process([each for each in self.remainders if not each.is_level and each.process not in leaking])

    def floor(self, *, of_footprints: bool) -> float | None:
        """The highest detection limit among the processes' footprints, or among their allocators."""
        chosen = (each for each in self.remainders if (each.allocator == FOOTPRINT) == of_footprints)
        return max((max(each.floor, each.growth.hides) for each in chosen), default=None)


class _Ledger:
    def __init__(self, dumps: Sequence[Sample], rules: Rules) -> None:
        self._dumps, self._rules = dumps, rules
        self._totals = [frames.total(dump) for dump in dumps]
        self._steps = np.array([dump.step for dump in dumps], dtype=np.float64)

    def remainders(self, process: str, *, is_coarse: bool) -> Iterator[Remainder]:
        for allocator in (FOOTPRINT,) if is_coarse else (*_ALLOCATORS, FOOTPRINT):
            # A GPU driver reserves address space in blocks of 16 MiB. What it uses of those is in the footprint.
            is_reserved = process == "GPU" and allocator == "malloc" and self._rules.uses_the_gpu
            if not is_reserved and self._sizes(process, allocator).any():
                yield self._remainder(process, allocator)

    def _remainder(self, process: str, allocator: str) -> Remainder:
        metered, span = self._metered(allocator), float(np.ptp(self._steps))
        compiler = self._sizes(process, COMPILER) * (allocator in ("malloc", FOOTPRINT))
        unexplained = self._sizes(process, allocator) - metered - compiler
        # The most by which the browser's own share can have been misjudged, over all the steps.
        margin = (_COPIES - 1) * float(np.ptp(metered)) + _UNREPORTED_COMPILER * float(compiler.max())
        margin += min(_HTTP_CACHE, float(np.ptp(unexplained))) if process == "network" else 0
        least = FOOTPRINT_FLOOR if allocator == FOOTPRINT else ALLOCATOR_FLOOR
        floor, noise = least + margin / span, REST * least + margin
        growth = classify(unexplained, steps=self._steps, floor=floor, noise=noise)
        # The growth is no larger than the compiler's reported memory, so it cannot be blamed on the page.
        if growth.kind == "steady" and growth.rise <= compiler.max():
            return Remainder(process, allocator, growth, floor, "compiler")
        # Both take many steps to set up: the GPU process also draws the browser's own windows, and V8 keeps tables
        # in malloc for each wasm function that it optimises.
        sets_up_slowly = process == "GPU" or (
            (process, allocator) == (RENDERER, "malloc") and self._meter(WASM_SIZE).any()
        )
        is_set_up = growth.kind == "steady" and sets_up_slowly and growth.rise <= _MAX_ONE_OFF_BYTES
        if growth.kind == "unclear" or is_set_up:
            rise, one_off = float(unexplained[-1] - unexplained.min()), max(noise, margin + _MAX_ONE_OFF_BYTES)
            is_level = Curve(self._steps, unexplained).climb <= max(one_off, floor * span)
            growth = Growth("flat", hides=rise / span) if is_level else replace(growth, rise=rise)
        rise, kept = float(unexplained[-1] - unexplained.min()), self._max_traffic_kept(process, allocator)
        if growth.kind in ("steady", "unclear") and kept and rise <= kept + noise:
            return Remainder(process, allocator, Growth("flat", hides=rise / span), floor, may_be_traffic=True)
        return Remainder(process, allocator, growth, floor)

    def _max_traffic_kept(self, process: str, allocator: str) -> float:
        """The network traffic that the browser may have kept. 0 unless a Playwright other than ortmem's drives it."""
        if RENDERER not in process or allocator not in _HOLDS_TRAFFIC:
            return 0
        realms = max(len(dump.values) - 1 for dump in self._dumps)  # one of the sources is the processes
        return min(float(np.ptp(self._meter(KEPT_TRAFFIC))), max(1, realms) * _MAX_KEPT_TRAFFIC)

    def _metered(self, allocator: str) -> Series:
        inside = [name for name, meter in METERS.items() if allocator in meter.lies_in]
        every = [name for name, meter in METERS.items() if meter.lies_in]
        return sum((self._meter(name) for name in (every if allocator == FOOTPRINT else inside)), 0 * self._steps)

    def _meter(self, name: str) -> Series:
        return np.array([total.get(name, 0) for total in self._totals], dtype=np.float64)

    def _sizes(self, process: str, allocator: str) -> Series:
        return np.array([dump.allocators[process].get(allocator, 0) for dump in self._dumps], dtype=np.float64)


def _doubt(remainder: Remainder, rules: Rules) -> Doubt | None:
    if rules.reloads:  # the browser keeps things from one load to the next
        return "reload"
    if rules.shares_its_browser and remainder.process != RENDERER:
        return "attach"
    if rules.misses_the_compiler and remainder.process == RENDERER and remainder.growth.rise < _MAX_COMPILER_BYTES:
        return "compiler"
    return remainder.doubt


def _one_per_process(remainders: Sequence[Remainder]) -> list[Remainder]:
    """Keep the largest remainder of each process.

    An allocator reports live bytes, so it is preferred to the footprint.
    """

    def size(remainder: Remainder) -> tuple[float, float]:
        return remainder.growth.rate, remainder.growth.rise

    ranked = sorted(remainders, key=lambda each: (each.allocator != FOOTPRINT, size(each)))
    return sorted({each.process: each for each in ranked}.values(), key=size, reverse=True)


def breakdown(samples: Sequence[Sample]) -> dict[str, dict[str, int]]:
    """By process, its footprint at the last dump, and the parts that make up the footprint."""
    last = next((sample for sample in reversed(samples) if sample.allocators), None)
    if last is None:
        return {}
    meters = frames.total(last)
    found = {}
    for process, sizes in last.allocators.items():
        parts = {name: size for name, size in sizes.items() if name not in _NO_PART_OF_A_FOOTPRINT}
        parts["malloc"] = parts.get("malloc", 0) - parts.get(COMPILER, 0)
        if process == RENDERER:
            parts["wasm"] = meters.get(WASM_SIZE, 0)
        parts["other"] = sizes.get(FOOTPRINT, 0) - sum(parts.values())
        ordered = sorted(parts.items(), key=lambda part: -part[1])
        found[process] = {FOOTPRINT: sizes.get(FOOTPRINT, 0)} | {name: size for name, size in ordered if size > 0}
    return found
