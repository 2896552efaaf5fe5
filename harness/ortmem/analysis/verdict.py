"""From what was observed to a result."""

from ortmem.analysis import failures, findings, survivors
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.analysis.limits import nearest_limit, stack_overflowed
from ortmem.analysis.rules import Rules
from ortmem.record import Observed, Result
from ortmem.trial import Trial, Verdict


def judge(trial: Trial, observed: Observed) -> Result:
    """A trial's verdict, evidence and findings."""
    evidence = Evidence.of(observed, Rules.of(trial))
    error = observed.ending.text if observed.ending else observed.expected_error
    explanation = None
    verdict: Verdict
    if observed.ending:
        verdict, explanation = failures.sort(trial, observed, observed.ending, evidence.peak)
        if verdict in ("crash", "timeout", "error") and stack_overflowed(evidence):
            verdict, explanation = "crash", "The wasm stack overflowed into ort's own data, which broke the runtime."
    elif not trial.app and (reason := failures.fallback(trial, observed.facts)):
        verdict, error = "unsupported", reason
    else:
        verdict = verdict_of(evidence)
    leaks = {} if verdict == "unsupported" else evidence.leaks
    limit = nearest_limit(evidence) if leaks and not observed.ending else None
    rates = {} if verdict == "unsupported" else evidence.flows.typical
    return Result(
        verdict=verdict,
        leaks=leaks,
        peak=evidence.peak,
        final=evidence.final,
        wasm_max=observed.wasm_max,
        steps=max(0, observed.steps_done - trial.warmup),
        error=error,
        expected=_is_expected(trial, verdict, evidence),
        steps_left=limit.steps if limit else None,
        unmeasured=evidence.unmeasured,
        findings=findings.write(trial, evidence, verdict, error, explanation),
        survivors=survivors.of(evidence) if leaks else None,
        figures=observed.figures,
        residual=evidence.flows.residual,
        **{f"{meter}_per_step": tidy(rate) for meter, rate in rates.items()},
    )


def verdict_of(evidence: Evidence) -> Verdict:
    """The verdict for a subject that ran to its end."""
    if evidence.exceeded:
        return "over-budget"
    if evidence.leaks:
        return "leak"
    only_warmup = evidence.observed.steps_done <= evidence.rules.warmup
    if only_warmup or evidence.blind or evidence.of_kind("unclear") or not evidence.trends:
        return "inconclusive"
    return "clean"


def _is_expected(trial: Trial, verdict: Verdict, evidence: Evidence) -> bool:
    expect = trial.expect
    if verdict == "leak" and expect.at_most:
        return _is_allowed(expect.at_most, evidence)
    if verdict != expect.verdict or (evidence.exceeded and verdict != "over-budget"):
        return verdict == "clean"
    return verdict != "leak" or not expect.leaks or set(evidence.leaks) <= set(expect.leaks)


def _is_allowed(at_most: dict[str, int], evidence: Evidence) -> bool:
    """Whether the known leak is all that there can be. The blocks that hold allowed bytes are allowed too."""
    limits = {"wasm_blocks": at_most.get("wasm_live", 0)} | at_most
    within = all(rate <= limits.get(meter, 0) for meter, rate in evidence.leaks.items())
    return within and not evidence.blind and evidence.of_kind("unclear").keys() <= at_most.keys()
