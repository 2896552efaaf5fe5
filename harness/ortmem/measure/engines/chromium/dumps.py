"""Asks Chromium for the live bytes in each allocator of each of its processes."""

import asyncio
import re
from collections import Counter

from ortmem.measure.engines.chromium.cdp import Tracing
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.util.text import Json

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
    "shared_memory": "shared_memory",
}
_CODE = re.compile(r"v8/(main|workers)/heap/(code|trusted)_")
"""The spaces of a JavaScript heap that hold machine code and bytecode."""
_PROCESSES = {"Browser": "browser", "GPU Process": "GPU", "Renderer": "other renderer"}
_TRACING_SERVICE, _OWN_INTERFACE = "TracingService", "WebUI"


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
    """From a trace's events.

    Left out are the browser's own interface, the service that takes the trace, and discardable memory. That is the
    browser's cache of decoded images and glyphs, which it empties when it needs room.
    """
    names = {event["pid"]: event["args"]["name"] for event in events if event.get("name") == "process_name"}
    dumps = [(event["pid"], event["args"]["dumps"]) for event in events if event.get("args", {}).get("dumps")]
    # That service shares a buffer with each process, which becomes resident only after the first dump.
    buffers = {
        path
        for pid, dump in dumps
        for path in dump.get("allocators", {})
        if _TRACING_SERVICE in names.get(pid, "") and path.startswith("shared_memory/")
    }
    # The browser process maps the shared memory that it hands to a renderer, where that is counted.
    of_renderers = {path for pid, dump in dumps if names.get(pid) == "Renderer" for path in dump.get("allocators", {})}
    found: dict[str, Counter[str]] = {}
    for pid, dump in dumps:
        name = names.get(pid, "")
        if not name or _TRACING_SERVICE in name or name.startswith(_OWN_INTERFACE):
            continue
        kind = _PROCESSES.get(name, "network" if "NetworkService" in name else "utility")
        is_own = pid == renderer or (renderer is None and name == "Renderer")
        sizes = found.setdefault("renderer" if is_own else kind, Counter())
        sizes["footprint"] += int(dump.get("process_totals", {}).get("private_footprint_bytes", "0"), 16)
        for path, node in dump.get("allocators", {}).items():
            allocator, field = (
                ("code", "allocated_objects_size") if _CODE.match(path) else (_ALLOCATORS.get(path), "size")
            )
            if allocator and field in node.get("attrs", {}):
                sizes[allocator] += int(node["attrs"][field]["value"], 16)
            is_counted_elsewhere = name == "Browser" and path.startswith("shared_memory/") and path in of_renderers
            is_discardable = name == "Renderer" and path == "discardable"
            if (path in buffers or is_counted_elsewhere or is_discardable) and "size" in node.get("attrs", {}):
                sizes["shared_memory"] -= int(node["attrs"]["size"]["value"], 16)
    return {process: dict(+sizes) for process, sizes in found.items()}
