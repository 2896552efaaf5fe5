"""Findings about a leak: its size, its place, whose fault it is, and how long it can go on."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

from ortmem.analysis import blame, frames, releases
from ortmem.analysis.blame import IN_THE_WASM_HEAP, RUNTIME, Leak
from ortmem.analysis.causes import comes_with_documents
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.analysis.findings.causes import about_causes
from ortmem.analysis.limits import nearest_limit
from ortmem.analysis.survivors import survivor_findings
from ortmem.schema.causes import Cause
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import METERS, largest_first
from ortmem.schema.record import PAGE, STEP
from ortmem.schema.trial import Trial
from ortmem.util.units import counted


def about_leaks(trial: Trial, evidence: Evidence, causes: Sequence[Cause]) -> Iterator[Finding]:
    """Nothing when no meter leaks."""
    observed = evidence.observed
    if trial.expect.verdict == "out-of-memory" and observed.ending:
        return
    leaks = blame.find_leaks(trial, evidence)
    if not leaks:
        yield from _piled_before_the_end(trial, evidence) if observed.ending else ()
        return
    yield from _per_minute(evidence) if trial.steps_by_the_clock else ()
    yield from about_causes(causes, observed)
    traced = {cause.meter for cause in causes if cause.group is not None}
    yield from _piles(trial, evidence, traced)
    told: list[Finding] = []
    has_lead = bool(traced) or any(each.reason in ("own", "pile") for each in leaks)
    # What only an application makes is told first, since it is what can be acted on.
    for leak in sorted(leaks, key=lambda leak: leak.reason != "own"):
        if (code := METERS[leak.meter].leak_finding) and not comes_with_documents(leak, evidence):
            about = _about_one(code, leak, trial, evidence, has_lead=has_lead, is_traced=leak.meter in traced)
            told += [each for each in about if each not in told]
    yield from told
    if any(leak.meter in IN_THE_WASM_HEAP for leak in leaks):
        yield from survivor_findings(
            evidence, can_profile=not trial.demands & {"count", "attach"} and trial.host == "browser"
        )
    if observed.ending:
        return
    if (limit := nearest_limit(evidence)) and not trial.steps_by_the_clock:
        yield finding("limit", event=limit.event, steps=limit.steps)
    if any(leak.owner != RUNTIME for leak in leaks):
        yield finding("could-be-a-cache", steps=observed.steps_done)
    if observed.expected_error:
        yield finding("expected-error", error=observed.expected_error)


def _per_minute(evidence: Evidence) -> Iterator[Finding]:
    """For a page that was only watched, whose steps mean nothing to its user."""
    if seconds := evidence.seconds_per_step:
        meter, limit = largest_first(evidence.leaks)[0], nearest_limit(evidence)
        ahead = {"event": limit.event, "seconds": limit.steps * seconds} if limit else {}
        yield finding("per-minute", meter, rate=tidy(60 * evidence.leaks[meter] / seconds), **ahead)


def _about_one(
    code: str, leak: Leak, trial: Trial, evidence: Evidence, *, has_lead: bool, is_traced: bool
) -> Iterator[Finding]:
    meter, facts = METERS[leak.meter], evidence.observed.facts
    source = leak.place.source if leak.place.source != PAGE else None
    rest = next((each for each in evidence.account.leaks if meter.is_derived and each.process == source), None)
    who = {"module": leak.module or "Another wasm module", "unknown": None}.get(leak.reason, "The page")
    if leak.owner == RUNTIME:
        who = trial.runtime or "ort-web"
    if code == "opaque-leak" and leak.reason == "pile":
        return
    yield finding(
        code,
        leak.meter,
        source,
        rate=leak.rate,
        count=leak.count,
        script=evidence.observed.sources.get(source, "unnamed") if source and not rest else None,
        in_the_page=leak.place.source == PAGE and bool(evidence.observed.sources),
        who=who if leak.reason not in ("inputs", "outputs", "patterns") else "The session",
        is_unknown=who is None,
        runtime=trial.runtime,
        module=leak.module,
        failing=trial.expect.step_fails,
        is_unexplained=leak.reason == "unknown" and not has_lead,
        remedy=None if is_traced else meter.remedy or ("Call destroy() on each." if leak.reason == "own" else None),
        allocator=rest and rest.allocator,
    )
    if leak.held_by:
        returns = blame.teardown_returns(leak, evidence)
        ending = {"is_returned": returns is True, "is_kept": returns is False}
        yield finding("held-by", holder=leak.held_by, is_unreached=leak.holder == "nothing", **ending)
    if history := releases.history_of(leak, trial, evidence) if leak.owner == RUNTIME else None:
        span = {"first": history.first, "last": history.last, "fixed_in": history.fixed_in}
        yield finding("known-leak", scenario=history.scenario, is_open=not history.fixed_in, **span)
    if leak.meter not in (*IN_THE_WASM_HEAP, "gpu_buffers"):
        return
    if leak.owner == RUNTIME:
        yield finding(
            "runtime-at-fault",
            is_unknown=not history,
            has_flag=not history and trial.runtime is not None,
            after_failures=leak.reason == "failures" and not is_traced,
        )
    elif leak.reason == "inputs":
        yield finding(
            "follows-inputs", leak.meter, grow=facts["input_sizes"] == "grow", vary=facts["input_sizes"] == "vary"
        )
    elif leak.reason in ("patterns", "outputs", "module", "unknown") and not is_traced:
        yield finding(f"blame-{leak.reason}")


def _piles(trial: Trial, evidence: Evidence, traced: set[str]) -> Iterator[Finding]:
    """What the application piles up."""
    for meter, trend in sorted(evidence.trends.items(), key=lambda entry: entry[0] == "wasm_memories"):
        if METERS[meter].pile_up and trend.kind == "steady":
            sized = next((name for name in evidence.leaks if METERS[name].leaks_with == meter), None)
            size = evidence.leaks[sized] / trend.rate if sized else None
            remedy = None if meter in traced else releases.remedy_for_pile(meter, trial, evidence)
            yield _pile(meter, int(evidence.window[meter][-1]), rate=tidy(trend.rate), size=size, remedy=remedy)


def _piled_before_the_end(trial: Trial, evidence: Evidence) -> Iterator[Finding]:
    """Too few steps ended for a verdict on growth, but each of them left more behind, warm-up included."""
    totals = [frames.total(sample) for sample in evidence.observed.samples if sample.phase == STEP]
    for meter in METERS.values():
        counts = [total.get(meter.name, 0) for total in totals]
        if meter.pile_up and len(counts) >= 2 and all(after > before for before, after in pairwise(counts)):
            sized = "wasm_live" if meter.name == "sessions" else "wasm_size"
            gained = totals[-1].get(sized, 0) - totals[0].get(sized, 0)
            size = (
                gained / (counts[-1] - counts[0])
                if gained > 0 and meter.name in ("sessions", "wasm_memories")
                else None
            )
            yield _pile(
                meter.name,
                counts[-1],
                rate=None,
                size=size,
                remedy=releases.remedy_for_pile(meter.name, trial, evidence),
            )


def _pile(meter: str, count: int, **figures: object) -> Finding:
    words = METERS[meter].pile_up
    assert words
    things = counted(count, words.noun)
    return finding(
        "pile-up", meter, things=things, is_one=count == 1, are_several=count != 1, ended=words.ended, **figures
    )
