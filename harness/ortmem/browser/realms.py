"""A page and its workers, however deeply nested: puts the probe into each, and reads them all."""

import asyncio
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ortmem import probe
from ortmem.browser.cdp import CdpError, Child, Children, GoneError, Json, Transport, evaluate, value_of
from ortmem.meters import JS_METERS
from ortmem.record import PAGE, Reading

_BINDING = "ortmemNotify"
_WORKER_TIMEOUT_S = 5
_DETAILS_TIMEOUT_S = 30


@dataclass
class _Realm:
    """One JavaScript thread."""

    source: str
    transport: Transport
    facts: dict[str, str] = field(default_factory=dict)
    starting: asyncio.Task[None] | None = None
    is_thread: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once the worker has joined another's wasm memory. It then blocks in wasm and runs no script."""
    unmetered: str | None = None
    stalled: asyncio.Task[Reading] | None = None


class Realms:
    """The JavaScript threads of one page."""

    def __init__(self, page: Transport, cues: Sequence[str] = ()) -> None:
        self._cues = list(cues)
        self._page = _Realm(PAGE, page)
        self._workers: dict[str, _Realm] = {}
        self.facts: dict[str, str] = {}
        """What any of them has noted, the ended ones included."""
        self.sources: dict[str, str] = {}

    async def attach(self) -> None:
        """Call before the page navigates."""
        await self._page.transport.send("Page.addScriptToEvaluateOnNewDocument", {"source": self._probe()})
        await self._watch(self._page)

    async def page_loaded(self) -> None:
        """Call after each navigation: without the Runtime domain, a binding does not outlive its document."""
        self._page.facts.clear()
        await self._page.transport.send("Runtime.removeBinding", {"name": _BINDING})
        await self._page.transport.send("Runtime.addBinding", {"name": _BINDING})

    def close(self) -> None:
        """Stop waiting for any worker."""
        for source in list(self._workers):
            self._forget(source)

    @property
    def wasm_size(self) -> int:
        """Linear memory as last reported, which needs no answer from a page that is busy."""
        return sum(int(realm.facts.get("wasm_size", 0)) for realm in (self._page, *self._workers.values()))

    async def cue(self, name: str) -> None:
        """Tell every probe, and those of workers to come. One that misses it lacks the details that follow."""
        self._cues.append(name)
        await self._ask_all(_cue(name), _WORKER_TIMEOUT_S)

    async def details(self) -> list[Json]:
        """See `Subject`."""
        answers = await self._ask_all("ortmemProbe.details()", _DETAILS_TIMEOUT_S)
        unread = [{"name": "all", "unread": "it did not answer"}]
        return [
            {**each, "source": source}
            for source, details in answers.items()
            for each in (unread if details is None else details)
        ]

    async def _ask_all(self, expression: str, timeout: float) -> dict[str, Any]:
        """What an expression gives in each realm that runs scripts; None from a worker that does not answer."""

        async def ask(realm: _Realm) -> Any:
            if not (realm.unmetered or (realm.stalled and not realm.stalled.done())):
                with suppress(CdpError, TimeoutError):
                    async with asyncio.timeout(timeout):
                        return await evaluate(realm.transport, expression)
            return None

        page = await evaluate(self._page.transport, expression)
        workers = [realm for realm in self._workers.values() if not realm.is_thread.is_set()]
        answers = zip(workers, await asyncio.gather(*map(ask, workers)), strict=True)
        return {PAGE: page} | {realm.source: answer for realm, answer in answers if realm.source in self._workers}

    def _probe(self) -> str:
        return "\n".join([probe.source(), *map(_cue, self._cues)])

    async def explain(self, address: int) -> str | None:
        """The C++ exception at an address in some worker's memory."""
        for realm in list(self._workers.values()):
            if int(realm.facts.get("wasm_size", 0)):
                with suppress(CdpError, TimeoutError):
                    async with asyncio.timeout(_WORKER_TIMEOUT_S):
                        if text := await evaluate(realm.transport, f"ortmemProbe.explain({address})"):
                            return str(text)
        return None

    async def read(self) -> Reading:
        """Every meter of the page and of each worker that is alive."""
        # The page first: while it collects, the browser gets to report the workers just ended.
        readings = {PAGE: await self._read(self._page)}
        workers = list(self._workers.values())
        for realm, reading in zip(workers, await asyncio.gather(*map(self._read_worker, workers)), strict=True):
            if reading and realm.source in self._workers:
                readings[realm.source] = reading
        values = {source: dict(reading.values[source]) for source, reading in readings.items()}
        values[PAGE]["workers"] = len(readings) - 1
        failed = {meter: why for reading in readings.values() for meter, why in reading.failed.items()}
        return probe.whole(values, failed, self.facts, created="created" in self._page.facts)

    async def _watch(self, realm: _Realm) -> None:
        children = Children(realm.transport)
        if isinstance(realm.transport, Child):
            realm.transport.on_close.append(children.close)
        realm.transport.on("Target.attachedToTarget", lambda event: self._attached(children, event))
        realm.transport.on("Runtime.bindingCalled", lambda event: self._note(realm, *json.loads(event["payload"])))
        await realm.transport.send(
            "Target.setAutoAttach", {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": False}
        )

    def _note(self, realm: _Realm, fact: str, value: str) -> None:
        realm.facts[fact] = self.facts[fact] = value
        if fact == "thread" and realm is not self._page:
            realm.is_thread.set()
        if fact == "session" and realm is not self._page:
            self.facts["worker_session"] = ""

    def _attached(self, children: Children, event: Json) -> None:
        source = f"worker-{len(self.sources) + 1}"
        child = children.open(event["sessionId"])
        realm = self._workers[source] = _Realm(source, child)
        url = event["targetInfo"]["url"]
        self.sources[source] = url.rpartition("/")[2] if url.startswith("http") else url.partition(":")[0]
        if event["targetInfo"]["type"] != "worker":
            realm.unmetered = f"is a {event['targetInfo']['type']}, which ortmem cannot see into"
        elif not event["waitingForDebugger"]:
            realm.unmetered = "started before the probe"
        child.on_close.append(lambda: self._forget(source))
        realm.starting = asyncio.create_task(self._start(realm))

    def _forget(self, source: str) -> None:
        if realm := self._workers.pop(source, None):
            for task in (realm.starting, realm.stalled):
                if task:
                    task.cancel()

    async def _start(self, realm: _Realm) -> None:
        """Probe a worker while it waits for the debugger, before its first line."""
        try:
            await self._watch(realm)
            await realm.transport.send("Runtime.addBinding", {"name": _BINDING})
            value_of(await realm.transport.send("Runtime.evaluate", {"expression": self._probe()}))
        except CdpError as error:
            realm.unmetered = realm.unmetered or f"refused the probe ({error})"
        with suppress(CdpError):
            await realm.transport.send("Runtime.runIfWaitingForDebugger")

    async def _read_worker(self, realm: _Realm) -> Reading | None:
        """None for a worker that ended meanwhile."""
        if realm.stalled and not realm.stalled.done() and not realm.is_thread.is_set():
            return _unread(realm, "is too busy to answer")
        if realm.starting:
            await asyncio.wait([realm.starting], timeout=_WORKER_TIMEOUT_S)
        if realm.unmetered:
            return _unread(realm, realm.unmetered)
        try:
            if not realm.is_thread.is_set():
                reading = realm.stalled = asyncio.create_task(self._read(realm))
                reading.add_done_callback(lambda task: task.cancelled() or task.exception())
                joined = asyncio.create_task(realm.is_thread.wait())
                try:
                    await asyncio.wait([reading, joined], timeout=_WORKER_TIMEOUT_S, return_when="FIRST_COMPLETED")
                finally:
                    joined.cancel()
                if realm.source not in self._workers:
                    return None
                if not realm.is_thread.is_set():
                    return reading.result() if reading.done() else _unread(realm, "is too busy to answer")
            # A thread cannot be made to collect, so its garbage must not count towards js_heap.
            async with asyncio.timeout(_WORKER_TIMEOUT_S):
                usage = await realm.transport.send("Runtime.getHeapUsage")
            return Reading(values={realm.source: {"thread_js_heap": usage["usedSize"]}})
        except GoneError:
            return None
        except TimeoutError:
            return Reading(values={realm.source: {}}, failed={"thread_js_heap": f"{realm.source} did not answer"})
        except CdpError as error:
            return _unread(realm, f"could not be read ({error})")

    async def _read(self, realm: _Realm) -> Reading:
        send = realm.transport.send
        # The inspector keeps whatever was logged alive, which looks just like a leak.
        await asyncio.gather(send("Runtime.discardConsoleEntries"), send("HeapProfiler.collectGarbage"))
        usage, probed = await asyncio.gather(
            send("Runtime.getHeapUsage"), evaluate(realm.transport, "ortmemProbe.sample()")
        )
        for fact, value in probed["facts"].items():
            self._note(realm, fact, value)
        values, failed = probed["values"], probed["failed"]
        for meter, key in zip(JS_METERS, ("usedSize", "backingStorageSize"), strict=True):
            if key in usage:
                values[meter] = usage[key]
            else:
                failed[meter] = f"this browser is too old to report {key}"
        return Reading(values={realm.source: values}, failed=failed)


def _cue(name: str) -> str:
    return f"ortmemProbe.cue({json.dumps(name)});"


def _unread(realm: _Realm, why: str) -> Reading:
    return Reading(values={realm.source: {}}, failed=dict.fromkeys(probe.WORKER_METERS, f"{realm.source} {why}"))
