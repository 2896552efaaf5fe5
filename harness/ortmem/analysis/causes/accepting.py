"""Takes the accepted causes out of the evidence, so that any other growth is judged as if it were alone."""

from collections.abc import Sequence
from dataclasses import replace

from ortmem.analysis.growth.classifier import Growth
from ortmem.analysis.growth.trends import Trend, lessened, trends
from ortmem.analysis.verdict.account import Remainder
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema.causes import Cause
from ortmem.schema.meter import JS_HEAP, UNEXPLAINED
from ortmem.schema.meters import METERS
from ortmem.util.groups import grouped

_MISMATCH = 0.1
"""By so much of its rate, a cause can differ between the traced steps and the measured ones."""


def without_accepted(evidence: Evidence, causes: Sequence[Cause]) -> tuple[Evidence, list[Cause]]:
    """Also gives the causes that are left: the accepted ones, and those of what still leaks."""
    by_meter = grouped(causes, lambda cause: cause.meter)
    touched = {meter: some for meter, some in by_meter.items() if any(cause.accepted for cause in some)}
    found = evidence.trends | {meter: _rest(evidence, meter, some) for meter, some in touched.items()}
    level = {meter for meter in touched if found[meter].kind != "steady"}
    for meter in level:
        if (count := METERS[meter].count_of) in found and count not in by_meter:
            found[count] = Trend("flat")
    for meter in found.keys() - by_meter.keys():  # those that are not judged see the same growth
        if found[meter].kind == "steady" and level and meter not in evidence.rules.judged:
            found[meter] = Trend("flat")
    account = evidence.account
    if UNEXPLAINED in level:
        account = replace(account, remainders=[_levelled(each) for each in account.remainders])
    left = [cause for cause in causes if cause.accepted or cause.meter not in level]
    return replace(evidence, trends=found, account=account), left


def _rest(evidence: Evidence, meter: str, causes: Sequence[Cause]) -> Trend:
    trend, trace = evidence.trends[meter], evidence.observed.trace
    hidden = _MISMATCH * sum(cause.rate for cause in causes if cause.accepted)
    rest = _in_the_samples(evidence, meter, causes)
    others = [each for each in causes if not each.accepted]
    if rest or sum(each.rate for each in others if each.group is None) <= hidden:
        others = [each for each in others if each.group is not None]
    endless = {kept.group for kept in (trace.kept if trace else ()) if kept.is_endless}
    floor = evidence.rules.floor(meter) or 0
    if sum(each.rate for each in others) > floor or any(each.group in endless for each in others):
        places = {}
        for place, growth in trend.places.items():
            here = [each for each in causes if each.source == place.source]
            if rate := sum(each.rate for each in here if each in others):
                places[place] = replace(growth, rate=growth.rate * rate / sum(each.rate for each in here))
        return replace(trend, rate=sum(growth.rate for growth in places.values()), places=places)
    if rest and rest.kind in ("steady", "unclear"):
        return rest
    return Trend("flat", hides=hidden + (rest.hides if rest else 0))


def _in_the_samples(evidence: Evidence, meter: str, causes: Sequence[Cause]) -> Trend | None:
    """What is left of a meter's series: a leak too rare to have been traced, or doubt in another realm."""
    if meter == UNEXPLAINED or any(place.memory or not place.source for place in evidence.trends[meter].places):
        return None
    by_source = grouped((cause for cause in causes if cause.accepted), lambda cause: str(cause.source))
    totals = {source: sum(cause.rate for cause in some) for source, some in by_source.items()}
    rates = {source: {meter: (1 + _MISMATCH) * rate} for source, rate in totals.items()}
    heaps = [each for each in evidence.observed.heaps if each.source not in rates]
    samples = lessened(evidence.observed.samples, rates)
    if meter == JS_HEAP:  # the rest of such a heap's total is V8's code, and all its owners are in the causes
        samples = [each.replace(values={n: v for n, v in each.values.items() if n not in rates}) for each in samples]
    return trends(samples, evidence.rules, heaps, [meter]).get(meter)


def _levelled(remainder: Remainder) -> Remainder:
    growth = Growth("flat", hides=_MISMATCH * remainder.growth.rate)
    return replace(remainder, growth=growth) if remainder.is_leak else remainder
