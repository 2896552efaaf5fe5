"""Reads the meters of all the realms of a tab, whichever of them are busy or end meanwhile."""

import asyncio
from collections import ChainMap
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

from ortmem.measure import probe
from ortmem.measure.engines.chromium.cdp import evaluate, value_of
from ortmem.measure.engines.chromium.realm import DOCUMENTS, FRAME, POPUP, SHARED_WORKER, WORKER, Realm
from ortmem.measure.engines.chromium.realms import POSTS, TOO_LATE, WANTS_GLOBALS, Realms, probe_call
from ortmem.measure.engines.chromium.wasm_globals import lend_globals
from ortmem.measure.engines.engine import AskPage
from ortmem.measure.engines.protocol import GoneError, ProtocolError
from ortmem.schema.meter import (
    ARRAY_BUFFERS,
    DOM_NODES,
    FRAMES,
    JS_HEAP,
    KEPT_TRAFFIC,
    LISTENERS,
    POPUPS,
    QUEUED_MESSAGES,
    THREAD_JS_HEAP,
    TRAFFIC,
    WASM_SIZE,
    WORKERS,
)
from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.record import PAGE, Reading
from ortmem.util.background import start_task
from ortmem.util.text import Json

_HEAP_USAGE = {
    JS_HEAP: "usedSize",
    ARRAY_BUFFERS: "backingStorageSize",
    DOM_NODES: "nodes",
    LISTENERS: "jsEventListeners",
}
_COUNT_LISTENERS = "this.ortmemProbe?.countListeners(getEventListeners) ?? 0"
"""The browser does not count a worker's listeners, so the probe counts those on the worker's global scope."""
_COUNTED_REALMS = {WORKERS: (WORKER, SHARED_WORKER), FRAMES: (FRAME,), POPUPS: (POPUP,)}
_FRAME_S = 0.25
_PING_S = 0.25
_BLOCKED_S = 1
_ANSWER_TIMEOUT_S = 5
_DETAILS_TIMEOUT_S = 30


