"""Meters of whole processes."""

from functools import partial

from ortmem.schema.meters.meter import Line, Meter
from ortmem.util.units import KIB, MIB

_PANEL = "Processes, with peaks dotted"
_process = partial(
    Meter, order=50, scope="process", has_true_peak=True, note_floor=256 * KIB, noise=8 * MIB, is_noisy=True
)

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
        "idle_cpu",
        "idle CPU time (ms)",
        counts=True,
        order=52,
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
        "unexplained",
        "memory that no meter explains",
        order=55,
        scope="process",
        is_derived=True,
        is_noisy=True,
        leak_floor=64 * KIB,
        why_absent="too few steps were taken to account for the browser's processes",
        column="never",
        suffix="unexplained",
        leak_finding="unexplained-leak",
    ),
    Meter(
        "malloc_live",
        "live malloc memory",
        order=50,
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
