"""A finding for each leak that was traced: what grows, where it is made, what holds it, and what to do."""

from collections.abc import Iterator, Sequence
from difflib import get_close_matches
from typing import NamedTuple

from ortmem.analysis.causes.blame import APPLICATION
from ortmem.analysis.causes.split import lead_of
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.phrases import in_realm, source_code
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
from ortmem.util.units import counted, format_count, format_size

_MOST_TOLD = 8
"""Further causes are summed up in one sentence."""
_NEARLY_EVERY_STEP = 0.75
"""From this many things a step, the finding says "each step" instead of "one step in N"."""
_WITHIN_LINEAR_MEMORY = (WASM_LIVE, WASM_OPAQUE)


class _Facts(NamedTuple):
    """The figures of a `cause` finding, under the names that they have in the JSON."""

    what: str
    things: str
    unit: str
    every: int | None
    size: float | None
    script: str | None
    realms: int | None
    # Where the things are made.
    statement: str | None
    start: str | None
    function: str | None
    through: str | None
    package: str | None
    code: str | None
    # What holds them.
    path: str | None
    state: str | None
    component: str | None
    declared: str | None
    keeper: str | None
    version: str | None
    shown: str | None
    nodes: float | None
    list: str | None
    # Where they are added to their holder.
    added: str | None
    called: str | None
    adding: str | None
    # What to do.
    remedy: str | None
    id: str | None


def about_causes(causes: Sequence[Cause], observed: Observed, minute: float | None = None) -> Iterator[Finding]:
    """`minute` is the number of steps in a minute. With it, rates are given by the minute instead of by the step."""
    groups = grouped((each for each in causes if each.group is not None and not each.accepted), lambda each: each.group)
    ordered = sorted(groups.values(), key=lambda group: not any(cause.owner for cause in group))
    for group in ordered[:_MOST_TOLD]:
        yield _about_one(group, observed, minute)
    if len(ordered) > _MOST_TOLD:
        yield _about_the_smaller(ordered[_MOST_TOLD:], minute)
    yield from _about_the_unnamed(causes, {each.meter for group in ordered for each in group}, minute)
    lines = [
        cause.kept_at or cause.made_at[0]
        for group in ordered[:_MOST_TOLD]
        for cause in group
        if cause.kept_at or is_own(cause)
    ]
    if unmapped := next((line for line in lines if line.column or line.bundler), None):
        yield _about_no_map(unmapped)


def _unit(minute: float | None) -> str:
    return "minute" if minute else "step"


def _about_the_smaller(groups: Sequence[Sequence[Cause]], minute: float | None) -> Finding:
    size, unit = _bytes_of([each for group in groups for each in group], minute), _unit(minute)
    in_all = f": {format_size(size)} a {unit} in all" if size else ""
    sentence = f"`causes` in the JSON has {counted(len(groups), 'more leak')}{in_all}."
    return finding("more-causes", sentence, count=len(groups), size=size or None, unit=unit)


def _about_the_unnamed(causes: Sequence[Cause], traced: set[str], minute: float | None) -> Iterator[Finding]:
    """The rest of a leak of which a part was traced to a line."""
    unnamed = [each for each in causes if each.group is None and each.meter in traced and not each.accepted]
    if size := _bytes_of([each for each in unnamed if each.owner in (None, APPLICATION)], minute):
        share = round(100 * size / _bytes_of([each for each in causes if not each.accepted], minute))
        of_the_leak = f", {share}% of the leak," if share else ""
        sentence = f"Another {format_size(size)} a {_unit(minute)}{of_the_leak} could not be traced to a line of code."
        yield finding("unnamed", sentence, size=size, unit=_unit(minute), share=share or None)


def _about_no_map(line: SourceLine) -> Finding:
    remedy = BUNDLERS.get(line.bundler or "", ANY_BUNDLER).how_to_map
    if line.bundler == WEBPACK_EVAL:
        problem = (
            f"The line numbers in {line.file} may be off: webpack's `eval` writes no map, and that file was not found."
        )
    else:
        problem = f"{line.file} is a bundle with no source map, so its line numbers do not match your source files."
    return finding("no-source-map", f"{problem} {remedy}", file=line.file, remedy=remedy)


