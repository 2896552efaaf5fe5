"""Follows the requests of a tab, and tells which failed ones show that a step could not do its work."""

import posixpath
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from ortmem.inputs.scripts import SERVED
from ortmem.measure.engines.chromium.realm import SHARED_WORKER, Realm
from ortmem.schema.app_trial import LoadKind
from ortmem.schema.record import PAGE
from ortmem.util.text import Json

NOT_SERVED = "Not served: "
"""The prefix of the status text in which the folder's server says why it refused a file."""
_SCRIPT = re.compile(r"\.[cm]?js$")
_WEIGHTS = re.compile(r"\.(onnx(_data\w*)?|ort|bin|data|safetensors|gguf|tflite|task|pb)$|/(model|weights)s?$")
# A library asks for these before any weights. A config.json at the root of a site is more likely the site's own.
_MODEL_DESCRIPTION = re.compile(r"/(tokenizer|tokenizer_config|preprocessor_config|model)\.json$|./config\.json$")
_UNSEEN_BY_SCRIPTS = ("Document", "Script", "Stylesheet", "Image", "Font")
"""The probe follows fetch and XMLHttpRequest, but cannot see an import() or an element's own request."""
_FALLBACK_S = 0.03
"""A page asks for its fallback within this many seconds of a failure."""


@dataclass
class Load:
    url: str
    kind: LoadKind
    source: str
    began: float
    answered: float | None = None
    problem: str | None = None
    """What went wrong, worded to follow the address in a sentence."""
    has_arrived: bool = False
    asked_at: float = field(default_factory=time.time)
    """By the browser's clock, where that is known."""

    @property
    def name(self) -> str:
        return posixpath.basename(urlsplit(self.url).path)


def kind_of(url: str, *, is_script: bool) -> LoadKind | None:
    """None for what an application can do without, such as an icon or a beacon."""
    path = urlsplit(url).path.lower()
    if path.endswith(".wasm"):
        return "wasm file"
    if is_script or _SCRIPT.search(path):
        return "script"
    return "model" if _WEIGHTS.search(path) or _MODEL_DESCRIPTION.search(path) else None


def answer(status: int, status_text: str) -> str:
    why = f" ({status_text.removeprefix(NOT_SERVED)})" if status_text.startswith(NOT_SERVED) else ""
    return f"answered {status}{why}"


def problem_with(status: int, status_text: str, media_type: str) -> str | None:
    """What is wrong with a response. A server for single-page applications answers any address with its page."""
    if status >= 400:
        return answer(status, status_text)
    return "answered with an HTML page" if media_type == "text/html" else None


def has_fallback(failed: Load, others: Sequence[Load]) -> bool:
    """Whether another load in the same step took the place of a failed load."""
    # a load named like another failed load is that load's fallback
    taken = {other.name for other in others if other.problem} - {failed.name}
    arrived = (other for other in others if other.has_arrived and other.kind == failed.kind)
    return any(_replaces(other, failed) for other in arrived if other.name not in taken)


def _replaces(other: Load, failed: Load) -> bool:
    if other.began < (failed.answered or 0):
        # A service worker may fail to fetch what it then answers from its cache.
        return other.url == failed.url and other.source != failed.source
    if failed.kind == "script":  # a page loads many, which have nothing to do with one another
        return other.name.partition(".")[0] == failed.name.partition(".")[0]
    if failed.name.endswith(".json"):
        return other.name == failed.name
    return not other.name.endswith(".json")


class _Open(NamedTuple):
    url: str
    source: str
    frame_id: str | None


