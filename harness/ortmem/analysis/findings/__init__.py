"""Findings: sentences that a user can act on, each with its evidence."""

from ortmem.analysis.evidence import Evidence
from ortmem.analysis.findings import doubts, endings, leaks, levels
from ortmem.meters import format_value
from ortmem.trial import Trial, Verdict


def write(trial: Trial, evidence: Evidence, verdict: Verdict, error: str | None, explanation: str | None) -> list[str]:
    """The most important first."""
    sentences = [explanation] if explanation else []
    if evidence.observed.ending or verdict == "unsupported":
        sentences += endings.write(trial, evidence, verdict, error or "")
    if verdict == "unsupported":
        return sentences
    for meter, limit in evidence.exceeded.items():
        sentences.append(
            f"{meter} peaked at {format_value(meter, evidence.peak[meter])}, "
            f"over its budget of {format_value(meter, limit)}."
        )
    sentences += leaks.write(trial, evidence)
    if not evidence.observed.ending:
        sentences += doubts.about_the_verdict(trial, evidence, verdict)
        sentences += levels.allocations(evidence)
        sentences += levels.footprint(evidence) if trial.is_native else levels.high_water(evidence)
        sentences += levels.given_back(evidence)
        sentences += levels.reported(evidence)
        sentences += doubts.about_other_growth(trial, evidence)
        sentences += doubts.about_the_app(trial, evidence)
    return sentences
