"""Which leaks further steps can explain, and how many steps that takes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from ortmem.analysis import frames
from ortmem.analysis.causes.blame import Leak
from ortmem.analysis.causes.split import UNTRACED, traced_meter
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema.meter import BLOBS
from ortmem.schema.meters import IN_THE_WASM_HEAP, METERS, REALM_COUNTS
from ortmem.schema.record import PAGE, STEP, Reading

LEAST_TRACED_STEPS = 3
"""What is kept in each of so many is told from what the last step happens to hold."""
_RECURRED = 0.5
_HELD_BY_THE_BROWSER = (BLOBS, *REALM_COUNTS)


@dataclass(frozen=True)
class TracePlan:
    leaks: list[Leak]
    heaps: set[str]
    memories: dict[str, list[int]]
    steps: int
    """The least in which each leak should recur."""
    most_steps: int

    @classmethod
    def for_leaks(cls, leaks: Sequence[Leak], evidence: Evidence) -> Self | None:
        """None if no line of the user's can be to blame."""
        is_built_in = "built_in" in evidence.observed.facts
        skipped = (*UNTRACED, *(("failures",) if is_built_in else ()))
        traced = [leak for leak in leaks if leak.reason not in skipped]
        if not traced:
            return None
        realms = [PAGE, *evidence.observed.sources]
        heaps: set[str] = set()
        memories: dict[str, list[int]] = {}
        for leak in traced:
            source, memory = leak.place
            if leak.meter in IN_THE_WASM_HEAP and leak.reason in ("module", "unknown") and source and memory:
                memories.setdefault(source, []).append(memory)
            elif leak.reason != "failures" and traced_meter(leak, evidence) not in _HELD_BY_THE_BROWSER:
                heaps |= {source} if source and not METERS[leak.meter].is_derived else set(realms)
        most = max(LEAST_TRACED_STEPS, 2 * evidence.observed.steps_done)
        steps = max(_period(leak, evidence) for leak in traced)
        return cls(traced, heaps, memories, min(most, max(LEAST_TRACED_STEPS, steps)), most)

    def has_recurred(self, before: Reading, now: Reading, steps: int) -> bool:
        """Tracing itself adds to the JavaScript heap, so that one is not asked."""
        asked = [leak for leak in self.leaks if not (METERS[leak.meter].holds_code or METERS[leak.meter].is_derived)]
        return all(_value(now, leak) - _value(before, leak) >= _RECURRED * leak.rate * steps for leak in asked)


def _period(leak: Leak, evidence: Evidence) -> int:
    """The steps that it takes to gain as much as one of its larger rises."""
    samples = [each for each in evidence.observed.samples if each.phase == STEP and each.step >= evidence.rules.warmup]
    read = [each for each in samples if frames.is_collected(each) or not METERS[leak.meter].needs_collection]
    rises = np.diff([_value(each, leak) for each in read]) - leak.rate * (np.diff([each.step for each in read]) - 1)
    return math.ceil(np.sort(rises)[-3:][0] / leak.rate - 0.1) if len(rises) and leak.rate else 0


def _value(reading: Reading, leak: Leak) -> int:
    source = leak.place.source
    return (reading.values.get(source, {}) if source else frames.total(reading)).get(leak.meter, 0)
