"""Turns each source of evidence into an assessment, and decides the verdict from the assessments alone."""

from collections.abc import Iterable, Iterator, Sequence

from ortmem.analysis.growth.classifier import REST
from ortmem.analysis.growth.trends import Trend
from ortmem.analysis.verdict.account import FOOTPRINT_FLOOR
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.analysis.verdict.work import Work
from ortmem.schema.app_trial import StepLog
from ortmem.schema.meter import PROCESS_RSS, RENDERER_RSS, UNEXPLAINED
from ortmem.schema.meters import METERS
from ortmem.schema.owners import NO_SNAPSHOTS
from ortmem.schema.record import STEPS, Assessment, Reason
from ortmem.schema.trial import Verdict

_RESIDENT_METERS = (RENDERER_RSS, PROCESS_RSS)


def assess(evidence: Evidence) -> list[Assessment]:
    """The steps, each meter that is judged or has a budget, and the memory outside the meters."""
    found = [_of_the_steps(evidence), *_of_the_meters(evidence)]
    found += _outside_the_meters(evidence) if UNEXPLAINED not in evidence.blind else ()
    accepted = _accepted(evidence)
    return [each.replace(is_accepted=each.subject in accepted) for each in found]


def decide(assessments: Sequence[Assessment], *, ending: Verdict | None = None, is_over_budget: bool) -> Verdict:
    """Return the verdict of the first row that matches.

    `ending` is the verdict of a trial that ended early, and wins.
    """
    states = {each.state for each in assessments if not each.is_accepted}
    rows: list[tuple[bool, Verdict]] = [
        (is_over_budget, "over-budget"),
        ("grows" in states, "leak"),
        ("failed" in states, "error"),
        ("unknown" in states, "inconclusive"),
        (any(each.state == "grows" for each in assessments), "leak"),  # only accepted leaks are left
    ]
    return ending or next((verdict for matches, verdict in rows if matches), "clean")


def growing_process(evidence: Evidence) -> tuple[str, Trend] | None:
    """Where no allocator can be read, find a process whose resident memory grows far more than the meters explain."""
    if evidence.account.remainders or not evidence.rules.strict:
        return None
    explained = sum(trend.rate for meter, trend in evidence.trends.items() if METERS[meter].lies_in)
    for meter in filter(evidence.grows, _RESIDENT_METERS):
        trend = evidence.trends[meter]
        if trend.rate > 2 * explained + FOOTPRINT_FLOOR and trend.rise > REST * FOOTPRINT_FLOOR:
            return meter, trend
    return None


def same_leak(known: Iterable[str], evidence: Evidence) -> set[str]:
    """Extend some meters with the meters that see the same leak, such as the count of its blocks."""
    covered = set(known)
    for _ in range(3):  # no chain of related meters is longer
        leaking = covered & evidence.leaks.keys()
        covered |= {name for name, meter in METERS.items() if meter.count_of in covered or leaking & {*meter.part_of}}
    return covered


def _of_the_steps(evidence: Evidence) -> Assessment:
    observed, rules = evidence.observed, evidence.rules
    log = observed.step_log or StepLog()
    if log.failures:
        return Assessment(subject=STEPS, state="failed", reason="incident")
    if shortfall := Work(log, rules.warmup, rules.is_watched).shortfall:
        return _unknown(STEPS, shortfall)
    if log.counts_models is False:  # model runs could not be counted, so all of them may have failed
        return _unknown(STEPS, "unreadable")
    is_long_enough = not rules.fixed_steps and observed.steps_done - rules.warmup >= REST
    if observed.cut_short and not (observed.cut_short == "time-limit" and is_long_enough):
        return _unknown(STEPS, observed.cut_short)
    if observed.steps_done <= rules.warmup or not evidence.trends:
        return _unknown(STEPS, "warm-up-only")
    return Assessment(subject=STEPS, state="level")


def _of_the_meters(evidence: Evidence) -> Iterator[Assessment]:
    leaks, blind = evidence.leaks, evidence.blind
    judged = [meter for meter in evidence.rules.judged if meter in evidence.trends and meter != UNEXPLAINED]
    for meter in dict.fromkeys([*(meter for meter in leaks if meter != UNEXPLAINED), *blind, *judged]):
        trend = evidence.trends.get(meter)
        if meter in leaks:
            yield Assessment(subject=meter, state="grows")
        elif meter in blind or trend is None:
            yield _unknown(meter, "unreadable")
        elif trend.kind == "unclear":
            yield _unknown(meter, "too-short" if trend.too_short else "unclear")
        elif _needs_snapshots(meter, trend, evidence):
            yield _unknown(meter, "unclear")
        else:
            yield Assessment(subject=meter, state="level", floor=max(evidence.rules.floor(meter) or 0, trend.hides))


def _needs_snapshots(meter: str, trend: Trend, evidence: Evidence) -> bool:
    """Whether a heap gained more than its floor in a trial without snapshots, where that may be code or a leak."""
    has_gained = trend.hides > (evidence.rules.floor(meter) or 0)
    return METERS[meter].holds_code and has_gained and NO_SNAPSHOTS in evidence.observed.facts


def _outside_the_meters(evidence: Evidence) -> Iterator[Assessment]:
    account, rules = evidence.account, evidence.rules
    if UNEXPLAINED not in rules.judged or UNEXPLAINED in rules.unreadable:
        yield from [_unknown(UNEXPLAINED, "unattributed")] if growing_process(evidence) else ()
    elif UNEXPLAINED in evidence.leaks:
        yield Assessment(subject=UNEXPLAINED, state="grows")
    elif not account.remainders:
        yield _unknown(UNEXPLAINED, "too-short")
    elif growing := [*account.leaks, *account.unknowns]:  # the compiler finishes, so more steps can tell
        yield _unknown(UNEXPLAINED, "unclear" if growing[0].doubt in (None, "compiler") else "unattributed")
    else:
        yield Assessment(subject=UNEXPLAINED, state="level", floor=account.floor(of_footprints=True))


def _accepted(evidence: Evidence) -> set[str]:
    """The meters whose growth, or unclear result, belongs to a leak that the user allows."""
    allowed, leaks = evidence.rules.allowed, evidence.leaks
    if not leaks:
        return set()
    covered = same_leak(allowed, evidence) - evidence.blind.keys()
    within = {meter for meter in covered if leaks.get(meter, 0) <= allowed.get(meter, leaks.get(meter, 0))}
    has_allowed_pile = any(METERS[meter].has_unknown_size for meter in within & leaks.keys())
    return within | ({UNEXPLAINED} if has_allowed_pile else set())


def _unknown(subject: str, reason: Reason) -> Assessment:
    return Assessment(subject=subject, state="unknown", reason=reason)
