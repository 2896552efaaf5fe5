"""Watches a tab's realms over some steps: the stacks of what they make, and their heaps before and after."""

import json
from collections.abc import Awaitable, Callable, Collection, Sequence
from contextlib import suppress
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any

from ortmem.analysis.causes.heap import growth
from ortmem.analysis.causes.heap.census import Cleared
from ortmem.analysis.causes.heap.growth import HeapGrowth
from ortmem.analysis.causes.tracing import TracePlan
from ortmem.inputs.script_loader import ScriptLoader
from ortmem.inputs.scripts import STACK_LINE, position_of
from ortmem.measure.engines.chromium import snapshots
from ortmem.measure.engines.chromium.cdp import evaluate
from ortmem.measure.engines.chromium.realms import Realms, probe_call
from ortmem.measure.engines.chromium.tracing import wasm_calls, watching
from ortmem.measure.engines.chromium.tracing.handles import OBJECTS, Handles
from ortmem.measure.engines.chromium.tracing.heap import Inspector, TracedHeap
from ortmem.measure.engines.chromium.tracing.scripts import Scripts
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.measure.processes import Processes
from ortmem.measure.retained.holders import held_by
from ortmem.measure.retained.traces import Frame, RealmTrace, Watch
from ortmem.schema.causes import ScriptPosition, SourceLine
from ortmem.schema.inventory import ModelCopy
from ortmem.schema.meter import DOM_NODES
from ortmem.util.background import in_thread
from ortmem.util.text import Json

_ASYNC_DEPTH = 32
_MAX_FRAMES = 100
_MOST_REALMS = 16
"""Where workers or frames pile up, tracing this many is enough."""
_MOST_LEAKING_REALMS = 64
"""Realms that leak are traced even beyond `_MOST_REALMS`, up to this many. Each may take two heap snapshots."""

Guard = Callable[[Awaitable[Any]], Awaitable[Any]]


