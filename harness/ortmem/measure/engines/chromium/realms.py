"""A page's frames, workers and popups, however deeply nested: finds them, and puts the probe into each."""

import asyncio
import json
from collections import Counter
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from ortmem.measure import probe
from ortmem.measure.engines.chromium.cdp import evaluate, value_of
from ortmem.measure.engines.chromium.watchers import PEAKS_CUE, BufferPeaks, Traffic
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.schema.meter import WASM_SIZE
from ortmem.schema.record import PAGE, Reading
from ortmem.util.text import Json

WORKER, FRAME, POPUP, SHARED_WORKER = "worker", "frame", "popup", "shared_worker"
SERVICE_WORKER = "service_worker"
DOCUMENTS = (PAGE, FRAME, POPUP)
TOO_LATE = "started before the probe"

_BINDING = "ortmemNotify"
_UNREADY_START_S = 0.2
_FIRST_TO_TELL = 143
"""The first Chromium that says when a worker's script has run."""
_PROBED, _PROBED_LATE = "probed", "probed_late"


@dataclass
class Realm:
    source: str
    kind: str
    session: Session
    context: int | None = None
    """For a frame that has no session of its own, and shares that one's JavaScript heap."""
    url: str = ""
    facts: dict[str, str] = field(default_factory=dict)
    starting: asyncio.Task[None] | None = None
    is_thread: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once a worker has joined another's wasm memory. It may then block in wasm and run no script."""
    unmetered: str | None = None
    isolate: str | None = None
    """Names its JavaScript heap, once it has been asked. A new document may be in another."""
    dom_counts: dict[str, int] = field(default_factory=dict)
    """Its nodes and listeners after the last collection."""
    peaks: BufferPeaks | None = None
    stalled: asyncio.Task[Reading] | None = None
    ping: asyncio.Task[object] | None = None
    usage: asyncio.Task[Json] | None = None
    """The last question for the size of its heap while it blocked."""

    @property
    def is_probed_late(self) -> bool:
        """Whether its present document ran a script before the probe. The next one will not."""
        return _PROBED_LATE in self.facts

    def note_script_loaded(self) -> None:
        if _PROBED not in self.facts:
            self.unmetered = TOO_LATE

    @property
    def is_busy(self) -> bool:
        return self.stalled is not None and not self.stalled.done()

    @property
    def blocks(self) -> bool:
        """Whether it does not get back to its event loop."""
        return self.is_busy or (self.ping is not None and not self.ping.done())


