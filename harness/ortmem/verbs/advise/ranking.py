"""What `advise` concludes with, and how variants compare. Pure."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from ortmem.analysis import frames
from ortmem.schema.data import Data
from ortmem.schema.meter import GPU_BUFFERS, RENDERER_RSS, WASM_HOLES, WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import METERS
from ortmem.schema.record import LOAD, STEP, TEARDOWN, Record, exit_status_of
from ortmem.schema.trial import Verdict
from ortmem.util.errors import Exit
from ortmem.util.units import MIB
from ortmem.verbs.advise.remedies import REMEDIES

Effect = Literal["helps", "nothing", "hurts"]
RANKED = {
    RENDERER_RSS: (0.05, 16 * MIB),
    GPU_BUFFERS: (0.05, MIB),
    WASM_SIZE: (0.02, MIB),
    WASM_LIVE: (0.05, MIB),
}
"""The meters that rank variants, first to last, each with the share and the size that a change must both pass."""


class Variant(Data):
    name: str
    remedies: list[str]
    trial: str
    verdict: Verdict
    peak: dict[str, int] = {}
    """Empty unless it ran to its end."""
    live_at_rest: int | None = None
    """The most that was live between two calls."""
    tab_at_rest: int | None = None
    """The memory of the tab's process after the last run."""
    load_ms: float | None = None
    run_ms: float | None = None
    download: tuple[int, int] | None = None
    """The size of its wasm file, and that with gzip."""
    ranked_by: Literal["wasm_size", "renderer_rss"] = WASM_SIZE
    """The meter that ranks it first: the tab's process if that was read, or else linear memory."""
    outputs: Literal["equal", "different", "unchecked"] = "unchecked"
    reason: str | None = None

    @property
    def tab(self) -> int:
        return self.peak.get(self.ranked_by, 0) + self.peak.get(GPU_BUFFERS, 0)

    @property
    def levels(self) -> dict[str, int]:
        """The peaks that rank it. Live wasm memory is taken at rest, since its peak is inexact."""
        return self.peak | ({WASM_LIVE: self.live_at_rest} if self.live_at_rest else {})


class Times(Data):
    """A variant's milliseconds, with an entry for each time that it was measured in a new tab."""

    load_ms: list[float]
    run_ms: list[float]


class Tab(Data):
    """An application's tab."""

    at_rest: int
    peak: int