def _bytes_of(causes: Sequence[Cause], minute: float | None) -> float:
    """Where whole wasm memories pile up, the bytes inside them are not counted a second time."""
    has_memories = any(cause.meter == WASM_SIZE for cause in causes)
    sized = [cause for cause in causes if not (has_memories and cause.meter in _WITHIN_LINEAR_MEMORY)]
    return tidy(sum(cause.bytes_per_step or 0 for cause in sized) * (minute or 1))


def about_the_accepted(case: Case) -> Iterator[Finding]:
    groups = grouped((cause for cause in case.causes if cause.accepted), lambda cause: cause.id)
    minute = steps_a_minute(case)
    for name, group in groups.items():
        by_meter = grouped(group, lambda cause: cause.meter)
        rates = {meter: (minute or 1) * sum(cause.rate for cause in some) for meter, some in by_meter.items()}
        amounts = [_amount(meter, rate) for meter, rate in rates.items()]
        sentence = f"Accepted: {name} gains {', '.join(amounts)} a {_unit(minute)}."
        yield finding("accepted", sentence, id=name, amounts=amounts, unit=_unit(minute))
    trace = case.observed.trace
    if trace and trace.problem:
        return
    others = sorted({cause.id for cause in case.causes if cause.id and not cause.accepted})
    for name in case.trial.expect.accepted:
        if name not in groups:
            nearest = next(iter(get_close_matches(name, others)), None)
            sentence = f"The accepted id {name} matches nothing that grew."
            if nearest:
                sentence += f" Did you mean {nearest}?"
            yield finding("accepted-nothing", sentence, id=name, nearest=nearest)


def steps_a_minute(case: Case) -> float | None:
    seconds = case.evidence.seconds_per_step if case.trial.steps_by_the_clock else None
    return 60 / seconds if seconds else None


def about_the_trace(case: Case) -> Iterator[Finding]:
    trace = case.observed.trace
    if trace and trace.problem:
        words = (
            "The leak could not be traced to a line of code."
            if case.leaks
            else "ortmem could not check whether arrays of numbers grow."
        )
        yield finding("untraced", f"{words} {trace.problem}", reason=trace.problem)
    if trace and trace.untraced_realms:
        realms = format_count(trace.untraced_realms)
        words = f"ortmem did not trace {realms} of the workers and frames that leak, so no line is given for them."
        yield finding("untraced-realms", words, realms=trace.untraced_realms)
    if trace and trace.misses_wasm_calls:
        words = (
            "Time ran out before ortmem had found every call into a wasm module. The line given for that module's "
            "leak may be an earlier call than the one that leaks."
        )
        yield finding("untraced-calls", words)
    if reason := case.observed.facts.get("explaining_failed"):
        yield finding("explaining-failed", f"Some source lines and details may be missing: {reason}.", reason=reason)
    if trace and any(rates.keys() - {JS_HEAP} or rates[JS_HEAP] > 1024 for rates in trace.inspectors.values()):
        yield finding(
            "inspectors",
            "Some objects are kept alive only by the debugger, which happens when a Playwright call returns a handle. "
            "They were not counted as the page's growth. Use locators, which keep nothing alive.",
        )


