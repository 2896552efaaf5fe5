"""The blocks that a wasm leak left behind: their sizes, and the strings that recur in them."""

from collections import Counter
from collections.abc import Iterator

from ortmem.analysis.growth.trends import Place
from ortmem.analysis.verdict.evidence import Evidence, tidy
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meter import WASM_BLOCKS, WASM_LIVE
from ortmem.schema.meters import IN_THE_WASM_HEAP
from ortmem.schema.record import Survivors
from ortmem.util.units import format_size

_SIZES_TOLD = 6
_STRINGS_TOLD = 5
_RECURRING = 0.75
"""A string is reported if this share of the leaking steps left it behind. Rarer ones are leftovers in reused memory."""


def find_survivors(evidence: Evidence) -> Survivors | None:
    """None unless a wasm heap leaks and existed in all measured steps, so that its start and end can be compared."""
    leaks, heaps = evidence.leaks, evidence.observed.detail("survivors")
    steps = evidence.observed.steps_done - evidence.rules.warmup
    if not leaks.keys() & {WASM_LIVE, WASM_BLOCKS} or steps <= 0:
        return None
    sizes: Counter[int] = Counter()
    strings: Counter[str] = Counter()
    leaking = {place for meter in IN_THE_WASM_HEAP if meter in leaks for place in evidence.trends[meter].places}
    for heap in heaps:
        if Place(heap["source"], heap.get("memory")) not in leaking and Place() not in leaking:
            continue
        sizes.update(dict(heap["sizes"]))
        strings.update(dict(heap["strings"]))
    if not sizes:
        return None
    least = _RECURRING * steps * min(1, leaks.get(WASM_BLOCKS, 1))
    by_bytes = sorted(sizes.items(), key=lambda entry: -entry[0] * entry[1])
    return Survivors(
        sizes=[(size, tidy(count / steps)) for size, count in by_bytes],
        strings=[text for text, count in strings.most_common() if count >= least],
    )


def survivor_findings(evidence: Evidence, *, can_profile: bool) -> Iterator[Finding]:
    if found := find_survivors(evidence):
        sizes = [list(entry) for entry in found.sizes[:_SIZES_TOLD] if entry[1] >= 0.01]
        span = "many sizes"
        if sizes:
            span = " to ".join(map(format_size, sorted({min(sizes)[0], max(sizes)[0]}))) + " each"
        mostly = "mostly " if len(found.sizes) > _SIZES_TOLD else ""
        sentence = f"The leaked allocations {mostly}have {span}."
        if strings := found.strings[:_STRINGS_TOLD]:
            quoted = ", ".join(f'"{text}"' for text in strings)
            sentence += f" They contain the text {quoted}."
        follow_up = "profile" if can_profile else None
        yield finding(
            "survivors", sentence, sizes=sizes, strings=strings or None, can_profile=can_profile, follow_up=follow_up
        )
