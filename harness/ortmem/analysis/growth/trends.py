"""The growth of every meter over a trial's measured steps, with each realm and each wasm memory judged apart."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.frames import Series
from ortmem.analysis.growth import owners
from ortmem.analysis.growth.classifier import TOO_SHORT, Growth, classify
from ortmem.analysis.growth.curve import DWARFS, LEAST_GAINS, Curve
from ortmem.analysis.verdict.rules import Rules
from ortmem.schema.meter import ARRAY_BUFFERS, JS_HEAP
from ortmem.schema.meters import METERS
from ortmem.schema.owners import HeapOwners
from ortmem.schema.record import STEP, Sample, restarted


class Place(NamedTuple):
    """A realm, or one wasm memory in a realm. A place with no source stands for several realms added up."""

    source: str | None = None
    memory: int | None = None


@dataclass(frozen=True)
class Trend(Growth):
    places: Mapping[Place, Growth] = field(default_factory=dict)
    """The places where the growth is steady."""


def steady_at(places: Mapping[Place, Growth], rise: float = 0) -> Trend:
    rate, shown_in = sum(each.rate for each in places.values()), min(each.shown_in for each in places.values())
    return Trend("steady", rate, rise, shown_in=shown_in, places=places)


def trends(
    samples: Sequence[Sample], rules: Rules, heaps: Sequence[HeapOwners] = (), meters: Sequence[str] = tuple(METERS)
) -> dict[str, Trend]:
    ends = [sample for sample in samples if sample.phase == STEP]
    followed = [meter for meter in meters if rules.floor(meter) is not None]
    workers = restarted_workers(ends, rules.warmup)
    if not workers:
        return _trends_of(ends, rules, heaps, followed)
    others = {source for end in ends for source in end.values}.difference(*workers)
    found = _trends_of([_with_only_sources(end, others) for end in ends], rules, heaps, followed)
    for lives in workers:
        for meter, trend in _of_the_longest_life(lives, ends, rules, heaps, followed).items():
            found[meter] = _combined(found[meter], trend) if meter in found else trend
    return found


def restarted_workers(ends: Sequence[Sample], warmup: int) -> list[list[str]]:
    """For each service worker that was restarted in the measured steps, the source names of its successive lives."""
    return restarted(source for end in ends if end.step >= warmup - 1 for source in end.values)


def longest_life(lives: Sequence[str], ends: Sequence[Sample], warmup: int) -> tuple[str, list[Sample]]:
    """Pick the life with the most garbage-collected samples. Return its source and its samples after start-up."""
    samples = {life: [end for end in ends if life in end.values] for life in lives}
    measured = {life: [end for end in own[1:] if end.step >= warmup - 1] for life, own in samples.items()}
    return max(measured.items(), key=lambda each: sum(map(frames.is_collected, each[1])))


def _of_the_longest_life(
    lives: Sequence[str], ends: Sequence[Sample], rules: Rules, heaps: Sequence[HeapOwners], meters: Sequence[str]
) -> dict[str, Trend]:
    """Classify a restarted service worker by its longest life, since each restart gives its memory back.

    A leak is reported at the last life, because only that life can still be traced.
    """
    life, own = longest_life(lives, ends, rules.warmup)
    if sum(map(frames.is_collected, own)) <= LEAST_GAINS:
        read = {meter for end in ends for source in lives for meter in end.values.get(source, ())}
        return {meter: Trend(**vars(TOO_SHORT)) for meter in meters if meter in read}
    found = _trends_of([_with_only_sources(end, {life}) for end in own], rules, heaps, meters)
    return {
        meter: replace(trend, places={Place(lives[-1], place.memory): each for place, each in trend.places.items()})
        for meter, trend in found.items()
    }


def _with_only_sources(sample: Sample, sources: Collection[str]) -> Sample:
    values = {source: read for source, read in sample.values.items() if source in sources}
    return sample.replace(values=values, memories=[each for each in sample.memories if each.source in sources])


def _combined(first: Trend, second: Trend) -> Trend:
    if places := {**first.places, **second.places}:
        return steady_at(places, first.rise + second.rise)
    worse = max(first, second, key=lambda each: (each.kind not in ("flat", "settled"), each.kind == "settled"))
    return replace(worse, hides=max(first.hides, second.hides))


def _trends_of(
    ends: Sequence[Sample], rules: Rules, heaps: Sequence[HeapOwners], meters: Sequence[str]
) -> dict[str, Trend]:
    every = _MeasuredSteps(ends, rules, heaps)
    collected = _MeasuredSteps([end for end in ends if frames.is_collected(end)], rules, heaps)
    found = {meter: (collected if METERS[meter].needs_collection else every).trend(meter) for meter in meters}
    return {meter: trend for meter, trend in found.items() if trend}


def lessened(samples: Sequence[Sample], rates: Mapping[str, Mapping[str, float]]) -> list[Sample]:
    """Subtract growth that must not be judged from the samples. `rates` are per step, by source and meter."""

    def less(sample: Sample) -> Sample:
        values = {
            source: {
                meter: value - round(rates.get(source, {}).get(meter, 0) * sample.step) for meter, value in read.items()
            }
            for source, read in sample.values.items()
        }
        return sample.replace(values=values)

    return [less(sample) if sample.phase == STEP else sample for sample in samples]


class _MeasuredSteps:
    """The samples that end the measured steps, starting with the sample that ends the warm-up."""

    def __init__(self, ends: Sequence[Sample], rules: Rules, heaps: Sequence[HeapOwners] = ()) -> None:
        measured = [end for end in ends if end.step >= rules.warmup - 1]
        # Steps of the warm-up can show that nothing grows, but not that something leaks.
        self._is_too_short = len(measured) <= LEAST_GAINS
        self._ends = ends[-LEAST_GAINS - 2 :] if self._is_too_short else measured
        self._rules, steps = rules, [end.step for end in self._ends]
        self._follows_snapshot = np.isin(steps[:-1], [step for heap in heaps for step in heap.steps])
        """For each interval between samples, whether it began with a heap snapshot, which makes it longer."""
        self._steps = self._steps_by_elapsed_time() if rules.is_watched and not self._follows_snapshot.all() else steps
        place = dict(zip(steps, self._steps, strict=True))
        self._heaps: dict[str | None, HeapOwners] = {
            each.source: each.replace(steps=[place[step] for step in each.steps])
            for each in heaps
            if len(each.steps) > 1 and place.keys() >= set(each.steps)
        }
        self._failed = {meter for end in self._ends for meter in end.failed}
        self._values: dict[str, dict[Place, dict[int, int]]] = {}
        for row, end in enumerate(self._ends):
            apart = {(memory.source, meter) for memory in end.memories for meter in memory.values}
            for memory in end.memories:
                for meter, value in memory.values.items():
                    self._put(meter, Place(memory.source, memory.number), row, value)
            for source, values in end.values.items():
                for meter, value in values.items():
                    if (source, meter) not in apart:
                        self._put(meter, Place(source), row, value)

    def trend(self, meter: str) -> Trend | None:
        if meter in self._failed or meter not in self._values:
            return None
        counts = self._parts(next((name for name, each in METERS.items() if each.count_of == meter), ""))
        parts = self._parts(meter)
        found = {place: self._classify(meter, place, series, counts.get(place)) for place, series in parts.items()}
        if self._is_too_short:
            is_flat = all(growth.kind == "flat" for growth in found.values())
            return (
                Trend("flat", hides=max(growth.hides for growth in found.values()))
                if is_flat
                else Trend(**vars(TOO_SHORT))
            )
        rise = sum(growth.rise for growth in found.values())
        steady = {place: growth for place, growth in found.items() if growth.kind == "steady"}
        undecided = [growth for growth in found.values() if growth.kind == "unclear"]
        has_owners = METERS[meter].holds_code and all(place.source in self._heaps for place in parts)
        if len(parts) > 1 and (undecided or not steady) and not has_owners:
            # Realms that take turns at the work show a regular pattern only in their sum.
            whole = self._classify(meter, Place(), np.sum(list(parts.values()), axis=0), None)
            missed = whole.rate - sum(growth.rate for growth in steady.values())
            if whole.kind == "steady" and DWARFS * missed > whole.rate:
                steady = {Place(): whole}
        if steady:
            return steady_at(steady, rise)
        if undecided:
            return Trend(**vars(max(undecided, key=lambda growth: growth.rise)))
        settled = [growth.rise for growth in found.values() if growth.kind == "settled"]
        hides, filled = max(each.hides for each in found.values()), max(each.shown_in for each in found.values())
        return Trend("settled" if settled else "flat", 0.0, max(settled, default=rise), hides=hides, shown_in=filled)

    def _steps_by_elapsed_time(self) -> list[int]:
        """Renumber the steps by elapsed time.

        A page that runs by itself keeps running during a checkpoint, so the next step counts as several.
        """
        steps, seconds = (np.diff([getattr(end, name) for end in self._ends]) for name in ("step", "time"))
        usual = seconds[~self._follows_snapshot].sum() / steps[~self._follows_snapshot].sum()
        lengths = np.where(self._follows_snapshot, np.maximum(steps, np.round(seconds / usual)), steps)
        return list(np.cumsum([self._ends[0].step, *lengths]).astype(int).tolist())

    def _put(self, meter: str, place: Place, row: int, value: int) -> None:
        self._values.setdefault(meter, {}).setdefault(place, {})[row] = value

    def _parts(self, meter: str) -> dict[Place, Series]:
        """Judges each long-lived realm separately, and adds up the short-lived ones if there are several."""
        places, last = self._values.get(meter, {}), len(self._ends) - 1
        short_lived = {place for place, rows in places.items() if 0 not in rows or last not in rows}
        parts: dict[Place, Series] = {}
        for place, rows in places.items():
            name = Place() if place in short_lived and len(short_lived) > 1 else place
            parts.setdefault(name, np.zeros(last + 1))[list(rows)] += list(rows.values())
        return parts

    def _classify(self, meter: str, place: Place, series: Series, counts: Series | None) -> Growth:
        count = None if counts is None else classify(counts, steps=self._steps).kind
        noise = METERS[meter].noise
        # Padding alone moves the bytes a little. If the count grows steadily too, even the smallest growth is real.
        floor = 0 if count == "steady" else self._rules.floor(meter) or 0
        growth = classify(series, steps=self._steps, floor=floor, noise=noise, count=count)
        if meter in (JS_HEAP, ARRAY_BUFFERS):
            growth = owners.of_a_heap(
                meter, growth, self._heaps.get(place.source), Curve(np.array(self._steps), series)
            )
        if count not in (None, "steady") and growth.kind == "steady" and growth.rise <= noise:
            return replace(growth, kind="unclear", rate=0.0)
        if growth.kind == "steady" and self._rules.is_watched and not METERS[meter].holds_code:
            return replace(growth, rate=self._undisturbed_rate(series) or growth.rate)
        return growth

    def _undisturbed_rate(self, series: Series) -> float:
        """Measure the rate without the intervals that had a snapshot, in which a page can miss its timers.

        Returns 0 if the gains are too rare to be measured that way.
        """
        is_plain = ~self._follows_snapshot
        changes, steps = np.diff(series)[is_plain], np.diff(self._steps)[is_plain]
        is_frequent = 2 * np.count_nonzero(changes > 0) > len(changes) and not (changes < 0).any()
        return float(changes.sum() / steps.sum()) if is_frequent else 0
