"""Meters of whole processes."""

from functools import partial

from ortmem.schema.meters.meter import Line, Meter
from ortmem.util.units import KIB, MIB

_PANEL = "Processes, with peaks dotted"
_process = partial(Meter, order=50, scope="process", note_floor=256 * KIB, noise=8 * MIB, is_noisy=True)

METERS = [
    _process(
        "renderer_rss",
        "renderer memory",
        # Its peak doubles by itself when V8 gets round to optimising the wasm.
        level_step=(1.0, 512 * MIB),
        grows_with="wasm_live",
        heading="renderer",
        column="trial",
        line=Line(_PANEL, "renderer", "--process"),
    ),
    _process(
        "gpu_process_rss",
        "GPU process memory",
        why_absent="the browser has no GPU process",
        level_step=(1.0, 512 * MIB),
        grows_with="gpu_buffers",
        line=Line(_PANEL, "GPU process", "--gpu"),
    ),
    Meter(
        "malloc_live",
        "live malloc memory",
        order=50,
        hosts=("python",),
        # Python's own tables move it by a few hundred bytes.
        leak_floor=64,
        noise=4 * KIB,
        fills_process=True,
        level_step=(0.1, MIB),
        heading="malloc live",
        column="always",
        line=Line(_PANEL, "live bytes", "--live"),
        suffix="malloc",
        leak_finding="malloc-leak",
    ),
    _process(
        "process_rss",
        "process memory",
        hosts=("python",),
        level_step=(0.1, 8 * MIB),
        grows_with="malloc_live",
        heading="process",
        column="always",
        line=Line(_PANEL, "Python process", "--process"),
    ),
]
