"""What tells a bad build from a good one, and which side of that a third build is on."""

import math
import re
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import Literal

from ortmem.analysis import frames
from ortmem.analysis.verdict import failures
from ortmem.analysis.verdict.assessments import assess
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema.meter import WASM_LIVE
from ortmem.schema.meters import METERS, format_value, largest_first, meter_names
from ortmem.schema.record import STEPS, Record
from ortmem.util.units import format_size

LIMIT = "wasm_max"
"""Not a meter, but a level that can be followed like one."""
LEVELS = (LIMIT, *METERS)

_NOISY = meter_names(lambda meter: meter.is_noisy)
_NOISY_SHARE = 0.1
_ANOTHER_LEAK = 8
"""A leak this many times smaller than the bad build's is a different one."""

Side = Literal["good", "bad"]
Tries = Sequence[Record]
"""One build's measurements; more than one where they are noisy."""


@dataclass(frozen=True)
class Leak:
    meter: str
    threshold: float

    @property
    def name(self) -> str:
        return f"a leak of {self.meter}"

    def side(self, record: Record) -> Side | None:
        rate = leak_rate(record, self.meter)
        return None if rate is None else "bad" if rate >= self.threshold else "good"

    def figure(self, tries: Tries) -> str:
        rates = [rate for record in tries if (rate := leak_rate(record, self.meter)) is not None]
        if rates and median(rates):
            return f"leaks {format_value(self.meter, median(rates))} of {METERS[self.meter].title} per step"
        verdict = typical(tries).result.verdict
        return f"no leak of {METERS[self.meter].title}" if rates and verdict != "clean" else verdict


@dataclass(frozen=True)
class Level:
    meter: str
    threshold: float
    bad_above: bool = True
    at_rest: bool = False
    """It is about what a trial holds after its last step, and not about its peak."""

    @property
    def _when(self) -> str:
        return " at rest" if self.at_rest else ""

    @property
    def name(self) -> str:
        side = "above" if self.bad_above else "below"
        return f"{self.meter}{self._when} {side} {format_level(self.meter, self.threshold)}"

    def side(self, record: Record) -> Side | None:
        value = level(record, self.meter, at_rest=self.at_rest)
        reached = 0 if self.at_rest else record.result.peak.get(self.meter, 0)
        if record.result.verdict in ("over-budget", "out-of-memory") and reached > self.threshold:
            value = reached  # a trial that was cut short would only have gone higher
        return None if value is None else "bad" if (value > self.threshold) == self.bad_above else "good"

    def figure(self, tries: Tries) -> str:
        values = self.values(tries)
        if not values:
            return typical(tries).result.verdict
        return f"{level_title(self.meter)} {format_level(self.meter, median(values))}{self._when}"

    def values(self, tries: Tries) -> list[int]:
        return [value for record in tries if (value := level(record, self.meter, at_rest=self.at_rest)) is not None]

    def doubt(self, builds: Sequence[Tries]) -> str | None:
        levels = {tries[0].build.version: values for tries in builds if (values := self.values(tries))}
        scatter = max((max(values) - min(values) for values in levels.values()), default=0)
        near = [version for version, values in levels.items() if abs(median(values) - self.threshold) < scatter]
        if not near:
            return None
        return (
            f"This pair is uncertain: trials of one build differ by up to {format_level(self.meter, scatter)}, which "
            f"could put {', '.join(near)} on the other side. Sweep the range a few times, or follow a steadier meter."
        )


@dataclass(frozen=True)
class Death:
    verdict: str
    signature: str | None = None
    """For an error, its text without what varies between builds."""
    is_shaky: bool = False

    @property
    def name(self) -> str:
        return f"the verdict {self.verdict}"

    def side(self, record: Record) -> Side | None:
        if ran_through(record):
            return "good"
        return "bad" if (record.result.verdict, _signature(record)) == (self.verdict, self.signature) else None

    def figure(self, tries: Tries) -> str:
        return typical(tries).result.verdict


Symptom = Leak | Level | Death
"""A way to tell bad from good. Its `side` of a trial is None if that does not show, as when it fails otherwise."""


def is_noisy(symptom: Symptom) -> bool:
    return symptom.is_shaky if isinstance(symptom, Death) else symptom.meter in _NOISY


def ran_through(record: Record) -> bool:
    """Whether a trial took all of its steps, on the provider that it was meant to, and they did their work."""
    return record.observed.ending is None and record.result.verdict != "unsupported" and not record.has_failed_steps


