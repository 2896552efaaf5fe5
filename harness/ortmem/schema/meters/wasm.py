"""Meters of WebAssembly memory."""

from functools import partial

from ortmem.schema.meters.meter import Limit, Line, Meter, PileUp
from ortmem.util.units import KIB, MIB

STACK_SIZE = 5 * MIB
"""What ort-web is linked with; a module does not say."""
MOST_MEMORIES = 124
"""A Chromium renderer has address space for so many, however small they are."""
OPAQUE = "a WebAssembly memory holds no dlmalloc heap that can be recognised"
"""Why the heap meters leave out what `wasm_opaque` counts."""
WALK_METERS = ("wasm_live", "wasm_blocks", "wasm_free", "wasm_holes", "wasm_largest_free")
MODULE_METERS = ("wasm_size", *WALK_METERS, "wasm_stack")
"""Those that every ort-web module has."""

_wasm = partial(Meter, order=10, why_absent="no WebAssembly module was in use")
_counter = partial(
    Meter,
    order=90,
    needs_counting=True,
    has_true_peak=True,
    why_absent="only `ortmem profile`, or a budget on it, counts them, in a .wasm file that it understands",
)

METERS = [
    _wasm(
        "wasm_size",
        "linear memory",
        note_floor=0,
        is_evidence=True,
        has_true_peak=True,
        leaks_with="wasm_memories",
        lies_in=("footprint",),
        part_of=("wasm_memories",),
        leak_finding=None,
        level_step=(0.1, 0),
        grows_with="wasm_live",
        heading="wasm size",
        column="always",
        line=Line("WebAssembly", "linear memory", "--size"),
        on_live_page=True,
    ),
    _wasm(
        "wasm_live",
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
        "wasm_blocks",
        "wasm blocks",
        counts=True,
        leak_floor=0,
        count_of="wasm_live",
        column="never",
        on_live_page=True,
        leak_finding="wasm-blocks-leak",
    ),
    _wasm("wasm_heap_span", "the most that the wasm heap has spanned", is_evidence=True),
    _wasm("wasm_free", "free wasm memory"),
    _wasm("wasm_holes", "holes in the wasm heap", note_floor=KIB, noise=64 * KIB),
    _wasm("wasm_largest_free", "largest free wasm block", is_maximum=True),
    _wasm(
        "wasm_opaque",
        "linear memory whose live bytes cannot be read",
        leak_floor=0,
        heading="unread wasm",
        suffix="wasm",
        leak_finding="opaque-leak",
    ),
    _wasm(
        "wasm_memories",
        "wasm memories",
        counts=True,
        leak_floor=0,
        limit=Limit(MOST_MEMORIES, "the tab has the {size} wasm memories that Chromium allows"),
        part_of=("wasm_live", "workers", "frames"),
        has_unknown_size=True,
        column="never",
        leak_finding=None,
        pile_up=PileUp("wasm memory", "dropped", "Keep one instance and reuse it. Any view of a memory keeps it all."),
    ),
    _wasm("input_bytes", "bytes of the last run's inputs", is_evidence=True, why_absent="nothing was run"),
    _wasm(
        "failed_calls", "failed creates and runs", counts=True, note_floor=0, is_evidence=True, why_absent="none failed"
    ),
    _wasm(
        "wasm_stack",
        "wasm stack",
        leak_floor=0,
        limit=Limit(STACK_SIZE, "the {size} wasm stack overflows"),
        suffix="stack",
        leak_finding="stack-leak",
    ),
    _counter("allocations", "allocations", counts=True, is_flow=True, level_step=(0.05, 0)),
    _counter("frees", "frees", counts=True, is_flow=True),
    _counter("allocated_bytes", "allocated bytes", is_flow=True),
    _counter("counted_blocks", "allocations less frees", counts=True),
]
