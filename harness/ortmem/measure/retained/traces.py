"""What a tracer saw in one realm."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import accumulate, groupby, pairwise
from typing import Protocol, Self

from ortmem.analysis.causes.heap.growth import HeapGrowth
from ortmem.analysis.causes.heap.holders import Holder
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.inputs.scripts import Script, with_orts_inner_frames
from ortmem.schema.causes import ScriptPosition, SourceLine
from ortmem.util.groups import grouped
from ortmem.util.text import Json

Frame = tuple[Script, ScriptPosition]

_MAX_WATCHED = 12
_MIN_ENDLESS_SHARE = 0.7
"""An endless holder must have this share of the members that its present rate would give since the first step."""


class PageCode(Protocol):
    """The scripts of a realm."""

    async def get(self, script_id: str) -> Script | None: ...

    async def has_word(self, word: str) -> bool:
        """Whether the word occurs in the page's code. If not, it was made at run time."""


@dataclass
class Watch:
    """A holder's members from step to step, and the stack that added to it most often."""

    holder: Holder
    path: list[str]
    """The fields from the holder to the part of it that grew most."""
    sizes: list[int]
    stack: str | None
    is_same: bool
    """For a watched variable: the assignment was seen to replace this holder, and not another variable of that name."""
    frames: list[Frame] = field(default_factory=list)
    own_task: int = 0
    """How many of the frames were on the running stack. The other frames only scheduled that task."""

    @classmethod
    def from_row(cls, holder: Holder, row: Json) -> Self:
        path, sizes = max(row["sizes"].items(), key=lambda each: each[1][-1] - each[1][0], default=("", [0]))
        fields = path.split(".") if path and sizes[-1] > sizes[0] else []
        return cls(holder, fields, sizes, row.get("stack"), row["is_same"])

    @property
    def rate(self) -> float:
        """Members a step."""
        return (self.sizes[-1] - self.sizes[0]) / max(1, len(self.sizes) - 1)

    @property
    def rises(self) -> list[int]:
        """The watched steps in which it grew, counted from 1."""
        return [step for step, (before, after) in enumerate(pairwise(self.sizes), 1) if after > before]

    @property
    def has_emptied(self) -> bool:
        """Whether the holder gave back most of its members, as a buffer does. Its later gains are then not growth."""
        return any(2 * size < most for size, most in zip(self.sizes, accumulate(self.sizes, max), strict=True))

    def is_endless(self, steps_done: float) -> bool:
        has_fallen = any(after < before for before, after in pairwise(self.sizes))
        is_growing = len(self.rises) >= LEAST_GAINS and 2 * self.rises[-1] >= len(self.sizes)
        return is_growing and not has_fallen and self.sizes[0] >= _MIN_ENDLESS_SHARE * self.rate * steps_done


@dataclass(frozen=True)
class RealmTrace:
    source: str
    code: PageCode
    rows: list[Json]
    stacks: dict[str, list[Frame]]
    heap: HeapGrowth | None
    inspected: list[Json] = field(default_factory=list)
    """The rows of things that only the inspector's handles keep alive, which `rows` leaves out."""
    watches: list[Watch] = field(default_factory=list)

    @property
    def inspected_bytes(self) -> dict[str, int]:
        """By meter, the size of those things."""
        sized = grouped((row for row in self.inspected if row.get("size")), lambda row: str(row["meter"]))
        return {meter: sum(row["size"] for row in rows) for meter, rows in sized.items()}

    def watch_of(self, holder: Holder) -> Watch | None:
        own = [watch for watch in self.watches if watch.holder.id == holder.id]
        if holder.variable:  # each place that may assign it has a watch
            own = [watch for watch in own if watch.is_same or watch.rate > 0]
        return max(own, key=lambda watch: (bool(watch.frames), watch.rate > 0, watch.is_same), default=None)

    def suspects(self) -> list[Holder]:
        """The holders that gained most, and the containers that may be growing."""
        if not self.heap:
            return []
        gains = sorted(self.heap.gains, key=lambda gain: (-len(gain.steps), -gain.amount))
        numbers = [*(held.holder for held in self.heap.things.values()), *(gain.holder for gain in gains)]
        largest = {each.id: each for number in numbers if number and (each := self.heap.holders.get(number))}
        return [
            *list(largest.values())[:_MAX_WATCHED],
            *(each for each in self.heap.holders.values() if each.is_a_guess),
        ]


def lines_of(frames: Sequence[Frame]) -> list[SourceLine]:
    lines = [script.line_at(position) for script, position in frames]
    return [line for line, _ in groupby(with_orts_inner_frames(lines))]


def first_own(lines: Sequence[SourceLine]) -> int | None:
    """Find the application's first frame. A readable frame is preferred, since minified code may be a library's."""
    own = [index for index, line in enumerate(lines) if not line.package]
    return next((index for index in own if not lines[index].column), own[0] if own else None)
