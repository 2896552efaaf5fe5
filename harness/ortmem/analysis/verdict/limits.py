"""How long a leak can go on."""

from collections.abc import Iterator
from dataclasses import dataclass

from ortmem.analysis.verdict.evidence import Evidence
from ortmem.schema.meter import WASM_HOLES, WASM_LIVE, WASM_OPAQUE, WASM_STACK
from ortmem.schema.meters import METERS, STACK_SIZE, format_value


@dataclass(frozen=True)
class LimitAhead:
    meter: str
    steps: int
    event: str


def stack_overflowed(evidence: Evidence) -> bool:
    """Whether a leak had used up the wasm stack by the last step.

    An overflow does not trap, but overwrites static data.
    """
    if WASM_STACK not in evidence.leaks or not _is_orts_stack(evidence):
        return False
    since = evidence.observed.steps_done - int(evidence.window.steps[-1])
    return bool(evidence.window[WASM_STACK][-1] + evidence.leaks[WASM_STACK] * since >= STACK_SIZE)


def _is_orts_stack(evidence: Evidence) -> bool:
    memories = map(evidence.memory_at, evidence.trends[WASM_STACK].places)
    return all(memory is None or memory.belongs_to_ort for memory in memories)


def nearest_limit(evidence: Evidence) -> LimitAhead | None:
    found = []
    for meter, rate in evidence.leaks.items():
        if meter == WASM_STACK and not _is_orts_stack(evidence):  # only the size of ort's stack is known
            continue
        if limit := METERS[meter].limit:
            found.append(_ahead(meter, limit.size - evidence.peak[meter], rate, limit.event, limit.size))
        elif meter in (WASM_LIVE, WASM_OPAQUE):
            found += _of_memories(evidence, meter)
    return min(found, key=lambda limit: limit.steps, default=None)


def _of_memories(evidence: Evidence, meter: str) -> Iterator[LimitAhead]:
    """Each growing memory has its own limit. Short-lived memories are skipped, since each starts afresh."""
    holes = evidence.trends.get(WASM_HOLES)
    for place, growth in evidence.trends[meter].places.items():
        memory = evidence.memory_at(place)
        limit = memory.limit if memory else evidence.observed.wasm_max
        if place.source is None or not limit:
            continue
        values = memory.values if memory else evidence.final
        rate, used = growth.rate, values.get(meter, 0)
        if holes and place in holes.places:
            # Holes that grow with the leak use the memory up as well.
            rate, used = rate + holes.places[place].rate, used + values.get(WASM_HOLES, 0)
        yield _ahead(meter, limit - used, rate, "linear memory reaches its {size} limit", limit)


def _ahead(meter: str, room: float, rate: float, event: str, size: int) -> LimitAhead:
    return LimitAhead(meter, max(0, int(room / rate)), event.format(size=format_value(meter, size)))
