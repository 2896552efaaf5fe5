"""The wasm memories whose heap cannot be walked, and which of them stand in the way of `clean`."""

import re
from dataclasses import dataclass

from ortmem.schema.meter import WASM_OPAQUE
from ortmem.schema.record import PAGE, STEP, Observed
from ortmem.schema.trial import UNREAD_HEAP

CONTENTS = "contents"
"""The detail that says how the content of each has changed since warm-up."""
_CONTENT_HASH = re.compile(r"[.-](?=[\w-]*[\dA-Z])[\w-]{8,}(?=\.\w+$)")


@dataclass(frozen=True)
class OpaqueMemory:
    source: str
    size: int
    module: str | None = None
    made_by: str | None = None
    size_before: int | None = None
    """After warm-up, if it was there."""
    changed: int | None = None
    newly_used: int | None = None
    """The bytes of its pages that have changed since, and of those that were all zeros then. None if not known."""

    @property
    def id(self) -> str:
        """For `--accept`. A rebuild does not change it."""
        return _CONTENT_HASH.sub("", self.module or self.made_by or "wasm") + UNREAD_HEAP

    @property
    def is_untouched(self) -> bool:
        """Then nothing can have been allocated in it."""
        return self.changed == 0 and self.size == self.size_before


def opaque_memories(observed: Observed, warmup: int) -> list[OpaqueMemory]:
    """Those that outlasted the steps. One that has gone has kept nothing."""
    ends = [sample for sample in observed.samples if sample.phase == STEP and sample.step >= warmup - 1]
    if not ends:
        return []
    before = {(each.source, each.number): each.values.get(WASM_OPAQUE) for each in ends[0].memories}
    contents = {(each["source"], each["memory"]): each for each in observed.detail(CONTENTS)}
    found = []
    for memory in (each for each in ends[-1].memories if WASM_OPAQUE in each.values):
        place = memory.source, memory.number
        content, size = contents.get(place, {}), memory.values[WASM_OPAQUE]
        since_warmup = before.get(place), content.get("changed"), content.get("newly_used")
        found.append(OpaqueMemory(memory.source, size, memory.module, memory.made_by, *since_warmup))
    unlisted = sum(read.get(WASM_OPAQUE, 0) for read in ends[-1].values.values()) - sum(each.size for each in found)
    return [*found, OpaqueMemory(PAGE, unlisted)] if unlisted > 0 else found
