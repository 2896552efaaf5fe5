"""Meters of JavaScript memory, and of what scripts make."""

from functools import partial

from ortmem.schema.meters.meter import Limit, Line, Meter, PileUp
from ortmem.util.units import GIB, KIB, MIB

_collected = partial(
    Meter,
    order=20,
    needs_collection=True,
    leak_floor=4 * KIB,
    accelerated_floor=16 * KIB,
    is_noisy=True,
    fills_process=True,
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
        limit=Limit(4 * GIB, "the JavaScript heap reaches V8's limit of about {size}"),
        heading="JS heap",
        column="trial",
        line=Line("JavaScript", "heap", "--js"),
    ),
    _collected(
        "array_buffers",
        "ArrayBuffers",
        noise=4 * KIB,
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
        pile_up=PileUp("worker", "ended", "Call worker.terminate(), or keep one and reuse it."),
    ),
]
