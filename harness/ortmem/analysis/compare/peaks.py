"""Peaks that moved by more than their noise."""

from collections.abc import Iterator, Sequence
from statistics import median
from typing import NamedTuple

from ortmem.analysis import frames
from ortmem.analysis.compare.comparison import Difference, Levels, Pair
from ortmem.analysis.verdict.account import COMPILER, RENDERER
from ortmem.schema.meter import PROCESS_RSS, RENDERER_RSS, WASM_LIVE
from ortmem.schema.meters import METERS, PEAK_SUFFIX, format_value, meter_names, process_meter
from ortmem.schema.record import PROCESS, STEP, Record, Sample
from ortmem.util.units import KIB, MIB

_COMPARED = meter_names(lambda meter: not meter.counts and not meter.is_derived and meter.lies_in)
_SHARE = 0.15
"""The share by which a peak must move to count."""
_LEAST = 64 * KIB
"""A smaller move does not matter to a tab, whatever share of the peak it is."""
_CODE_SHARE = 0.25
"""The share for a meter that includes compiled code, which varies from run to run."""
_LEAST_WITH_CODE = MIB
"""The least move of such a meter, since the browser compiles in bursts."""
_PROCESS_SHARE = 0.5
"""The share for a whole process, which is the noisiest meter."""
_LEAST_OF_A_PROCESS = 64 * MIB
"""The least move of a process, whose allocators keep or return tens of MiB as they please."""
_UNSAMPLED_STEPS = 16
"""The most steps between two garbage collections. A leak grows unseen for that long."""


class _Peak(NamedTuple):
    size: int
    swing: float
    """By how much the ends of its steps differ from one another."""


def differences(pair: Pair) -> Iterator[Difference]:
    """Over the steps that both have taken. A leak that came, went or changed explains its own meter's peak."""
    steps = min(record.observed.steps_done for record in (pair.base, pair.head))
    before, after = (_within(record, steps) for record in (pair.base, pair.head))
    found = [
        difference
        for meter in _COMPARED
        if pair.can_compare_level(meter) and not any(meter in sample.failed for sample in (*before, *after))
        for difference in _of_a_meter(pair, meter, before, after, steps)
    ]
    yield from found
    if not found and not pair.base.result.leaks and not pair.head.result.leaks and not pair.browsers:
        yield from _of_the_process(pair, before, after)


def levels(pair: Pair) -> Iterator[Levels]:
    steps = min(record.observed.steps_done for record in (pair.base, pair.head))
    sides = [_within(record, steps) for record in (pair.base, pair.head)]
    for meter in (*_COMPARED, RENDERER_RSS, PROCESS_RSS):
        before, after = (_level_and_peak(samples, meter) for samples in sides)
        if before and after and pair.can_compare_level(meter) and (before[1] or after[1]):
            figures = {"before": before[0], "after": after[0], "peak_before": before[1], "peak_after": after[1]}
            yield Levels(trial=pair.head.id, title=pair.head_title, meter=meter, **figures)


def _level_and_peak(samples: Sequence[Sample], meter: str) -> tuple[int, int] | None:
    ends = [frames.total(sample) for sample in samples if sample.phase == STEP]
    values = [end[meter] for end in ends if meter in end]
    is_whole = values and not any(meter in sample.failed for sample in samples)
    return (values[-1], _peak(samples, meter, None, 0).size) if is_whole else None


def _of_a_meter(
    pair: Pair, meter: str, before: Sequence[Sample], after: Sequence[Sample], steps: int
) -> Iterator[Difference]:
    leaking = METERS[meter].grows_with or meter
    rates = [record.result.leaks.get(leaking, 0) for record in (pair.base, pair.head)]
    # Linear memory grows by up to twice what leaks in it, with the holes between.
    leaked = 2 * abs(rates[1] - rates[0]) * steps + (
        max(rates) * _UNSAMPLED_STEPS if METERS[meter].needs_collection else 0
    )
    share, least = (_CODE_SHARE, _LEAST_WITH_CODE) if METERS[meter].holds_code else (_SHARE, _LEAST)

    def moved(source: str | None) -> tuple[_Peak, _Peak, int]:
        then, now = (_peak(samples, meter, source, rate) for samples, rate in zip((before, after), rates, strict=True))
        noise = max(least, share * min(then.size, now.size), 2 * max(then.swing, now.swing)) + leaked
        return then, now, now.size - then.size if abs(now.size - then.size) > noise else 0

    then, now, change = moved(None)
    lasting = dict.fromkeys(
        source for samples in (after, before) for sample in samples[-1:] for source in sample.values
    )
    by_realm = {source: moved(source) for source in lasting}
    # Memory that has only gone from one realm to another is no change.
    agreeing = {
        source: each
        for source, each in by_realm.items()
        if 0 < each[2] / 2 <= now.size - then.size or 0 > each[2] / 2 >= now.size - then.size
    }
    if change and not agreeing:
        agreeing = {_largest_mover(before, after, meter): (then, now, change)}
    for source, (then, now, change) in agreeing.items():
        text = (
            f"The peak of {METERS[meter].title} {'rose' if change > 0 else 'fell'} from "
            f"{format_value(meter, then.size)} to {format_value(meter, now.size)}{pair.place(source)}."
        )
        yield pair.difference(
            "regression" if change > 0 else "level", text, meter, source=source, severity=max(0, change)
        )


def _of_the_process(pair: Pair, before: Sequence[Sample], after: Sequence[Sample]) -> Iterator[Difference]:
    """A change that only the process shows. Its peak is often V8's compiler, so this compares its lowest level."""
    meter = process_meter(pair.head.trial.host)
    levels = [
        [size for each in samples if each.phase == STEP and (size := each.values.get(PROCESS, {}).get(meter))]
        for samples in (before, after)
    ]
    if not all(levels):
        return
    then, now = map(min, levels)
    compiling = max(each.allocators.get(RENDERER, {}).get(COMPILER, 0) for each in (*before, *after))
    if abs(now - then) > max(_LEAST_OF_A_PROCESS, _PROCESS_SHARE * min(then, now)) + 2 * compiling:
        text = (
            f"The level of {METERS[meter].title} {'rose' if now > then else 'fell'} from "
            f"{format_value(meter, then)} to {format_value(meter, now)}, and no other meter explains it."
        )
        yield pair.difference(
            "regression" if now > then else "level", text, meter, source=PROCESS, severity=max(0, now - then)
        )


def _within(record: Record, steps: int) -> list[Sample]:
    return [sample for sample in record.observed.samples if sample.step < steps and not sample.is_traced]


def _peak(samples: Sequence[Sample], meter: str, source: str | None, rate: float) -> _Peak:
    read = [(each, each.values.get(source, {}) if source else frames.total(each)) for each in samples]
    # The peak of live wasm memory between samples is only a bound, so it is left to that of linear memory.
    names = (meter,) if meter == WASM_LIVE else (meter, meter + PEAK_SUFFIX)
    size = max((values.get(name, 0) for _, values in read for name in names), default=0)
    ends = [values[meter] - rate * each.step for each, values in read if each.phase == STEP and meter in values]
    ends = ends[len(ends) // 3 :]
    return _Peak(size, max(ends) - median(ends) if ends and not rate else 0)


def _largest_mover(before: Sequence[Sample], after: Sequence[Sample], meter: str) -> str:
    sources = {source for sample in (*before, *after) for source in sample.values}
    return max(
        sorted(sources), key=lambda each: abs(_peak(after, meter, each, 0).size - _peak(before, meter, each, 0).size)
    )
