"""Meters of JavaScript memory, and of what scripts make."""

from functools import partial

from ortmem.schema.meters.meter import Limit, Line, Meter, PileUp
from ortmem.util.units import GIB, KIB, MIB

_collected = partial(
    Meter,
    order=20,
    needs_collection=True,
    is_noisy=True,
    level_step=(0.25, MIB),
    suffix="JS",
    leak_finding="javascript-leak",
)
_count = partial(Meter, order=60, counts=True, leak_floor=0, column="never", on_live_page=True, leak_finding=None)

METERS = [
    _collected(
        "js_heap",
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
        "array_buffers",
        "ArrayBuffers",
        # V8 counts the source of scripts with them, as it is loaded.
        noise=KIB,
        leak_floor=0,
        lies_in=("partition_alloc",),
        limit=Limit(4 * GIB, "the ArrayBuffers take {size}"),
        line=Line("JavaScript", "ArrayBuffers"),
    ),
    Meter(
        "thread_js_heap",
        "JavaScript heap of wasm threads",
        order=20,
        is_noisy=True,
        why_absent="no wasm thread was running",
    ),
    Meter("performance_memory", "performance.memory", order=70, scope="tab", is_noisy=True, on_live_page=True),
    _count(
        "sessions",
        "sessions",
        hosts=("browser", "python"),
        pile_up=PileUp("session", "released", "Call session.release() when done with one, or keep one and reuse it."),
    ),
    _count(
        "workers",
        "workers",
        scope="tab",
        has_unknown_size=True,
        pile_up=PileUp("worker", "ended", "Call worker.terminate(), or keep one and reuse it."),
    ),
    _count(
        "frames",
        "frames",
        scope="tab",
        on_live_page=False,
        has_unknown_size=True,
        part_of=("js_heap",),
        pile_up=PileUp("frame", "removed", "Remove an iframe when done with it, or keep one and reuse it."),
    ),
    _count(
        "popups",
        "popups",
        scope="tab",
        on_live_page=False,
        has_unknown_size=True,
        pile_up=PileUp("popup", "closed", "Call close() on a window that you opened, or open them all under one name."),
    ),
    Meter("traffic", "bytes sent and received", order=95, scope="tab", is_evidence=True),
]
