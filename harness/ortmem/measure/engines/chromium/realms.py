"""A page's frames, workers and popups, however deeply nested: finds them, and puts the probe into each."""

import asyncio
import json
from collections import Counter
from collections.abc import Callable, Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from ortmem.measure import probe
from ortmem.measure.engines.chromium.browser import Browser, PageTarget
from ortmem.measure.engines.chromium.cdp import evaluate, value_of
from ortmem.measure.engines.chromium.first_script import before_the_first_script
from ortmem.measure.engines.chromium.network import NetworkRecords, Traffic
from ortmem.measure.engines.chromium.peaks import PEAKS_SIGNAL, BufferPeaks
from ortmem.measure.engines.chromium.realm import (
    CONTENT_SCRIPT,
    DOCUMENTS,
    FRAME,
    OFFSCREEN,
    POPUP,
    PROBED,
    PROBED_LATE,
    RESUME,
    SERVICE_WORKER,
    SHARED_WORKER,
    WORKER,
    Realm,
)
from ortmem.measure.engines.chromium.service_workers import ServiceWorkers
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.schema.meter import WASM_SIZE
from ortmem.schema.record import PAGE
from ortmem.util.groups import grouped
from ortmem.util.text import Json

TOO_LATE = "started before the probe"
Command = tuple[str, Json]

_RESUMED_TOO_SOON = f"{TOO_LATE}, since the test's Playwright resumed it. `ortmem app` prevents that"
_KINDS = {"iframe": FRAME, "page": POPUP, "other": OFFSCREEN, "background_page": OFFSCREEN}
"""The kind of realm for each type of CDP target whose name differs from that kind."""
_BINDING = "ortmemNotify"
_ATTACHING = {"autoAttach": True, "waitForDebuggerOnStart": True, "flatten": True}
_FIRST_TO_TELL = 143
"""The first Chromium that says when a worker's script has run."""
MESSAGES_TAKEN = "messages_taken"
POSTS = "posts"
WANTS_GLOBALS = "wants_globals"


