"""Sentences about how much memory is taken and given back, leak or no leak."""

import math
from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.meters import FLOW_METERS, PEAK_SUFFIX
from ortmem.units import KIB, MIB, counted, format_size

_MOST_FIGURES = 12


def allocations(evidence: Evidence) -> Iterator[str]:
    """What a step allocates, where that was counted."""
    flows = evidence.flows
    if flows.doubt and not evidence.blind.keys() & FLOW_METERS:
        yield f"Allocations were not measured: {flows.doubt}."
    if not flows.typical:
        return
    count, frees, size = (tidy(flows.typical[meter]) for meter in FLOW_METERS)
    closeness = f"to within {counted(flows.residual, 'block')}" if flows.residual else "exactly"
    busiest = flows.highest["allocations"]
    yield (
        f"A step makes {counted(count, 'allocation')} ({format_size(size)}) and {counted(frees, 'free')}"
        f"{f'; the busiest makes {busiest:,}' if busiest > count + 1 else ''}. "
        f"Allocations less frees match the heap walk {closeness}."
    )


def high_water(evidence: Evidence) -> Iterator[str]:
    """What came back inside the heap, and why the page does not look any smaller for it."""
    totals = [(sample, frames.total(sample)) for sample in evidence.observed.samples]
    walked = [(sample, total) for sample, total in totals if "wasm_live" in total]
    if not walked:
        return
    last_step = [total for sample, total in walked if sample.step == walked[-1][0].step]
    highest, end = max(last_step, key=lambda total: total["wasm_live"]), last_step[-1]
    freed = highest["wasm_live"] - end["wasm_live"]
    if freed >= 64 * KIB and end["wasm_size"] >= highest["wasm_size"]:
        released = highest.get("sessions", 0) > end.get("sessions", 0)
        yield (
            f"{'release()' if released else 'The step'} freed {format_size(freed)} inside the heap, leaving "
            f"{format_size(end['wasm_live'])} live. Linear memory stays at {format_size(end['wasm_size'])} "
            "because it cannot shrink: a high-water mark, and the free part is used again."
        )
    elif end["wasm_free"] >= max(32 * MIB, end["wasm_size"] / 2) and end["wasm_holes"] < end["wasm_free"] / 2:
        yield (
            f"Only {format_size(end['wasm_live'])} of {format_size(end['wasm_size'])} of linear memory is live. "
            "The rest is a high-water mark: it is free for ort to use, but linear memory cannot shrink."
        )
    holes = evidence.trends.get("wasm_holes")
    scattered = (
        end["wasm_holes"] >= max(8 * MIB, end["wasm_size"] / 4) and end["wasm_largest_free"] < end["wasm_free"] / 4
    )
    if scattered or (holes and holes.kind == "steady" and holes.rise >= MIB):
        growing = f", and they grow by {format_size(holes.rate)} a step" if holes and holes.rate else ""
        yield (
            f"The heap is fragmented: {format_size(end['wasm_holes'])} lie in holes between live blocks{growing}. "
            f"A request over {format_size(end['wasm_largest_free'])} makes linear memory grow."
        )


def given_back(evidence: Evidence) -> Iterator[str]:
    """Linear memory that went with its workers, and whether the process shrank for it."""
    totals = [frames.total(sample) for sample in evidence.observed.samples]
    held = max(totals, key=lambda total: total.get("wasm_size", 0), default={})
    if not held.get("workers") or "wasm_size" not in held or "wasm_size" in evidence.unmeasured:
        return
    start, end = totals[0], totals[-1]
    if "wasm_size" in end or not all("renderer_rss" in total for total in (start, held, end)):
        return
    over = held["wasm_size"] > (evidence.observed.wasm_max or math.inf)
    yield (
        f"{counted(held['workers'], 'worker')} held {format_size(held['wasm_size'])} of linear memory"
        f"{', more than one wasm memory can' * over}. With them ended, the renderer went from "
        f"{format_size(held['renderer_rss'])} to {format_size(end['renderer_rss'])}; it began at "
        f"{format_size(start['renderer_rss'])}."
    )


def reported(evidence: Evidence) -> Iterator[str]:
    """The workload's own figures."""
    if figures := list(evidence.observed.figures.items())[:_MOST_FIGURES]:
        yield f"The workload reports: {'; '.join(f'{tidy(figure):,} {name}' for name, figure in figures)}."


def footprint(evidence: Evidence) -> Iterator[str]:
    """What a native process takes beyond Python and the library, in its first session and after its last."""
    totals = [frames.total(sample) for sample in evidence.observed.samples]
    created = next((total for total in totals if total.get("sessions")), None)
    if not created or not all("process_rss" in total for total in totals):
        return

    def gain(total: dict[str, int], meter: str = "process_rss") -> str:
        return format_size(max(0, total[meter] - totals[0][meter.removesuffix(PEAK_SUFFIX)]))

    def live(total: dict[str, int]) -> str:
        return f" ({gain(total, 'malloc_live')} live)" if "malloc_live" in total else ""

    yield (
        f"Creating a session grew the process by {gain(created, f'process_rss{PEAK_SUFFIX}')} at its peak, and by "
        f"{gain(created)}{live(created)} at rest. After the last release it is {gain(totals[-1])}{live(totals[-1])} "
        "above where it began."
    )
