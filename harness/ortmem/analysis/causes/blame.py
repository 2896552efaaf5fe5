"""Whose fault each leak is, as far as the evidence says."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np

from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.growth.trends import Place
from ortmem.analysis.verdict.evidence import Evidence, tidy
from ortmem.schema.meter import (
    FAILED_CALLS,
    GPU_BUFFERS,
    INPUT_BYTES,
    MALLOC_LIVE,
    ORT_GPU_BUFFERS,
    SESSIONS,
    UNDISPOSED_OUTPUTS,
    WASM_LIVE,
    WASM_MEMORIES,
    WASM_OPAQUE,
    WASM_STACK,
)
from ortmem.schema.meters import IN_THE_WASM_HEAP, METERS, REALM_COUNTS
from ortmem.schema.trial import Trial

APPLICATION = "application"
RUNTIME = "onnxruntime-web"
_MAJORITY_SHARE = 0.6
"""The share of the new bytes that one holder must have, to be named."""
_HOLDERS = {
    "global": "a global",
    "session": "a living session",
    "unreleased": "a session that was never released",
    "older": "an object that was there after warm-up",
    "nothing": "nothing inside wasm",
}

Reason = Literal["pile", "own", "module", "failures", "patterns", "inputs", "outputs", "runtime", "unknown"]
_OWNERS: dict[Reason, str] = {
    "pile": APPLICATION,
    "own": APPLICATION,
    "patterns": APPLICATION,
    "failures": RUNTIME,
    "runtime": RUNTIME,
}


@dataclass(frozen=True)
class Leak:
    meter: str
    place: Place
    rate: float
    count: float | None
    """How many more objects hold these bytes after each step, if a meter counts them and that count grows too."""
    reason: Reason = "unknown"
    holder: str | None = None
    """For wasm blocks: what points at most of them."""
    module: str | None = None

    @property
    def owner(self) -> str | None:
        return self.module if self.reason == "module" else _OWNERS.get(self.reason)

    @property
    def held_by(self) -> str | None:
        if self.holder == "global" and self.owner == RUNTIME:
            return "a global inside ort-web"
        return _HOLDERS.get(self.holder or "")


def find_leaks(trial: Trial, evidence: Evidence) -> list[Leak]:
    """List the leaks in the order of the meters.

    A growing count is merged into the leak of the bytes that it counts.
    """
    leaks = evidence.leaks
    found: list[Leak] = []
    for meter in leaks:
        counts = next((evidence.trends[name].places for name in leaks if METERS[name].count_of == meter), {})
        sized = evidence.trends[bytes_].places if (bytes_ := METERS[meter].count_of or "") in leaks else {}
        for place, growth in sorted(evidence.trends[meter].places.items(), key=lambda entry: -entry[1].rate):
            if place not in sized:
                leak = Leak(meter, place, tidy(growth.rate), tidy(counts[place].rate) if place in counts else None)
                found += (
                    _in_wasm(leak, trial, evidence)
                    if meter in (*IN_THE_WASM_HEAP, WASM_OPAQUE)
                    else [_outside_the_heap(leak, evidence)]
                )
    return found


def teardown_returns(leak: Leak, evidence: Evidence) -> bool | None:
    """Whether the teardown freed what a wasm leak had gained. None if it left the heap alone, or was not scanned."""
    before, left = (_scan(evidence, leak.place, name).get("held") for name in ("holders", "holders_after_teardown"))
    if not before or left is None:
        return None
    return sum(left.values()) < sum(before.values()) / 2


def _piles_up(evidence: Evidence, place: Place, *meters: str) -> bool:
    places = [each for meter in meters if evidence.grows(meter) for each in evidence.trends[meter].places]
    return any(None in (each.source, place.source) or each.source == place.source for each in places)


def _outside_the_heap(leak: Leak, evidence: Evidence) -> Leak:
    memory = evidence.memory_at(leak.place)
    if memory and not memory.belongs_to_ort:  # the stack of another module
        return replace(leak, reason="module", module=memory.module)
    return replace(leak, reason=_reason(leak, evidence))


def _reason(leak: Leak, evidence: Evidence) -> Reason:
    meter, facts = METERS[leak.meter], evidence.observed.facts
    is_built_in = "built_in" in facts
    if meter.pile_up or _piles_up(evidence, leak.place, SESSIONS, UNDISPOSED_OUTPUTS, WASM_MEMORIES):
        return "pile" if meter.pile_up or not meter.remedy else "own"
    if leak.meter == GPU_BUFFERS:
        if not evidence.grows(ORT_GPU_BUFFERS):
            return "own" if ORT_GPU_BUFFERS in evidence.trends else "unknown"
        # ort's buffer cache grows when the inputs do, but by much less than a whole input in each step.
        if "input_sizes" in facts and leak.rate < evidence.peak.get(INPUT_BYTES, 0) / 2:
            return "inputs"
        # Undisposed outputs are counted only in a workload, so in an application they may be the cause.
        return "outputs" if "bound_outputs" in facts and UNDISPOSED_OUTPUTS not in evidence.trends else "runtime"
    if leak.meter == WASM_STACK:
        return "runtime" if "session" in facts else "unknown"
    if leak.meter == MALLOC_LIVE or (is_built_in and not meter.is_derived):
        return "runtime"
    if any(map(evidence.grows, REALM_COUNTS)):
        return "own" if meter.remedy else "pile"
    return "own" if meter.remedy else "unknown"


def _in_wasm(leak: Leak, trial: Trial, evidence: Evidence) -> Iterator[Leak]:
    facts, memory = evidence.observed.facts, evidence.memory_at(leak.place)
    held = _scan(evidence, leak.place, "holders").get("held", {})
    holder = next((name for name, size in held.items() if size > _MAJORITY_SHARE * sum(held.values())), None)
    leak = replace(leak, holder=holder, module=memory.module if memory else None)
    if leak.place.source is None and any(map(evidence.grows, (WASM_MEMORIES, *REALM_COUNTS))):
        yield replace(leak, reason="pile")
    elif memory and not memory.belongs_to_ort:
        yield replace(leak, reason="module")
    elif _piles_up(evidence, leak.place, SESSIONS, UNDISPOSED_OUTPUTS):
        yield from _split_from_pile(leak, evidence)
    elif (evidence.grows(FAILED_CALLS) and holder in (None, "nothing")) or trial.expect.step_fails:
        yield replace(leak, reason="failures")
    elif holder == "session" and "input_sizes" in facts:
        yield replace(leak, reason="patterns" if "memory_patterns" in facts else "inputs")
    elif "bound_outputs" in facts and UNDISPOSED_OUTPUTS not in evidence.trends and holder != "global":
        yield replace(leak, reason="outputs")
    elif holder in ("global", "session", "older") or "built_in" in facts:
        yield replace(leak, reason="runtime")
    else:
        yield leak


def _split_from_pile(leak: Leak, evidence: Evidence) -> Iterator[Leak]:
    """Split a wasm leak in two: the sessions or outputs that the application piles up, and any other growth.

    The other growth is measured in the steps that leave no session or output behind.
    """
    window, piles = evidence.window, [meter for meter in (SESSIONS, UNDISPOSED_OUTPUTS) if evidence.grows(meter)]
    leaves_nothing = np.all([np.diff(window[meter]) == 0 for meter in piles], axis=0)
    size = blocks = 0.0
    if leak.meter == WASM_LIVE and leaves_nothing.sum() >= LEAST_GAINS:
        steps = np.diff(window.steps)[leaves_nothing]
        size, blocks = (float(np.median(np.diff(window[meter])[leaves_nothing] / steps)) for meter in IN_THE_WASM_HEAP)
    if not (blocks > 0 and 0 < size < leak.rate and len(evidence.trends[leak.meter].places) == 1):
        yield replace(leak, reason="pile")
        return
    rest = tidy(leak.count - blocks) if leak.count and leak.count > blocks else None
    yield replace(leak, reason="pile", rate=tidy(leak.rate - size), count=rest)
    reached = _scan(evidence, leak.place, "holders").get("reached_by_globals", 0)
    beside = replace(leak, rate=tidy(size), count=tidy(blocks), holder=None)
    is_global = reached >= _MAJORITY_SHARE * blocks * float(window.steps[-1] - window.steps[0])
    yield replace(beside, reason="runtime", holder="global") if is_global else beside


def _scan(evidence: Evidence, place: Place, detail: str) -> dict[str, Any]:
    """What `web/probe/holders.js` found in a wasm memory. Empty if that memory was not scanned."""
    return next((scan for scan in evidence.observed.detail(detail) if (scan["source"], scan["memory"]) == place), {})
