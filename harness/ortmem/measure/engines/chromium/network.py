"""Counts a page's requests, and drops what the browser keeps of them for a session that follows them."""

import asyncio
import re
from dataclasses import dataclass

from ortmem.measure.engines.protocol import Session
from ortmem.util.text import Json
from ortmem.util.units import KIB

KEEP_NO_BODIES = {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1}
_SETTINGS = ("Network.enable", "Network.set", "Network.emulate", "Network.override")
_NOT_A_SETTING = "Network.setCookie"
_RECORD_BYTES = 2 * KIB
"""The most bytes that the browser keeps of a request with ordinary headers, not counting its body."""
_LARGEST_KEPT_BODY = 20_000_000
_TEXT = re.compile(r"^text/|json|javascript|xml")
_UTF_16 = 2
_BASE_64 = 4 / 3
"""A body is kept as a string: text as itself, and anything else in base 64."""


class NetworkRecords:
    """The records of requests that one session makes the browser keep.

    The page's process keeps about 1.4 KiB for each request and session, plus the body, until the page navigates.
    """

    def __init__(self, session: Session) -> None:
        self._session = session
        self._settings: dict[str, Json] = {}
        self._has_records = False
        for event in ("Network.requestWillBeSent", "Network.dataReceived"):
            session.on(event, self._recorded)

    def enabling(self) -> tuple[str, Json]:
        """The command that starts the session's events about requests, with no bodies kept."""
        command = "Network.enable", KEEP_NO_BODIES | {"maxPostDataSize": 1}
        self.note_command(*command)
        return command

    def note_command(self, method: str, params: Json) -> None:
        """Call this for each command that the session sends, so that `drop` can restore the settings."""
        if method == "Network.disable":
            self._settings.clear()
        elif method.startswith(_SETTINGS) and not method.startswith(_NOT_A_SETTING):
            self._settings[method] = params

    async def drop(self) -> None:
        """Drop the records.

        Only `Network.disable` does that, and it also resets the settings, so they are sent again.
        """
        if self._has_records and self._settings:
            self._has_records = False
            commands = {"Network.disable": {}, **self._settings}
            await asyncio.gather(*(self._session.send(*each) for each in commands.items()), return_exceptions=True)

    def _recorded(self, _: Json) -> None:
        self._has_records = True


class Traffic:
    """The bytes that a tab has sent and received, and how many a session with default buffers could be keeping."""

    def __init__(self) -> None:
        self.bytes = self.most_kept = 0
        self._bodies: dict[str, _Body] = {}

    def watch(self, session: Session) -> None:
        session.on("Network.requestWillBeSent", self._began)
        session.on("Network.requestWillBeSentExtraInfo", self._add_upload)
        session.on("Network.responseReceived", self._answered)
        session.on("Network.dataReceived", self._received)
        session.on("Network.loadingFinished", self._ended)
        session.on("Network.loadingFailed", self._ended)

    def _began(self, event: Json) -> None:
        address = len(event["request"]["url"])  # a data: URL can be long
        self.bytes += address
        self.most_kept += _RECORD_BYTES + address

    def _add_upload(self, event: Json) -> None:
        lengths = [value for name, value in event["headers"].items() if name.lower() == "content-length"]
        size = sum(int(length) for length in lengths if length.isdecimal())
        self.bytes += size
        self.most_kept += size

    def _answered(self, event: Json) -> None:
        is_text = _TEXT.search(event["response"]["mimeType"])
        self._bodies[event["requestId"]] = _Body(_UTF_16 if is_text else _BASE_64)

    def _received(self, event: Json) -> None:
        self.bytes += event["dataLength"]
        if body := self._bodies.get(event["requestId"]):
            body.size += event["dataLength"]

    def _ended(self, event: Json) -> None:
        body = self._bodies.pop(event["requestId"], None)
        if body and body.size <= _LARGEST_KEPT_BODY:
            self.most_kept += round(body.expansion * body.size)


@dataclass
class _Body:
    expansion: float
    size: int = 0
