"""Findings about how far a verdict reaches."""

from collections.abc import Iterator

import numpy as np

from ortmem.analysis.evidence import Evidence, tidy
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import METERS, PROCESS_METERS
from ortmem.schema.trial import Trial, Verdict


def about_the_verdict(trial: Trial, evidence: Evidence, verdict: Verdict) -> Iterator[Finding]:
    """What it covers, and what stands in the way of `clean`."""
    steps = evidence.observed.steps_done - trial.warmup
    if steps <= 0:
        if verdict == "inconclusive":
            yield finding("too-early", steps=evidence.observed.steps_done, warmup=trial.warmup)
        return
    if verdict == "clean":
        yield finding("clean", meters=list(evidence.rules.judged) if trial.meters else None, steps=steps)
    found_memory = (
        evidence.leaks or evidence.peak.keys() & {"wasm_size", "gpu_buffers"} or "wasm_size" in evidence.failed
    )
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
    for meter, growth in unclear.items():
        if not growth.too_short:
            suggested = max(4 * steps, 80)
            yield finding("unclear", meter, rise=growth.rise, steps=steps, slowing=growth.slowing, suggested=suggested)


def about_other_growth(trial: Trial, evidence: Evidence) -> Iterator[Finding]:
    """Growth that is no leak, or that this scenario does not judge."""
    for meter, growth in evidence.of_kind("settled").items():
        if growth.rise > METERS[meter].noise and not METERS[meter].count_of:
            yield finding("settled", meter, rise=growth.rise)
    others = evidence.of_kind("steady", judged=False)
    for meter, growth in others.items():
        # Holes and what piles up have findings of their own.
        if meter not in (*PROCESS_METERS, "wasm_holes") and (METERS[meter].can_leak or not METERS[meter].pile_up):
            yield finding("not-judged", meter, rate=tidy(growth.rate))
    explained = sum(growth.rate for meter, growth in evidence.trends.items() if METERS[meter].fills_process)
    reloads = "reload" in trial.demands
    for meter in PROCESS_METERS:
        if meter in others and others[meter].rate > 2 * explained and "workers" not in evidence.leaks:
            yield finding(
                "process-grows",
                meter,
                rate=others[meter].rate,
                step="reload" if reloads else "step",
                in_browser=trial.host == "browser",
                in_python=trial.host == "python",
                has_playwright="playwright_page" in evidence.observed.facts,
            )
    if reloads and "renderer_rss" in evidence.window:
        read = evidence.window.rows(~np.isnan(evidence.window["renderer_rss"]))
        if len(read) > 1:
            first, last = map(int, read["renderer_rss"][[0, -1]])
            yield finding("reloads", reloads=int(read.steps[-1] - read.steps[0]), first=first, last=last)
