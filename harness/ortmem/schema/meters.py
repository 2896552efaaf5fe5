"""Every meter. docs/architecture.md says how to add one."""

from collections.abc import Callable, Mapping
from functools import partial

from ortmem.schema.meter import (
    ALLOCATED_BYTES,
    ALLOCATIONS,
    ARRAY_BUFFERS,
    BLOBS,
    CANVASES,
    COUNTED_BLOCKS,
    DOM_NODES,
    FAILED_CALLS,
    FRAMES,
    FREES,
    GPU_BUFFERS,
    GPU_PIPELINES,
    GPU_PROCESS_RSS,
    IDLE_CPU,
    INPUT_BYTES,
    JS_HEAP,
    KEPT_TRAFFIC,
    LISTENERS,
    MALLOC_LIVE,
    ORT_GPU_BUFFERS,
    POPUPS,
    PROCESS_RSS,
    QUEUED_MESSAGES,
    RENDERER_RSS,
    SESSIONS,
    THREAD_JS_HEAP,
    TRAFFIC,
    UNDISPOSED_OUTPUTS,
    UNEXPLAINED,
    WASM_BLOCKS,
    WASM_FREE,
    WASM_HEAP_SPAN,
    WASM_HOLES,
    WASM_LARGEST_FREE,
    WASM_LIVE,
    WASM_MEMORIES,
    WASM_OPAQUE,
    WASM_SIZE,
    WASM_STACK,
    WORKERS,
    Host,
    Limit,
    Line,
    Meter,
    PileUp,
)
from ortmem.util.units import GIB, KIB, MIB, format_count, format_size

PEAK_SUFFIX = "_peak"
"""`NAME_peak` is the highest value of `NAME` since the previous sample."""
STACK_SIZE = 5 * MIB
"""The stack size that ort-web is linked with. A wasm module does not declare it."""
MOST_MEMORIES = 124
"""A Chromium renderer has address space for this many wasm memories, however small they are."""
OPAQUE = "a WebAssembly memory holds no heap that can be recognised"
WALK_METERS = (WASM_LIVE, WASM_BLOCKS, WASM_FREE, WASM_HOLES, WASM_LARGEST_FREE)
IN_THE_WASM_HEAP = (WASM_LIVE, WASM_BLOCKS)
REALM_COUNTS = (WORKERS, FRAMES, POPUPS)
MODULE_METERS = (WASM_SIZE, *WALK_METERS, WASM_STACK)

_wasm = partial(Meter, why_absent="no WebAssembly module was in use")
_counter = partial(
    Meter,
    needs_counting=True,
    has_true_peak=True,
    why_absent="only `ortmem profile`, or a budget on it, counts them, in a .wasm file that it understands",
)
_collected = partial(
    Meter,
    needs_collection=True,
    needs_chromium=True,
    is_noisy=True,
    level_step=(0.25, MIB),
    suffix="JS",
    leak_finding="javascript-leak",
)
_count = partial(Meter, counts=True, leak_floor=0, column="never", on_live_page=True, leak_finding=None)
_held = partial(Meter, needs_collection=True, leak_floor=0, why_absent="the page made none")
_dom = partial(_held, counts=True, needs_chromium=True, why_absent="the browser did not count them")
_PIXELS = ("malloc", "partition_alloc", "canvas", "gpu", "shared_memory")
_gpu = partial(Meter, why_absent="no WebGPU device was in use")
_webnn = partial(Meter, counts=True, note_floor=0, has_unknown_size=True, why_absent="no WebNN context was in use")
_PANEL = "Processes, with peaks dotted"
_process = partial(Meter, scope="process", has_true_peak=True, note_floor=256 * KIB, noise=8 * MIB, is_noisy=True)