class Tracer:
    """Finds where things are made and what holds them, over the steps between `start` and `finish`."""

    def __init__(
        self,
        realms: Realms,
        processes: Processes,
        while_alive: Guard,
        loader: ScriptLoader,
        folder: Path,
        wasm_modules: Collection[str],
    ) -> None:
        self._folder, self._processes, self._while_alive = folder, processes, while_alive
        self._realms, self._loader, self._wasm_modules = realms, loader, wasm_modules
        self._heaps: dict[object, TracedHeap] = {}
        self._reported: dict[str, tuple[TracedHeap, Json]] = {}
        self._choose(())

    def _choose(self, leaking: Sequence[str]) -> None:
        """Choose the realms to trace: the page, then the realms that leak, then others up to the limit."""
        page, *others = self._realms.scriptable()
        by_source = {realm.source: realm for realm in others}
        wanted = {page.source, *[source for source in leaking if source in by_source][:_MOST_LEAKING_REALMS]}
        wanted.update([source for source in by_source if source not in wanted][: max(0, _MOST_REALMS - len(wanted))])
        # A frame's heap is named after the realm that owns its session, and that realm comes first in the list.
        isolates = {realm.session: realm.isolate or realm.session for realm in (page, *others) if realm.context is None}
        traced = {isolates.get(realm.session) for realm in others if realm.source in wanted}
        self._heaps.clear()
        for realm in (page, *others):
            session, isolate = realm.session, isolates.get(realm.session, realm.session)
            if realm.source in wanted or (realm.context is None and isolate in traced):
                heap = self._heaps.setdefault(isolate, TracedHeap())
                heap.realms.append(realm)
                scripts = Scripts(session, self._loader, self._wasm_modules)
                heap.inspectors.setdefault(session, Inspector(session, scripts, Handles(session)))

    def leaves_out(self, sources: Collection[str]) -> int:
        """How many of these realms are not traced."""
        return len(set(sources) - {realm.source for heap in self._heaps.values() for realm in heap.realms})

    @property
    def with_many_exports(self) -> list[str]:
        """After `prepare`: the realms whose snapshots would be slow, since those list every export of a wasm module."""
        return [realm.source for heap in self._heaps.values() if heap.search for realm in heap.realms]

    async def prepare(self, plan: TracePlan, step: Callable[[], Awaitable[None]]) -> bool:
        """Chooses the realms, and sets the breakpoints for calls into wasm, which may take some steps.

        False if there was no time to find all such calls.
        """
        self._choose([*plan.sources, *plan.counted])
        await self._in_each_heap(lambda heap: self._break_on_exports(heap, plan))
        searches = [heap.search for heap in self._heaps.values() if heap.search]
        for done in range(plan.most_steps):
            if not any(
                each.may_find_more or (done < max(1, plan.period) and not each.is_out_of_time) for each in searches
            ):
                break
            await self._in_each_heap(self._search_step)
            await step()
        await self._in_each_heap(self._end_search)
        return not any(each.is_out_of_time for each in searches)

    async def start(self, plan: TracePlan) -> None:
        """After `prepare`."""
        await self._in_each_heap(lambda heap: self._start(heap, plan))

    async def mark_step(self) -> None:
        await self._in_each_heap(lambda heap: self._call(heap, "markStep"))

    async def finish(self) -> list[RealmTrace]:
        traces: list[RealmTrace] = await self._in_each_heap(self._finish)
        await self._in_each_heap(TracedHeap.open_debuggers)
        for trace in traces:
            for name, meter in {
                row["stack"]: row["meter"] for row in trace.rows if row["stack"] in self._reported
            }.items():
                heap, stack = self._reported[name]
                # A framework renders in a task of its own. The code that scheduled the task did not create these nodes,
                # so leave it out.
                own_task = {"callFrames": stack["callFrames"]} if meter == DOM_NODES else stack
                trace.stacks[name] = await self._while_alive(self._frames(heap, own_task))
        return traces

    async def watch_holders(self) -> bool:
        """After `finish`: watch the holders, for the statements that add to them. Returns whether there are any."""
        return any(await self._in_each_heap(self._watch_holders))

    async def has_heard(self) -> bool:
        """Whether a watched holder has been added to."""
        return any(await self._in_each_heap(lambda heap: self._call(heap, "heardWatches")))

    async def finish_watching(self) -> None:
        """End the watches, and add their results to the traces that `finish` returned."""
        await self._in_each_heap(self._finish_watching)

    async def source_lines(self, stack_lines: Collection[str]) -> dict[str, SourceLine]:
        """Map lines of V8's stack traces to source lines. This works without `start`."""
        found: dict[str, SourceLine] = {}

        async def look_in(heap: TracedHeap) -> None:
            await heap.open_debuggers()
            for text, each in product(stack_lines, heap.inspectors.values()):
                frame = None if text in found else STACK_LINE.fullmatch(text)
                if frame and (script := await each.scripts.get(each.scripts.id_of(frame[2]))):
                    found[text] = script.line_at(position_of(frame))

        await self._in_each_heap(look_in)
        return found

    async def buffers_of(self, sizes: Collection[int], sources: Collection[str]) -> list[ModelCopy]:
        """The ArrayBuffers of these sizes, with what holds them. It needs no `start`."""
        found: list[ModelCopy] = []

        async def look_in(heap: TracedHeap) -> None:
            paths = await snapshots.buffer_paths(heap.session, sizes) if heap.source in sources else []
            if paths:
                await heap.open_debuggers()
            for size, path in paths:
                held = await held_by(heap, path)
                found.append(ModelCopy(source=heap.source, bytes=size, held_by=held["held_by"], at=held["held_at"]))

        await self._in_each_heap(look_in)
        return found

    async def save_heaps(self) -> None:
        await self._in_each_heap(self._save_unless_saved)

    async def close(self) -> None:
        await self._in_each_heap(self._close)

    async def _in_each_heap(self, work: Callable[[TracedHeap], Awaitable[Any]]) -> list[Any]:
        found = []

        async def in_turn() -> None:
            for heap in self._heaps.values():
                with suppress(ProtocolError):
                    found.append(await work(heap))

        await self._while_alive(in_turn())
        return found

    async def _close(self, heap: TracedHeap) -> None:
        await self._call(heap, "endWatches")
        await self._call(heap, "stopTracing")
        for session, each in heap.inspectors.items():
            session.off("Runtime.consoleAPICalled", self._on_console_call)
            with suppress(ProtocolError):
                await each.scripts.close()
                await session.send("HeapProfiler.disable")
                await session.send("Runtime.setAsyncCallStackDepth", {"maxDepth": 0})

    async def _save_unless_saved(self, heap: TracedHeap) -> None:
        if not self._path(heap, "after").exists():
            await self._save(heap, "after")

    async def _save(self, heap: TracedHeap, moment: str, *, ends_tracking: bool = False) -> None:
        with self._processes.in_a_snapshot():
            await snapshots.save(heap.session, self._path(heap, moment), ends_tracking=ends_tracking)

    async def _start(self, heap: TracedHeap, plan: TracePlan) -> None:
        send = heap.session.send
        for session in heap.inspectors:
            session.on("Runtime.consoleAPICalled", self._on_console_call)
            await session.send("Runtime.discardConsoleEntries")
            await session.send("Runtime.enable")
            await session.send("Runtime.setAsyncCallStackDepth", {"maxDepth": _ASYNC_DEPTH})
        for realm in heap.realms:
            name = await evaluate(realm.session, probe_call("startTracing", realm.source), realm.context)
            if reported := self._reported.get(name):
                heap.probe_scripts.add(reported[1]["callFrames"][0]["scriptId"])
            if numbers := plan.memories.get(realm.source):
                await evaluate(realm.session, probe_call("followBlocks", numbers), realm.context)
        if not plan.heaps.isdisjoint(realm.source for realm in heap.realms):
            await send("HeapProfiler.collectGarbage")
            await self._save(heap, "before")
            await send("HeapProfiler.startTrackingHeapObjects", {"trackAllocations": True})
            heap.is_tracked, heap.cleared = True, plan.cleared.get(heap.source, Cleared())

    async def _break_on_exports(self, heap: TracedHeap, plan: TracePlan) -> None:
        for realm in heap.realms:
            if numbers := plan.memories.get(realm.source):
                await heap.open_debuggers()
                if not await wasm_calls.break_on_exports(realm, numbers):
                    heap.search = wasm_calls.CallSearch(realm.session, heap.inspectors[realm.session].scripts)

    async def _search_step(self, heap: TracedHeap) -> None:
        if heap.search:
            await self._call(heap, "markSearchedStep")
            await heap.search.begin_step()

    async def _end_search(self, heap: TracedHeap) -> None:
        if heap.search:
            await heap.search.end()

    async def _finish(self, heap: TracedHeap) -> RealmTrace:
        for session in heap.inspectors:
            await session.ask("Runtime.discardConsoleEntries")
        await heap.session.send("HeapProfiler.collectGarbage")
        rows = [*await self._call(heap, "followedBlocks"), *await self._call(heap, "stopTracing")]
        found: HeapGrowth | None = None
        if heap.is_tracked:
            await self._save(heap, "after", ends_tracking=True)
            callbacks = {row["token"]: row["held_as"] for row in rows if row.get("held_as")}
            for realm in heap.realms:
                with suppress(ProtocolError):
                    await heap.inspectors[realm.session].handles.add_roots(realm.context)

            def compare() -> HeapGrowth:
                before, after = (snapshots.read(self._path(heap, moment)) for moment in ("before", "after"))
                return growth.compare(before, after, heap.probe_scripts, callbacks, heap.handled_ids, heap.cleared)

            found = await in_thread(compare)
        inspected = [row for row in rows if found and row.get("token") in found.inspected_things]
        rows = [row for row in rows if not found or row.get("token") not in found.inspected_things]
        heap.trace = RealmTrace(heap.source, heap, rows, {}, found, inspected)
        return heap.trace

    async def _watch_holders(self, heap: TracedHeap) -> bool:
        ways = heap.trace.heap.ways if heap.trace and heap.trace.heap else {}

        async def find(handles: Handles, heap_id: int) -> str:
            return await handles.follow(ways.get(heap_id))

        for holder in heap.trace.suspects() if heap.trace else ():
            with suppress(ProtocolError):  # it has gone meanwhile
                near = holder.variable and holder.variable.near
                way = ways.get(holder.field_of[0] if holder.field_of else holder.id, ())
                its = heap.inspector_of(script_id=near.script) if near else heap.inspector_of(way)
                places = await watching.watch(its.session, its.scripts, partial(find, its.handles), holder)
                heap.watched |= {name: (holder, place) for name, place in places.items()}
        for session in heap.inspectors:
            await session.ask("Runtime.releaseObjectGroup", {"objectGroup": OBJECTS})
        for realm in heap.realms if heap.watched else ():
            with suppress(ProtocolError):
                await evaluate(realm.session, probe_call("startTracing", realm.source), realm.context)
        return bool(heap.watched)

    async def _finish_watching(self, heap: TracedHeap) -> None:
        for row in await self._call(heap, "endWatches"):
            if heap.trace and row["name"] in heap.watched:
                holder, place = heap.watched[row["name"]]
                watch = Watch.from_row(holder, row)
                await self._add_frames(watch)
                # The breakpoint may lie a little before the assignment, so report the assignment's own position.
                if place and watch.frames:
                    watch.frames[0] = (watch.frames[0][0], place._replace(function=watch.frames[0][1].function))
                heap.trace.watches.append(watch)

    async def _add_frames(self, watch: Watch) -> None:
        if watch.stack in self._reported:
            heap, stack = self._reported[watch.stack]
            watch.frames = await self._frames(heap, stack)
            watch.own_task = len(await self._frames(heap, {"callFrames": stack["callFrames"]}))

    async def _call(self, heap: TracedHeap, method: str) -> list[Json]:
        """Call a probe method that returns rows, in each of the heap's realms that still exists."""
        rows: list[Json] = []
        for realm in heap.realms:
            with suppress(ProtocolError):
                # As text, since the inspector takes long to turn many objects into values.
                text = await evaluate(realm.session, f"ortmemProbe.json({probe_call(method)})", realm.context)
                rows += [row | {"source": realm.source} for row in json.loads(text)]
        return rows

    async def _frames(self, heap: TracedHeap, stack: Json | None) -> list[Frame]:
        """Resolve a stack, followed by the stacks that scheduled it, here or in a realm that sent a message."""
        frames: list[Frame] = []
        while stack and len(frames) < _MAX_FRAMES:
            for frame in stack["callFrames"]:
                place = (frame["scriptId"], frame["lineNumber"] + 1, frame["columnNumber"] + 1)
                if script := await heap.get(frame["scriptId"]):
                    frames.append((script, ScriptPosition(*place, frame["functionName"])))
            if "parentId" in stack:
                heap, stack = await self._sender(heap, stack["parentId"])
            else:
                stack = stack.get("parent")
        return frames

    async def _sender(self, receiver: TracedHeap, stack_id: Json) -> tuple[TracedHeap, Json | None]:
        inspectors = [(heap, each) for heap in self._heaps.values() for each in heap.inspectors.values()]
        for heap, each in inspectors:
            if each.scripts.debugger_id == stack_id.get("debuggerId"):
                with suppress(ProtocolError):
                    answer = await each.session.send("Debugger.getStackTrace", {"stackTraceId": stack_id})
                    return heap, answer["stackTrace"]
        return receiver, None

    def _on_console_call(self, event: Json) -> None:
        name = event["args"][0].get("value") if event["type"] == "trace" and event["args"] else None
        if isinstance(name, str) and name.startswith("ortmem stack ") and "stackTrace" in event:
            source = name.split()[2]
            for heap in self._heaps.values():
                if any(realm.source == source for realm in heap.realms):
                    self._reported[name] = (heap, event["stackTrace"])

    def _path(self, heap: TracedHeap, moment: str) -> Path:
        return self._folder / f"{heap.source}-{moment}.heapsnapshot"
