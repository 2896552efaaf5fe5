"""From what was observed to a result."""

from collections.abc import Iterable, Mapping
from typing import Any

from ortmem.analysis import blame, failures, findings, survivors
from ortmem.analysis.account import breakdown
from ortmem.analysis.causes import find_causes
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
    causes = find_causes(trial, evidence, blame.find_leaks(trial, evidence)) if leaks else []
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
        finding_data=findings.find_all(trial, evidence, verdict, error, explanation, causes),
        causes=causes,
        floor=evidence.floor if verdict == "clean" else None,
        account=breakdown(observed.samples),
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
    return verdict != "leak" or not expect.leaks or _covered(expect.leaks, evidence) >= evidence.leaks.keys()


def _is_allowed(at_most: dict[str, int], evidence: Evidence) -> bool:
    """Whether the known leak is all that there can be."""
    covered = _covered(at_most, evidence)
    within = all(meter in covered and rate <= at_most.get(meter, rate) for meter, rate in evidence.leaks.items())
    return within and not evidence.blind and evidence.of_kind("unclear").keys() <= covered


def _covered(known: Iterable[str], evidence: Evidence) -> set[str]:
    """Some meters, and those that see the same leak: the count of its blocks, or what it is a part of."""
    covered = set(known)
    for _ in range(3):  # the longest chain
        leaking = covered & evidence.leaks.keys()
        covered |= {name for name, meter in METERS.items() if meter.count_of in covered or leaking & {*meter.part_of}}
    return covered