class Reader:
    def __init__(self, realms: Realms, ask_page: AskPage) -> None:
        self._realms, self._ask_page = realms, ask_page
        self._isolates: dict[str, str] = {}
        self._collect = True

    async def ask_all(self, method: str, argument: object) -> Json:
        timeout, page = (
            _DETAILS_TIMEOUT_S if method == "details" else _ANSWER_TIMEOUT_S,
            await self._ask_page(method, argument),
        )
        return {PAGE: page} | await self._ask_each(self._scripted(), probe_call(method, argument), timeout)

    async def ask_scripted(self, method: str, argument: object) -> dict[str, Any]:
        """By source, what a method of the probe returns.

        A busy realm gives None, and a realm without a probe gives `{}`.
        """
        call = f"{probe_call(method, argument)} ?? {{}}"
        answers: dict[str, Any] = {PAGE: None}
        with suppress(ProtocolError):  # between two documents
            answers[PAGE] = await evaluate(self._realms.page.session, call)
        others = [realm for realm in self._scripted() if not realm.unmetered]
        return answers | await self._ask_each(others, call, _ANSWER_TIMEOUT_S)

    def reading_of(self, sample: Mapping[str, Any]) -> Reading:
        self._note(self._realms.page, sample)
        reading = probe.reading_of(PAGE, sample, dict.fromkeys(_COUNTED_REALMS, 0), is_collected=False)
        return probe.whole([reading], sample["facts"], created="created" in sample["facts"])

    async def explain(self, address: int) -> str | None:
        for realm in [*self._realms.others.values(), self._realms.page]:
            has_memory = int(realm.facts.get(WASM_SIZE, 0))
            if has_memory and (text := await self._ask(realm, f"ortmemProbe.explain({address})", _ANSWER_TIMEOUT_S)):
                return str(text)
        return None

    async def read(self, *, collect: bool) -> Reading:
        """Read the meters of the page and of every live realm. The JavaScript meters are read only with `collect`."""
        realms = self._realms
        # With other realms, always collect: only that takes long enough for the browser to report workers that just
        # ended.
        self._collect = collect or bool(realms.others)
        self._isolates.clear()
        # The page first: while it collects, the browser gets to report the workers just ended.
        readings = {PAGE: await self._read(realms.page)}
        others = list(realms.others.values())
        for realm, reading in zip(others, await asyncio.gather(*map(self._read_other, others)), strict=True):
            if reading and realms.is_alive(realm):
                readings[realm.source] = reading
        of_the_tab = readings[PAGE].values[PAGE]
        for meter, kinds in _COUNTED_REALMS.items():
            of_the_tab[meter] = sum(realm.kind in kinds and realm.source in readings for realm in others)
        if realms.traffic:
            of_the_tab[TRAFFIC] = realms.traffic.bytes
            if realms.has_other_playwright:
                of_the_tab[KEPT_TRAFFIC] = realms.traffic.most_kept
        return probe.whole(readings.values(), realms.facts, created="created" in realms.page.facts)

    def _scripted(self) -> list[Realm]:
        return [realm for realm in self._realms.others.values() if not realm.is_thread.is_set()]

    async def _ask_each(self, realms: Sequence[Realm], expression: str, timeout: float) -> dict[str, Any]:
        answers = await asyncio.gather(*(self._ask(realm, expression, timeout) for realm in realms))
        pairs = zip(realms, answers, strict=True)
        return {realm.source: answer for realm, answer in pairs if self._realms.is_alive(realm)}

    def _note(self, realm: Realm, sample: Mapping[str, Any]) -> None:
        for fact, value in sample["facts"].items():
            self._realms.note(realm, fact, value)

    async def _ask(self, realm: Realm, expression: str, timeout: float) -> Any:
        if not (realm.unmetered or realm.is_busy):
            with suppress(ProtocolError, TimeoutError):
                async with asyncio.timeout(timeout):
                    if realm.starting:
                        await asyncio.wait([realm.starting])
                    return await evaluate(realm.session, expression, realm.context)
        return None

    async def _read_other(self, realm: Realm) -> Reading | None:
        """None for a realm that ended meanwhile."""
        if realm.is_busy and not realm.is_thread.is_set():
            return probe.unread(realm.source, "is too busy to answer")
        if realm.starting:
            await asyncio.wait([realm.starting], timeout=_ANSWER_TIMEOUT_S)
        if realm.unmetered:
            return probe.unread(realm.source, realm.unmetered)
        try:
            if not realm.is_thread.is_set():
                reading = realm.stalled = start_task(self._read(realm))
                joined = asyncio.create_task(realm.is_thread.wait())
                try:
                    await asyncio.wait([reading, joined], timeout=_ANSWER_TIMEOUT_S, return_when="FIRST_COMPLETED")
                finally:
                    joined.cancel()
                if not self._realms.is_alive(realm):
                    return None
                if not realm.is_thread.is_set():
                    return reading.result() if reading.done() else probe.unread(realm.source, "is too busy to answer")
            if await self._is_responsive(realm):
                async with asyncio.timeout(_ANSWER_TIMEOUT_S):
                    return await self._read(realm)
            return await _read_blocked(realm)
        except GoneError:
            return None
        except TimeoutError:
            return _unanswered(realm)
        except ProtocolError as error:
            return probe.unread(realm.source, f"could not be read ({error})")

    async def _is_responsive(self, thread: Realm) -> bool:
        """Whether a wasm thread answers. It may block in wasm for good, or return to its event loop like any worker."""
        if thread.ping is None or thread.ping.done():
            thread.ping = start_task(evaluate(thread.session, probe_call("turn")))
            await asyncio.wait([thread.ping], timeout=_PING_S if thread.isolate is None else _ANSWER_TIMEOUT_S)
        return thread.ping.done()

    async def _read(self, realm: Realm) -> Reading:
        has_heap = self._collect and realm.context is None and await self._collect_garbage(realm)
        # Read the heap before the probe takes its sample, so that the sample's own garbage is not counted.
        outside, failed = await self._read_heap(realm) if has_heap else ({}, {})
        if realm.facts.get(WANTS_GLOBALS):
            await lend_globals(realm)
        if POSTS in realm.facts:
            counting = probe_call("queuedMessages", self._realms.messages_taken())
            outside[QUEUED_MESSAGES] = await evaluate(realm.session, counting, realm.context) or 0
        if realm is self._realms.page:
            probed = await self._ask_page("sample", None)
        else:
            probed = await evaluate(realm.session, probe_call("sample"), realm.context)
        if probed is None:
            return probe.unread(realm.source, "was loaded before the probe, and has to be loaded again")
        self._note(realm, probed)
        if realm.is_probed_late:
            return probe.unread(realm.source, TOO_LATE)
        reading = probe.reading_of(realm.source, probed, outside, is_collected=self._collect)
        return reading.joined(Reading(values={}, failed=failed))

    async def _read_heap(self, realm: Realm) -> tuple[dict[str, int], dict[str, str]]:
        """The meters that only the browser's protocol has, and those that failed."""
        values = await _heap_usage(realm)
        if realm.kind in DOCUMENTS:
            if any(values[meter] > count for meter, count in realm.dom_counts.items()):
                await _drop_removed_elements(realm)
                values = await _heap_usage(realm)
            realm.dom_counts = {meter: values[meter] for meter in (DOM_NODES, LISTENERS)}
        else:
            counting = {"expression": _COUNT_LISTENERS, "includeCommandLineAPI": True, "returnByValue": True}
            values[LISTENERS] = value_of(await realm.session.send("Runtime.evaluate", counting))
        if realm.peaks and ARRAY_BUFFERS in values:
            values[f"array_buffers{PEAK_SUFFIX}"] = max(realm.peaks.take(), values[ARRAY_BUFFERS])
        too_old = {} if ARRAY_BUFFERS in values else {ARRAY_BUFFERS: "this browser is too old to report them"}
        return values, too_old

    async def _collect_garbage(self, realm: Realm) -> bool:
        """Returns False if another realm reports this heap: frames of one site share a heap, even across sessions."""
        await self._realms.drop_request_records(realm)
        # The inspector keeps whatever was logged alive, which looks just like a leak.
        methods = ["Runtime.discardConsoleEntries", "HeapProfiler.collectGarbage"]
        if realm.isolate is None:
            methods.append("Runtime.getIsolateId")
        answers = await asyncio.gather(*map(realm.session.send, methods))
        if "finalizers" in self._realms.facts:
            await evaluate(realm.session, probe_call("finalize"))
            await realm.session.send("HeapProfiler.collectGarbage")
        realm.isolate = isolate = realm.isolate or answers[-1]["id"]
        return self._isolates.setdefault(isolate, realm.source) == realm.source


