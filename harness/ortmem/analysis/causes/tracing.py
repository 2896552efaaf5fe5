"""Which leaks further steps can explain, and how many steps that takes."""

import math
from collections.abc import Collection, Mapping
from dataclasses import dataclass, field, replace
from typing import Self

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.causes.blame import Leak, find_leaks
from ortmem.analysis.causes.heap.census import Cleared
from ortmem.analysis.causes.split import UNTRACED, traced_meter
from ortmem.analysis.growth.classifier import REST
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.meter import BLOBS, JS_HEAP, QUEUED_MESSAGES, WASM_OPAQUE, WASM_STACK
from ortmem.schema.meters import IN_THE_WASM_HEAP, METERS, REALM_COUNTS
from ortmem.schema.owners import NO_SNAPSHOTS
from ortmem.schema.record import PAGE, STEP, Reading
from ortmem.schema.trial import Trial

_STEPS_BESIDE_THE_ACCEPTED = 32
"""With accepted leaks, trace up to this many steps: they hide a rare leak in the samples, so the trace must show it."""
_RECURRED = 0.5
"""The share of its rate that a leak must show in the traced steps. An uneven leak may fall short by this much."""
_HELD_BY_THE_BROWSER = (BLOBS, QUEUED_MESSAGES, *REALM_COUNTS)
_LEFT_BY_WASM_CALLS = (*IN_THE_WASM_HEAP, WASM_STACK)


@dataclass(frozen=True)
class TracePlan:
    leaks: list[Leak]
    heaps: set[str]
    memories: dict[str, list[int]]
    steps: int
    """The fewest steps in which every leak should recur."""
    most_steps: int
    period: int
    """The steps from one rise of the rarest leak to the next."""

    counted: list[str]
    """The sources in which growth of any size is looked for."""
    cleared: Mapping[str, Cleared] = field(default_factory=dict)

    @classmethod
    def for_trial(cls, trial: Trial, evidence: Evidence, *, is_early: bool = False) -> Self | None:
        """None if no line of the user's can be to blame."""
        is_built_in = "built_in" in evidence.observed.facts
        skipped = (*UNTRACED, *(("failures",) if is_built_in else ()))
        traced = [leak for leak in find_leaks(trial, evidence) if leak.reason not in skipped]
        # The heap of such a memory cannot be read, so no block can be traced to the call that allocated it.
        traced = [leak for leak in traced if (leak.meter, leak.reason) != (WASM_OPAQUE, "module")]
        if is_early:  # Who is to blame for blocks in ort's heap is known only from the scan after the last step.
            traced = [leak for leak in traced if leak.meter not in IN_THE_WASM_HEAP or leak.reason != "unknown"]
        counted = [] if is_early else _heaps_to_count(trial, evidence)
        if not traced and not counted:
            return None
        realms, done = [PAGE, *evidence.observed.sources], evidence.observed.steps_done
        heaps = set(counted)
        memories: dict[str, list[int]] = {}
        for leak in traced:
            source, memory = leak.place
            if leak.meter in _LEFT_BY_WASM_CALLS and leak.reason in ("module", "unknown") and source and memory:
                memories[source] = sorted({*memories.get(source, ()), memory})
            elif leak.reason != "failures" and traced_meter(leak, evidence) not in _HELD_BY_THE_BROWSER:
                heaps |= {source} if source and not METERS[leak.meter].is_derived else set(realms)
        if NO_SNAPSHOTS in evidence.observed.facts:
            heaps.clear()
        least = LEAST_GAINS
        if trial.expect.accepted:
            least = max(least, min(done, _STEPS_BESIDE_THE_ACCEPTED))
        most = max(least, 2 * done)
        period = max((_period(leak, evidence) for leak in traced), default=1)
        return cls(traced, heaps, memories, min(most, max(least, period)), most, period, counted)

    @property
    def sources(self) -> list[str]:
        """The realms that leak by themselves, the largest leak first."""
        leaks = [leak for leak in self.leaks if METERS[leak.meter].scope == "realm"]
        leaks.sort(key=lambda leak: (METERS[leak.meter].counts, -leak.rate))
        return list(dict.fromkeys(leak.place.source for leak in leaks if leak.place.source))

    def without_counting(self, sources: Collection[str]) -> Self:
        """Drop the snapshots of these realms if they were planned only to look for growth below the floor."""
        needed = {leak.place.source for leak in self.leaks if leak.meter not in _LEFT_BY_WASM_CALLS}
        spared = set() if None in needed else set(sources) - needed
        return replace(self, heaps=self.heaps - spared, counted=[each for each in self.counted if each not in spared])

    def has_recurred(self, before: Reading, now: Reading, steps: int) -> bool:
        """Whether every leak has shown again. The JavaScript heap is not checked, because tracing itself adds to it."""
        asked = [leak for leak in self.leaks if not (METERS[leak.meter].holds_code or METERS[leak.meter].is_derived)]
        return all(_value(now, leak) - _value(before, leak) >= _RECURRED * leak.rate * steps for leak in asked)


def _heaps_to_count(trial: Trial, evidence: Evidence) -> list[str]:
    """The heaps to search for small leaks: where a list of numbers grew, or where any owner grew if there is a leak."""
    observed, log = evidence.observed, evidence.observed.step_log
    is_judged = JS_HEAP in evidence.rules.judged and JS_HEAP in evidence.trends and not trial.expect.at_most
    is_short = observed.steps_done - trial.warmup < REST
    if not isinstance(trial, AppTrial) or not is_judged or is_short or observed.cut_short or (log and log.failures):
        return []
    return [
        heap.source
        for heap in observed.heaps
        if any(each.sizes[-1] > each.sizes[0] and (each.is_unlisted or evidence.leaks) for each in heap.owners)
    ]


def _period(leak: Leak, evidence: Evidence) -> int:
    """The steps in which a leak gains as much as one of its larger rises, or completes a wide swing."""
    samples = [each for each in evidence.observed.samples if each.phase == STEP and each.step >= evidence.rules.warmup]
    read = [each for each in samples if frames.is_collected(each) or not METERS[leak.meter].needs_collection]
    steps, changes = np.array([each.step for each in read]), np.diff([_value(each, leak) for each in read])
    falls = steps[1:][changes < -REST / 2 * leak.rate]
    if len(falls) > 1 and not METERS[leak.meter].holds_code:
        return int(np.diff(falls).max()) + 1
    # The larger rises of such a small leak are compiled code, so they say nothing about its period.
    if METERS[leak.meter].holds_code and leak.rate * REST < METERS[leak.meter].noise:
        return math.ceil(evidence.trends[leak.meter].shown_in / LEAST_GAINS)
    rises = changes - leak.rate * (np.diff(steps) - 1)
    return math.ceil(np.sort(rises)[-3:][0] / leak.rate - 0.1) if len(rises) and leak.rate else 0


def _value(reading: Reading, leak: Leak) -> int:
    source = leak.place.source
    return (reading.values.get(source, {}) if source else frames.total(reading)).get(leak.meter, 0)
