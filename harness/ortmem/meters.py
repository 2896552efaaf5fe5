"""The table of meters: what each counts, and which can make a leak."""

from dataclasses import dataclass

from ortmem.units import KIB, format_count, format_size

PEAK_SUFFIX = "_peak"
"""`NAME_peak` is the highest value of `NAME` since the previous sample."""


@dataclass(frozen=True)
class Meter:
    """One measured quantity."""

    title: str
    counts: bool = False
    """Counts things; otherwise bytes."""
    leak_floor: float | None = None
    """The least growth per step that is a leak. None: this meter cannot make one."""
    noise: float = 0
    """A rise that may happen once, or back and forth, and mean nothing."""


# V8 compiles into the JavaScript heap as code gets hot, tens of KiB at a time.
_JS_NOISE = 64 * KIB
JS_FLOOR_ACCELERATED = 16 * KIB
"""The `js_heap` and `array_buffers` floor on WebGPU and WebNN, whose bookkeeping grows by itself."""

METERS = {
    "wasm_size": Meter("linear memory"),
    # dlmalloc may pad the same request by 8 or 16 bytes, depending on the hole that it lands in.
    "wasm_live": Meter("live wasm memory", leak_floor=4, noise=64),
    "wasm_blocks": Meter("wasm blocks", counts=True, leak_floor=0),
    "wasm_free": Meter("free wasm memory"),
    "wasm_holes": Meter("holes in the wasm heap"),
    "wasm_largest_free": Meter("largest free wasm block"),
    "wasm_opaque": Meter("linear memory whose live bytes cannot be read"),
    "wasm_stack": Meter("wasm stack", leak_floor=0),
    "js_heap": Meter("JavaScript heap", leak_floor=4 * KIB, noise=_JS_NOISE),
    "array_buffers": Meter("ArrayBuffers", leak_floor=4 * KIB, noise=4 * KIB),
    "thread_js_heap": Meter("JavaScript heap of wasm threads"),
    "performance_memory": Meter("performance.memory"),
    "gpu_buffers": Meter("GPU buffers", leak_floor=0),
    "gpu_buffer_count": Meter("GPU buffer count", counts=True),
    "undisposed_outputs": Meter("undisposed outputs", counts=True),
    "webnn_contexts": Meter("WebNN contexts", counts=True),
    "webnn_graphs": Meter("WebNN graphs", counts=True),
    "webnn_tensors": Meter("WebNN tensors", counts=True),
    "renderer_rss": Meter("renderer memory"),
    "gpu_process_rss": Meter("GPU process memory"),
    "process_rss": Meter("process memory"),
    # Python's own tables move it by a few hundred bytes.
    "malloc_live": Meter("live malloc memory", leak_floor=64, noise=4 * KIB),
    "sessions": Meter("sessions", counts=True, leak_floor=0),
    "workers": Meter("workers", counts=True, leak_floor=0),
    "allocations": Meter("allocations", counts=True),
    "frees": Meter("frees", counts=True),
    "allocated_bytes": Meter("allocated bytes"),
    "counted_blocks": Meter("allocations less frees", counts=True),
}

OPAQUE = "a WebAssembly memory holds no dlmalloc heap that can be recognised"
"""Why the heap meters leave out what `wasm_opaque` counts."""

FLOW_METERS = ("allocations", "frees", "allocated_bytes")
"""A sample has what happened since the one before. A peak is that of the busiest measured step."""
COUNTED_METERS = (*FLOW_METERS, "counted_blocks")
"""Only a rewritten wasm file has these."""

NATIVE_METERS = ("process_rss", "malloc_live", "sessions")
BROWSER_METERS = tuple(name for name in METERS if name not in ("process_rss", "malloc_live"))

LEAK_METERS = tuple(name for name in BROWSER_METERS if METERS[name].leak_floor is not None)
"""Those of a browser."""
NATIVE_LEAK_METERS = tuple(name for name in NATIVE_METERS if METERS[name].leak_floor is not None)
ALL_LEAK_METERS = tuple(name for name in METERS if METERS[name].leak_floor is not None)
JS_METERS = ("js_heap", "array_buffers")
PROCESS_METERS = ("renderer_rss", "gpu_process_rss", "process_rss")


def format_value(meter: str, value: float) -> str:
    """A meter's value in its own unit."""
    return format_count(value) if METERS[meter].counts else format_size(value)
