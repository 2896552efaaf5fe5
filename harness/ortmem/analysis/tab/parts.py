"""Splits a tab's resident memory into parts that do not overlap. docs/large/tabs.md says what each is."""

from collections.abc import Iterator, Mapping

from ortmem.analysis import frames
from ortmem.analysis.verdict.account import COMPILER, FOOTPRINT, RENDERER
from ortmem.schema.inventory import Inventory, Part, PartKind
from ortmem.schema.meter import (
    ARRAY_BUFFERS,
    CANVASES,
    GPU_BUFFERS,
    JS_HEAP,
    KEPT_TRAFFIC,
    RENDERER_RSS,
    THREAD_JS_HEAP,
    WASM_HEAP_SPAN,
    WASM_LIVE,
    WASM_OPAQUE,
)
from ortmem.schema.record import PROCESS, Observed, Sample

_ON_THE_GPU = (GPU_BUFFERS, "gpu_textures", "webgl_textures", "webgl_buffers")
_IMAGES = ("image_bitmaps", CANVASES, "video_frames")
_BUFFERS = (ARRAY_BUFFERS, "shared_buffers")
_MAY_BE_UNTOUCHED: tuple[PartKind, ...] = ("wasm-opaque", "wasm-free", "array-buffers", "wasm-live", "session")
"""Pages that were never written take no memory. If the parts exceed the total, these are reduced, in this order."""

Values = Mapping[str, Mapping[str, int]]


def parts_of(observed: Observed) -> list[Part]:
    """The largest first. None at all if the tab's process could not be read."""
    inventory = observed.inventory or Inventory()
    sample = _sample_to_split(observed)
    if not sample and not inventory.resident:
        return []
    sample = sample or Sample(step=0, phase="", time=0, values={})
    resident = frames.total(sample).get(RENDERER_RSS) or inventory.resident[-1][1]
    values = _with_the_last_heaps(sample.values, inventory)
    dump = sample.allocators.get(RENDERER, {})
    parts = [
        *_wasm(values, inventory),
        *_javascript(values, inventory, dump),
        *_the_browsers(sample, inventory, resident),
    ]
    for kind in (*_MAY_BE_UNTOUCHED, None):
        for index, part in enumerate(parts):
            if (excess := sum(each.bytes for each in parts) - resident) > 0 and kind in (part.kind, None):
                parts[index] = part.replace(bytes=max(0, part.bytes - excess))
    parts.append(Part(kind="unexplained", bytes=resident - sum(part.bytes for part in parts)))
    parts += [Part(kind="gpu", source=source, bytes=_sum(read, *_ON_THE_GPU)) for source, read in values.items()]
    return sorted((part for part in parts if part.bytes > 0), key=lambda part: -part.bytes)


def allocated_buffers(observed: Observed) -> int:
    """The size of all ArrayBuffers at the moment of the breakdown, whether or not they were ever written to."""
    sample = _sample_to_split(observed)
    return _sum(frames.total(sample), *_BUFFERS) if sample else 0


def _sample_to_split(observed: Observed) -> Sample | None:
    """The last one that has the renderer's size, and if possible the browser's allocators too."""
    samples = [each for each in observed.samples if RENDERER_RSS in each.values.get(PROCESS, {}) and not each.is_traced]
    if observed.ending is None:
        samples = [each for each in samples if each.allocators] or samples
    return samples[-1] if samples else None


def _with_the_last_heaps(values: Values, inventory: Inventory) -> Values:
    """A tab that has died cannot be sampled, so its wasm heaps are taken from its sessions' last readings."""
    found = {source: dict(read) for source, read in values.items()}
    for session in (each for each in inventory.sessions if WASM_LIVE not in values.get(each.source, {})):
        heap = session.after or session.before
        if heap.live and heap.span and (session.is_alive or session.after is None):
            found.setdefault(session.source, {}).update({WASM_LIVE: heap.live, WASM_HEAP_SPAN: heap.span})
    return found


def _wasm(values: Values, inventory: Inventory) -> Iterator[Part]:
    for source, read in values.items():
        live = read.get(WASM_LIVE, 0)
        yield Part(kind="wasm-free", source=source, bytes=max(0, read.get(WASM_HEAP_SPAN, 0) - live))
        yield Part(kind="wasm-opaque", source=source, bytes=read.get(WASM_OPAQUE, 0))
        for number, session in enumerate(inventory.sessions, 1):
            if session.source == source and session.is_alive and (size := min(live, session.live_bytes or 0)):
                yield Part(kind="session", source=source, bytes=size, session=number)
                live -= size
        yield Part(kind="wasm-live", source=source, bytes=live)


def _javascript(values: Values, inventory: Inventory, dump: Mapping[str, int]) -> Iterator[Part]:
    heaps = {source: _sum(read, JS_HEAP, THREAD_JS_HEAP) for source, read in values.items()}
    # V8 reserves more than the heaps use, so each heap is scaled up to V8's total. Compiled code is a separate part.
    share = (dump["v8"] - dump.get("code", 0)) / max(1, sum(heaps.values())) if "v8" in dump else 1
    for source, read in values.items():
        buffers = _sum(read, *_BUFFERS)
        copies = min(buffers, sum(each.bytes for each in inventory.copies if each.source == source))
        yield Part(kind="model-copy", source=source, bytes=copies)
        yield Part(kind="array-buffers", source=source, bytes=buffers - copies)
        yield Part(kind="js-heap", source=source, bytes=round(share * heaps[source]))


def _the_browsers(sample: Sample, inventory: Inventory, resident: int) -> Iterator[Part]:
    dump, total = sample.allocators.get(RENDERER, {}), frames.total(sample)
    files = sum(each.bytes for each in inventory.downloads if each.is_wasm)  # V8 keeps a copy of each wasm file
    code = (
        max(dump.get("code", 0), inventory.machine_code) + dump.get(COMPILER, 0) + min(files, dump.get("malloc", files))
    )
    yield Part(kind="code", bytes=code)
    yield Part(kind="images-and-dom", bytes=_sum(total, *_IMAGES) + _sum(dump, "blink_gc"))
    yield Part(kind="decoded-images", bytes=_sum(dump, "image_cache"))
    program = max(0, resident - _sum(dump, FOOTPRINT, "image_cache")) if FOOTPRINT in dump else inventory.program
    yield Part(kind="empty-tab", bytes=program + inventory.empty)
    kept = total.get(KEPT_TRAFFIC, 0)
    room = dump["partition_alloc"] - _sum(total, *_BUFFERS) if "partition_alloc" in dump else kept
    yield Part(kind="ortmem", bytes=max(0, min(kept, room)))


def _sum(values: Mapping[str, int], *meters: str) -> int:
    return sum(values.get(meter, 0) for meter in meters)
