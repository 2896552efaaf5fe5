"""Findings: what a user can act on, each with its figures. `schema/sentences.py` puts them into words."""

from collections.abc import Sequence

from ortmem.analysis.evidence import Evidence
from ortmem.analysis.findings import doubts, endings, leaks, levels, steps
from ortmem.analysis.findings.causes import about_the_trace
from ortmem.analysis.findings.idle import about_the_idle_phase
from ortmem.analysis.findings.inputs import about_guesses
from ortmem.analysis.findings.versions import about_the_version
from ortmem.schema.causes import Cause
from ortmem.schema.findings import Finding, finding
from ortmem.schema.trial import Trial, Verdict

_CLOSE = 1.02
"""Two sizes within this factor may be printed alike."""


def find_all(
    trial: Trial,
    evidence: Evidence,
    verdict: Verdict,
    error: str | None,
    explanation: Finding | None,
    causes: Sequence[Cause],
) -> list[Finding]:
    """The most important first."""
    found = [explanation] if explanation else []
    failures = list(steps.about_failures(trial, evidence.observed))
    found += failures if verdict == "error" else ()
    if evidence.observed.ending or verdict == "unsupported":
        found += endings.about_the_end(trial, evidence, verdict, error or "")
    if verdict == "unsupported":
        return found
    for meter, limit in evidence.exceeded.items():
        peak = evidence.peak[meter]
        excess = peak - limit if peak < _CLOSE * limit else None
        found.append(
            finding("over-budget", meter, peak=peak, limit=limit, excess=excess, at_least=meter == "wasm_live")
        )
    found += leaks.about_leaks(trial, evidence, causes)
    found += failures if verdict in ("leak", "over-budget", "timeout", "inconclusive") else ()
    if not evidence.observed.ending:
        found += doubts.about_the_verdict(trial, evidence, verdict)
        found += steps.about_what_did_not_count(evidence.observed)
        found += about_the_idle_phase(trial, evidence)
        found += about_the_trace(evidence)
        found += about_the_version(trial, evidence)
        found += about_guesses(trial, evidence.observed.facts)
        found += levels.generation(evidence)
        found += levels.sampled_peaks(evidence)
        found += levels.allocations(evidence)
        found += levels.high_water(evidence)
        found += levels.footprint(evidence)
        found += levels.given_back(evidence)
        found += levels.reported(evidence)
        found += doubts.about_other_growth(trial, evidence)
        found += levels.account(evidence)
    return found
