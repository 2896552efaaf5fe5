"""Asks Chromium for the live bytes in each allocator of each of its processes."""

import asyncio
import re
from collections import Counter, defaultdict
from collections.abc import Mapping

from ortmem.measure.engines.chromium.cdp import Tracing
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.util.text import Json
from ortmem.util.units import MIB

_TIMEOUT_S = 20
_ALLOCATORS = {
    "malloc/allocated_objects": "malloc",
    "partition_alloc/allocated_objects": "partition_alloc",
    "blink_gc": "blink_gc",
    "v8/main/heap": "v8",
    "v8/workers/heap": "v8",
    "v8/main/malloc": "compiler",  # every worker reports the same wasm compiler again
    "site_storage/blob_storage": "blob_storage",
    "canvas": "canvas",
    "gpu": "gpu",
}
_CODE = re.compile(r"v8/(main|workers)/heap/(code|trusted)_")
"""The spaces of a JavaScript heap that hold machine code and bytecode."""
_MIN_DISCARDABLE_SEGMENT = MIB
_RENDERER = "Renderer"
_PROCESSES = {"Browser": "browser", "GPU Process": "GPU", _RENDERER: "other renderer"}
# Parts of the names of the processes that are left out of a dump.
_TRACING_SERVICE = "TracingService"
_BROWSER_UI = "WebUI"


async def take_dump(tracing: Tracing, renderer: int | None) -> dict[str, dict[str, int]]:
    """For `Reading.allocators`. `renderer` is the tab's own process. Raises `ProtocolError` if there is no dump."""
    # The finer levels take five times as long, and count V8's malloc twice.
    request = ("Tracing.requestMemoryDump", {"levelOfDetail": "background"})
    try:
        async with asyncio.timeout(_TIMEOUT_S):
            answer, events = await tracing.around(*request, "memory-infra", memoryDumpConfig={"triggers": []})
    except TimeoutError:
        raise ProtocolError("the browser did not answer") from None
    found = by_process(events, renderer)
    if not answer["success"] or not found:
        raise ProtocolError("the browser could not take it")
    return found


def by_process(events: list[Json], renderer: int | None) -> dict[str, dict[str, int]]:
    """Sum a trace's dumps by process. The browser's own user interface and the tracing service are left out."""
    names = {event["pid"]: event["args"]["name"] for event in events if event.get("name") == "process_name"}
    dumps = [(event["pid"], event["args"]["dumps"]) for event in events if event.get("args", {}).get("dumps")]
    mappers: defaultdict[str, set[str]] = defaultdict(set)
    for pid, dump in dumps:
        for path in dump.get("allocators", {}):
            mappers[path].add(names.get(pid, ""))
    found: dict[str, Counter[str]] = {}
    for pid, dump in dumps:
        name, nodes = names.get(pid, ""), dump.get("allocators", {})
        if not name or _TRACING_SERVICE in name or name.startswith(_BROWSER_UI):
            continue
        kind = _PROCESSES.get(name, "network" if "NetworkService" in name else "utility")
        is_own = pid == renderer or (renderer is None and name == _RENDERER)
        sizes = found.setdefault("renderer" if is_own else kind, Counter())
        sizes["footprint"] += int(dump.get("process_totals", {}).get("private_footprint_bytes", "0"), 16)
        for path, node in nodes.items():
            if _CODE.match(path):
                sizes["code"] += _figure(node, "allocated_objects_size")
            elif path in _ALLOCATORS:
                sizes[_ALLOCATORS[path]] += _figure(node)
        sizes.update(_shared_memory(name, nodes, mappers))
    return {process: dict(+sizes) for process, sizes in found.items()}


def _shared_memory(name: str, nodes: Mapping[str, Json], mappers: Mapping[str, set[str]]) -> dict[str, int]:
    """A process's resident shared memory. `mappers` has the names of the processes that map each segment.

    Memory that a renderer shares with another process counts in the renderer. The `image_cache` is reported separately:
    it has the compositor's tiles, and the discardable memory of decoded images and glyphs. The browser limits both, and
    empties them when it needs room.
    """
    # The tracing service shares a buffer with each process, which becomes resident only after the first dump.
    segments = {
        path: node
        for path, node in nodes.items()
        if path.startswith("shared_memory/") and not any(_TRACING_SERVICE in each for each in mappers[path])
    }
    if name != _RENDERER:
        own = (node for path, node in segments.items() if _RENDERER not in mappers[path])
        return {"shared_memory": sum(map(_figure, own))}
    # A dump does not say which segments are discardable, but those are large and come from the browser process.
    large = [
        node
        for path, node in segments.items()
        if _figure(node, "virtual_size") >= _MIN_DISCARDABLE_SEGMENT and mappers[path] <= {_RENDERER, "Browser"}
    ]
    reserved = sum(_figure(node, "virtual_size") for path, node in nodes.items() if path.startswith("discardable/"))
    caches = min(reserved, sum(map(_figure, large))) + _figure(nodes.get("cc/tile_memory", {}))
    return {"shared_memory": max(0, sum(map(_figure, segments.values())) - caches), "image_cache": caches}


def _figure(node: Json, name: str = "size") -> int:
    return int(node.get("attrs", {}).get(name, {}).get("value", "0"), 16)