class Proof(Data):
    """The application's own steps, as it is and with a variant's model and options."""

    remedies: list[str]
    """Those of the best variant that can be applied from outside."""
    before: Tab
    after: Tab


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
    baseline: str
    best: str | None
    """None if no variant's outputs could be read."""
    reference: str | None
    """Whose outputs the others are held to: the baseline, unless that ran out of memory."""
    tolerance: float
    variants: list[Variant]
    blank_outputs: bool = False
    budgets: dict[str, int] = {}
    capacity: dict[str, Capacity] = {}
    isolation: Isolation | None = None
    times: dict[str, Times] = {}
    """Of the baseline and the best, measured in turns."""
    in_the_application: Proof | None = None
    unmeasured: dict[str, str] = {}
    profile_command: str | None = None
    """If the best variant leaks, the command that finds where."""
    files: list[str] = []
    """What was handed over, relative to the results folder."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        variants = {variant.name: variant for variant in self.variants}
        if self.baseline not in variants or (self.best is not None and self.best not in variants):
            raise ValueError("the baseline or the best is not among the variants")
        for variant in self.variants:
            if not set(variant.remedies) <= REMEDIES.keys() or bool(variant.remedies) == (
                variant.name == self.baseline
            ):
                raise ValueError(f"the remedies of {variant.name} are not known")
        if self.in_the_application and not set(self.in_the_application.remedies) <= REMEDIES.keys():
            raise ValueError("the remedies that were tried in the application are not known")
        if not self.budgets.keys() <= METERS.keys() or (self.best and WASM_SIZE not in variants[self.best].peak):
            raise ValueError("a meter is not known, or is missing")
        return self

    def exit_status(self, records: Sequence[Record]) -> Exit:
        """Only the best variant counts."""
        best = [record for record in records if self.best and record.id == self.named(self.best).trial]
        return exit_status_of(best) if best else Exit.UNMEASURED

    def named(self, name: str) -> Variant:
        return next(variant for variant in self.variants if variant.name == name)


def change(before: Variant, after: Variant, meter: str) -> int:
    """By how much a level moved; 0 if that is too little to matter, or was not measured."""
    if meter not in before.peak or meter not in after.peak:
        return 0
    return _if_it_matters(before.levels[meter], after.levels[meter], meter)


def change_at_rest(before: Variant, after: Variant) -> int:
    """By how much the tab at rest moved, where its peak did not."""
    if not (before.tab_at_rest and after.tab_at_rest) or change(before, after, RENDERER_RSS):
        return 0
    return _if_it_matters(before.tab_at_rest, after.tab_at_rest, RENDERER_RSS)


def _if_it_matters(before: int, after: int, meter: str) -> int:
    share, size = RANKED[meter]
    return after - before if abs(after - before) > max(size, share * before) else 0


def effect(before: Variant, after: Variant) -> Effect:
    """The first meter that moved decides. A variant that runs always beats one that does not."""
    if bool(before.peak) != bool(after.peak):
        return "helps" if after.peak else "hurts"
    changes = [change(before, after, meter) for meter in (before.ranked_by, *RANKED)]
    moved = next(filter(None, (changes[0], change_at_rest(before, after), *changes[1:])), 0)
    return "helps" if moved < 0 else "hurts" if moved else "nothing"


def best_of(variants: Sequence[Variant]) -> Variant | None:
    """The smallest tab with equal outputs.

    A process's peak is never the same twice. Of those that come near the smallest, it is the one with the fewest
    remedies, unless another is smaller at rest, or helps in a meter that is exact.
    """
    equal = [variant for variant in variants if variant.outputs == "equal"]
    least = min(equal, key=lambda variant: variant.tab, default=None)
    if least is None:
        return None
    share, size = RANKED[RENDERER_RSS] if least.ranked_by == RENDERER_RSS else (0, 0)
    near = [variant for variant in equal if variant.tab - least.tab <= max(size, share * least.tab)]
    best, *others = sorted(near, key=lambda variant: len(variant.remedies))
    for variant in others:
        best = variant if effect(best, variant) == "helps" else best
    return best


def ranked(variants: Sequence[Variant]) -> list[Variant]:
    """The best, the others with equal outputs, those that were rejected, and those that did not run."""
    best = best_of(variants)

    def place(variant: Variant) -> tuple[int, ...]:
        # In whole MiB, so that variants which differ by a few blocks keep their order.
        sizes = (size // MIB for size in (variant.tab, variant.levels.get(WASM_LIVE, 0)))
        return (variant is not best, variant.outputs != "equal", not variant.peak, *sizes)

    return sorted(variants, key=place)


def capacity_of(kept: Record) -> Capacity | None:
    """From a trial that keeps one more session each step.

    A session costs what the heap's used part grows by, holes included. The first is left out: it pays for the runtime.
    """
    result = kept.result
    steps = [frames.total(sample) for sample in kept.observed.samples if sample.phase == STEP]
    if not result.wasm_max:
        return None
    if result.verdict == "out-of-memory" and steps:
        each = steps[-1][WASM_SIZE] // len(steps)
        return Capacity(sessions=len(steps), each=each, limit=result.wasm_max, measured=len(steps))
    if kept.observed.ending or len(steps) < 2 or not all(WASM_LIVE in step for step in steps):
        return None
    rise = {meter: steps[-1][meter] - steps[0][meter] for meter in (WASM_LIVE, WASM_HOLES)}
    each = max(1, (rise[WASM_LIVE] + max(0, rise[WASM_HOLES])) // (len(steps) - 1))
    more = (result.wasm_max - steps[-1][WASM_SIZE]) // each
    return Capacity(sessions=len(steps) + more, each=each, limit=result.wasm_max, measured=len(steps))


def isolation_of(isolated: Record) -> Isolation | None:
    """From a trial that releases its isolated session in its teardown."""
    rss = {sample.phase: frames.total(sample).get(RENDERER_RSS) for sample in isolated.observed.samples}
    before, held, after = (rss.get(phase) for phase in (LOAD, STEP, TEARDOWN))
    return Isolation(before=before, held=held, after=after) if before and held and after else None
