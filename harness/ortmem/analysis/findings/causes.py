"""A finding for each fault that was traced: what it leaves, where that is made, what holds it, and what to do."""

from collections.abc import Iterator, Sequence

from ortmem.analysis.causes import is_own, lead_of
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.schema.causes import Cause, Origin, Trace
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import METERS
from ortmem.schema.record import PAGE, Observed
from ortmem.util.units import format_count

_MOST_TOLD = 8
_WITHIN_LINEAR_MEMORY = ("wasm_live", "wasm_opaque")


def about_causes(causes: Sequence[Cause], observed: Observed) -> Iterator[Finding]:
    """The largest first, with those that the application can mend before the others."""
    trace = observed.trace or Trace(steps=0)
    groups: dict[int, list[Cause]] = {}
    for cause in causes:
        if cause.group is not None:
            groups.setdefault(cause.group, []).append(cause)
    ordered = sorted(groups.values(), key=lambda group: not any(cause.owner for cause in group))
    for group in ordered[:_MOST_TOLD]:
        yield _about_one(group, trace, observed)
    if len(ordered) > _MOST_TOLD:
        yield finding("more-causes", count=len(ordered) - _MOST_TOLD)
    firsts = [cause.made_at[0] for group in ordered[:_MOST_TOLD] for cause in group if is_own(cause)]
    if unmapped := next((line.file for line in firsts if line.column), None):
        yield finding("no-source-map", file=unmapped)


def about_the_trace(evidence: Evidence) -> Iterator[Finding]:
    """What it could not do, and what it took off the meters."""
    trace = evidence.observed.trace
    if trace and trace.problem:
        yield finding("untraced", reason=trace.problem)
    if trace and any(rates.keys() - {"js_heap"} or rates["js_heap"] > 1024 for rates in trace.inspectors.values()):
        yield finding("inspectors")


def _about_one(group: Sequence[Cause], trace: Trace, observed: Observed) -> Finding:
    largest, lead = group[0], lead_of(group[0].group, trace)
    told: Origin = lead or largest
    same = [cause.count_per_step for cause in group if cause.what == told.what and cause.count_per_step]
    count = same[0] if same else (lead.count / trace.steps if lead and len(lead.steps) >= trace.steps else None)
    path = largest.held_by if len(largest.held_by) > 1 else told.held_by
    made_at, held = told.made_at[0] if told.made_at else None, largest if largest.held_at else told
    source = largest.source if largest.source in observed.sources else None
    has_memories = any(cause.meter == "wasm_size" for cause in group)
    sized = [cause for cause in group if not (has_memories and cause.meter in _WITHIN_LINEAR_MEMORY)]
    own = made_at if is_own(told) else None
    return finding(
        "cause",
        largest.meter,
        source,
        things=_things(told.what, count or 1, is_nodes=(lead or largest).meter == "dom_nodes"),
        each=count is not None and count >= 0.75,
        every=round(1 / count) if count and count < 0.75 else None,
        sometimes=count is None,
        size=tidy(sum(cause.bytes_per_step or 0 for cause in sized if not METERS[cause.meter].counts)) or None,
        script=observed.sources.get(source or ""),
        in_the_page=largest.source == PAGE and bool(observed.sources),
        statement=own.place if own and told.is_exact else None,
        start=own.place if own and not told.is_exact else None,
        function=own and own.function,
        through=told.package if own else None,
        package=None if own else told.package,
        code=own and own.code,
        path=" → ".join(path) if len(path) > 1 else None,
        declared=held.held_at and held.held_at.place,
        added=held.kept_at and held.kept_at.place,
        adding=held.kept_at.code if held.kept_at and not (own and own.place == held.kept_at.place) else None,
        remedy=largest.remedy,
    )


def _things(what: str, count: float, *, is_nodes: bool) -> str:
    if is_nodes and count > 1:
        return f"{format_count(tidy(count))} DOM nodes under {what}"
    if count < 1.05:
        return f"one {what}"
    return (
        f"{format_count(tidy(count))} {what[:-1]}ies" if what.endswith("ry") else f"{format_count(tidy(count))} {what}s"
    )
