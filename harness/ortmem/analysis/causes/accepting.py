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

_RATE_TOLERANCE = 0.1
"""The share of its rate by which a cause can differ between the traced steps and the measured steps."""


def without_accepted(evidence: Evidence, causes: Sequence[Cause]) -> tuple[Evidence, list[Cause]]:
    """Return the evidence without the accepted causes, and the causes that are accepted or whose meter still leaks."""
    by_meter = grouped(causes, lambda cause: cause.meter)
    touched = {meter: some for meter, some in by_meter.items() if any(cause.accepted for cause in some)}
    found = evidence.trends | {meter: _remaining_trend(evidence, meter, some) for meter, some in touched.items()}
    level = {meter for meter in touched if found[meter].kind != "steady"}
    for meter in level:
        if (count := METERS[meter].count_of) in found and count not in by_meter:
            found[count] = Trend("flat")
    for meter in found.keys() - by_meter.keys():  # Meters that are not judged only mirror the accepted growth.
        if found[meter].kind == "steady" and level and meter not in evidence.rules.judged:
            found[meter] = Trend("flat")
    account = evidence.account
    if UNEXPLAINED in level:
        account = replace(account, remainders=[_levelled(each) for each in account.remainders])
    left = [cause for cause in causes if cause.accepted or cause.meter not in level]
    return replace(evidence, trends=found, account=account), left


def _remaining_trend(evidence: Evidence, meter: str, causes: Sequence[Cause]) -> Trend:
    trend, trace = evidence.trends[meter], evidence.observed.trace
    hidden = _RATE_TOLERANCE * sum(cause.rate for cause in causes if cause.accepted)
    rest = _remaining_in_samples(evidence, meter, causes)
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


def _remaining_in_samples(evidence: Evidence, meter: str, causes: Sequence[Cause]) -> Trend | None:
    """Classify a meter's samples after subtracting its accepted causes.

    This finds a leak that is too rare to have been traced, or unclear growth in another realm.
    """
    if meter == UNEXPLAINED or any(place.memory or not place.source for place in evidence.trends[meter].places):
        return None
    by_source = grouped((cause for cause in causes if cause.accepted), lambda cause: str(cause.source))
    totals = {source: sum(cause.rate for cause in some) for source, some in by_source.items()}
    rates = {source: {meter: (1 + _RATE_TOLERANCE) * rate} for source, rate in totals.items()}
    heaps = [each for each in evidence.observed.heaps if each.source not in rates]
    samples = lessened(evidence.observed.samples, rates)
    # In a heap with an accepted cause, the causes already cover every owner, and the rest is V8's code. So skip that
    # heap.
    if meter == JS_HEAP:
        samples = [each.replace(values={n: v for n, v in each.values.items() if n not in rates}) for each in samples]
    return trends(samples, evidence.rules, heaps, [meter]).get(meter)


def _levelled(remainder: Remainder) -> Remainder:
    growth = Growth("flat", hides=_RATE_TOLERANCE * remainder.growth.rate)
    return replace(remainder, growth=growth) if remainder.is_leak else remainder
