"""Findings about how far a verdict reaches."""

import math
from collections.abc import Iterator

import numpy as np

from ortmem.analysis.account import UNEXPLAINED
from ortmem.analysis.assessments import growing_process
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.analysis.horizon import DEFAULT_STEPS
from ortmem.analysis.schedule import FIRST_LOOK
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import METERS, PROCESS_METERS, largest_first
from ortmem.schema.trial import Trial, Verdict

_LEAST_SUGGESTED = 80
"""Steps. The classifier needs so many to tell a trend from chance."""
_SPARE_TIME = 1.25


def about_the_verdict(trial: Trial, evidence: Evidence, verdict: Verdict) -> Iterator[Finding]:
    """What it covers, and what stands in the way of `clean`."""
    steps = evidence.observed.steps_done - trial.warmup
    if verdict == "inconclusive" and evidence.observed.cut_short:
        yield _cut_short(trial, evidence)
    if steps <= 0:
        if verdict == "inconclusive":
            yield finding("too-early", steps=evidence.observed.steps_done, warmup=trial.warmup)
        return
    if verdict == "clean":
        yield from _clean(trial, evidence, steps)
    found_memory = (
        evidence.leaks or evidence.peak.keys() & {"wasm_size", "gpu_buffers"} or "wasm_size" in evidence.failed
    )
    if trial.steps_by_the_clock and (seconds := evidence.seconds_per_step):
        yield finding("watched", milliseconds=1000 * seconds)
    yield from trial.caveats(evidence.observed.facts, found_memory=bool(found_memory) or verdict == "error")
    for why in dict.fromkeys(evidence.blind.values()):
        yield finding("blind", meters=[meter for meter, reason in evidence.blind.items() if reason == why], reason=why)
    if evidence.is_partial:
        first, last = map(int, np.nan_to_num(evidence.window["wasm_opaque"][[0, -1]]))
        can_waive = verdict == "inconclusive" and not trial.meters
        before = None if first == last else first
        yield finding("opaque", size=last, unchanged=first == last, before=before, can_waive=can_waive)
    if verdict != "inconclusive" or evidence.observed.cut_short == "time-limit":
        return
    unclear = evidence.of_kind("unclear")
    yield from _outside_the_meters(evidence, steps)
    if short := [meter for meter, growth in unclear.items() if growth.too_short]:
        yield finding("too-short", steps=steps, meters=short)
    if level := [meter for meter in evidence.of_kind("flat") if meter not in evidence.blind and evidence.peak[meter]]:
        yield finding("established", meters=level, steps=steps)
    for meter, growth in unclear.items():
        if not growth.too_short:
            suggested = max(4 * steps, _LEAST_SUGGESTED)
            yield finding("unclear", meter, rise=growth.rise, steps=steps, slowing=growth.slowing, suggested=suggested)


def _cut_short(trial: Trial, evidence: Evidence) -> Finding:
    """Why there were too few steps, and how to get them all."""
    done, needed = evidence.observed.steps_done, trial.warmup + (trial.steps or DEFAULT_STEPS)
    steps = max(0, done - trial.warmup)
    if evidence.observed.cut_short == "memory-limit":
        return finding("memory-limit", steps=steps, needed=DEFAULT_STEPS)
    rates = {meter: trend.rate for meter, trend in evidence.of_kind("unclear").items() if trend.rate}
    meter, allowed = next(iter(largest_first(rates)), None), trial.seconds_allowed or 0
    pace = max(allowed / done, evidence.seconds_per_step or 0)
    return finding(
        "time-limit",
        meter,
        seconds=allowed,
        steps=steps,
        needed=needed - trial.warmup if needed > done else None,
        rate=meter and tidy(rates[meter]),
        enough=math.ceil(_SPARE_TIME * pace * (needed if needed > done else 2 * done)),
        fewer=steps if steps >= FIRST_LOOK else None,
    )


def _outside_the_meters(evidence: Evidence, steps: int) -> Iterator[Finding]:
    """Growth of a process that is neither explained nor known to be a leak."""
    if UNEXPLAINED in evidence.rules.judged:
        for each in evidence.account.unknowns:
            cause: dict[str, object] = (
                {each.doubt: True} if each.doubt else {"suggested": max(4 * steps, _LEAST_SUGGESTED)}
            )
            yield finding("unattributed", None, each.process, rise=each.growth.rise, allocator=each.allocator, **cause)
        if not evidence.account.remainders and UNEXPLAINED not in {*evidence.rules.unreadable, *evidence.blind}:
            yield finding("too-short", steps=steps, meters=[UNEXPLAINED])
    if growing := growing_process(evidence):
        meter, trend = growing
        yield finding("process-unexplained", meter, rate=trend.rate, is_a_tab=meter == "renderer_rss")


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
    if UNEXPLAINED in evidence.rules.judged and account.remainders:
        floors = {"allocator": account.floor(of_footprints=False), "footprint": account.floor(of_footprints=True)}
        yield finding("account-floors", **floors, is_coarse=account.is_coarse)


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
    reloads = "reload" in trial.demands
    if reloads and "renderer_rss" in evidence.window:
        read = evidence.window.rows(~np.isnan(evidence.window["renderer_rss"]))
        if len(read) > 1:
            first, last = map(int, read["renderer_rss"][[0, -1]])
            yield finding("reloads", reloads=int(read.steps[-1] - read.steps[0]), first=first, last=last)
