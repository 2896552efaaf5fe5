"""How long a leak can go on."""

from dataclasses import dataclass

from ortmem.analysis.evidence import Evidence
from ortmem.units import GIB, MIB, format_size

_WASM_STACK = 5 * MIB
"""What ort-web is linked with; a module does not say."""
_TAB = 4 * GIB
"""About what V8 gives a JavaScript heap, and a common size for a GPU's memory."""


@dataclass(frozen=True)
class Limit:
    """A limit that a leak will reach."""

    steps: int
    name: str


def stack_overflowed(evidence: Evidence) -> bool:
    """Whether a leak had used up the wasm stack by the last step. Nothing traps: it overwrites static data."""
    if "wasm_stack" not in evidence.leaks:
        return False
    since = evidence.observed.steps_done - int(evidence.window.index[-1])
    return bool(evidence.window["wasm_stack"].iloc[-1] + evidence.leaks["wasm_stack"] * since >= _WASM_STACK)


def nearest_limit(evidence: Evidence) -> Limit | None:
    """The limit that the leaks reach first, if any of them has one."""
    wasm_max = evidence.observed.wasm_max
    limits = {
        "wasm_stack": (_WASM_STACK, f"the {format_size(_WASM_STACK)} wasm stack overflows"),
        "js_heap": (_TAB, f"the JavaScript heap reaches V8's limit of about {format_size(_TAB)}"),
        "array_buffers": (_TAB, f"the ArrayBuffers take {format_size(_TAB)}"),
        "gpu_buffers": (_TAB, f"the buffers take {format_size(_TAB)} of the GPU"),
    }
    leaks = evidence.leaks
    if wasm_max and "workers" not in leaks:  # each new worker brings a limit of its own
        limits["wasm_live"] = (wasm_max, f"linear memory reaches its {format_size(wasm_max)} limit")
    found = []
    for meter, (size, name) in limits.items():
        if meter not in leaks:
            continue
        rate, used = leaks[meter], evidence.peak[meter]
        holes = evidence.trends.get("wasm_holes")
        if meter == "wasm_live" and holes and holes.kind == "steady":
            # Holes that grow with the leak use the memory up as well.
            rate, used = rate + holes.rate, used + evidence.final.get("wasm_holes", 0)
        found.append(Limit(max(0, int((size - used) / rate)), name))
    return min(found, key=lambda limit: limit.steps, default=None)
