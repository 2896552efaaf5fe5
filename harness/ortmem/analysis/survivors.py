"""The blocks that a wasm leak left behind: their sizes, and the strings that recur in them."""

from collections import Counter
from collections.abc import Iterator

from ortmem.analysis.evidence import Evidence, tidy
from ortmem.record import Survivors
from ortmem.units import format_count, format_size

_SIZES_TOLD = 6
_STRINGS_TOLD = 5
_RECURRING = 0.75
"""Freed memory leaves stale strings in a few blocks. An owner's is there nearly every time that it leaks."""


def of(evidence: Evidence) -> Survivors | None:
    """None unless the wasm heap leaks, and lived through all measured steps to be compared."""
    leaks, heaps = evidence.leaks, evidence.observed.detail("survivors")
    steps = evidence.observed.steps_done - evidence.rules.warmup
    if not leaks.keys() & {"wasm_live", "wasm_blocks"} or steps <= 0:
        return None
    sizes: Counter[int] = Counter()
    strings: Counter[str] = Counter()
    for heap in heaps:
        sizes.update(dict(heap["sizes"]))
        strings.update(dict(heap["strings"]))
    if not sizes:
        return None
    least = _RECURRING * steps * min(1, leaks.get("wasm_blocks", 1))
    by_bytes = sorted(sizes.items(), key=lambda entry: -entry[0] * entry[1])
    return Survivors(
        sizes=[(size, tidy(count / steps)) for size, count in by_bytes],
        strings=[text for text, count in strings.most_common() if count >= least],
    )


def sentences(evidence: Evidence, *, can_profile: bool) -> Iterator[str]:
    """The largest sizes and the commonest strings."""
    if not (found := of(evidence)):
        return
    sizes = ", ".join(f"{format_count(count)} of {format_size(size)}" for size, count in found.sizes[:_SIZES_TOLD])
    smaller = ", and less of other sizes" * (len(found.sizes) > _SIZES_TOLD)
    quoted = ", ".join(f'"{text}"' for text in found.strings[:_STRINGS_TOLD])
    mention = f" They mention {quoted}." * bool(quoted)
    next_step = " `ortmem profile` gives their stacks." * can_profile
    yield f"The blocks that survive each step: {sizes}{smaller}.{mention}{next_step}"
