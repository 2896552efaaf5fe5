"""A profile's stacks, as they are stored."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from ortmem.schema.data import FORMAT, Data

ATTACHMENT = "stacks.json"

View = Literal["leaked", "gpu_buffers", "sessions", "allocated", "peak-create", "peak-run"]
TITLES: dict[View, str] = {
    "leaked": "Leaked wasm blocks, per step",
    "gpu_buffers": "Leaked GPU buffers, per step",
    "sessions": "Sessions never released, per step",
    "allocated": "Allocations, per step",
    "peak-create": "Live at the peak of a create",
    "peak-run": "Live at the peak of a run",
}
INFERRED = "~"
"""Stands before a name that is inferred."""


class Frame(Data):
    """A function on a stack."""

    name: str
    file: str | None = None
    line: int | None = None
    kind: Literal["named", "inferred", "unnamed", "library", "app", "none"]
    """The first three are wasm functions; then ort's JavaScript, the workload's, and the stand-in for no stack."""

    @property
    def label(self) -> str:
        """As it is shown."""
        place = f"{self.file}:{self.line}" if self.line else self.file
        name = INFERRED + self.name if self.kind == "inferred" else self.name
        return f"{name} ({place})" if place else name


class Stack(NamedTuple):
    """Frames by number, innermost first, and what they are charged with."""

    frames: tuple[int, ...]
    blocks: float
    size: float


class CallSite(NamedTuple):
    """The stacks that have their innermost informative frames in common."""

    frames: tuple[Frame, ...]
    blocks: float
    size: float


class Stacks(Data):
    """Every stack of one trial."""

    format: int = FORMAT
    frames: list[Frame]
    views: dict[View, list[Stack]]

    @model_validator(mode="after")
    def _has_every_frame(self) -> Self:
        for stack in (stack for found in self.views.values() for stack in found):
            if not stack.frames or not 0 <= min(stack.frames) <= max(stack.frames) < len(self.frames):
                raise ValueError("a stack has a frame that is not listed")
        return self

    def informative_frames(self, view: View, stack: Stack) -> list[Frame]:
        """The frames that say the most about a stack: for what the workload made, its own."""
        frames = [self.frames[number] for number in stack.frames]
        own = [frame for frame in frames if frame.kind == "app" and view in ("gpu_buffers", "sessions")]
        return own or [frame for frame in frames if frame.kind != "unnamed" or frame.file] or frames

    def sites(self, view: View, depth: int) -> list[CallSite]:
        """A view's stacks, grouped by so many frames, the heaviest first."""
        groups: dict[tuple[Frame, ...], list[Stack]] = {}
        for stack in self.views[view]:
            groups.setdefault(tuple(self.informative_frames(view, stack)[:depth]), []).append(stack)
        return sorted(
            (CallSite(frames, *total(group)) for frames, group in groups.items()), key=lambda s: -weight(view, s)
        )

    def named_share(self) -> float | None:
        """The share of the allocations that have a named ORT function on their stack."""
        stacks = self.views.get("allocated", [])
        named = [each for each in stacks if any(self.frames[n].kind in ("named", "inferred") for n in each.frames)]
        return total(named)[0] / total(stacks)[0] if stacks else None


def counts(view: View) -> bool:
    """Whether a view is about how many, and not about how many bytes."""
    return view in ("allocated", "sessions")


def weight(view: View, amount: Stack | CallSite) -> float:
    """What a stack is ranked and drawn by."""
    return amount.blocks if counts(view) else amount.size


def total(amounts: Sequence[Stack] | Sequence[CallSite]) -> tuple[float, float]:
    """Blocks and bytes."""
    return sum(each.blocks for each in amounts), sum(each.size for each in amounts)


def merged(stacks: Iterable[Stack]) -> list[Stack]:
    """Each path through the frames once."""
    groups: dict[tuple[int, ...], list[Stack]] = {}
    for stack in stacks:
        groups.setdefault(stack.frames, []).append(stack)
    return [Stack(frames, *amount) for frames, group in groups.items() if any(amount := total(group))]
