"""The wasm memories whose heap cannot be walked, and which of them stand in the way of `clean`."""

import re
from dataclasses import dataclass

from ortmem.schema.meter import WASM_OPAQUE
from ortmem.schema.record import PAGE, STEP, Observed
from ortmem.schema.trial import UNREAD_HEAP

CONTENTS = "contents"
"""The name of the detail that says how each memory's content has changed since warm-up."""
_CONTENT_HASH = re.compile(r"[.-](?=[\w-]*[\dA-Z])[\w-]{8,}(?=\.\w+$)")


@dataclass(frozen=True)
class OpaqueMemory:
    source: str
    size: int
    module: str | None = None
    made_by: str | None = None
    size_before: int | None = None
    """The size after warm-up, if the memory existed then."""
    changed: int | None = None
    newly_used: int | None = None
    """`changed` is the bytes of the pages that changed since warm-up. `newly_used` counts those that were blank.

    Both are None if they are not known.
    """

    @property
    def id(self) -> str:
        """The id for `--accept`, which stays the same when the application is rebuilt."""
        return _CONTENT_HASH.sub("", self.module or self.made_by or "wasm") + UNREAD_HEAP

    @property
    def is_untouched(self) -> bool:
        """Whether the memory is unchanged since warm-up, so that nothing can have been allocated in it."""
        return self.changed == 0 and self.size == self.size_before


def opaque_memories(observed: Observed, warmup: int) -> list[OpaqueMemory]:
    """List the opaque memories that still exist after the last step. A memory that is gone cannot have leaked."""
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
