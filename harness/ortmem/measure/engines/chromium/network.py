"""Counts a page's requests, and drops what the browser keeps of them for a session that follows them."""

import asyncio

from ortmem.measure.engines.protocol import Session
from ortmem.util.text import Json

KEEP_NO_BODIES = {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1}
_SETTINGS = ("Network.enable", "Network.set", "Network.emulate", "Network.override")
_NOT_A_SETTING = "Network.setCookie"


class NetworkRecords:
    """The page's process keeps about 1.4 KiB for each request and session, beside the body, until it navigates."""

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
        """Hears of each command that the session sends."""
        if method == "Network.disable":
            self._settings.clear()
        elif method.startswith(_SETTINGS) and not method.startswith(_NOT_A_SETTING):
            self._settings[method] = params

    async def drop(self) -> None:
        """Only `Network.disable` does that. It undoes settings such as extra headers too, so they are made anew."""
        if self._has_records and self._settings:
            self._has_records = False
            commands = {"Network.disable": {}, **self._settings}
            await asyncio.gather(*(self._session.send(*each) for each in commands.items()), return_exceptions=True)

    def _recorded(self, _: Json) -> None:
        self._has_records = True


class Traffic:
    """The requests that a tab has made, and the bytes that it has sent and received."""

    def __init__(self) -> None:
        self.requests = self.bytes = 0

    def watch(self, session: Session) -> None:
        session.on("Network.requestWillBeSent", self._began)
        session.on("Network.requestWillBeSentExtraInfo", self._add_upload)
        session.on("Network.dataReceived", self._received)

    def _began(self, event: Json) -> None:
        self.requests += 1
        self.bytes += len(event["request"]["url"])

    def _add_upload(self, event: Json) -> None:
        lengths = [value for name, value in event["headers"].items() if name.lower() == "content-length"]
        self.bytes += sum(int(length) for length in lengths if length.isdecimal())

    def _received(self, event: Json) -> None:
        self.bytes += event["dataLength"]