class Realms:
    def __init__(self, browser: Browser, target: PageTarget, signals: Sequence[str] = ()) -> None:
        self._browser, self.has_other_playwright = browser, browser.has_other_playwright
        self.traffic = None if target.context_id else Traffic()
        """Only an application's requests are followed."""
        self.watchers: list[Callable[[Realm], None]] = []
        """Each is called with every realm that has a session of its own, before the realm runs any script."""
        self.on_inventory: Callable[[str, Json], None] = lambda *_: None
        self.on_end: Callable[[str], None] = lambda _: None
        """Gets the id of each target that ends."""
        self.signals = list(signals)
        self.is_probed = True
        """If false, no probe is installed, and ortmem only listens to the realms' events."""
        self.page = Realm(PAGE, PAGE, target.transport, target_id=target.target_id)
        self.others: dict[str, Realm] = {}
        self.facts: dict[str, str] = {}
        self.sources: dict[str, str] = {}
        self.hosts: set[str] = set()
        self._counts: Counter[str] = Counter()
        self._frames: dict[str, str] = {}
        self._service_workers = ServiceWorkers(self.others, self.adopt)
        self._wasm_peak = 0

    async def attach(self) -> None:
        await (await self._send(self.page, self._prepare(self.page)))
        if self.traffic:
            await self._service_workers.end_redundant_ones(self.page.session)
        # An empty page can be filled in place, with no new document for the probe to come with.
        if await evaluate(self.page.session, 'location.href === "about:blank" && !document.scripts.length'):
            await evaluate(self.page.session, self.probe_script())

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

    def messages_taken(self) -> dict[str, list[int]]:
        """By script address, how many messages each worker has reported taking.

        Wasm threads block, and are left out.
        """
        workers = [each for each in self.others.values() if each.kind == WORKER]
        return {
            url: [int(each.facts.get(MESSAGES_TAKEN, 0)) for each in alike]
            for url, alike in grouped(workers, lambda each: each.url).items()
            if not any(each.is_thread.is_set() or each.unmetered for each in alike)
        }

    def is_alive(self, realm: Realm) -> bool:
        return realm is self.page or self.others.get(realm.source) is realm

    async def drop_request_records(self, realm: Realm) -> None:
        """Drop the records of requests that the browser keeps for ortmem, and for a Playwright behind the proxy."""
        if realm.records:
            await realm.records.drop()
        if self._browser.playwright_proxy:
            await self._browser.playwright_proxy.drop_records(realm.target_id)

    def note(self, realm: Realm, fact: str, value: str) -> None:
        if fact in (PROBED, PROBED_LATE, MESSAGES_TAKEN, POSTS, WANTS_GLOBALS):  # of no use in a record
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

    def probe_script(self) -> str:
        """The probe with the signals so far. A probe that is there already gets only the signals that it lacks."""
        if not self.is_probed:
            return ""
        signals = (
            f"if (!globalThis.ortmemProbe?.signals.has({json.dumps(name)})) {probe_call('signal', name)};"
            for name in self.signals
        )
        return "\n".join([probe.source(), *signals])

    def _watch(self, own: Realm, frames: dict[int, Realm]) -> list[Command]:
        """Listen to a realm's session. Returns the commands that start its events."""
        session = own.session

        def noted(event: Json) -> None:
            realm, (fact, value) = frames.get(event["executionContextId"], own), json.loads(event["payload"])
            if fact == "inventory":
                self.on_inventory(realm.source, value)
            else:
                self.note(realm, fact, value)

        session.on("Runtime.bindingCalled", noted)
        session.on("Target.attachedToTarget", lambda event: self.adopt(session.inner(event["sessionId"]), event))
        for watch in self.watchers:
            watch(own)
        commands: list[Command] = [("Runtime.addBinding", {"name": _BINDING})] if self.is_probed else []
        if self.traffic or own.kind in DOCUMENTS:
            commands.append(("Runtime.enable", {}))
        if self.traffic and not own.kind.endswith("worklet"):
            self.traffic.watch(session)
            own.records = NetworkRecords(session)
            commands.append(own.records.enabling())
        if PEAKS_SIGNAL in self.signals:
            own.peaks = BufferPeaks(session)
            commands.append(("Debugger.enable", {}))
        if own.kind in (*DOCUMENTS, WORKER):
            # An extension's service worker outlasts any document, so `RelatedTargets` attaches to it.
            skipped = ["browser", "tab", *([SERVICE_WORKER] if self._browser.loads_extensions else [])]
            kinds = [*({"type": name, "exclude": True} for name in skipped), {}]
            commands.append(("Target.setAutoAttach", _ATTACHING | {"filter": kinds}))
        return commands

    def _watch_documents(self, own: Realm) -> list[Command]:
        session, frame_id = own.session, own.target_id
        frames: dict[int, Realm] = {}

        def created(event: Json) -> None:
            context, about = event["context"]["id"], event["context"].get("auxData", {})
            if about.get("isDefault") and about["frameId"] == frame_id:
                own.facts.clear()
                own.isolate = None
            elif about.get("isDefault"):
                frames[context] = self._add(Realm(self._stable_source(about["frameId"]), FRAME, session, context))
            elif self._browser.loads_extensions and _is_an_extensions_world(event["context"]):
                source = self._stable_source(f"{about['frameId']} isolated", CONTENT_SCRIPT)
                frames[context] = self._add(Realm(source, CONTENT_SCRIPT, session, context))
                self.sources[source] = "the extension's own world"

        def destroyed(*contexts: int) -> None:
            for context in frames.keys() & contexts:
                self._forget(frames.pop(context))

        def navigated(event: Json) -> None:
            self.hosts.add(urlsplit(event["frame"]["url"]).netloc)
            if own is not self.page or event["frame"]["id"] != frame_id:
                self.sources[self._stable_source(event["frame"]["id"])] = _short(event["frame"]["url"])

        session.on("Runtime.executionContextCreated", created)
        session.on("Runtime.executionContextDestroyed", lambda event: destroyed(event["executionContextId"]))
        session.on("Runtime.executionContextsCleared", lambda _: destroyed(*frames))
        session.on("Page.frameNavigated", navigated)
        session.on_close.append(lambda: destroyed(*frames))
        script: Json = {"source": self.probe_script()}
        if own.kind == POPUP:  # its first document is there already
            checking = "const isLate = !globalThis.ortmemProbe && document.scripts.length;"
            noting = f"if (isLate) {probe_call('note', PROBED_LATE)}"
            script = {"source": f"{{ {checking}\n{script['source']}\n{noting} }}", "runImmediately": True}
        return [("Page.enable", {}), *self._watch(own, frames), ("Page.addScriptToEvaluateOnNewDocument", script)]

    def _new_source(self, kind: str) -> str:
        self._counts[kind] += 1
        return f"{kind.replace('_', '-')}-{self._counts[kind]}"

    def _stable_source(self, frame_id: str, kind: str = FRAME) -> str:
        """The name of a frame or a target, which lasts through its navigations and its moves between processes."""
        if frame_id not in self._frames:
            self._frames[frame_id] = self._new_source(kind)
        return self._frames[frame_id]

    def adopt(self, session: Session, event: Json) -> None:
        """Start following a target that has just been attached."""
        info = event["targetInfo"]
        kind = _KINDS.get(info["type"], info["type"])
        if kind == SERVICE_WORKER:
            if not self._service_workers.attach(session, event):
                return
            source = self._service_workers.current_life(self._stable_source(info["targetId"], kind), info["targetId"])
        else:
            source = self._stable_source(info["targetId"], kind) if kind in DOCUMENTS else self._new_source(kind)
        if kind == SHARED_WORKER:
            self.facts["shared_worker_found"] = ""
        realm = self._add(Realm(source, kind, session, url=info["url"], target_id=info["targetId"]))
        self.sources[source] = _short(info["url"])
        if not event["waitingForDebugger"] and kind not in DOCUMENTS:
            realm.unmetered = TOO_LATE
        if kind in (SERVICE_WORKER, SHARED_WORKER):  # a Playwright that is not proxied may resume it too soon
            why = _RESUMED_TOO_SOON if self.has_other_playwright else TOO_LATE
            session.on("Inspector.workerScriptLoaded", lambda _: realm.note_script_loaded(why))
            if self.has_other_playwright and int(self._browser.version.partition(".")[0]) < _FIRST_TO_TELL:
                realm.unmetered = f"may have {TOO_LATE}, which takes Chromium {_FIRST_TO_TELL} or later to tell"
        session.on_close.append(lambda: self._forget(realm))
        is_safe = asyncio.get_running_loop().create_future()
        realm.starting = asyncio.create_task(self._start(realm, self._prepare(realm), is_safe))
        realm.starting.add_done_callback(lambda _: is_safe.cancel())
        if self._browser.playwright_proxy:
            self._browser.playwright_proxy.hold(realm.target_id, until=is_safe)

    def _add(self, realm: Realm) -> Realm:
        self.others[realm.source] = realm
        return realm

    def _forget(self, realm: Realm) -> None:
        if self.is_alive(realm):
            del self.others[realm.source]
        for task in (realm.starting, realm.stalled, realm.ping):
            if task:
                task.cancel()

    async def _start(self, realm: Realm, commands: Sequence[Command], is_safe: asyncio.Future[None]) -> None:
        """Install the probe and resume the realm. `is_safe` is done once Playwright may resume the realm too."""
        # These kinds may not answer until they are resumed. So send the resume at once: commands are carried out in
        # order.
        is_unready = realm.kind in (SERVICE_WORKER, POPUP, OFFSCREEN)
        answered = await self._send(realm, [*commands, (RESUME, {})] if is_unready else commands)
        # A popup may wait until every session has resumed it. That is safe, since a document gets commands in the order
        # sent.
        if realm.kind == POPUP:
            is_safe.set_result(None)
        try:
            for answer in await answered:
                if "exceptionDetails" in answer:
                    value_of(answer)
        except ProtocolError as error:
            realm.unmetered = realm.unmetered or f"refused the probe ({error})"
        if not is_unready:
            with suppress(ProtocolError):
                await realm.session.send(RESUME)

    def _prepare(self, realm: Realm) -> list[Command]:
        """Listen to a new realm, which may end at any moment. Returns the commands that install the probe."""
        if realm.kind in DOCUMENTS:
            return self._watch_documents(realm)
        # The probe announces itself with an event, whose order relative to other events is guaranteed.
        source = f"{self.probe_script()}\n{probe_call('note', PROBED)}"
        commands = [*self._watch(realm, {}), ("Runtime.evaluate", {"expression": source})]
        if self.is_probed and realm.kind == SERVICE_WORKER and realm.url.startswith("chrome-extension:"):
            call = probe_call("emit", "extension-api")
            commands += before_the_first_script(realm.session, call, keeps_debugger=realm.peaks is not None)
        return commands

    async def _send(self, realm: Realm, commands: Sequence[Command]) -> asyncio.Future[list[Json]]:
        """Send all commands without waiting for answers, since a worker whose script fails to load answers nothing."""
        return asyncio.gather(*[await realm.session.request(*each) for each in commands])


def _is_an_extensions_world(context: Json) -> bool:
    """Playwright has an isolated world too, with the origin of the document."""
    return bool(context["origin"].startswith("chrome-extension:") and not context["name"].startswith("__playwright"))


def probe_call(method: str, argument: object = None) -> str:
    return f"this.ortmemProbe?.{method}({'' if argument is None else json.dumps(argument)})"


def _short(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "chrome-extension"):
        return url if parts.scheme == "about" else parts.scheme
    return parts.path.rpartition("/")[2] or parts.netloc.rpartition("@")[2] + parts.path
