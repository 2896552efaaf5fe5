"""Counts what a page sends and receives. Playwright has the browser keep that, which is not the page's doing."""

from contextlib import suppress

from ortmem.measure.engines.chromium.cdp import CdpError, Json, Session

_KEEPS_NOTHING = {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1}


class Traffic:
    """That of one tab, with its frames and workers."""

    def __init__(self) -> None:
        self.bytes = 0

    async def watch(self, session: Session) -> None:
        """Count a session's requests from now on. A worklet has none."""
        session.on("Network.requestWillBeSent", lambda event: self._add(len(event["request"]["url"])))
        session.on("Network.requestWillBeSentExtraInfo", self._add_upload)
        session.on("Network.dataReceived", lambda event: self._add(event["dataLength"]))
        with suppress(CdpError):
            await session.send("Network.enable", _KEEPS_NOTHING)

    def _add_upload(self, event: Json) -> None:
        lengths = [value for name, value in event["headers"].items() if name.lower() == "content-length"]
        self._add(sum(int(length) for length in lengths if length.isdecimal()))

    def _add(self, size: int) -> None:
        self.bytes += size
