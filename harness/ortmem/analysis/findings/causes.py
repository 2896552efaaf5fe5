"""A finding for each fault that was traced: what it leaves, where that is made, what holds it, and what to do."""

from collections.abc import Iterator, Sequence

from ortmem.analysis.causes.split import is_own, lead_of
from ortmem.analysis.findings.case import Case
from ortmem.analysis.verdict.evidence import tidy
from ortmem.schema.causes import Cause, Origin, Trace
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import DOM_NODES, JS_HEAP, WASM_LIVE, WASM_OPAQUE, WASM_SIZE
from ortmem.schema.meters import METERS
from ortmem.schema.record import PAGE, Observed
from ortmem.util.groups import grouped
from ortmem.util.units import counted, format_count

_MOST_TOLD = 8
_WITHIN_LINEAR_MEMORY = (WASM_LIVE, WASM_OPAQUE)


def about_causes(causes: Sequence[Cause], observed: Observed) -> Iterator[Finding]:
    trace = observed.trace or Trace(steps=0)
    groups = grouped((cause for cause in causes if cause.group is not None), lambda cause: cause.group)
    ordered = sorted(groups.values(), key=lambda group: not any(cause.owner for cause in group))
    for group in ordered[:_MOST_TOLD]:
        yield _about_one(group, trace, observed)
    if len(ordered) > _MOST_TOLD:
        yield finding(
            "more-causes",
            "The JSON's `causes` has {count:count} more, which are smaller.",
            count=len(ordered) - _MOST_TOLD,
        )
    firsts = [cause.made_at[0] for group in ordered[:_MOST_TOLD] for cause in group if is_own(cause)]
    if unmapped := next((line.file for line in firsts if line.column), None):
        words = "{file} is minified and has no source map. With one, the lines above would be your own."
        yield finding("no-source-map", words, file=unmapped)


def about_the_trace(case: Case) -> Iterator[Finding]:
    trace = case.observed.trace
    if trace and trace.problem:
        yield finding("untraced", "The leak was not traced to a line. {reason}", reason=trace.problem)
    if trace and any(rates.keys() - {JS_HEAP} or rates[JS_HEAP] > 1024 for rates in trace.inspectors.values()):
        yield finding(
            "inspectors",
            "Some objects are kept only by the inspector, as a Playwright call that returns a handle does. They are "
            "not the page's, and were taken off its growth. Locators keep nothing.",
        )


def _about_one(group: Sequence[Cause], trace: Trace, observed: Observed) -> Finding:
    largest, lead = group[0], lead_of(group[0].group, trace)
    told: Origin = lead or largest
    same = [cause.count_per_step for cause in group if cause.what == told.what and cause.count_per_step]
    count = same[0] if same else (lead.count / trace.steps if lead and len(lead.steps) >= trace.steps else None)
    path = largest.held_by if len(largest.held_by) > 1 else told.held_by
    made_at, held = told.made_at[0] if told.made_at else None, largest if largest.held_at else told
    source = largest.source if largest.source in observed.sources else None
    has_memories = any(cause.meter == WASM_SIZE for cause in group)
    sized = [cause for cause in group if not (has_memories and cause.meter in _WITHIN_LINEAR_MEMORY)]
    own = made_at if is_own(told) else None
    return finding(
        "cause",
        "[{each:if}Each step][About one step in {every:count}][{sometimes:if}Now and then a step] leaves {things} "
        "behind[: {size:size} a step][, in {source} ({script})][{in_the_page:if}, in the page]."
        "[\nIt is made at {statement}][\nIt is made in the function that begins at {start}][, in {function}()]"
        "[, through {through}][{statement:if}.][{start:if}.][\nIt is made inside {package}.][\n    {code}]"
        "[\nIt is held by {path}][, declared at {declared}][ and added to at {added}][{path:if}.][\n    {adding}]"
        "[\n{remedy}]",
        largest.meter,
        source,
        things=_things(told.what, count or 1, is_nodes=(lead or largest).meter == DOM_NODES),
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
    return f"one {what}" if count < 1.05 else counted(tidy(count), what)