def is_usable(record: Record) -> bool:
    """Whether a trial says anything about its build, beyond that the build cannot be had or run."""
    ending = record.observed.ending
    if record.result.verdict == "error":
        return ending is not None and failures.is_ordinary(ending) and "session" in record.observed.facts
    return record.result.verdict not in ("unsupported", "inconclusive")


def is_shaky(record: Record) -> bool:
    return record.result.verdict in ("inconclusive", "timeout", "crash")


def typical(tries: Tries) -> Record:
    verdict = Counter(record.result.verdict for record in tries).most_common(1)[0][0]
    return next(record for record in tries if record.result.verdict == verdict)


def side_of(symptom: Symptom, tries: Tries) -> Side | None:
    side, count = Counter(map(symptom.side, tries)).most_common(1)[0]
    return side if count > len(tries) / 2 else None


def level(record: Record, meter: str, *, at_rest: bool = False) -> int | None:
    """A meter's peak or last value, if the trial went as far as it was meant to."""
    result = record.result
    if meter == LIMIT:
        return result.wasm_max if result.verdict not in ("unsupported", "error") else None
    whole = (ran_through(record) or result.expected) and meter not in result.unmeasured
    if not whole:
        return None
    return result.final.get(meter) if at_rest else comparable_peak(record, meter)


def comparable_peak(record: Record, meter: str) -> int | None:
    return frames.live_between_calls(record.observed.samples) if meter == WASM_LIVE else record.result.peak.get(meter)


def leak_rate(record: Record, meter: str) -> float | None:
    """A meter's leak per step: 0 if it is known to have none, None if that is not known."""
    if record.observed.ending or record.result.verdict == "unsupported":
        return None
    if meter in record.result.leaks or record.result.verdict == "clean":
        return record.result.leaks.get(meter, 0)
    evidence = Evidence.for_trial(record.trial, record.observed)
    doubtful = {each.subject for each in assess(evidence) if each.state in ("unknown", "failed")}
    if record.result.leaks and record.observed.cut_short == "memory-limit" and not record.has_failed_steps:
        doubtful.discard(STEPS)  # its other leaks ended it, after steps enough to show any that is as steady
    return None if meter in evidence.failed or doubtful & {meter, STEPS} else 0


def steps_to_show(record: Record, meter: str) -> int:
    """The measured steps in which its leak had gained three times. A trial with fewer could miss that leak."""
    trend = Evidence.for_trial(record.trial, record.observed).trends.get(meter)
    return math.ceil(trend.shown_in) if trend and trend.kind == "steady" else 0


def level_title(meter: str) -> str:
    return "the limit of linear memory" if meter == LIMIT else METERS[meter].title


def format_level(meter: str, value: float) -> str:
    return format_size(value) if meter == LIMIT else format_value(meter, value)


def distinguish(good: Tries, bad: Tries, *, budgets_only: bool = False) -> Symptom | None:
    """The finding that `bad` has and `good` has not, if there is one."""
    before, after = typical(good), typical(bad)
    candidates: list[Symptom] = [Level(meter, limit) for meter, limit in after.trial.budgets.items()]
    if after.observed.ending and is_usable(after) and not budgets_only:
        candidates.append(Death(after.result.verdict, _signature(after), is_shaky(after)))
    leaks = {} if budgets_only else after.result.leaks
    for meter in largest_first(leaks):
        rate, known = leaks[meter], leak_rate(before, meter)
        is_sized = METERS[meter].count_of in leaks  # the same bytes in more pieces
        if known is not None and rate >= 2 * known and not is_sized:
            candidates.append(Leak(meter, max(math.sqrt(rate * known), rate / _ANOTHER_LEAK)))
    return next((each for each in candidates if (side_of(each, good), side_of(each, bad)) == ("good", "bad")), None)


def level_between(good: Tries, bad: Tries, meter: str) -> Level | None:
    """The midpoint of two builds' peaks, or else of their levels at rest, if those differ by more than noise."""
    for at_rest in (False, True):
        before, after = map(Level(meter, 0, at_rest=at_rest).values, (good, bad))
        if not before or not after:
            return None
        low, high = median(before), median(after)
        noise = METERS[meter].noise if meter in METERS else 0
        if meter in _NOISY:
            noise = max(noise, _NOISY_SHARE * max(low, high), max(before) - min(before), max(after) - min(after))
        if abs(high - low) > noise:
            return Level(meter, (low + high) / 2, high > low, at_rest)
    return None


def _signature(record: Record) -> str | None:
    if record.result.verdict != "error":
        return None
    return re.sub(r"\S*[/\\]\S*|\d+", "", record.result.error or "")[-60:]
