"""Decides whether small growth of a JavaScript heap, under a KiB a step, is a separate leak."""

from collections.abc import Mapping

from ortmem.analysis.growth.classifier import Growth
from ortmem.analysis.growth.trends import Place, Trend, steady_at
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.causes import Trace
from ortmem.schema.meter import JS_HEAP
from ortmem.schema.meters import METERS


def small_leaks_of_their_own(found: Mapping[str, Trend], trace: Trace, rules: Rules) -> Trend:
    """Return the JavaScript heap's trend, without the small growth that only accompanies another meter's leak.

    Each leaked session or buffer comes with a few JavaScript objects, which belong to that other leak. Only the tracer
    can find a holder that is unrelated to them. The tracer is also the only way to count the members of a list of
    numbers, whose backing store grows too seldom to show in a short run.
    """
    trend, floor = found[JS_HEAP], rules.floor(JS_HEAP) or 0
    others = {meter for meter in rules.judged if meter in found and found[meter].kind == "steady"} - {JS_HEAP}
    other_leaks_rate = sum(found[meter].rate for meter in others if not METERS[meter].counts)
    min_rate = (
        min(floor, other_leaks_rate or floor) if others else 0
    )  # objects that accompany a leak are smaller than it
    places = {place: growth for place, growth in trend.places.items() if growth.rate >= min_rate}
    explained_groups = {retained.group for retained in trace.kept if retained.meter in others}
    for source in trace.counted_holders:
        own = [
            retained
            for retained in trace.kept
            if retained.source == source and retained.is_endless and retained.group not in explained_groups
        ]
        if own:
            rate = trace.pace * sum(retained.size for retained in own) / trace.steps
            places.setdefault(Place(source), Growth("steady", rate))
    if places:
        return steady_at(places, trend.rise)
    return Trend("flat", rise=trend.rise, hides=trend.rate) if trend.places else trend
