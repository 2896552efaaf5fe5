"""Findings about how much memory is taken and given back, leak or no leak."""

import math
from collections.abc import Iterator

from ortmem.analysis import frames
from ortmem.analysis.account import FOOTPRINT, RENDERER, breakdown
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import FLOW_METERS, METERS, PEAK_SUFFIX
from ortmem.util.units import KIB, MIB

_MOST_FIGURES = 12
_TOKENS = "tokens generated"


def allocations(evidence: Evidence) -> Iterator[Finding]:
    """What a step allocates, where that was counted."""
    flows = evidence.flows
    if flows.doubt and not evidence.blind.keys() & FLOW_METERS:
        yield finding("allocations-unmeasured", reason=flows.doubt)
    if flows.typical:
        count, frees, size = (tidy(flows.typical[meter]) for meter in ("allocations", "frees", "allocated_bytes"))
        busiest = flows.highest["allocations"] if flows.highest["allocations"] > count + 1 else None
        closeness = {"is_exact": not flows.residual, "residual": flows.residual or None}
        yield finding("allocations", allocations=count, size=size, frees=frees, busiest=busiest, **closeness)


def generation(evidence: Evidence) -> Iterator[Finding]:
    """From the phases that `generate` marks. The last step's have a collection before them."""
    tokens = evidence.observed.figures.get(_TOKENS)
    at = {sample.phase: frames.total(sample) for sample in evidence.observed.samples}
    if not tokens or not {"create", "prompt", "tokens"} <= at.keys():
        return
    meters = [
        meter
        for meter in ("wasm_live", "array_buffers", "gpu_buffers")
        if all(meter in at[each] for each in ("create", "prompt", "tokens"))
    ]
    held = {phase: sum(at[phase][meter] for meter in meters) for phase in ("create", "prompt", "tokens")}
    yield finding(
        "generation",
        loaded=held["create"],
        prompted=held["prompt"],
        tokens=tokens,
        generated=held["tokens"],
        per_token=round((held["tokens"] - held["prompt"]) / tokens),
        meters=[METERS[meter].title for meter in meters],
        size=evidence.peak.get("wasm_size"),
    )


def sampled_peaks(evidence: Evidence) -> Iterator[Finding]:
    """The budgets that were met by a meter which may have been higher between two readings."""
    for meter in evidence.rules.budgets:
        if meter not in evidence.peak or meter in (*evidence.exceeded, *evidence.blind) or METERS[meter].has_true_peak:
            continue
        if meter == "wasm_live" and evidence.most_live:
            yield finding("bounded-peak", meter, least=evidence.peak[meter], most=evidence.most_live)
        else:
            stops = meter == "array_buffers" and "stopped_at_peaks" in evidence.observed.facts
            yield finding("sampled-peak", meter, peak=evidence.peak[meter], stops=stops, in_wasm=meter == "wasm_live")


def high_water(evidence: Evidence) -> Iterator[Finding]:
    """What came back inside the heap, and why the page does not look any smaller for it."""
    totals = [(sample, frames.total(sample)) for sample in evidence.observed.samples]
    walked = [(sample, total) for sample, total in totals if "wasm_live" in total]
    if not walked:
        return
    last_step = [total for sample, total in walked if sample.step == walked[-1][0].step]
    highest, end = max(last_step, key=lambda total: total["wasm_live"]), last_step[-1]
    live, size, free, holes = (end[meter] for meter in ("wasm_live", "wasm_size", "wasm_free", "wasm_holes"))
    freed = highest["wasm_live"] - live
    if freed >= 64 * KIB and size >= highest["wasm_size"]:
        released = highest.get("sessions", 0) > end.get("sessions", 0)
        yield finding("high-water", freed_by="release()" if released else "The step", freed=freed, live=live, size=size)
    elif free >= max(32 * MIB, size / 2) and holes < free / 2:
        yield finding("mostly-free", live=live, size=size)
    growth, largest = evidence.trends.get("wasm_holes"), end["wasm_largest_free"]
    is_scattered = holes >= max(8 * MIB, size / 4) and largest < free / 4
    if is_scattered or (growth and growth.kind == "steady" and growth.rise >= MIB):
        yield finding("fragmented", holes=holes, rate=(growth and growth.rate) or None, largest=largest)


def given_back(evidence: Evidence) -> Iterator[Finding]:
    """Linear memory that went with its workers, and whether the process shrank for it."""
    totals = [frames.total(sample) for sample in evidence.observed.samples]
    held = max(totals, key=lambda total: total.get("wasm_size", 0), default={})
    if not held.get("workers") or "wasm_size" not in held or "wasm_size" in evidence.unmeasured:
        return
    moments = {"start": totals[0], "held": held, "end": totals[-1]}
    if "wasm_size" not in totals[-1] and all("renderer_rss" in total for total in moments.values()):
        resident = {name: total["renderer_rss"] for name, total in moments.items()}
        is_past = held["wasm_size"] > (evidence.observed.wasm_max or math.inf)
        yield finding("given-back", workers=held["workers"], size=held["wasm_size"], is_past_limit=is_past, **resident)


def reported(evidence: Evidence) -> Iterator[Finding]:
    """The workload's own figures."""
    if figures := [each for each in evidence.observed.figures.items() if each[0] != _TOKENS][:_MOST_FIGURES]:
        yield finding("reported", figures={name: tidy(figure) for name, figure in figures})


def footprint(evidence: Evidence) -> Iterator[Finding]:
    """What a Python process takes beyond the interpreter and the library, in its first session and after its last."""
    totals = [frames.total(sample) for sample in evidence.observed.samples]
    created = next((total for total in totals if total.get("sessions")), None)
    if not created or not all("process_rss" in total for total in totals):
        return

    def gain(total: dict[str, int], meter: str) -> int | None:
        return max(0, total[meter] - totals[0][meter.removesuffix(PEAK_SUFFIX)]) if meter in total else None

    yield finding(
        "footprint",
        peak=gain(created, f"process_rss{PEAK_SUFFIX}"),
        created=gain(created, "process_rss"),
        created_live=gain(created, "malloc_live"),
        end=gain(totals[-1], "process_rss"),
        end_live=gain(totals[-1], "malloc_live"),
    )


def account(evidence: Evidence) -> Iterator[Finding]:
    """Where the tab's memory is, for a user who has only seen its total."""
    processes = breakdown(evidence.observed.samples)
    if "malloc" in (tab := processes.get(RENDERER, {})):
        parts = {name: size for name, size in tab.items() if name != FOOTPRINT and size >= MIB}
        others = sum(sizes[FOOTPRINT] for name, sizes in processes.items() if name != RENDERER)
        keeps = "partition_alloc" in parts and evidence.final.get("traffic", 0) > MIB
        yield finding(
            "account",
            footprint=tab[FOOTPRINT],
            parts=parts,
            parts_exceed=sum(parts.values()) > tab[FOOTPRINT],
            others=others or None,
            keeps_responses=keeps,
        )
