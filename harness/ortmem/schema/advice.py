"""The remedies that `advise` tries, and what it concludes with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Self

from pydantic import model_validator

from ortmem.schema.data import Data
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record, exit_status_of
from ortmem.schema.trial import Bundle, Provider, Verdict
from ortmem.util.errors import Exit
from ortmem.util.units import MIB

Form = Literal["external-data", "ort-format"]
FOLDER, LOADER, ISOLATED_LOADER, PADDED_LOADER = "advice", "load.mjs", "load-isolated.mjs", "padded-wasm.mjs"
"""Where the best variant is handed over."""
RANKED = {
    "wasm_size": (0.02, MIB),
    "gpu_buffers": (0.05, MIB),
    "wasm_live": (0.05, MIB),
    "renderer_rss": (0.10, 32 * MIB),
}
"""The meters that rank variants, first to last, each with the share and the size that a change must both pass."""
BASELINE, PADDED = "baseline", "padded-wasm"


@dataclass(frozen=True)
class Remedy:
    """One change to the way a model is loaded."""

    setting: str
    """Remedies for the same setting exclude each other."""
    title: str
    options: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    form: Form | None = None
    bundle: Bundle | None = None
    provider: Provider | None = None
    """The only one that it is for."""
    fixes_dimensions: bool = False
    pads: bool = False
    cost: str | None = None
    """What it gives up, apart from speed."""


def _level(level: str) -> Remedy:
    return Remedy("optimization level", f'optimization level "{level}"', {"graphOptimizationLevel": level})


def _cache(mode: str) -> Remedy:
    options = {"executionProviders": [{"name": "webgpu", "storageBufferCacheMode": mode}]}
    return Remedy("buffer cache", f'the buffer cache mode "{mode}"', options, provider="webgpu")


REMEDIES = {
    "bytes": Remedy("source", "loading from bytes", params={"from": "bytes"}),
    "external-data": Remedy("form", "external data", form="external-data"),
    "external-blob": Remedy("form", "external data as a Blob", params={"external": "blob"}, form="external-data"),
    "ort-format": Remedy("form", "ORT format", form="ort-format"),
    "no-prepacking": Remedy("prepacking", "no prepacking", {"extra": {"session": {"disable_prepacking": "1"}}}),
    "arena-off": Remedy("arena", "the arena off", {"enableCpuMemArena": False}),
    "arena-on": Remedy("arena", "the arena on", {"enableCpuMemArena": True}),
    "pattern-off": Remedy("memory pattern", "the memory pattern off", {"enableMemPattern": False}),
    "pattern-on": Remedy("memory pattern", "the memory pattern on", {"enableMemPattern": True}),
    **{f"optimization-{level}": _level(level) for level in ("disabled", "basic", "extended")},
    "wasm-bundle": Remedy(
        "bundle", "the wasm-only bundle", bundle="wasm", provider="wasm", cost="the WebGPU and WebNN providers"
    ),
    PADDED: Remedy("bundle", "the padded wasm file", pads=True),
    "fixed-dimensions": Remedy("dimensions", "fixed dimensions", fixes_dimensions=True, cost="every other input shape"),
    **{f"cache-{mode.lower()}": _cache(mode) for mode in ("disabled", "lazyRelease", "simple")},
}


class Variant(Data):
    """One way to load the model."""

    name: str
    remedies: list[str]
    trial: str
    verdict: Verdict
    peak: dict[str, int] = {}
    """Empty unless it ran to its end."""
    load_ms: float | None = None
    run_ms: float | None = None
    download: tuple[int, int] | None = None
    """The size of its wasm file, and that with gzip."""
    ranked_by: Literal["wasm_size", "renderer_rss"] = "wasm_size"
    """The meter that comes first. It is the process's where the browser's compiler is the trouble."""
    outputs: Literal["equal", "different", "unchecked"] = "unchecked"
    reason: str | None = None
    """Why its outputs are not `equal`."""


class Capacity(Data):
    """How many sessions one wasm memory holds, extrapolated from a few."""

    sessions: int
    each: int
    limit: int
    measured: int


class Isolation(Data):
    """The renderer's resident memory around a session in a worker of its own."""

    before: int
    held: int
    after: int


class Advice(Data):
    """The members that `advise` adds to a summary."""

    baseline: str
    best: str | None
    """None if no variant's outputs could be read."""
    reference: str | None
    """Whose outputs the others are held to: the baseline, unless that ran out of memory."""
    tolerance: float
    variants: list[Variant]
    """Best first."""
    blank_outputs: bool = False
    budgets: dict[str, int] = {}
    capacity: dict[str, Capacity] = {}
    isolation: Isolation | None = None
    unmeasured: dict[str, str] = {}
    files: list[str] = []
    """What was handed over, relative to the results folder."""

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        variants = {variant.name: variant for variant in self.variants}
        if self.baseline not in variants or (self.best is not None and self.best not in variants):
            raise ValueError("the baseline or the best is not among the variants")
        for variant in self.variants:
            if not set(variant.remedies) <= REMEDIES.keys() or bool(variant.remedies) == (
                variant.name == self.baseline
            ):
                raise ValueError(f"the remedies of {variant.name} are not known")
        if not self.budgets.keys() <= METERS.keys() or (self.best and "wasm_size" not in variants[self.best].peak):
            raise ValueError("a meter is not known, or is missing")
        return self

    def exit_status(self, records: Sequence[Record]) -> Exit:
        """See `Run.conclusion`. Only the best variant counts."""
        best = [record for record in records if self.best and record.id == self.named(self.best).trial]
        return exit_status_of(best) if best else Exit.UNMEASURED

    def named(self, name: str) -> Variant:
        """One of its variants."""
        return next(variant for variant in self.variants if variant.name == name)