class Requests:
    def __init__(self) -> None:
        self._loads: dict[str, Load] = {}
        self.open: dict[str, _Open] = {}
        """The requests that the probe cannot see, by id."""
        self.moves = 0
        """Counts the requests in `open` that have ended, so that a caller can notice progress."""
        self._endless: set[str] = set()
        self._shared_workers: set[str] = set()

    def watch(self, realm: Realm) -> None:
        """A worker's script is requested in one session and arrives in another, so all sessions share these tables."""
        session = realm.session
        if realm.kind == SHARED_WORKER:
            self._watch_shared_worker(realm)
        session.on_close.append(lambda: self._forget(lambda request: request.source == realm.source))
        session.on("Page.frameDetached", self._frame_detached)
        session.on("Network.requestWillBeSent", lambda event: self._began(event, realm.source))
        session.on("Network.responseReceived", self._answered)
        session.on("Network.loadingFinished", self._ended)
        session.on("Network.loadingFailed", self._ended)

    def take_loads(self, *, is_last: bool) -> list[Load]:
        """The loads that have arrived or failed since the last call; but none while a fallback may be on its way."""
        failed_at = max((load.answered or 0 for load in self._loads.values() if load.problem), default=None)
        if failed_at is not None and not is_last:
            is_loading = any(load.answered is None for load in self._loads.values())
            if is_loading or time.perf_counter() - failed_at < _FALLBACK_S:
                return []
        ended = [key for key, load in self._loads.items() if load.has_arrived or load.problem]
        return [self._loads.pop(key) for key in ended]

    def add(self, url: str, problem: str | None, *, is_script: bool) -> None:
        """A request that has ended, as the server or the page tells of it."""
        url, now = url.partition("?")[0], time.perf_counter()
        self.moves += 1
        if kind := kind_of(url, is_script=is_script):
            self._loads.setdefault(url, Load(url, kind, PAGE, now, now, problem, has_arrived=not problem))

    def forget_realm(self, realm_id: str) -> None:
        """A worker or frame has ended, so nobody will say how its requests end.

        The request for a worker's script has that worker's id.
        """
        self.open = {key: each for key, each in self.open.items() if realm_id not in (key, each.frame_id)}
        if realm_id in self._loads and not self._loads[realm_id].answered:
            del self._loads[realm_id]

    def _frame_detached(self, event: Json) -> None:
        if event.get("reason") == "remove":  # otherwise it moves to another process
            self.forget_realm(event["frameId"])

    def abandon(self) -> None:
        """Give up the open requests, and never wait for their addresses again."""
        self._endless |= {request.url for request in self.open.values()}
        self.open.clear()

    def _watch_shared_worker(self, realm: Realm) -> None:
        """Follow a shared worker's script.

        Only the worker's session hears how the request ends, if it listens in time.
        """
        url, now = realm.url.partition("?")[0], time.perf_counter()
        self._shared_workers.add(url)
        self._forget(lambda request: request.url == url)
        load = self._loads[realm.target_id] = Load(url, "script", realm.source, now, answered=now)

        def closed() -> None:
            if not realm.has_run:
                load.problem = load.problem or "failed to load"

        realm.session.on_close.append(closed)

    def _forget(self, has_ended: Callable[[_Open | Load], bool]) -> None:
        self.open = {key: each for key, each in self.open.items() if not has_ended(each)}
        self._loads = {key: each for key, each in self._loads.items() if each.answered or not has_ended(each)}

    def _began(self, event: Json, source: str) -> None:
        request, key = event["request"], event["requestId"]
        url, is_script = request["url"].partition("?")[0], event.get("type") == "Script"
        if url in self._shared_workers:
            return
        if url.startswith(SERVED) and event.get("type") in _UNSEEN_BY_SCRIPTS and url not in self._endless:
            self.open[key] = _Open(url, source, event.get("frameId"))
        is_a_load = (
            request["method"] == "GET" and url.startswith((*SERVED, "blob:")) and event.get("type") != "Document"
        )
        if is_a_load and (kind := kind_of(url, is_script=is_script)):
            self._loads.setdefault(key, Load(url, kind, source, time.perf_counter(), asked_at=event["wallTime"]))

    def _answered(self, event: Json) -> None:
        if load := self._loads.get(event["requestId"]):
            load.answered = time.perf_counter()
            load.problem = problem_with(*(event["response"][key] for key in ("status", "statusText", "mimeType")))
            load.has_arrived = not load.problem

    def _ended(self, event: Json) -> None:
        self.moves += self.open.pop(event["requestId"], None) is not None
        load = self._loads.get(event["requestId"])
        if not load or load.problem or "errorText" not in event:
            return
        if not event.get("canceled"):
            cause = event.get("corsErrorStatus", {}).get("corsError") or event.get("blockedReason")
            load.answered, load.has_arrived = time.perf_counter(), False
            load.problem = f"failed to load ({cause or event['errorText']})"
        elif not load.has_arrived:  # the page gave it up
            del self._loads[event["requestId"]]
