"""Meters of what a page keeps outside the JavaScript heap and wasm."""

from functools import partial

from ortmem.schema.meters.meter import Meter

_held = partial(Meter, order=25, needs_collection=True, leak_floor=0, why_absent="the page made none")
_dom = partial(_held, counts=True, order=62, why_absent="the browser did not count them")
_PIXELS = ("malloc", "partition_alloc", "canvas", "gpu", "shared_memory")

METERS = [
    _held(
        "shared_buffers",
        "SharedArrayBuffers",
        lies_in=("partition_alloc",),
        remedy="Drop the buffer and every view of it, or keep one and reuse it.",
    ),
    _held(
        "blobs",
        "Blobs behind object URLs",
        needs_collection=False,
        lies_in=("blob_storage", "malloc"),
        part_of=("workers",),
        heading="Blobs",
        suffix="Blobs",
        remedy="Call URL.revokeObjectURL() when done with one.",
    ),
    _held(
        "object_urls",
        "object URLs",
        counts=True,
        needs_collection=False,
        count_of="blobs",
        part_of=("workers",),
        remedy="Call URL.revokeObjectURL() when done with one.",
    ),
    _held("image_bitmaps", "ImageBitmaps", lies_in=_PIXELS, remedy="Call close() on each."),
    _held("canvases", "canvases", lies_in=_PIXELS, remedy="Drop each, or keep one and reuse it."),
    _held("video_frames", "video frames", lies_in=_PIXELS, remedy="Call close() on each."),
    _held(
        "audio_buffers",
        "AudioBuffers",
        lies_in=("partition_alloc",),
        part_of=("array_buffers",),
        remedy="Drop each, and the nodes that play it.",
    ),
    _held("webgl_textures", "WebGL textures", lies_in=_PIXELS, remedy="Call deleteTexture() or deleteRenderbuffer()."),
    _held("webgl_buffers", "WebGL buffers", lies_in=_PIXELS, remedy="Call deleteBuffer() on each."),
    _held("gpu_textures", "WebGPU textures", order=30, lies_in=_PIXELS, remedy="Call destroy() on each."),
    _dom(
        "dom_nodes",
        "DOM nodes",
        has_unknown_size=True,
        part_of=("js_heap", "frames"),
        remedy="Remove them from the page, and drop every reference to them.",
    ),
    _dom(
        "listeners",
        "event listeners",
        part_of=("js_heap", "array_buffers", "dom_nodes", "frames", "workers", "sessions"),
        remedy="Call removeEventListener(), or add each with an AbortSignal.",
    ),
]
