"""A finding for each fault that was traced: what it leaves, where that is made, what holds it, and what to do."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches

from ortmem.analysis.causes.blame import APPLICATION
from ortmem.analysis.causes.split import lead_of
from ortmem.analysis.findings.case import Case
from ortmem.analysis.verdict.evidence import tidy
from ortmem.schema.bundlers import ANY_BUNDLER, BUNDLERS, WEBPACK_EVAL
from ortmem.schema.causes import Cause, Origin, SourceLine, Trace, is_own
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import DOM_NODES, JS_HEAP, WASM_LIVE, WASM_OPAQUE, WASM_SIZE
from ortmem.schema.meters import METERS, format_value
from ortmem.schema.record import PAGE, Observed
from ortmem.util.groups import grouped
from ortmem.util.system import shell_word
from ortmem.util.text import Json
from ortmem.util.units import counted, format_count

_MOST_TOLD = 8
_WITHIN_LINEAR_MEMORY = (WASM_LIVE, WASM_OPAQUE)


def about_causes(causes: Sequence[Cause], observed: Observed, minute: float | None = None) -> Iterator[Finding]:
    """`minute` is the steps in one, for a trial whose steps mean nothing to its user."""
    trace = observed.trace or Trace(steps=0)
    groups = grouped((each for each in causes if each.group is not None and not each.accepted), lambda each: each.group)
    ordered = sorted(groups.values(), key=lambda group: not any(cause.owner for cause in group))
    unit = "minute" if minute else "step"
    for group in ordered[:_MOST_TOLD]:
        yield _about_one(group, trace, observed, minute)
    if len(ordered) > _MOST_TOLD:
        words = "The JSON's `causes` has {count:count} more, which are smaller[: {size:size} a {unit} in all]."
        size = _bytes_of([each for group in ordered[_MOST_TOLD:] for each in group], minute)
        yield finding("more-causes", words, count=len(ordered) - _MOST_TOLD, size=size or None, unit=unit)
    traced = {each.meter for group in ordered for each in group}
    unnamed = [each for each in causes if each.group is None and each.meter in traced and not each.accepted]
    if size := _bytes_of([each for each in unnamed if each.owner in (None, APPLICATION)], minute):
        share = round(100 * size / _bytes_of([each for each in causes if not each.accepted], minute))
        words = "Another {size:size} a {unit}[, {share}% of the leak,] was not traced to a line."
        yield finding("unnamed", words, size=size, unit=unit, share=share or None)
    lines = [
        cause.kept_at or cause.made_at[0]
        for group in ordered[:_MOST_TOLD]
        for cause in group
        if cause.kept_at or is_own(cause)
    ]
    if unmapped := next((line for line in lines if line.column or line.bundler), None):
        yield _about_no_map(unmapped)


def _about_no_map(line: SourceLine) -> Finding:
    remedy = BUNDLERS.get(line.bundler or "", ANY_BUNDLER).how_to_map
    if line.bundler == WEBPACK_EVAL:
        words = "The line numbers in {file} may be off: webpack's `eval` writes no map, and that file was not found. "
    else:
        words = "{file} is a bundle with no source map, so that line is not one of your source. "
    return finding("no-source-map", words + "{remedy}", file=line.file, remedy=remedy)


def _bytes_of(causes: Sequence[Cause], minute: float | None) -> float:
    """Linear memory that piles up has its live bytes in it."""
    has_memories = any(cause.meter == WASM_SIZE for cause in causes)
    sized = [cause for cause in causes if not (has_memories and cause.meter in _WITHIN_LINEAR_MEMORY)]
    return tidy(sum(cause.bytes_per_step or 0 for cause in sized) * (minute or 1))


def about_the_accepted(case: Case) -> Iterator[Finding]:
    groups = grouped((cause for cause in case.causes if cause.accepted), lambda cause: cause.id)
    minute = steps_a_minute(case)
    for name, group in groups.items():
        by_meter = grouped(group, lambda cause: cause.meter)
        rates = {meter: (minute or 1) * sum(cause.rate for cause in some) for meter, some in by_meter.items()}
        yield finding(
            "accepted",
            "Accepted: {id} gains {amounts:list} a {unit}.",
            id=name,
            amounts=[_amount(meter, rate) for meter, rate in rates.items()],
            unit="minute" if minute else "step",
        )
    trace = case.observed.trace
    for name in case.trial.expect.accepted if not (trace and trace.problem) else ():
        if name not in groups:
            words = "The accepted id {id} matches nothing that grew.[ Did you mean {nearest}?]"
            others = sorted({cause.id for cause in case.causes if cause.id and not cause.accepted})
            yield finding("accepted-nothing", words, id=name, nearest=next(iter(get_close_matches(name, others)), None))


def steps_a_minute(case: Case) -> float | None:
    seconds = case.evidence.seconds_per_step if case.trial.steps_by_the_clock else None
    return 60 / seconds if seconds else None


def about_the_trace(case: Case) -> Iterator[Finding]:
    trace = case.observed.trace
    if trace and trace.problem:
        words = (
            "The leak was not traced to a line." if case.leaks else "The members of lists of numbers were not counted."
        )
        yield finding("untraced", words + " {reason}", reason=trace.problem)
    if trace and trace.untraced_realms:
        words = "Tracing left out {realms:count} of the workers and frames that leak, so their share has no line."
        yield finding("untraced-realms", words, realms=trace.untraced_realms)
    if trace and trace.misses_wasm_calls:
        words = (
            "Time ran out before all calls into a wasm module were found, so its leak may be put on an earlier call."
        )
        yield finding("untraced-calls", words)
    if reason := case.observed.facts.get("explaining_failed"):
        yield finding("explaining-failed", "Lines and details may be missing: {reason}.", reason=reason)
    if trace and any(rates.keys() - {JS_HEAP} or rates[JS_HEAP] > 1024 for rates in trace.inspectors.values()):
        yield finding(
            "inspectors",
            "Some objects are kept only by the inspector, as a Playwright call that returns a handle does. They are "
            "not the page's, and were taken off its growth. Locators keep nothing.",
        )


def _about_one(group: Sequence[Cause], trace: Trace, observed: Observed, minute: float | None) -> Finding:
    largest, lead = group[0], lead_of(group[0].group, trace)
    nodes = next((cause for cause in group if cause.meter == DOM_NODES and cause.selector), None)
    is_a_list = bool(largest.selector and not largest.held_by)
    told: Origin = lead or (nodes if nodes and is_a_list else largest)
    meter = lead.meter if lead else nodes.meter if nodes and is_a_list else largest.meter
    alike = sorted((each for each in group if each.what == told.what), key=lambda each: each.meter != meter)
    same = [cause.count_per_step for cause in alike if cause.count_per_step]
    count = same[0] if same else (lead.count / trace.steps if lead and len(lead.steps) >= trace.steps else None)
    count, size = count and count * (minute or 1), _bytes_of(group, minute)
    source = largest.source if largest.source in observed.sources else None
    shares_a_heap = any(name.startswith(("offscreen", "content-script")) for name in observed.sources)
    realms = {kept.source for kept in trace.kept if kept.group == largest.group}
    return finding(
        "cause",
        "[Each {each}][About one {unit} in {every:count}][{sometimes:if}Now and then a step] leaves {things} "
        "behind[: {size:size} a {unit}][, in {source} ({script})][{in_the_page:if}, in the page]"
        "[, in {realms:count} workers or frames]."
        "[\nIt is made at {statement}][\nIt is made in the function that begins at {start}][, in {function}()]"
        "[, through {through}][{statement:if}.][{start:if}.][\nIt is made inside {package}.][\n    {code}]"
        "[\nIt is held by {path}][\nIt is held by the state `{state}`][ of {component}][, declared at {declared}]"
        "[, which is {keeper}'s own][ (version {version})][{is_held:if}.]"
        "[\nIt is shown on the page, in {shown}][, as {nodes:DOM node} a {unit}][{shown:if}.]"
        "[\nIt is on the page, in {list}.]"
        "[\nIt is added at {added}.][\nIt grows in the call at {called}.][\n    {adding}]"
        "[\n{remedy}][\nIf it is meant: --accept {id}]",
        largest.meter,
        source,
        things=_things(told.what, count or 1, is_nodes=meter == DOM_NODES),
        unit="minute" if minute else "step",
        each=("minute" if minute else "step") if count is not None and count >= 0.75 else None,
        every=max(2, round(1 / count)) if count and count < 0.75 else None,
        sometimes=count is None,
        size=tidy(size) or None,
        script=observed.sources.get(source or ""),
        in_the_page=largest.source == PAGE and bool(observed.sources) and not shares_a_heap,
        realms=len(realms) if largest.source is None and len(realms) > 1 else None,
        shown=None if is_a_list else largest.selector,
        nodes=tidy(nodes.rate * (minute or 1)) if nodes and not is_a_list else None,
        list=largest.selector if is_a_list else None,
        remedy=largest.remedy,
        id=largest.id and shell_word(largest.id),
        **_lines(told, largest),
    )


def _lines(told: Origin, largest: Cause) -> Json:
    """Where it is made, what holds it and what adds to that. A function is told for want of a statement."""
    added, path = largest.kept_at, largest.held_by if len(largest.held_by) > 1 else told.held_by
    own = told.made_at[0] if is_own(told) and (told.is_exact or not added) and not told.selector else None
    held, is_held = largest if largest.held_at else told, len(path) > 1
    added = None if added and own and added.place == own.place else added
    return {
        "statement": own.place if own and told.is_exact else None,
        "start": own.place if own and not told.is_exact else None,
        "function": own and own.function,
        "through": told.package if own else None,
        "package": None if own or added or held.held_at or told.selector or largest.keeper else told.package,
        "code": own and own.code,
        "is_held": is_held,
        "path": " → ".join(path) if is_held and not largest.state else None,
        "state": largest.state,
        "component": largest.component,
        "declared": held.held_at.place if held.held_at and is_held and not largest.keeper else None,
        "keeper": largest.keeper if is_held else None,
        "version": largest.keeper_version if is_held else None,
        "added": added.place if added and not largest.keeper else None,
        "called": added.place if added and largest.keeper else None,
        "adding": added and added.code,
    }


def _amount(meter: str, rate: float) -> str:
    value = format_value(meter, tidy(rate))
    return f"{value} {METERS[meter].title}" if METERS[meter].counts else f"{value} of {METERS[meter].title}"


def _things(what: str, count: float, *, is_nodes: bool) -> str:
    if is_nodes and count > 1:
        return f"{format_count(tidy(count))} DOM nodes under {what}"
    return f"one {what}" if count < 1.05 else counted(tidy(count), what)
