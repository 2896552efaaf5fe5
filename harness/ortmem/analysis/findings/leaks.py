"""Findings about a leak: its size, its place, whose fault it is, and how long it can go on."""

from collections.abc import Iterator
from itertools import pairwise

from ortmem.analysis import frames
from ortmem.analysis.causes import blame, releases
from ortmem.analysis.causes.blame import APPLICATION, RUNTIME, Leak
from ortmem.analysis.causes.split import comes_with_documents
from ortmem.analysis.causes.survivors import survivor_findings
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.causes import about_causes, steps_a_minute
from ortmem.analysis.verdict.account import ALLOCATOR_TITLES
from ortmem.analysis.verdict.evidence import tidy
from ortmem.analysis.verdict.limits import nearest_limit
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import GPU_BUFFERS, SESSIONS, WASM_LIVE, WASM_MEMORIES, WASM_SIZE
from ortmem.schema.meters import IN_THE_WASM_HEAP, METERS, largest_first, meter_names
from ortmem.schema.record import PAGE, STEP
from ortmem.util.units import counted

_WHO = "[{who} leaks][{is_unknown:if}Something keeps]"
_PER_STEP = " per [{failing:if}failed ]step[, in {source} ({script})][{in_the_page:if}, in the page]."
_LEAK_WORDS = {
    "wasm-leak": _WHO + " {rate:size}[ ({count:block})] of wasm memory" + _PER_STEP,
    "wasm-blocks-leak": _WHO + " {rate:block} of wasm memory" + _PER_STEP,
    "opaque-leak": "Linear memory[ of {module}] grows by {rate:size}"
    f"{_PER_STEP} Its allocator cannot be read, so this is the memory's size and not its live bytes.",
    "stack-leak": _WHO + " {rate:size} of wasm stack"
    f"{_PER_STEP} The heap does not show this."
    "[{is_orts:if} It happens when runs overlap: await each run() before the next.]",
    "gpu-leak": _WHO + " {rate:value} of {title}" + _PER_STEP + "[ {remedy}]",
    "malloc-leak": "{runtime} leaks {rate:size} of malloc memory per [{failing:if}failed ]step, with no browser.",
    "javascript-leak": "Scripts keep {rate:value} of {title}"
    f"{_PER_STEP}[{{is_unexplained:if}} Look for what keeps a reference: a list, a map, a listener.]",
    "growth": "Growth in {title}: {rate:value}" + _PER_STEP + "[ {remedy}]",
    "unexplained-leak": "The {source} process grows by {rate:size} per step, in {allocator_title}, and no meter "
    "explains it. Look for what the page has the browser keep: Blobs, queued messages, decoded media.",
}
_BLAME_WORDS = {
    "patterns": "With enableMemPattern, a session keeps a pattern for each shape that it has run, and the shapes keep "
    "changing. Drop that option.",
    "outputs": "Runs leave outputs on the GPU, and ortmem cannot count an application's. Check that each is disposed; "
    "the evidence does not say whose fault this is.",
    "module": "That memory is not ort-web's. Look for objects of that library which are never freed.",
    "unknown": "The evidence does not say whose fault this is.",
}


