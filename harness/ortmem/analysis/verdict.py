"""From what was observed to a result."""

from collections.abc import Mapping
from typing import Any

from ortmem.analysis import failures, findings, survivors
from ortmem.analysis.evidence import Evidence, tidy
from ortmem.analysis.limits import nearest_limit, stack_overflowed
from ortmem.analysis.rules import Rules
from ortmem.schema.findings import finding
from ortmem.schema.meters import METERS
from ortmem.schema.record import RULES, Observed, Record, Result
from ortmem.schema.trial import Trial, Verdict


def make_record(trial: Trial, observed: Observed, environment: Mapping[str, Any]) -> Record:
    """The one way to a record, whatever was measured and whoever drove it."""
    fields = {"trial": trial, "environment": environment, "observed": observed, "result": judge(trial, observed)}
    return Record(id=trial.id, rules=RULES, **fields)


def judge(trial: Trial, observed: Observed) -> Result:
    """A trial's verdict, evidence and findings."""
    evidence = Evidence.from_observed(observed, Rules.for_trial(trial, observed.facts))
    error = observed.ending.text if observed.ending else observed.expected_error
    explanation = None
    verdict: Verdict
    if observed.ending:
        verdict, explanation = failures.verdict_for(trial, observed, observed.ending, evidence.peak)
        if verdict in ("crash", "timeout", "error") and stack_overflowed(evidence):
            verdict, explanation = "crash", finding("stack-overflow")
    elif reason := failures.fallback(trial, observed.facts):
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
        finding_data=findings.find_all(trial, evidence, verdict, error, explanation),
        survivors=survivors.find_survivors(evidence) if leaks else None,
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
    limits = {meter: at_most.get(METERS[meter].count_of or meter, 0) for meter in evidence.leaks} | at_most
    within = all(rate <= limits.get(meter, 0) for meter, rate in evidence.leaks.items())
    return within and not evidence.blind and evidence.of_kind("unclear").keys() <= at_most.keys()
