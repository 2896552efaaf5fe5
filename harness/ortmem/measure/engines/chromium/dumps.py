"""Asks Chromium for the live bytes in each allocator of each of its processes."""

import asyncio
import re
from collections import Counter

from ortmem.measure.engines.chromium.cdp import CdpError, Json, Transport

_TIMEOUT_S = 20
_TRACE = {
    "includedCategories": ["disabled-by-default-memory-infra"],
    "excludedCategories": ["*"],
    "memoryDumpConfig": {"triggers": []},
}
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


class Dumps:
    """Those of one browser. Only one trace can run in it at a time, so each dump has a short one of its own."""

    def __init__(self, browser: Transport) -> None:
        self._browser = browser
        self._events: list[Json] = []
        self._complete = asyncio.Event()
        browser.on("Tracing.dataCollected", lambda event: self._events.extend(event["value"]))
        browser.on("Tracing.tracingComplete", lambda _: self._complete.set())

    async def take(self, renderer: int | None) -> dict[str, dict[str, int]]:
        """See `Reading.allocators`. `renderer` is the tab's own process. Raises `CdpError` if there is no dump."""
        self._events.clear()
        self._complete.clear()
        try:
            async with asyncio.timeout(_TIMEOUT_S):
                await self._browser.send("Tracing.start", {"traceConfig": _TRACE})
                try:
                    # The finer levels take five times as long, and count V8's malloc twice.
                    answer = await self._browser.send("Tracing.requestMemoryDump", {"levelOfDetail": "background"})
                finally:
                    await self._browser.send("Tracing.end")
                await self._complete.wait()
        except TimeoutError:
            raise CdpError("the browser did not answer") from None
        found = by_process(self._events, renderer)
        if not answer["success"] or not found:
            raise CdpError("the browser could not take it")
        return found


def by_process(events: list[Json], renderer: int | None) -> dict[str, dict[str, int]]:
    """From a trace's events. The process that takes the trace is ortmem's doing, and is left out."""
    names = {event["pid"]: event["args"]["name"] for event in events if event.get("name") == "process_name"}
    found: dict[str, Counter[str]] = {}
    for event in events:
        dump, name = event.get("args", {}).get("dumps"), names.get(event.get("pid"), "")
        if not dump or not name or "TracingService" in name:
            continue
        kind = _PROCESSES.get(name, "network" if "NetworkService" in name else "utility")
        is_own = event["pid"] == renderer or (renderer is None and name == "Renderer")
        sizes = found.setdefault("renderer" if is_own else kind, Counter())
        sizes["footprint"] += int(dump.get("process_totals", {}).get("private_footprint_bytes", "0"), 16)
        for path, node in dump.get("allocators", {}).items():
            allocator, field = (
                ("code", "allocated_objects_size") if _CODE.match(path) else (_ALLOCATORS.get(path), "size")
            )
            if allocator and field in node.get("attrs", {}):
                sizes[allocator] += int(node["attrs"][field]["value"], 16)
    return {process: dict(+sizes) for process, sizes in found.items()}