async def _read_blocked(thread: Realm) -> Reading:
    """Read a thread that blocks in wasm. It cannot collect garbage, so its heap must not count towards js_heap.

    Chrome 161 does not answer for such a thread at all, so a new request is sent only after the last was answered.
    """
    if thread.usage is None or thread.usage.done():
        thread.usage = start_task(thread.session.send("Runtime.getHeapUsage"))
        await asyncio.wait([thread.usage], timeout=_BLOCKED_S)
    if not thread.usage.done():
        return _unanswered(thread)
    return Reading(values={thread.source: {THREAD_JS_HEAP: thread.usage.result()["usedSize"]}})


def _unanswered(thread: Realm) -> Reading:
    return Reading(values={thread.source: {}}, failed={THREAD_JS_HEAP: f"{thread.source} did not answer"})


async def _heap_usage(realm: Realm) -> dict[str, int]:
    methods = ["Runtime.getHeapUsage", *(["Memory.getDOMCounters"] if realm.kind in DOCUMENTS else [])]
    usage = ChainMap(*await asyncio.gather(*map(realm.session.send, methods)))
    return {meter: usage[key] for meter, key in _HEAP_USAGE.items() if key in usage}


async def _drop_removed_elements(realm: Realm) -> None:
    """Render a frame and collect again.

    The browser may hold removed elements until its next frame, and the count of nodes has to be exact.
    """
    with suppress(ProtocolError, TimeoutError):  # a hidden document renders no frame
        async with asyncio.timeout(_FRAME_S):
            await evaluate(realm.session, probe_call("render"))
    await realm.session.send("HeapProfiler.collectGarbage")
