"""Memory that a tab needed once and still has: free linear memory, and the GPU buffers that ort keeps for reuse."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.schema import ort_features
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import Breakdown
from ortmem.schema.meter import GPU_BUFFERS, ORT_GPU_BUFFERS, WASM_FREE
from ortmem.schema.record import PAGE, Observed
from ortmem.util.units import MIB, format_size

_LEAST_SIZE = 64 * MIB
"""Less idle memory than this is not worth a change to the application."""
_LEAST_SHARE = 0.25
"""Idle memory is reported even beside a leak, so it must also be a large share of the tab."""


def about_idle_memory(case: Case) -> Iterator[Finding]:
    if case.breakdown and case.observed.inventory:
        least = max(_LEAST_SIZE, _LEAST_SHARE * case.breakdown.total)
        yield from _in_linear_memory(case, case.breakdown, least)
        yield from _on_the_gpu(case, case.breakdown, least)


def _in_linear_memory(case: Case, tab: Breakdown, least: float) -> Iterator[Finding]:
    free = next((part for part in tab.parts if part.kind == "wasm-free"), None)
    preventable = sum(each.bytes for each in case.savings if each.code != "model-loaded-twice")
    if not free or free.bytes < least or (2 * preventable > free.bytes and case.verdict != "leak"):
        return
    source = None if free.source == PAGE else free.source
    where = f" in {source}" if source else ""
    what = (
        f"{format_size(free.bytes)} of the tab's {format_size(tab.total)} is wasm memory{where} that was needed once "
        "and is unused now. Wasm memory never shrinks, whatever you release."
    )
    if module := other_module_with_most_free(case.observed, free.source):
        what += f" Most of the unused memory belongs to {module}, and only that module can use it again."
    if source:
        remedy = f"To get the memory back, terminate {source} after such work, and start a new worker."
    else:
        remedy = "To get the memory back, do that work in a worker, and terminate the worker afterwards."
    figures = {"total": tab.total, "size": free.bytes, "module": module}
    yield finding("idle-linear-memory", f"{what}\n{remedy}", None, source, **figures)


def other_module_with_most_free(observed: Observed, source: str | None = None) -> str | None:
    """The wasm module that has over half of the free wasm memory of one realm, or of all, unless that is ort-web.

    Each module has a memory of its own, so what OpenCV has freed is of no use to a model.
    """
    last = next((sample.memories for sample in reversed(observed.samples) if sample.memories), [])
    memories = [each for each in last if source in (None, each.source)]
    free = sum(each.values.get(WASM_FREE, 0) for each in memories)
    for memory in memories:
        if not memory.belongs_to_ort and 2 * memory.values.get(WASM_FREE, 0) > free:
            return memory.module or (memory.made_by and f"the wasm module that {memory.made_by} loads")
    return None


def _on_the_gpu(case: Case, tab: Breakdown, least: float) -> Iterator[Finding]:
    evidence = case.evidence
    weights = sum(
        sum(each.file_sizes) for each in case.remedies.sessions if each.is_alive and each.provider == "webgpu"
    )
    cached = evidence.final.get(ORT_GPU_BUFFERS, 0) - weights
    if cached < least or evidence.grows(GPU_BUFFERS):
        return
    first = ort_features.BUFFER_CACHE_MODES
    is_too_old = ort_features.lacks(case.remedies.version, first)
    upgrade = f"move to ort-web {first} or later, " if is_too_old else ""
    sentence = (
        f"{format_size(cached)} of the tab's {format_size(tab.total)} is in GPU buffers that ort-web keeps between "
        "runs, on top of the size of its models. Unless you hold outputs on the GPU, these buffers are ort-web's "
        "cache.\n"
        f"To empty the cache, {upgrade}import onnxruntime-web/webgpu and give the provider the option "
        '`storageBufferCacheMode: "lazyRelease"`.'
    )
    yield finding("idle-gpu-buffers", sentence, total=tab.total, size=cached, first=str(first) if is_too_old else None)