def about_leaks(case: Case) -> Iterator[Finding]:
    trial, evidence, observed, leaks = case.trial, case.evidence, case.observed, case.leaks
    if trial.expect.verdict == "out-of-memory" and observed.ending:
        return
    if not leaks:
        yield from _piled_before_the_end(case) if observed.ending else ()
        return
    limit = nearest_limit(evidence)
    if trial.steps_by_the_clock and (seconds := evidence.seconds_per_step):  # whose steps mean nothing to its user
        meter = largest_first(evidence.leaks)[0]
        ahead = {"event": limit.event, "seconds": limit.steps * seconds} if limit else {}
        words = "Growth in {title}: {rate:value} a minute.[ At this rate {event} in about {seconds:time}.]"
        yield finding("per-minute", words, meter, rate=tidy(60 * evidence.leaks[meter] / seconds), **ahead)
    yield from about_causes(case.causes, observed, steps_a_minute(case))
    traced = {cause.meter for cause in case.causes if cause.group is not None and not cause.accepted}
    yield from _piles(case, traced)
    told: list[Finding] = []
    # What only an application makes is told first, since it is what can be acted on.
    for leak in sorted(leaks, key=lambda leak: leak.reason != "own"):
        if (code := METERS[leak.meter].leak_finding) and not comes_with_documents(leak, evidence):
            told += [each for each in _about_one(code, leak, case, traced) if each not in told]
    yield from told
    if any(leak.meter in IN_THE_WASM_HEAP for leak in leaks):
        can_profile = not trial.demands & {"count", "attach"} and trial.host == "browser"
        yield from survivor_findings(evidence, can_profile=can_profile)
    if observed.ending:
        return
    if limit and not trial.steps_by_the_clock:
        words = "At this rate {event} after about {steps:roughly} more steps."
        yield finding("limit", words, event=limit.event, steps=limit.steps)
    if any(leak.owner != RUNTIME for leak in leaks):
        words = "A cache that takes more than {steps:step} to fill would look the same. If there is one, raise {flag}."
        flag = "--time-limit" if observed.cut_short == "time-limit" else "--steps"
        yield finding("could-be-a-cache", words, steps=observed.steps_done, flag=flag)
    if observed.expected_error:
        yield finding("expected-error", "Each step fails with: {error}", error=observed.expected_error)


def _about_one(code: str, leak: Leak, case: Case, traced: set[str]) -> Iterator[Finding]:
    trial, evidence, meter, is_traced = case.trial, case.evidence, METERS[leak.meter], leak.meter in traced
    if code == "opaque-leak" and leak.reason == "pile":
        return
    source = leak.place.source if leak.place.source != PAGE else None
    rest = next((each for each in evidence.account.leaks if meter.is_derived and each.process == source), None)
    who = {"module": leak.module or "Another wasm module", "unknown": None}.get(leak.reason, "The page")
    if leak.owner == RUNTIME:
        who = trial.runtime or "ort-web"
    has_lead = bool(traced) or any(each.reason in ("own", "pile") for each in case.leaks)
    yield finding(
        code,
        _LEAK_WORDS[code].replace("{allocator_title}", ALLOCATOR_TITLES[rest.allocator] if rest else ""),
        leak.meter,
        source,
        rate=leak.rate,
        count=leak.count,
        script=case.observed.sources.get(source, "unnamed") if source and not rest else None,
        in_the_page=leak.place.source == PAGE and bool(case.observed.sources),
        who=who if leak.reason not in ("inputs", "outputs", "patterns") else "The session",
        is_unknown=who is None,
        is_orts=code == "stack-leak" and leak.reason != "module",
        runtime=trial.runtime,
        module=leak.module,
        failing=trial.expect.step_fails,
        is_unexplained=leak.reason == "unknown" and not has_lead,
        remedy=None if is_traced else meter.remedy or ("Call destroy() on each." if leak.reason == "own" else None),
        allocator=rest and rest.allocator,
    )
    if leak.held_by:
        words = (
            "The new blocks are held by {holder}[{is_unreached:if}: they are lost, or only JavaScript has their "
            "addresses].[{is_returned:if} Teardown gave them back.][{is_kept:if} Teardown did not give them back.]"
        )
        returns = blame.teardown_returns(leak, evidence)
        ending = {"is_returned": returns is True, "is_kept": returns is False}
        yield finding("held-by", words, holder=leak.held_by, is_unreached=leak.holder == "nothing", **ending)
    if code != "stack-leak" or leak.reason != "module":
        yield from _whose_fault(leak, case, is_traced=is_traced)


