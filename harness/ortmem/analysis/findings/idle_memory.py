"""Memory that a tab needed once and still has: free linear memory, and the GPU buffers that ort keeps for reuse."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.schema import ort_features
from ortmem.schema.findings import Finding, finding
from ortmem.schema.inventory import Breakdown
from ortmem.schema.meter import GPU_BUFFERS, ORT_GPU_BUFFERS
from ortmem.schema.record import PAGE
from ortmem.util.units import MIB, format_size

_LEAST_SIZE, _LEAST_SHARE = 64 * MIB, 0.25
"""From this much, and this share of the tab, it is told even beside a leak."""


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
    remedy = (
        "end that worker after such work, and start another"
        if source
        else "do that work in a worker, and end it afterwards"
    )
    sentence = (
        f"Of the tab's {format_size(tab.total)}, {format_size(free.bytes)} is linear memory{where} that was needed "
        f"once and is free now. It cannot shrink, whatever is released. To get it back, {remedy}."
    )
    yield finding("idle-linear-memory", sentence, None, source, total=tab.total, size=free.bytes)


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
    upgrade = f"Move to ort-web {first} or later. " if is_too_old else ""
    sentence = (
        f"Of the tab's {format_size(tab.total)}, {format_size(cached)} is in GPU buffers that ort-web keeps between "
        f"runs, beyond the size of its models. Unless you hold outputs there, that is its cache. {upgrade}With "
        'onnxruntime-web/webgpu, the provider\'s option `storageBufferCacheMode: "lazyRelease"` empties it.'
    )
    yield finding("idle-gpu-buffers", sentence, total=tab.total, size=cached, first=str(first) if is_too_old else None)
