"""What `advise` concludes with, and how variants compare. Pure."""

from collections.abc import Sequence
from typing import Literal

from ortmem.analysis import frames
from ortmem.schema import record as phases
from ortmem.schema.advice import RANKED, Capacity, Isolation, Variant
from ortmem.schema.record import Record
from ortmem.util.units import MIB

Effect = Literal["helps", "nothing", "hurts"]


def change(before: Variant, after: Variant, meter: str) -> int:
    """By how much a peak moved; 0 if that is too little to matter, or was not measured."""
    if meter not in before.peak or meter not in after.peak:
        return 0
    share, size = RANKED[meter]
    moved = after.peak[meter] - before.peak[meter]
    return moved if abs(moved) > max(size, share * before.peak[meter]) else 0


def effect(before: Variant, after: Variant) -> Effect:
    """By the first meter that moved. To run at all is better than not to."""
    if bool(before.peak) != bool(after.peak):
        return "helps" if after.peak else "hurts"
    moved = next(filter(None, (change(before, after, meter) for meter in (before.ranked_by, *RANKED))), 0)
    return "helps" if moved < 0 else "hurts" if moved else "nothing"


def best_of(variants: Sequence[Variant]) -> Variant | None:
    """The lowest peak with equal outputs. Of several, the earliest, unless a later one helps."""
    equal = [variant for variant in variants if variant.outputs == "equal"]
    least = min((variant.peak["wasm_size"] for variant in equal), default=0)
    best = None
    for variant in equal:
        # A process's peak is never the same twice, so there it takes a change that matters.
        is_lowest = variant.ranked_by != "wasm_size" or variant.peak["wasm_size"] == least
        if is_lowest and (best is None or effect(best, variant) == "helps"):
            best = variant
    return best


def ranked(variants: Sequence[Variant]) -> list[Variant]:
    """The best, the others with equal outputs, those that were rejected, and those that did not run."""
    best = best_of(variants)

    def place(variant: Variant) -> tuple[int, ...]:
        # In whole MiB, so that variants which differ by a few blocks keep their order.
        sizes = (variant.peak.get(meter, 0) // MIB for meter in (variant.ranked_by, "wasm_live"))
        return (variant is not best, variant.outputs != "equal", not variant.peak, *sizes)

    return sorted(variants, key=place)


def capacity_of(kept: Record) -> Capacity | None:
    """From a trial that keeps one more session each step.

    A session costs what the heap's used part grows by, holes included. The first is left out: it pays for the runtime.
    """
    result = kept.result
    steps = [frames.total(sample) for sample in kept.observed.samples if sample.phase == phases.STEP]
    if not result.wasm_max:
        return None
    if result.verdict == "out-of-memory" and steps:
        each = steps[-1]["wasm_size"] // len(steps)
        return Capacity(sessions=len(steps), each=each, limit=result.wasm_max, measured=len(steps))
    if kept.observed.ending or len(steps) < 2 or not all("wasm_live" in step for step in steps):
        return None
    rise = {meter: steps[-1][meter] - steps[0][meter] for meter in ("wasm_live", "wasm_holes")}
    each = max(1, (rise["wasm_live"] + max(0, rise["wasm_holes"])) // (len(steps) - 1))
    more = (result.wasm_max - steps[-1]["wasm_size"]) // each
    return Capacity(sessions=len(steps) + more, each=each, limit=result.wasm_max, measured=len(steps))


def isolation_of(isolated: Record) -> Isolation | None:
    """From a trial that releases its isolated session in its teardown."""
    rss = {sample.phase: frames.total(sample).get("renderer_rss") for sample in isolated.observed.samples}
    before, held, after = (rss.get(phase) for phase in (phases.LOAD, phases.STEP, phases.TEARDOWN))
    return Isolation(before=before, held=held, after=after) if before and held and after else None