def _whose_fault(leak: Leak, case: Case, *, is_traced: bool) -> Iterator[Finding]:
    if history := releases.history_of(leak, case.trial, case.evidence):
        words = "ortmem has measured such a leak in `{scenario}` on {first} to {last}"
        words += "[. {fixed_in} is fixed: upgrade][{is_open:if}, the newest release in its table]."
        span = {"first": history.first, "last": history.last, "fixed_in": history.fixed_in}
        yield finding("known-leak", words, scenario=history.scenario, is_open=not history.fixed_in, **span)
    if leak.meter not in (*IN_THE_WASM_HEAP, GPU_BUFFERS):
        return
    if leak.owner == RUNTIME:
        is_after_failures = leak.reason == "failures" and not is_traced
        yield finding(
            "runtime-at-fault",
            "The fault is the runtime's[: it does not free what a failed call held. {after_failures}][{is_other:if}.]"
            "[{is_unknown:if} Try another version][{has_flag:if} with --ort][{is_unknown:if}.]",
            is_unknown=not history,
            has_flag=not history and case.trial.runtime is not None,
            after_failures=case.remedies.for_failed_calls if is_after_failures else None,
            is_other=not is_after_failures,
        )
    elif leak.reason == "inputs":
        words = (
            "[{grow:if}The input grows][{vary:if}The input's size varies] from run to run, and ort's cache of {title} "
            "follows it. Limit the input's length, or pad it to a few fixed sizes."
        )
        yield finding("follows-inputs", words, leak.meter, **{case.observed.facts["input_sizes"]: True})
    elif leak.reason in _BLAME_WORDS and not is_traced:
        yield finding(f"blame-{leak.reason}", _BLAME_WORDS[leak.reason])


def _piles(case: Case, traced: set[str]) -> Iterator[Finding]:
    evidence = case.evidence
    for meter, trend in sorted(evidence.trends.items(), key=lambda entry: entry[0] == WASM_MEMORIES):
        if METERS[meter].pile_up and trend.kind == "steady":
            sized = next((name for name in evidence.leaks if METERS[name].leaks_with == meter), None)
            size = evidence.leaks[sized] / trend.rate if sized else None
            remedy = None if meter in traced else case.remedies.for_meter(meter)
            yield _pile(case, meter, int(evidence.window[meter][-1]), rate=tidy(trend.rate), size=size, remedy=remedy)


def _piled_before_the_end(case: Case) -> Iterator[Finding]:
    """Too few steps ended for a verdict on growth, but each of them left more behind, warm-up included."""
    totals = [frames.total(sample) for sample in case.observed.samples if sample.phase == STEP]
    for meter in meter_names(lambda meter: meter.pile_up):
        counts = [total.get(meter, 0) for total in totals]
        if len(counts) >= 2 and all(after > before for before, after in pairwise(counts)):
            sized = {SESSIONS: WASM_LIVE, WASM_MEMORIES: WASM_SIZE}.get(meter, "")
            gained = totals[-1].get(sized, 0) - totals[0].get(sized, 0)
            size = gained / (counts[-1] - counts[0]) if gained > 0 else None
            yield _pile(case, meter, counts[-1], size=size, remedy=case.remedies.for_meter(meter))


def _pile(case: Case, meter: str, count: int, **figures: object) -> Finding:
    pile = METERS[meter].pile_up
    assert pile
    words = "{things} was" if count == 1 else "{things} were"
    words += " never {ended}[, {size:size} each][ ({rate:count} per step)]."
    if all(cause.owner == APPLICATION for cause in case.causes if cause.group is not None):
        words += " The fault is the application's."
    words += "[ {remedy}]"
    return finding("pile-up", words, meter, things=counted(count, pile.noun), ended=pile.ended, **figures)


def about_the_version(case: Case) -> Iterator[Finding]:
    """The ort-web that an application brings. A known leak goes by the name of the scenario that has it."""
    if case.trial.runtime:
        return
    if "session" in case.observed.facts and not case.observed.ort_versions:
        yield finding("ort-version-unknown", "The application runs an ort-web that does not say its version.")
    own = [releases.KnownLeak.from_leak(each) for each in case.leaks if each.owner == RUNTIME]
    for version in case.observed.ort_versions_in_use:
        is_measured = releases.is_measured(version)
        known = list(releases.known_leaks(version)) if is_measured else []
        shown = {each.scenario: None for each in known if any(each.leak.resembles(leak) for leak in own)}
        others = {each.scenario: None for each in known if each.scenario not in shown}
        yield finding(
            "ort-version",
            "The application loads ort-web {version}.[ Of that version's known leaks it shows {shown:list}.]"
            "[ Known leaks of that version which it did not show: {others:list}.][{is_clean:if} ortmem has measured no "
            "leak in that version.][{is_unknown:if} ortmem has not measured that version.]",
            version=version,
            shown=[f"that of `{name}`" for name in shown] or None,
            others=[f"`{name}`" for name in others] or None,
            is_clean=is_measured and not known,
            is_unknown=not is_measured,
        )