class Realms:
    def __init__(self, page: Session, version: str, cues: Sequence[str] = (), traffic: Traffic | None = None) -> None:
        self.traffic = traffic
        self._tells_of_loaded_scripts = int(version.partition(".")[0]) >= _FIRST_TO_TELL
        self.watchers: list[Callable[[Realm], Awaitable[None]]] = []
        """Each gets every realm that has a session of its own, before that runs any script."""
        self.on_inventory: Callable[[str, Json], None] = lambda *_: None
        self.cues = [*cues, "hold-companions"]
        self.page = Realm(PAGE, PAGE, page)
        self.others: dict[str, Realm] = {}
        self.facts: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        self.hosts: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._frames: dict[str, str] = {}
        self._wasm_peak = 0

    async def attach(self, target_id: str) -> None:
        await self._watch_documents(self.page, target_id)
        # An empty page can be filled in place, with no new document for the probe to come with.
        if await evaluate(self.page.session, 'location.href === "about:blank" && !document.scripts.length'):
            await evaluate(self.page.session, self._probe())

    def close(self) -> None:
        for realm in list(self.others.values()):
            self._forget(realm)

    @property
    def wasm_size(self) -> int:
        """Linear memory as last reported, which needs no answer from a page that is busy."""
        return sum(int(realm.facts.get(WASM_SIZE, 0)) for realm in (self.page, *self.others.values()))

    def take_wasm_peak(self) -> int:
        peak, self._wasm_peak = self._wasm_peak, 0
        return peak

    def scriptable(self) -> list[Realm]:
        """The page, and the others that can be asked to run a script."""
        return [self.page, *(realm for realm in self.others.values() if not (realm.blocks or realm.unmetered))]

    def is_alive(self, realm: Realm) -> bool:
        return realm is self.page or self.others.get(realm.source) is realm

    def note(self, realm: Realm, fact: str, value: str) -> None:
        if fact in (_PROBED, _PROBED_LATE):  # of no use in a record
            realm.facts[fact] = value
            return
        changed = realm.facts.get(fact) != value
        realm.facts[fact] = self.facts[fact] = value
        if fact == WASM_SIZE and changed:
            self._wasm_peak = max(self._wasm_peak, self.wasm_size)
        if fact == "thread" and realm.kind not in DOCUMENTS:
            realm.is_thread.set()
        if fact == "session" and realm.kind == WORKER:
            self.facts["worker_session"] = ""

    def _probe(self) -> str:
        return "\n".join([probe.source(), *(probe_call("cue", name) for name in self.cues)])

    async def _watch(self, own: Realm, frames: dict[int, Realm]) -> None:
        session = own.session

        def noted(event: Json) -> None:
            realm, (fact, value) = frames.get(event["executionContextId"], own), json.loads(event["payload"])
            if fact == "inventory":
                self.on_inventory(realm.source, value)
            else:
                self.note(realm, fact, value)

        session.on("Runtime.bindingCalled", noted)
        session.on("Target.attachedToTarget", lambda event: self.adopt(session.inner(event["sessionId"]), event))
        # A worker waits for every flat session that asked it to. Any other loses the race with Playwright's.
        attaching = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
        # At once, since a worker whose script fails to load answers nothing.
        watching = [*(watch(own) for watch in self.watchers), *([self.traffic.watch(session)] if self.traffic else [])]
        await asyncio.gather(*watching, session.send("Runtime.addBinding", {"name": _BINDING}))
        if PEAKS_CUE in self.cues:
            own.peaks = BufferPeaks(session)
            await own.peaks.watch()
        if own.kind in (*DOCUMENTS, WORKER):
            await session.send("Target.setAutoAttach", attaching)

    async def _watch_documents(self, own: Realm, frame_id: str) -> None:
        session = own.session
        frames: dict[int, Realm] = {}

        def created(event: Json) -> None:
            context, about = event["context"]["id"], event["context"].get("auxData", {})
            if about.get("isDefault") and about["frameId"] == frame_id:
                own.facts.clear()
                own.isolate = None
            elif about.get("isDefault"):
                frames[context] = self._add(Realm(self._frame_source(about["frameId"]), FRAME, session, context))

        def destroyed(*contexts: int) -> None:
            for context in frames.keys() & contexts:
                self._forget(frames.pop(context))

        def navigated(event: Json) -> None:
            self.hosts.add(urlsplit(event["frame"]["url"]).netloc)
            if own is not self.page or event["frame"]["id"] != frame_id:
                self.sources[self._frame_source(event["frame"]["id"])] = _short(event["frame"]["url"])

        session.on("Runtime.executionContextCreated", created)
        session.on("Runtime.executionContextDestroyed", lambda event: destroyed(event["executionContextId"]))
        session.on("Runtime.executionContextsCleared", lambda _: destroyed(*frames))
        session.on("Page.frameNavigated", navigated)
        session.on_close.append(lambda: destroyed(*frames))
        script: Json = {"source": self._probe()}
        if own.kind == POPUP:  # its first document is there already
            if_late = f"if (document.scripts.length) {probe_call('note', _PROBED_LATE)}"
            script = {"source": f"{self._probe()}\n{if_late}", "runImmediately": True}
        await asyncio.gather(
            session.send("Page.enable"),
            session.send("Runtime.enable"),
            session.send("Page.addScriptToEvaluateOnNewDocument", script),
            self._watch(own, frames),
        )

    def _new_source(self, kind: str) -> str:
        self._counts[kind] += 1
        return f"{kind.replace('_', '-')}-{self._counts[kind]}"

    def _frame_source(self, frame_id: str, kind: str = FRAME) -> str:
        """A frame's name, which lasts through its navigations and its moves between processes."""
        if frame_id not in self._frames:
            self._frames[frame_id] = self._new_source(kind)
        return self._frames[frame_id]

    def adopt(self, session: Session, event: Json) -> None:
        info = event["targetInfo"]
        kind = {"iframe": FRAME, "page": POPUP}.get(info["type"], info["type"])
        source = self._frame_source(info["targetId"], kind) if kind in DOCUMENTS else self._new_source(kind)
        if kind == SHARED_WORKER:
            self.facts["shared_worker_found"] = ""
        realm = self._add(Realm(source, kind, session, url=info["url"]))
        self.sources[source] = _short(info["url"])
        if not event["waitingForDebugger"] and kind not in DOCUMENTS:
            realm.unmetered = TOO_LATE
        if kind in (SERVICE_WORKER, SHARED_WORKER):  # Playwright may resume it before this session's messages reach it
            session.on("Inspector.workerScriptLoaded", lambda _: realm.note_script_loaded())
            if not self._tells_of_loaded_scripts:
                realm.unmetered = f"may have {TOO_LATE}, which takes Chromium {_FIRST_TO_TELL} or later to tell"
        session.on_close.append(lambda: self._forget(realm))
        realm.starting = asyncio.create_task(self._start(realm, info["targetId"]))

    def _add(self, realm: Realm) -> Realm:
        self.others[realm.source] = realm
        return realm

    def _forget(self, realm: Realm) -> None:
        if self.is_alive(realm):
            del self.others[realm.source]
        for task in (realm.starting, realm.stalled, realm.ping):
            if task:
                task.cancel()

    async def _start(self, realm: Realm, target_id: str) -> None:
        async with asyncio.TaskGroup() as group:
            probing = group.create_task(self._put_probe(realm, target_id))
            # These may have no scope to answer from until they have been resumed.
            is_unready = realm.kind in (SERVICE_WORKER, POPUP)
            await asyncio.wait([probing], timeout=_UNREADY_START_S if is_unready else None)
            with suppress(ProtocolError):
                await realm.session.send("Runtime.runIfWaitingForDebugger")

    async def _put_probe(self, realm: Realm, target_id: str) -> None:
        try:
            if realm.kind in DOCUMENTS:
                await self._watch_documents(realm, target_id)
            else:
                await asyncio.gather(self._watch(realm, {}), self._evaluate_probe(realm))
        except ProtocolError as error:
            realm.unmetered = realm.unmetered or f"refused the probe ({error})"

    async def _evaluate_probe(self, realm: Realm) -> None:
        """The probe says that it is there by an event, whose order among the others is certain."""
        source = f"{self._probe()}\n{probe_call('note', _PROBED)}"
        binding = realm.session.send("Runtime.addBinding", {"name": _BINDING})
        value_of((await asyncio.gather(binding, realm.session.send("Runtime.evaluate", {"expression": source})))[1])


def probe_call(method: str, argument: object = None) -> str:
    return f"this.ortmemProbe?.{method}({'' if argument is None else json.dumps(argument)})"


def _short(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https"):
        return url if parts.scheme == "about" else parts.scheme
    return parts.path.rpartition("/")[2] or parts.netloc.rpartition("@")[2] + parts.path
