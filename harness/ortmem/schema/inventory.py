"""An application's sessions and files; and what a tab's memory consists of, and could do without."""

from collections.abc import Sequence
from typing import Literal

from pydantic import JsonValue

from ortmem.schema.causes import SourceLine
from ortmem.schema.data import Data


class HeapState(Data):
    """A linear memory at one moment."""

    at: float
    """Seconds since the page began to load."""
    size: int
    live: int | None = None
    span: int | None = None
    """How much of it the allocator has ever used."""


class SeenRun(Data):
    """The first run of a session, or one with a larger or a much smaller input than any before."""

    input_bytes: int
    shapes: dict[str, list[int]]
    before: HeapState
    after: HeapState | None = None
    has_failed: bool = False

    @property
    def growth(self) -> int:
        """By how much it moved the end of the heap."""
        return (self.after.span or 0) - (self.before.span or 0) if self.after else 0


class Output(Data):
    """One of a session's outputs, at its largest."""

    name: str
    shape: list[int]
    bytes: int
    is_read: bool | None = None
    """Whether the page ever asked for its data. None where that cannot be seen."""


class ExternalData(Data):
    name: str
    bytes: int
    url: str | None = None


class AppSession(Data):
    model: str
    """The file's name, or its size where no URL serves it."""
    url: str | None = None
    model_bytes: int
    crc32: str
    external_data: list[ExternalData] = []
    saved_as: str | None = None
    """The name of the model's saved file among the trial's attachments."""
    provider: str
    options: dict[str, JsonValue] = {}
    shapes: dict[str, list[int]] = {}
    """The shapes of the largest input that the session ran."""
    live_bytes: int | None = None
    """What creating it added to the live bytes. None if that did not end."""
    source: str
    made_at: list[SourceLine] = []
    is_alive: bool = True
    before: HeapState
    """The heap before the session was created, which already has the model's file in it."""
    after: HeapState | None = None
    runs: list[SeenRun] = []
    longest_at: SourceLine | None = None
    """The line that ran its largest input."""
    run_at: list[str | None] = []
    """The places in the application from which it was run. None stands for a run with no such place on its stack."""
    outputs: list[Output] = []
    library: str | None = None
    """The name of the library in `LIBRARIES` that made the session."""

    @property
    def states(self) -> list[HeapState]:
        pairs = [(self.before, self.after), *((run.before, run.after) for run in self.runs)]
        return [state for pair in pairs for state in pair if state]

    @property
    def growth_in_runs(self) -> int:
        return sum(run.growth for run in self.runs)

    @property
    def unfinished_run(self) -> SeenRun | None:
        """The last run, if it failed or never ended."""
        return next((run for run in self.runs[-1:] if run.has_failed or run.after is None), None)

    @property
    def largest_input_bytes(self) -> int:
        return max((run.input_bytes for run in self.runs), default=0)

    @property
    def file_sizes(self) -> set[int]:
        return {self.model_bytes, *(each.bytes for each in self.external_data)}

    @property
    def line(self) -> SourceLine | None:
        return next((each for each in self.made_at if not each.package), None)


class Download(Data):
    url: str
    bytes: int
    began: float
    ended: float

    @property
    def is_wasm(self) -> bool:
        return self.url.endswith(".wasm")


class ModelCopy(Data):
    """An ArrayBuffer of just the size of a model's file, which JavaScript holds at the end."""

    source: str
    bytes: int
    held_by: list[str] = []
    at: SourceLine | None = None


class Inventory(Data):
    sessions: list[AppSession] = []
    downloads: list[Download] = []
    """The downloads of models and wasm files."""
    copies: list[ModelCopy] = []
    empty: int = 0
    program: int = 0
    """Before the tab loaded anything: `empty` is its own memory, and `program` the browser's shared code."""
    machine_code: int = 0
    """What V8 has compiled, from JavaScript and from wasm. 0 where the system does not say."""
    resident: list[tuple[float, int]] = []
    """The tab's resident bytes at each change, with the seconds since the page began to load."""
    problem: str | None = None


PartKind = Literal[
    "session",
    "wasm-live",
    "wasm-free",
    "wasm-opaque",
    "model-copy",
    "array-buffers",
    "js-heap",
    "code",
    "gpu",
    "images-and-dom",
    "decoded-images",
    "empty-tab",
    "ortmem",
    "unexplained",
]


class Part(Data):
    kind: PartKind
    source: str | None = None
    bytes: int
    session: int | None = None
    """The session's number, counted from 1."""


Moment = Literal["download", "create", "first run", "later step", "loading", "idle phase"]


class Peak(Data):
    meter: str
    bytes: int
    during: Moment
    at: float
    session: int | None = None
    heap: HeapState | None = None
    """The heap when that session's create or run ended."""


class Breakdown(Data):
    total: int
    """The tab's resident memory at rest, with its GPU memory."""
    parts: list[Part]
    """They do not overlap, and add up to the total. The largest first."""
    peaks: list[Peak] = []


SavingCode = Literal[
    "model-bytes-kept", "model-loaded-twice", "unused-webgpu-build", "load-left-free", "long-input", "outputs-unread"
]


class Saving(Data):
    code: SavingCode
    bytes: int
    measured: bool
    """Whether the size was measured. Otherwise it is an estimate."""
    at: SourceLine | None = None
    session: int
    held_by: list[str] = []
    outputs: list[str] = []
    """The names of the outputs that are not read."""


_PART_TITLES: dict[PartKind, str] = {
    "wasm-live": "live wasm memory",
    "wasm-free": "free wasm memory that cannot be given back",
    "wasm-opaque": "wasm memory that cannot be read",
    "model-copy": "copies of a model in JavaScript",
    "array-buffers": "ArrayBuffers",
    "js-heap": "JavaScript heap",
    "code": "compiled code",
    "gpu": "GPU memory",
    "images-and-dom": "images and DOM",
    "decoded-images": "decoded images that the browser caches",
    "empty-tab": "what an empty tab takes",
    "ortmem": "requests that may be kept for Playwright",
    "unexplained": "memory that is not explained",
}


def title_of(part: Part, sessions: Sequence[AppSession]) -> str:
    if part.session:
        return f"weights of {sessions[part.session - 1].model}"
    return "other " * (part.kind == "wasm-live" and bool(sessions)) + _PART_TITLES[part.kind]
