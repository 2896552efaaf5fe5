"""From what was observed to a result."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import Any

from ortmem.analysis import findings
from ortmem.analysis.causes import blame, releases, survivors
from ortmem.analysis.causes.accepting import without_accepted
from ortmem.analysis.causes.split import across_realms, find_causes
from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.steps import about_failures, probe_fault
from ortmem.analysis.growth.trends import Trend
from ortmem.analysis.tab.parts import parts_of
from ortmem.analysis.tab.peaks import peaks_of
from ortmem.analysis.tab.savings import savings_of
from ortmem.analysis.verdict import failures
from ortmem.analysis.verdict.account import breakdown
from ortmem.analysis.verdict.assessments import assess, decide, same_leak
from ortmem.analysis.verdict.evidence import Evidence, tidy
from ortmem.analysis.verdict.limits import nearest_limit, stack_overflowed
from ortmem.analysis.verdict.masking import masked
from ortmem.analysis.verdict.versions import mixed_versions
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import Breakdown, Inventory
from ortmem.schema.meter import SESSIONS
from ortmem.schema.record import RULES, Assessment, Observed, Record, Result
from ortmem.schema.trial import Trial, Verdict

_STACK_OVERFLOW = "The wasm stack overflowed and overwrote ort-web's own data, which broke the runtime."


def make_record(
    trial: Trial, observed: Observed, environment: Mapping[str, Any], trends: Mapping[str, Trend] | None = None
) -> Record:
    """Every record is made here, so that all are masked and judged by the same rules."""
    observed = masked(observed)
    fields = {"trial": trial, "environment": environment, "observed": observed}
    return Record(id=trial.id, rules=RULES, result=judge(trial, observed, trends), **fields)


def judge(trial: Trial, observed: Observed, trends: Mapping[str, Trend] | None = None) -> Result:
    evidence = Evidence.for_trial(trial, observed, trends)
    causes = find_causes(trial, evidence, blame.find_leaks(trial, evidence))
    if any(cause.accepted for cause in causes):
        evidence, causes = without_accepted(evidence, causes)
    causes = across_realms(causes, observed.sources)
    assessments = assess(evidence)
    ending, explanation, error = _ending(trial, evidence)
    verdict = decide(assessments, ending=ending, is_over_budget=bool(evidence.exceeded))
    failure = next(about_failures(observed), None) if verdict == "error" else None
    leaks = {} if verdict == "unsupported" or (explanation and explanation.code == "mixed-versions") else evidence.leaks
    limit = nearest_limit(evidence) if leaks and not observed.ending else None
    rates = {} if verdict == "unsupported" else evidence.flows.typical
    blamed = blame.find_leaks(trial, evidence) if leaks else []
    parts, inventory = parts_of(observed), observed.inventory or Inventory()
    peaks = list(peaks_of(observed, evidence.peak))
    tab = Breakdown(total=sum(part.bytes for part in parts), parts=parts, peaks=peaks) if parts else None
    savings = savings_of(inventory, releases.version_of(trial, observed), sessions_leak=evidence.grows(SESSIONS))
    case = Case(
        trial,
        evidence,
        verdict,
        blamed,
        causes if leaks or verdict == "clean" else [each for each in causes if each.accepted],
        tab,
        savings,
    )
    seconds = evidence.seconds_per_step if trial.steps_by_the_clock else None
    return Result(
        verdict=verdict,
        leaks=leaks,
        peak=evidence.peak,
        final=evidence.final,
        wasm_max=observed.wasm_max,
        steps=case.counted_steps,
        error=" ".join(filter(None, [failure.sentence, error])) if failure else error,
        expected=_is_expected(trial, verdict, evidence, assessments),
        assessments=[] if ending == "unsupported" else assessments,
        steps_left=limit.steps if limit else None,
        leaks_per_minute={meter: tidy(60 * rate / seconds) for meter, rate in leaks.items()} if seconds else None,
        seconds_left=round(limit.steps * seconds) if limit and seconds else None,
        unmeasured=evidence.unmeasured,
        finding_data=[*([explanation] if explanation else []), *findings.find_all(case, error)],
        causes=case.causes,
        model_runs=case.work.model_runs(),
        floor=evidence.floor if verdict == "clean" else None,
        account=breakdown(observed.samples),
        sessions=inventory.sessions,
        breakdown=tab,
        savings=savings,
        survivors=survivors.find_survivors(evidence) if leaks else None,
        figures=observed.figures,
        residual=evidence.flows.residual,
        **{f"{meter}_per_step": tidy(rate) for meter, rate in rates.items()},
    )


def _ending(trial: Trial, evidence: Evidence) -> tuple[Verdict | None, Finding | None, str | None]:
    """For a trial that ended early or did not run as asked: its verdict, a finding that explains it, and its error."""
    observed = evidence.observed
    if observed.control and observed.control.outcome == "probe-fault":
        symptoms = [each.sentence for each in islice(about_failures(observed), 1)]
        symptoms += [observed.ending.text] if observed.ending else []
        return "unsupported", probe_fault(observed.control), " ".join(symptoms)
    if mixed := mixed_versions(trial, observed):
        return "error", mixed, mixed.sentence
    if not observed.ending:
        reason = failures.fallback(trial, observed.facts)
        return "unsupported" if reason else None, None, reason or observed.expected_error
    verdict, explanation = failures.verdict_for(trial, observed, observed.ending)
    if verdict in ("crash", "timeout", "error") and stack_overflowed(evidence):
        verdict, explanation = "crash", finding("stack-overflow", _STACK_OVERFLOW)
    return verdict, explanation, observed.ending.text


def _is_expected(trial: Trial, verdict: Verdict, evidence: Evidence, assessments: Sequence[Assessment]) -> bool:
    expect = trial.expect
    if verdict == "leak" and expect.at_most:
        return all(each.is_accepted for each in assessments if each.state == "grows")
    if verdict != expect.verdict or (evidence.exceeded and verdict != "over-budget"):
        return verdict == "clean"
    return verdict != "leak" or not expect.leaks or same_leak(expect.leaks, evidence) >= evidence.leaks.keys()
