"""What the traced steps add to the trend of the JavaScript heap, whose samples have V8's code in them too."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from ortmem.analysis.growth.classifier import Growth
from ortmem.analysis.growth.trends import Place, Trend, trends
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.causes import Kept, Trace
from ortmem.schema.meter import JS_HEAP
from ortmem.schema.record import STEP, Sample

_NEARLY = 0.95
_ABOUT_AS_MUCH = 0.5
"""V8 also keeps tables for its code that it does not report as code."""


def javascript_heap(found: Mapping[str, Trend], trace: Trace, samples: Sequence[Sample], rules: Rules) -> Trend:
    """A holder that has grown throughout is a leak below the floor too, unless it is a part of another meter's."""
    trend, steady = found[JS_HEAP], {meter for meter, each in found.items() if each.kind == "steady"} - {JS_HEAP}
    if together := trend.places.get(Place()):
        heaps = {source for each in samples for source, read in each.values.items() if JS_HEAP in read}
        objects = [kept for kept in trace.kept if kept.meter == JS_HEAP]
        is_code = heaps <= {*trace.counted_holders} and _is_only_code(together, objects, trace, samples, rules)
        return Trend("flat", rise=trend.rise, hides=together.rate) if is_code else trend
    told, places = {kept.group for kept in trace.kept if kept.meter in steady}, dict(trend.places)
    hidden = trend.hides
    for source in {*trace.counted_holders, *(kept.source for kept in trace.kept)}:
        here = [kept for kept in trace.kept if (kept.source, kept.meter) == (source, JS_HEAP)]
        if growth := places.get(Place(source)):
            rate = _rate([kept for kept in here if kept.recurs(trace.steps)], trace)
            is_a_leak = rate > (rules.floor(JS_HEAP) or 0) or any(kept.is_endless for kept in here)
            if source in trace.counted_holders and _is_only_code(growth, here, trace, samples, rules):
                hidden = max(hidden, places.pop(Place(source)).rate)
            elif is_a_leak and rate < _NEARLY * growth.rate:
                rest = trends(
                    lessened(samples, {source: {JS_HEAP: rate + compiled_code(samples, rules)}}), rules, [JS_HEAP]
                )[JS_HEAP]
                places[Place(source)] = growth if Place(source) in rest.places else replace(growth, rate=rate)
        elif small := [kept for kept in here if kept.is_endless and kept.group not in told]:
            places |= {Place(source): Growth("steady", _rate(small, trace))} if source in trace.counted_holders else {}
    if places:
        return Trend("steady", sum(each.rate for each in places.values()), trend.rise, places=places)
    return Trend("flat", rise=trend.rise, hides=hidden) if trend.places else trend


def _is_only_code(growth: Growth, kept: Sequence[Kept], trace: Trace, samples: Sequence[Sample], rules: Rules) -> bool:
    """Whether the growth came while V8 compiled about as much, and the page's objects did not grow.

    Snapshots tell code by its kind, whereas the samples can only estimate it.
    """
    has_objects = _rate(kept, trace) > (rules.floor(JS_HEAP) or 0) or any(each.is_endless for each in kept)
    return not has_objects and compiled_code(samples, rules) >= _ABOUT_AS_MUCH * growth.rate


def compiled_code(samples: Sequence[Sample], rules: Rules) -> float:
    """What V8 compiled a step, in leaps too."""
    dumps = [each for each in samples if each.phase == STEP and each.allocators and each.step >= rules.warmup - 1]
    if len(dumps) < 2:
        return 0
    first, last = (sum(each.get("code", 0) for each in dump.allocators.values()) for dump in (dumps[0], dumps[-1]))
    return max(0, last - first) / (dumps[-1].step - dumps[0].step)


def lessened(samples: Sequence[Sample], rates: Mapping[str, Mapping[str, float]]) -> list[Sample]:
    """Takes off some growth that is not to be judged. `rates` are by source and meter."""

    def less(sample: Sample) -> Sample:
        values = {
            source: {
                meter: value - round(rates.get(source, {}).get(meter, 0) * sample.step) for meter, value in read.items()
            }
            for source, read in sample.values.items()
        }
        return sample.replace(values=values)

    return [less(sample) if sample.phase == STEP else sample for sample in samples]


def _rate(some: Sequence[Kept], trace: Trace) -> float:
    return trace.pace * sum(kept.size for kept in some) / trace.steps
