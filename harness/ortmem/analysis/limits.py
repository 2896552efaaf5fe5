"""How long a leak can go on."""

from dataclasses import dataclass

from ortmem.analysis.evidence import Evidence
from ortmem.schema.meters import METERS
from ortmem.schema.meters.meter import Limit
from ortmem.schema.meters.wasm import STACK_SIZE
from ortmem.util.units import format_size


@dataclass(frozen=True)
class LimitAhead:
    """A limit that a leak will reach."""

    steps: int
    event: str


def stack_overflowed(evidence: Evidence) -> bool:
    """Whether a leak had used up the wasm stack by the last step. Nothing traps: it overwrites static data."""
    if "wasm_stack" not in evidence.leaks:
        return False
    since = evidence.observed.steps_done - int(evidence.window.steps[-1])
    return bool(evidence.window["wasm_stack"][-1] + evidence.leaks["wasm_stack"] * since >= STACK_SIZE)


def nearest_limit(evidence: Evidence) -> LimitAhead | None:
    """The limit that the leaks reach first, if any of them has one."""
    wasm_max = evidence.observed.wasm_max
    leaks = evidence.leaks
    limits = {meter: limit for meter in leaks if (limit := METERS[meter].limit)}
    if wasm_max and "wasm_live" in leaks and "workers" not in leaks:  # each new worker brings a limit of its own
        limits["wasm_live"] = Limit(wasm_max, "linear memory reaches its {size} limit")
    found = []
    for meter, (size, event) in limits.items():
        rate, used = leaks[meter], evidence.peak[meter]
        holes = evidence.trends.get("wasm_holes")
        if meter == "wasm_live" and holes and holes.kind == "steady":
            # Holes that grow with the leak use the memory up as well.
            rate, used = rate + holes.rate, used + evidence.final.get("wasm_holes", 0)
        found.append(LimitAhead(max(0, int((size - used) / rate)), event.format(size=format_size(size))))
    return min(found, key=lambda limit: limit.steps, default=None)
