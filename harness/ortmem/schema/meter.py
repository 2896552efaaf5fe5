"""What a meter says of itself."""

from dataclasses import dataclass
from typing import Final, Literal, NamedTuple

# The names of the meters that code refers to.
WASM_SIZE: Final = "wasm_size"
WASM_LIVE: Final = "wasm_live"
WASM_BLOCKS: Final = "wasm_blocks"
WASM_HEAP_SPAN: Final = "wasm_heap_span"
WASM_FREE: Final = "wasm_free"
WASM_HOLES: Final = "wasm_holes"
WASM_LARGEST_FREE: Final = "wasm_largest_free"
WASM_OPAQUE: Final = "wasm_opaque"
WASM_MEMORIES: Final = "wasm_memories"
WASM_STACK: Final = "wasm_stack"
INPUT_BYTES: Final = "input_bytes"
FAILED_CALLS: Final = "failed_calls"
JS_HEAP: Final = "js_heap"
ARRAY_BUFFERS: Final = "array_buffers"
THREAD_JS_HEAP: Final = "thread_js_heap"
CANVASES: Final = "canvases"
DOM_NODES: Final = "dom_nodes"
LISTENERS: Final = "listeners"
BLOBS: Final = "blobs"
SESSIONS: Final = "sessions"
WORKERS: Final = "workers"
FRAMES: Final = "frames"
POPUPS: Final = "popups"
GPU_BUFFERS: Final = "gpu_buffers"
GPU_PIPELINES: Final = "gpu_pipelines"
QUEUED_MESSAGES: Final = "queued_messages"
ORT_GPU_BUFFERS: Final = "ort_gpu_buffers"
UNDISPOSED_OUTPUTS: Final = "undisposed_outputs"
RENDERER_RSS: Final = "renderer_rss"
GPU_PROCESS_RSS: Final = "gpu_process_rss"
PROCESS_RSS: Final = "process_rss"
MALLOC_LIVE: Final = "malloc_live"
IDLE_CPU: Final = "idle_cpu"
UNEXPLAINED: Final = "unexplained"
ALLOCATIONS: Final = "allocations"
FREES: Final = "frees"
ALLOCATED_BYTES: Final = "allocated_bytes"
COUNTED_BLOCKS: Final = "counted_blocks"
TRAFFIC: Final = "traffic"
KEPT_TRAFFIC: Final = "kept_traffic"

Host = Literal["browser", "python"]


class Line(NamedTuple):
    """A meter's line in a chart. The colour is a variable of `web/ui/style.css`."""

    panel: str
    label: str
    colour: str = "--other"


class Limit(NamedTuple):
    size: int
    event: str


class PileUp(NamedTuple):
    """Words for things that an application has to end by itself."""

    noun: str
    ended: str
    remedy: str


@dataclass(frozen=True)
class Meter:
    """One measured quantity. Only its name and title are needed; a `leak_floor` lets it make a leak."""

    name: str
    title: str
    counts: bool = False

    # How it is read.
    hosts: tuple[Host, ...] = ("browser",)
    scope: Literal["realm", "tab", "process"] = "realm"
    """Whether each page, frame and worker has a value, or there is one for the tab, or it is read from outside."""
    needs_collection: bool = False
    """Read only after a forced garbage collection, and so not in every sample."""
    needs_chromium: bool = False
    needs_counting: bool = False
    """Only a rewritten wasm file has it."""
    has_true_peak: bool = False
    """Its peak covers the time between samples too."""
    is_flow: bool = False
    """A sample has what happened since the one before. Its peak is that of the busiest measured step."""
    is_maximum: bool = False
    """Its total over realms is their largest value, and not their sum."""
    is_derived: bool = False
    """No sample has it: the analysis works it out."""
    why_absent: str = "the page had nothing for it to read"

    # How it is judged.
    leak_floor: float | None = None
    """The least growth per step that is a leak. None: this meter cannot make one."""
    note_floor: float | None = None
    """The least growth per step that is worth a note, for a meter that cannot make a leak."""
    noise: float = 0
    """The size of a rise that means nothing if it happens once, or goes back and forth."""
    holds_code: bool = False
    """V8 compiles into it, which is no leak."""
    is_noisy: bool = False
    """Its value varies between identical trials, so a bisect measures it more than once."""
    count_of: str | None = None
    """The meter whose bytes lie in the blocks that this one counts."""
    leaks_with: str | None = None
    """It is listed among the leaks only while this other meter leaks."""
    is_evidence: bool = False
    """Its growth only helps to explain another meter's growth, and is not reported by itself."""
    lies_in: tuple[str, ...] = ()
    """The browser's allocators whose growth this meter explains.

    With any entry, it also explains a process's footprint.
    """
    has_unknown_size: bool = False
    """What it counts takes memory that no meter measures, so while it leaks, other growth cannot be attributed."""
    part_of: tuple[str, ...] = ()
    """If one of these meters has an allowed or expected leak, this meter's leak is part of that leak."""
    level_step: tuple[float, int] | None = None
    """The share and the amount by which its peak must differ between versions to count as a change."""
    grows_with: str | None = None
    """The meter whose leak raises its peak, if that is another."""
    limit: Limit | None = None

    # How it is shown.
    heading: str | None = None
    column: Literal["always", "trial", "leaking", "never"] = "leaking"
    """When tables have a column for it. `trial` means always, except in the table of a sweep."""
    line: Line | None = None
    """By default, a meter that can leak has a chart of its own."""
    on_live_page: bool = False
    suffix: str | None = None
    """The text after the size of its leak in a table's cell. By default, the title."""
    leak_finding: str | None = "growth"
    """The code of the finding about its leak. None if another meter's finding covers it."""
    pile_up: PileUp | None = None
    remedy: str | None = None
    """What to do about its leak, for things that only an application's own code makes."""

    @property
    def depends_on_the_browser(self) -> bool:
        """Whether another browser would give the same page another value."""
        return self.is_noisy or (self.needs_collection and self.needs_chromium)

    @property
    def column_title(self) -> str:
        return self.heading or self.title

    @property
    def can_leak(self) -> bool:
        return self.leak_floor is not None
