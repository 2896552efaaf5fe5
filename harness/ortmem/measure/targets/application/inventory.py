"""Gathers an application's sessions and downloads from the events of its probes and its network."""

import posixpath
import time
from collections.abc import Collection, Mapping, Sequence
from urllib.parse import unquote, urlsplit

from ortmem.inputs.scripts import SERVED
from ortmem.inputs.served_scripts import ServedScripts
from ortmem.measure.engines.chromium.realm import Realm
from ortmem.measure.targets.application.requests import kind_of
from ortmem.schema.causes import SourceLine
from ortmem.schema.inventory import AppSession, Download, ExternalData, HeapState, Output, SeenRun
from ortmem.schema.libraries import library_in
from ortmem.util import urls
from ortmem.util.text import Json
from ortmem.util.units import format_size

SIGNAL = "inventory"
KEEP_MODELS = "keep-models"
_PROVIDERS = {"JS": "webgpu"}
_MAX_DOWNLOADS = 2000


class Downloads:
    """The page's downloads. A model is matched to its download by size, however the page fetched it."""

    def __init__(self) -> None:
        self._open: dict[str, Json] = {}
        self._by_size: dict[int, Json] = {}

    def watch(self, realm: Realm) -> None:
        realm.session.on("Network.requestWillBeSent", self._began)
        realm.session.on("Network.dataReceived", self._received)
        realm.session.on("Network.loadingFinished", self._ended)
        realm.session.on("Network.loadingFailed", self._ended)

    def url_of(self, size: int) -> str | None:
        return str(self._by_size[size]["url"]) if size in self._by_size else None

    def listed(self, sizes: Collection[int], origin: float) -> list[Download]:
        """The downloads of these sizes, and all wasm files."""
        found = [each for size, each in self._by_size.items() if size in sizes or _kind(each) == "wasm file"]
        return [Download(**each | {key: round(each[key] - origin, 3) for key in ("began", "ended")}) for each in found]

    def _began(self, event: Json) -> None:
        if (url := event["request"]["url"]).startswith(SERVED) and len(self._open) < _MAX_DOWNLOADS:
            self._open.setdefault(event["requestId"], {"url": urls.redact(url), "bytes": 0, "began": time.time()})

    def _received(self, event: Json) -> None:
        if download := self._open.get(event["requestId"]):
            download["bytes"] += event["dataLength"]

    def _ended(self, event: Json) -> None:
        if download := self._open.pop(event["requestId"], None):
            self.add(download)

    def add(self, download: Json) -> None:
        known = self._by_size.get(download["bytes"])
        if (not known or not _kind(known)) and (_kind(download) or len(self._by_size) < _MAX_DOWNLOADS):
            self._by_size[download["bytes"]] = download | {"ended": time.time()}


