"""A profiled trial's figures and stacks, as they are stored."""

from collections.abc import Iterable, Sequence
from typing import Literal, NamedTuple, Self

from pydantic import model_validator

from ortmem.schema.data import FORMAT, Data
from ortmem.util.groups import grouped

STACKS_FILE = "stacks.json"

View = Literal["leaked", "gpu_buffers", "sessions", "allocated", "peak-create", "peak-run"]
VIEW_TITLES: dict[View, str] = {
    "leaked": "Leaked wasm blocks, per step",
    "gpu_buffers": "Leaked GPU buffers, per step",
    "sessions": "Sessions never released, per step",
    "allocated": "Allocations, per step",
    "peak-create": "Live at the peak of a create",
    "peak-run": "Live at the peak of a run",
}
INFERRED = "~"


class Frame(Data):
    name: str
    file: str | None = None
    line: int | None = None
    kind: Literal["named", "inferred", "unnamed", "library", "app", "none"]
    """`named`, `inferred` and `unnamed` are wasm functions.

    `library` is ort's JavaScript, `app` is the workload's, and `none` stands in for a missing stack.
    """

    @property
    def label(self) -> str:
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
        groups = grouped(self.views[view], lambda stack: tuple(self.informative_frames(view, stack)[:depth]))
        sites = (CallSite(frames, *total_of(group)) for frames, group in groups.items())
        return sorted(sites, key=lambda site: -weight_of(view, site))

    def named_share(self) -> float | None:
        stacks = self.views.get("allocated", [])
        named = [each for each in stacks if any(self.frames[n].kind in ("named", "inferred") for n in each.frames)]
        return total_of(named)[0] / total_of(stacks)[0] if stacks else None


def is_counted_view(view: View) -> bool:
    return view in ("allocated", "sessions")


def weight_of(view: View, amount: Stack | CallSite) -> float:
    return amount.blocks if is_counted_view(view) else amount.size


def total_of(amounts: Sequence[Stack] | Sequence[CallSite]) -> tuple[float, float]:
    return sum(each.blocks for each in amounts), sum(each.size for each in amounts)


def merged_stacks(stacks: Iterable[Stack]) -> list[Stack]:
    groups = grouped(stacks, lambda stack: stack.frames)
    return [Stack(frames, *amount) for frames, group in groups.items() if any(amount := total_of(group))]


class Latency(Data):
    """How long a run takes, in milliseconds."""

    median: float
    p99: float
    max: float
    runs: int


class PeakTensor(Data):
    tensor: str
    node: str
    shape: list[int]
    bytes: int


class NodeLevel(Data):
    """The most that is live while a node runs, beyond what was before the run."""

    node: str
    op: str
    bytes: int


class Profile(Data):
    latency_ms: Latency | None = None
    named_share: float | None = None
    """The share of the allocations that have a named ORT function on their stack."""
    sizes: list[tuple[int, float]] = []
    """A size that malloc is asked for, and how often each step."""
    peak_live: dict[str, int] = {}
    """The most that was live inside a `create` and inside a `run`."""
    peak_node: NodeLevel | None = None
    """The first node that comes within 2% of the largest run's peak."""
    peak_tensors: list[PeakTensor] = []
    peak_parts: dict[str, int] = {}
    """What is live then: `weights` with the rest of the runtime, `inputs`, `tensors` and `scratch`."""
    by_node: list[NodeLevel] = []
    largest_weights: list[tuple[str, int]] = []
    """By name, with their size in the model's files."""
    remedies: dict[str, float | None] = {}
    """Allocations per step with each of the scenario's remedies."""
    unmeasured: dict[str, str] = {}
