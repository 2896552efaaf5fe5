"""Findings about a trial that ended early."""

from collections.abc import Iterator

from ortmem.analysis import failures, frames
from ortmem.analysis.evidence import Evidence
from ortmem.analysis.findings.inputs import about_failed_guesses
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import PROCESS_METERS
from ortmem.schema.record import FAILURE
from ortmem.schema.trial import Trial, Verdict


def about_the_end(trial: Trial, evidence: Evidence, verdict: Verdict, error: str) -> Iterator[Finding]:
    """What happened, and what to try."""
    observed = evidence.observed
    thrown = observed.ending if observed.ending and observed.ending.cause == "thrown" else None
    last = observed.samples[-1] if observed.samples else None
    if not thrown or verdict == "unsupported":
        yield finding("ended", error=error)
    elif verdict == "out-of-memory":
        yield from _ceiling(evidence, error, thrown.during)
    else:
        step = last.step if last else -1
        where = "Teardown" if observed.steps_done > step >= 0 else f"Step {step}" if step >= 0 else "Set-up"
        yield finding("thrown", where=where, error=error)
        # Inputs that a run has got through are not at fault.
        if verdict == "error" and thrown.during == "run" and "run" not in observed.facts:
            yield from about_failed_guesses(trial.feeds, observed.facts, error)
    if verdict == "timeout":
        yield finding("stuck", in_browser=trial.host == "browser")
    held = sum(evidence.peak.get(meter, 0) for meter in PROCESS_METERS)
    if last and last.phase == FAILURE and verdict == "over-budget" and held and trial.host == "browser":
        size = frames.total(last).get("wasm_size", 0)
        yield finding("outside-wasm" if size < held / 2 else "inside-wasm", size=size)


def _ceiling(evidence: Evidence, error: str, during: str | None) -> Iterator[Finding]:
    if text := failures.over_a_gpu_limit(error):
        yield finding("ended", error=text)
        return
    final = evidence.final
    if final.get("sessions") and during != "run":
        yield finding("sessions-fitted", sessions=final["sessions"], error=error)
    else:
        yield finding("ran-out", error=error)
    if "overflow" in error:
        yield finding("tensor-too-large")
    elif "wasm_live" in final:
        sizes = {"live": final["wasm_live"], "free": final["wasm_free"], "largest": final["wasm_largest_free"]}
        yield finding("heap-at-the-end", size=final["wasm_size"], limit=evidence.observed.wasm_max, **sizes)