def _about_one(group: Sequence[Cause], observed: Observed, minute: float | None) -> Finding:
    """The first line says what grows. The next say where it is made, held and added, and the last what to do."""
    trace = observed.trace or Trace(steps=0)
    largest, lead = group[0], lead_of(group[0].group, trace)
    nodes = next((cause for cause in group if cause.meter == DOM_NODES and cause.selector), None)
    is_a_list = bool(largest.selector and not largest.held_by)
    told = lead or (nodes if nodes and is_a_list else largest)
    alike = sorted((each for each in group if each.what == told.what), key=lambda each: each.meter != told.meter)
    count = next((cause.count_per_step for cause in alike if cause.count_per_step), None)
    if count is None and lead and len(lead.steps) >= trace.steps:
        count = lead.count / trace.steps
    count = count and count * (minute or 1)
    source = largest.source if largest.source in observed.sources else None
    realms = {kept.source for kept in trace.kept if kept.group == largest.group}
    facts = _Facts(
        what=told.what,
        things=_things(told.what, count or 1, is_nodes=told.meter == DOM_NODES),
        unit=_unit(minute),
        every=max(2, round(1 / count)) if count and count < _NEARLY_EVERY_STEP else None,
        size=_bytes_of(group, minute) or None,
        script=observed.sources.get(source or ""),
        realms=len(realms) if largest.source is None and len(realms) > 1 else None,
        shown=None if is_a_list else largest.selector,
        nodes=tidy(nodes.rate * (minute or 1)) if nodes and not is_a_list else None,
        list=largest.selector if is_a_list else None,
        remedy=largest.remedy,
        id=largest.id and shell_word(largest.id),
        **_places(told, largest),
    )
    lines = [
        f"{_what_grows(facts, is_regular=count is not None)}{_in_which_realm(facts, largest.source, observed)}.",
        *_where_made(facts),
        *_where_held(facts),
        *_where_added(facts),
        *_what_to_do(facts),
    ]
    return finding("cause", "\n".join(lines), largest.meter, source, **facts._asdict())


def _places(told: Origin, largest: Cause) -> Json:
    """Where the things are made, held and added. If the statement that makes them is unknown, its function is given."""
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


def _what_grows(facts: _Facts, *, is_regular: bool) -> str:
    if not is_regular:
        how_often = "Now and then a step"
    elif facts.every:
        how_often = f"About one {facts.unit} in {format_count(facts.every)}"
    else:
        how_often = f"Each {facts.unit}"
    size = f": {format_size(facts.size)} a {facts.unit}" if facts.size else ""
    return f"{how_often} leaves {facts.things} behind{size}"


def _in_which_realm(facts: _Facts, source: str | None, observed: Observed) -> str:
    if facts.realms:
        return f", in {format_count(facts.realms)} workers or frames"
    shares_a_heap = any(name.startswith(("offscreen", "content-script")) for name in observed.sources)
    if source == PAGE and observed.sources and not shares_a_heap:
        return ", in the page"
    return in_realm(source, facts.script)


def _where_made(facts: _Facts) -> Iterator[str]:
    if facts.statement or facts.start:
        place = f"at {facts.statement}" if facts.statement else f"in the function that begins at {facts.start}"
        function = f", in {facts.function}()" if facts.function else ""
        through = f", through {facts.through}" if facts.through else ""
        yield f"The {facts.what} is made {place}{function}{through}."
    if facts.package:
        yield f"The {facts.what} is made inside {facts.package}."
    yield from source_code(facts.code)


def _where_held(facts: _Facts) -> Iterator[str]:
    if holder := f"the state `{facts.state}`" if facts.state else facts.path:
        if facts.component:
            holder += f" of {facts.component}"
        if facts.declared:
            holder += f", declared at {facts.declared}"
        if facts.keeper:
            holder += f", which belongs to {facts.keeper}"
        if facts.version:
            holder += f" (version {facts.version})"
        yield f"The {facts.what} is held by {holder}."
    if facts.shown:
        gains = f", which gains {counted(facts.nodes, 'DOM node')} a {facts.unit}" if facts.nodes else ""
        yield f"The page shows each one in {facts.shown}{gains}."
    if facts.list:
        yield f"The {facts.what} stays on the page, in {facts.list}."


def _where_added(facts: _Facts) -> Iterator[str]:
    if facts.added:
        yield f"Each new {facts.what} is added at {facts.added}."
    if facts.called:
        yield f"Each new {facts.what} is kept during the call at {facts.called}."
    yield from source_code(facts.adding)


def _what_to_do(facts: _Facts) -> Iterator[str]:
    if facts.remedy:
        yield facts.remedy
    if facts.id:
        yield f"If this growth is intended, add the flag --accept {facts.id}"


def _amount(meter: str, rate: float) -> str:
    value = format_value(meter, tidy(rate))
    return f"{value} {METERS[meter].title}" if METERS[meter].counts else f"{value} of {METERS[meter].title}"


def _things(what: str, count: float, *, is_nodes: bool) -> str:
    if is_nodes and count > 1:
        return f"{format_count(tidy(count))} DOM nodes under {what}"
    return f"one {what}" if count < 1.05 else counted(tidy(count), what)
