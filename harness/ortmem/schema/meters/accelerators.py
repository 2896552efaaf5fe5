"""Meters of WebGPU and WebNN."""

from functools import partial

from ortmem.schema.meters.meter import Limit, Line, Meter, PileUp
from ortmem.util.units import GIB, KIB

_gpu = partial(Meter, order=30, why_absent="no WebGPU device was in use")
_webnn = partial(
    Meter, order=35, counts=True, note_floor=0, has_unknown_size=True, why_absent="no WebNN context was in use"
)

METERS = [
    _gpu(
        "gpu_buffers",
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
    _gpu("gpu_buffer_count", "GPU buffer count", counts=True, count_of="gpu_buffers", has_true_peak=True),
    _gpu("ort_gpu_buffers", "GPU buffers that ort made", note_floor=0, is_evidence=True),
    Meter(
        "undisposed_outputs",
        "undisposed outputs",
        counts=True,
        order=65,
        note_floor=0,
        why_absent="no output was left on a GPU",
        pile_up=PileUp("output", "disposed", "Call dispose() or getData(true) on an output left on the GPU."),
    ),
    _webnn("webnn_contexts", "WebNN contexts"),
    _webnn("webnn_graphs", "WebNN graphs"),
    _webnn("webnn_tensors", "WebNN tensors"),
]
