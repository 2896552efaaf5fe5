"""Findings about how far a verdict reaches."""

from collections.abc import Iterator

import numpy as np

from ortmem.analysis.account import ALLOCATOR_FLOOR, FOOTPRINT_FLOOR, LEAST_ACCOUNTED_STEPS, UNEXPLAINED
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import METERS, PROCESS_METERS
from ortmem.schema.record import STEP
from ortmem.schema.trial import Trial, Verdict


def about_the_verdict(trial: Trial, evidence: Evidence, verdict: Verdict) -> Iterator[Finding]:
    """What it covers, and what stands in the way of `clean`."""
    steps = evidence.observed.steps_done - trial.warmup
    if steps <= 0:
        if verdict == "inconclusive":
            yield finding("too-early", steps=evidence.observed.steps_done, warmup=trial.warmup)
        return
    if verdict == "clean":
        yield from _clean(trial, evidence, steps)
    found_memory = (
        evidence.leaks or evidence.peak.keys() & {"wasm_size", "gpu_buffers"} or "wasm_size" in evidence.failed
    )
    if trial.steps_by_the_clock:
        yield from _length_of_a_step(trial, evidence)
    yield from trial.caveats(evidence.observed.facts, found_memory=bool(found_memory))
    for why in dict.fromkeys(evidence.blind.values()):
        yield finding("blind", meters=[meter for meter, reason in evidence.blind.items() if reason == why], reason=why)
    if evidence.is_partial:
        first, last = map(int, np.nan_to_num(evidence.window["wasm_opaque"][[0, -1]]))
        can_waive = verdict == "inconclusive" and not trial.meters
        before = None if first == last else first
        yield finding("opaque", size=last, unchanged=first == last, before=before, can_waive=can_waive)
    if verdict != "inconclusive":
        return
    unclear = evidence.of_kind("unclear")
    if short := [meter for meter, growth in unclear.items() if growth.too_short]:
        yield finding("too-short", steps=steps, meters=short)
    if level := [meter for meter in evidence.of_kind("flat") if meter not in evidence.blind and evidence.peak[meter]]:
        yield finding("established", meters=level, steps=steps)
    for meter, growth in unclear.items():
        if not growth.too_short:
            suggested = max(4 * steps, 80)
            yield finding("unclear", meter, rise=growth.rise, steps=steps, slowing=growth.slowing, suggested=suggested)


def _length_of_a_step(trial: Trial, evidence: Evidence) -> Iterator[Finding]:
    """As measured: where sampling takes longer than a step was meant to, so does the step."""
    ends = [each for each in evidence.observed.samples if each.phase == STEP and each.step >= trial.warmup - 1]
    if len(ends) > 1:
        first, last = ends[0], ends[-1]
        yield finding("watched", milliseconds=1000 * (last.time - first.time) / (last.step - first.step))


def _clean(trial: Trial, evidence: Evidence, steps: int) -> Iterator[Finding]:
    """The verdict with its horizon and its floors."""
    account, floor = evidence.account, evidence.floor
    covered = [meter for meter in evidence.rules.judged if meter not in evidence.unmeasured]
    in_use = [meter for meter in covered if evidence.peak.get(meter)] or covered
    named = covered if trial.meters else in_use if trial.unreadable else None
    has_settled = bool(evidence.of_kind("settled"))
    yield finding(
        "clean",
        meters=named,
        steps=steps,
        floor=floor or None,
        has_settled=has_settled,
        # The floor is that of the coarsest meter, and may be above a leak that was found in another version.
        wasm_is_level=bool(floor) and "wasm_live" in covered and _never_rose(evidence, "wasm_live"),
    )
    for rest in account.notes:
        yield finding(
            "browser-grows",
            None,
            rest.process,
            rate=rest.rate,
            allocator=rest.allocator,
            reloads="reload" in trial.demands,
        )
    if UNEXPLAINED not in evidence.rules.judged or UNEXPLAINED in trial.unreadable:
        return
    if not account.is_taken:
        yield finding("unaccounted", least=LEAST_ACCOUNTED_STEPS)
    elif account.is_skipped:
        yield finding("unaccountable")
    elif account.is_coarse:
        yield finding("coarsely-accounted", footprint=FOOTPRINT_FLOOR)
    elif evidence.rules.browser_grows:
        yield from () if account.notes else [finding("accounted-as-a-note")]
    else:
        compiler = account.compiler_hides if account.compiler_hides > ALLOCATOR_FLOOR else None
        yield finding(
            "accounted",
            allocator=ALLOCATOR_FLOOR,
            footprint=FOOTPRINT_FLOOR,
            compiler=compiler,
            responses=account.responses_hide if account.responses_hide > ALLOCATOR_FLOOR else None,
        )
    for rest in account.doubts[:1]:
        yield finding("grew-lately", None, rest.process, rate=rest.rate, allocator=rest.allocator)


def _never_rose(evidence: Evidence, meter: str) -> bool:
    """Whether no measured step ended above the first."""
    return meter in evidence.window and bool((evidence.window[meter] <= evidence.window[meter][0]).all())


def about_other_growth(trial: Trial, evidence: Evidence) -> Iterator[Finding]:
    """Growth that is no leak, or that this scenario does not judge."""
    for meter, growth in evidence.of_kind("settled").items():
        if growth.rise > METERS[meter].noise and not METERS[meter].count_of:
            yield finding("settled", meter, rise=growth.rise)
    if evidence.account.kept_traffic:
        yield finding("kept-traffic", growth=evidence.account.kept_traffic[0], traffic=evidence.account.kept_traffic[1])
    others = evidence.of_kind("steady", judged=False)
    for meter, growth in others.items():
        # Holes and what piles up have findings of their own.
        is_told = meter in (*PROCESS_METERS, "wasm_holes") or METERS[meter].is_evidence
        if not is_told and (METERS[meter].can_leak or not METERS[meter].pile_up):
            yield finding("not-judged", meter, rate=tidy(growth.rate))
    # A browser's processes have the account. A Python process has only its resident size.
    explained = sum(growth.rate for meter, growth in evidence.trends.items() if METERS[meter].lies_in)
    if "process_rss" in others and others["process_rss"].rate > 2 * explained:
        yield finding("process-grows", "process_rss", rate=others["process_rss"].rate)
    if UNEXPLAINED in trial.unreadable and "renderer_rss" in others and others["renderer_rss"].rate > 2 * explained:
        yield finding("tab-grows", "renderer_rss", rate=others["renderer_rss"].rate)
    reloads = "reload" in trial.demands
    if reloads and "renderer_rss" in evidence.window:
        read = evidence.window.rows(~np.isnan(evidence.window["renderer_rss"]))
        if len(read) > 1:
            first, last = map(int, read["renderer_rss"][[0, -1]])
            yield finding("reloads", reloads=int(read.steps[-1] - read.steps[0]), first=first, last=last)