_IN_ORDER = [
    _wasm(
        WASM_SIZE,
        "linear memory",
        note_floor=0,
        is_evidence=True,
        has_true_peak=True,
        leaks_with=WASM_MEMORIES,
        lies_in=("footprint",),
        part_of=(WASM_MEMORIES,),
        leak_finding=None,
        level_step=(0.1, 0),
        grows_with=WASM_LIVE,
        heading="wasm size",
        column="always",
        line=Line("WebAssembly", "linear memory", "--size"),
        on_live_page=True,
    ),
    _wasm(
        WASM_LIVE,
        "live wasm memory",
        # dlmalloc may pad the same request by 8 or 16 bytes, depending on the hole that it lands in.
        leak_floor=4,
        noise=64,
        lies_in=("footprint",),
        level_step=(0.1, 64 * KIB),
        heading="wasm live",
        column="always",
        line=Line("WebAssembly", "live bytes", "--live"),
        on_live_page=True,
        suffix="",
        leak_finding="wasm-leak",
    ),
    _wasm(
        WASM_BLOCKS,
        "wasm blocks",
        counts=True,
        leak_floor=0,
        count_of=WASM_LIVE,
        column="never",
        on_live_page=True,
        leak_finding="wasm-blocks-leak",
    ),
    _wasm(WASM_HEAP_SPAN, "the most that the wasm heap has spanned", is_evidence=True),
    _wasm(WASM_FREE, "free wasm memory"),
    _wasm(WASM_HOLES, "holes in the wasm heap", note_floor=KIB, noise=64 * KIB),
    _wasm(WASM_LARGEST_FREE, "largest free wasm block", is_maximum=True),
    _wasm(
        WASM_OPAQUE,
        "linear memory whose live bytes cannot be read",
        leak_floor=0,
        heading="unread wasm",
        suffix="wasm",
        leak_finding="opaque-leak",
    ),
    _wasm(
        WASM_MEMORIES,
        "wasm memories",
        counts=True,
        leak_floor=0,
        limit=Limit(MOST_MEMORIES, "the tab has the {size} wasm memories that Chromium allows"),
        part_of=(WASM_LIVE, WORKERS, FRAMES),
        has_unknown_size=True,
        column="never",
        leak_finding=None,
        pile_up=PileUp("wasm memory", "dropped", "Keep one instance and reuse it. Any view of a memory keeps it all."),
    ),
    _wasm(INPUT_BYTES, "bytes of the last run's inputs", is_evidence=True, why_absent="nothing was run"),
    _wasm(
        FAILED_CALLS, "failed creates and runs", counts=True, note_floor=0, is_evidence=True, why_absent="none failed"
    ),
    _wasm(
        WASM_STACK,
        "wasm stack",
        leak_floor=0,
        limit=Limit(STACK_SIZE, "the {size} wasm stack overflows"),
        suffix="stack",
        leak_finding="stack-leak",
    ),
    _collected(
        JS_HEAP,
        "JavaScript heap",
        # V8 compiles into the JavaScript heap as code gets hot, tens of KiB at a time.
        noise=64 * KIB,
        leak_floor=KIB,
        holds_code=True,
        lies_in=("malloc", "partition_alloc", "blink_gc"),
        limit=Limit(4 * GIB, "the JavaScript heap reaches V8's limit of about {size}"),
        heading="JS heap",
        column="trial",
        line=Line("JavaScript", "heap", "--js"),
    ),
    _collected(
        ARRAY_BUFFERS,
        "ArrayBuffers",
        # V8 counts the source of scripts with them, as it is loaded.
        noise=KIB,
        leak_floor=0,
        lies_in=("partition_alloc",),
        limit=Limit(4 * GIB, "the ArrayBuffers take {size}"),
        line=Line("JavaScript", "ArrayBuffers"),
    ),
    Meter(
        THREAD_JS_HEAP,
        "JavaScript heap of wasm threads",
        is_noisy=True,
        why_absent="no wasm thread was running",
    ),
    _held(
        "shared_buffers",
        "SharedArrayBuffers",
        lies_in=("partition_alloc",),
        remedy="Drop the buffer and every view of it, or keep one and reuse it.",
    ),
    _held(
        BLOBS,
        "Blobs behind object URLs",
        needs_collection=False,
        lies_in=("blob_storage", "malloc"),
        part_of=(WORKERS,),
        heading="Blobs",
        suffix="Blobs",
        remedy="Call URL.revokeObjectURL() when done with one.",
    ),
    _held(
        "object_urls",
        "object URLs",
        counts=True,
        needs_collection=False,
        count_of=BLOBS,
        part_of=(WORKERS,),
        remedy="Call URL.revokeObjectURL() when done with one.",
    ),
    _held(
        "held_blobs",
        "Blobs without an object URL",
        lies_in=("blob_storage", "malloc"),
        remedy="Drop each when done with it, or limit how many are kept.",
    ),
    _held("image_bitmaps", "ImageBitmaps", lies_in=_PIXELS, remedy="Call close() on each."),
    _held(CANVASES, "canvases", lies_in=_PIXELS, remedy="Drop each, or keep one and reuse it."),
    _held("video_frames", "video frames", lies_in=_PIXELS, remedy="Call close() on each."),
    _held(
        "audio_buffers",
        "AudioBuffers",
        lies_in=("partition_alloc",),
        part_of=(ARRAY_BUFFERS,),
        remedy="Drop each, and the nodes that play it.",
    ),
    _held(
        "audio_contexts",
        "open AudioContexts",
        counts=True,
        has_unknown_size=True,
        remedy="Call close() on each, or keep one and reuse it.",
    ),
    _held("webgl_textures", "WebGL textures", lies_in=_PIXELS, remedy="Call deleteTexture() or deleteRenderbuffer()."),
    _held("webgl_buffers", "WebGL buffers", lies_in=_PIXELS, remedy="Call deleteBuffer() on each."),
    _gpu(
        GPU_BUFFERS,
        "GPU buffers",
        has_true_peak=True,
        leak_floor=0,
        lies_in=("malloc", "gpu", "shared_memory"),
        level_step=(0.1, 4 * KIB),
        limit=Limit(4 * GIB, "the buffers take {size} of the GPU"),
        heading="GPU",
        column="always",
        line=Line("GPU, with peaks dotted", "buffers", "--gpu"),
        on_live_page=True,
        suffix="GPU",
        leak_finding="gpu-leak",
    ),
    _gpu("gpu_buffer_count", "GPU buffer count", counts=True, count_of=GPU_BUFFERS, has_true_peak=True),
    _gpu(ORT_GPU_BUFFERS, "GPU buffers that ort made", note_floor=0, is_evidence=True),
    _held("gpu_textures", "WebGPU textures", lies_in=_PIXELS, remedy="Call destroy() on each."),
    _held(
        GPU_PIPELINES,
        "WebGPU pipelines",
        counts=True,
        has_unknown_size=True,
        remedy="Make each once and reuse it. ort-web makes one for each new shape: pad the inputs to a few lengths.",
    ),
    _webnn("webnn_contexts", "WebNN contexts"),
    _webnn("webnn_graphs", "WebNN graphs"),
    _webnn("webnn_tensors", "WebNN tensors"),
    _process(
        RENDERER_RSS,
        "renderer memory",
        # Its peak doubles by itself when V8 gets round to optimising the wasm.
        level_step=(1.0, 512 * MIB),
        grows_with=WASM_LIVE,
        heading="renderer",
        column="trial",
        line=Line(_PANEL, "renderer", "--process"),
    ),
    _process(
        GPU_PROCESS_RSS,
        "GPU process memory",
        needs_chromium=True,
        why_absent="the browser has no GPU process",
        level_step=(1.0, 512 * MIB),
        grows_with=GPU_BUFFERS,
        line=Line(_PANEL, "GPU process", "--gpu"),
    ),
    Meter(
        MALLOC_LIVE,
        "live malloc memory",
        hosts=("python",),
        # Python's own tables move it by a few hundred bytes.
        leak_floor=64,
        noise=4 * KIB,
        lies_in=("footprint",),
        level_step=(0.1, MIB),
        heading="malloc live",
        column="always",
        line=Line(_PANEL, "live bytes", "--live"),
        suffix="malloc",
        leak_finding="malloc-leak",
    ),
    _process(
        PROCESS_RSS,
        "process memory",
        hosts=("python",),
        level_step=(0.1, 8 * MIB),
        grows_with=MALLOC_LIVE,
        heading="process",
        column="always",
        line=Line(_PANEL, "Python process", "--process"),
    ),
    Meter(
        IDLE_CPU,
        "idle CPU time (ms)",
        counts=True,
        hosts=("browser", "python"),
        scope="process",
        has_true_peak=True,
        is_evidence=True,
        is_noisy=True,
        noise=2000,
        level_step=(1.0, 10_000),
        why_absent="the trial had no idle phase, which --idle adds",
        heading="idle CPU, ms",
        column="always",
    ),
    Meter(
        UNEXPLAINED,
        "memory that no meter explains",
        needs_chromium=True,
        scope="process",
        is_derived=True,
        is_noisy=True,
        leak_floor=64 * KIB,
        why_absent="too few steps were taken to account for the browser's processes",
        column="never",
        suffix="unexplained",
        leak_finding="unexplained-leak",
    ),
    _count(
        SESSIONS,
        "sessions",
        hosts=("browser", "python"),
        pile_up=PileUp("session", "released", "Call session.release() when done with one, or keep one and reuse it."),
    ),
    _count(
        WORKERS,
        "workers",
        scope="tab",
        has_unknown_size=True,
        pile_up=PileUp("worker", "ended", "Call worker.terminate(), or keep one and reuse it."),
    ),
    _count(
        FRAMES,
        "frames",
        needs_chromium=True,
        scope="tab",
        on_live_page=False,
        has_unknown_size=True,
        part_of=(JS_HEAP,),
        pile_up=PileUp("frame", "removed", "Remove an iframe when done with it, or keep one and reuse it."),
    ),
    _count(
        POPUPS,
        "popups",
        needs_chromium=True,
        scope="tab",
        on_live_page=False,
        has_unknown_size=True,
        pile_up=PileUp("popup", "closed", "Call close() on a window that you opened, or open them all under one name."),
    ),
    Meter(
        QUEUED_MESSAGES,
        "messages that wait for a worker",
        counts=True,
        scope="tab",
        needs_chromium=True,
        leak_floor=0,
        # A worker that keeps up still has a few on their way.
        noise=8,
        has_unknown_size=True,
        why_absent="the application sent none to a worker",
        remedy="The worker takes longer for a message than the time between two. Send the next only when it has "
        "answered, and drop or merge what comes meanwhile.",
    ),
    _dom(
        DOM_NODES,
        "DOM nodes",
        has_unknown_size=True,
        part_of=(JS_HEAP, FRAMES),
        remedy="Drop every reference to them, and remove those that are still on the page.",
    ),
    _dom(
        LISTENERS,
        "event listeners",
        part_of=(JS_HEAP, ARRAY_BUFFERS, DOM_NODES, FRAMES, WORKERS, SESSIONS),
        remedy="Call removeEventListener(), or add each with an AbortSignal.",
    ),
    Meter(
        UNDISPOSED_OUTPUTS,
        "undisposed outputs",
        counts=True,
        note_floor=0,
        why_absent="no output was left on a GPU",
        pile_up=PileUp("output", "disposed", "Call dispose() or getData(true) on an output left on the GPU."),
    ),
    Meter("performance_memory", "performance.memory", scope="tab", is_noisy=True, on_live_page=True),
    _counter(ALLOCATIONS, "allocations", counts=True, is_flow=True, level_step=(0.05, 0)),
    _counter(FREES, "frees", counts=True, is_flow=True),
    _counter(ALLOCATED_BYTES, "allocated bytes", is_flow=True),
    _counter(COUNTED_BLOCKS, "allocations less frees", counts=True),
    Meter(TRAFFIC, "bytes sent and received", scope="tab", is_evidence=True),
    Meter(KEPT_TRAFFIC, "the most traffic that is kept for a test's Playwright", scope="tab", is_evidence=True),
]
METERS = {meter.name: meter for meter in _IN_ORDER}


def meter_names(wanted: Callable[[Meter], object], host: Host | None = None) -> tuple[str, ...]:
    return tuple(name for name, meter in METERS.items() if wanted(meter) and host in (None, *meter.hosts))


def leak_meters(host: Host | None = None) -> tuple[str, ...]:
    return meter_names(lambda meter: meter.can_leak, host)


FLOW_METERS = meter_names(lambda meter: meter.is_flow)
COUNTED_METERS = meter_names(lambda meter: meter.needs_counting)
COLLECTED_METERS = meter_names(lambda meter: meter.needs_collection)
PROCESS_METERS = meter_names(lambda meter: meter.scope == "process" and not meter.is_derived)


def format_value(meter: str, value: float) -> str:
    return format_count(value) if METERS[meter].counts else format_size(value)


def largest_first(leaks: Mapping[str, float]) -> list[str]:
    """The meters of some leaks. Bytes come before counts, which cannot tell a large leak from a small one."""
    return sorted(leaks, key=lambda name: (METERS[name].counts, -leaks[name]))


def process_meter(host: Host) -> str:
    return RENDERER_RSS if host == "browser" else PROCESS_RSS
