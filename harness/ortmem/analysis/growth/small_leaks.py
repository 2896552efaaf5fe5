"""Which growth of under a KiB a step in a JavaScript heap is a leak of its own."""

from collections.abc import Mapping

from ortmem.analysis.growth.classifier import Growth
from ortmem.analysis.growth.trends import Place, Trend, steady_at
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.causes import Trace
from ortmem.schema.meter import JS_HEAP
from ortmem.schema.meters import METERS


def small_leaks_of_their_own(found: Mapping[str, Trend], trace: Trace, rules: Rules) -> Trend:
    """Each leaked session or buffer has a few objects too, which are part of that meter's leak.

    Only the tracer can tell a holder that has nothing to do with them. It alone can also count the members of a list
    of numbers, whose room grows too seldom to show in a short run.
    """
    trend, floor = found[JS_HEAP], rules.floor(JS_HEAP) or 0
    others = {meter for meter in rules.judged if meter in found and found[meter].kind == "steady"} - {JS_HEAP}
    their_bytes = sum(found[meter].rate for meter in others if not METERS[meter].counts)
    least = min(floor, their_bytes or floor) if others else 0  # a part is smaller than its whole
    places = {place: growth for place, growth in trend.places.items() if growth.rate >= least}
    told = {kept.group for kept in trace.kept if kept.meter in others}
    for source in trace.counted_holders:
        own = [kept for kept in trace.kept if kept.source == source and kept.is_endless and kept.group not in told]
        if own:
            rate = trace.pace * sum(kept.size for kept in own) / trace.steps
            places.setdefault(Place(source), Growth("steady", rate))
    if places:
        return steady_at(places, trend.rise)
    return Trend("flat", rise=trend.rise, hides=trend.rate) if trend.places else trend