class SessionLog:
    """Collects the events of `web/probe/sessions.js`."""

    def __init__(self) -> None:
        self._sessions: dict[tuple[str, int], Json] = {}
        self._reads: dict[tuple[str, int | str], str] = {}
        """By source and by a file's size or address, the stack that read it."""
        self._documents: dict[str, str] = {}
        self._outputs: dict[int | str, dict[str, Output]] = {}
        """The outputs of each model, by the model's size or address and then by the output's name."""
        self.problem: str | None = None

    def add(self, source: str, event: Json) -> None:
        self._documents[source] = event["realm"]
        if event["kind"] == "problem":
            self.problem = event["text"]
        elif event["kind"] == "read":
            self._reads[source, event.get("bytes") or event["url"]] = event["stack"]
        else:
            empty = {"source": source, "runs": {}, "callers": []}
            session = self._sessions.setdefault((event["realm"], event["session"]), empty)
            if event["kind"] == "caller":
                session["callers"].append(event["stack"])
            else:
                (session["runs"].setdefault(event["number"], {}) if event["kind"] == "run" else session).update(event)

    def add_output(self, event: Json) -> None:
        """Add an event of `web/probe/outputs.js`. An output counts as read if any session of that model has read it."""
        outputs = self._outputs.setdefault(event.get("bytes") or urls.redact(event.get("url", "")), {})
        reported = Output.model_validate(event["output"])
        known = outputs.get(reported.name, reported)
        outputs[reported.name] = max(reported, known, key=lambda each: each.bytes).replace(
            is_read=known.is_read or reported.is_read
        )

    async def sessions(
        self, downloads: Downloads, scripts: ServedScripts, origin: float, alive: Collection[str]
    ) -> list[AppSession]:
        """`origin` is when the page began to load, and `alive` has the sources that are still there."""

        def heap(state: Mapping[str, float] | None) -> HeapState | None:
            return HeapState.model_validate({**state, "at": round(state["at"] - origin, 3)}) if state else None

        found = []
        for reported in (each for each in self._sessions.values() if "before" in each):
            runs = [
                SeenRun.model_validate(run | {key: heap(run.get(key)) for key in ("before", "after")})
                for run in (
                    {key: each[key] for key in SeenRun.model_fields if key in each}
                    for each in reported["runs"].values()
                )
            ]
            url, source, before, after = (
                downloads.url_of(reported["bytes"]),
                reported["source"],
                reported["before"],
                reported.get("after", {}),
            )
            longest: Json = max(reported["runs"].values(), key=lambda run: run["input_bytes"], default={})
            is_there = source in alive and self._documents[source] == reported["realm"]
            is_made = "live" in after and "live" in before and not reported["has_failed"]
            fields = {
                "model": _name(url) if url else unnamed_model(reported["bytes"]),
                "external_data": [
                    ExternalData(**each, url=downloads.url_of(each["bytes"])) for each in reported["external"]
                ],
                "provider": _PROVIDERS.get(provider := reported.get("provider", "wasm"), provider.lower()),
                "shapes": longest.get("shapes", {}),
                "live_bytes": max(0, after["live"] - before["live"]) if is_made else None,
                "made_at": await self._made_at(reported, url, scripts),
                "longest_at": _own(await scripts.lines_of(longest.get("stack", ""))),
                "run_at": await _places(reported["callers"], scripts),
                "outputs": list((self._outputs.get(reported["bytes"]) or self._outputs.get(url or "", {})).values()),
                "library": library_in(await scripts.texts_of(reported["stack"])),
                "is_alive": is_there and not (reported.get("is_released") or reported.get("has_failed")),
                "before": heap(before),
                "after": heap(after),
            }
            same = {
                "url": url,
                "model_bytes": reported["bytes"],
                "crc32": reported["crc32"],
                "options": reported["options"],
            }
            found.append(AppSession.model_validate(fields | same | {"source": source, "runs": runs}))
        return found

    async def read_at(self, source: str, size: int, scripts: ServedScripts) -> SourceLine | None:
        """The application's line that read a file of this size."""
        return _own(await scripts.lines_of(self._reads.get((source, size), "")))

    async def _made_at(self, reported: Json, url: str | None, scripts: ServedScripts) -> list[SourceLine]:
        """Find the application's lines that created a session.

        A stack breaks off at a promise that is not directly awaited. If that hides the application's frames, use the
        stack of a request for a file in the model's folder.
        """
        lines = await scripts.lines_of(reported["stack"])
        for (source, asked), stack in () if _own(lines) or not url else list(self._reads.items()):
            folder = (
                urls.redact(asked).rpartition("/")[0]
                if isinstance(asked, str) and source == reported["source"]
                else None
            )
            if folder and str(url).startswith(f"{folder}/") and _own(further := await scripts.lines_of(stack)):
                return further
        return lines


def _own(lines: Sequence[SourceLine]) -> SourceLine | None:
    return lines[0] if lines and not lines[0].package else None


async def _places(stacks: Sequence[str], scripts: ServedScripts) -> list[str | None]:
    lines = [_own(await scripts.lines_of(stack)) for stack in stacks]
    return list(dict.fromkeys(line.place if line else None for line in lines))


def _kind(download: Json) -> str | None:
    return kind_of(download["url"], is_script=False)


def _name(url: str) -> str:
    return posixpath.basename(unquote(urlsplit(url).path)) or url


def unnamed_model(size: int) -> str:
    """The name of a model that came from no file. The unit is spelled out, since "a model of 7 B" means 7 billion."""
    return f"a model of {format_size(size).replace(' B', ' bytes')}"
