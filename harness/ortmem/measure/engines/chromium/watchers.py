"""Meters that follow a session's events, and so see what happens between two samples."""

from contextlib import suppress

from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task
from ortmem.util.text import Json

PEAKS_CUE = "stop-at-peaks"
_KEEPS_NOTHING = {"maxTotalBufferSize": 1, "maxResourceBufferSize": 1, "maxPostDataSize": 1}


class BufferPeaks:
    """Reads a heap's ArrayBuffers while `web/probe/peaks.js` holds its realm still, in the middle of its work."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._highest = 0
        self._since_taken = 0

    async def watch(self) -> None:
        self._session.on("Debugger.paused", lambda _: start_task(self._read()))
        with suppress(ProtocolError):
            await self._session.send("Debugger.enable")

    def take(self) -> int:
        """The highest since the last call, if that is the highest of all so far. Else 0."""
        found, self._since_taken = self._since_taken, 0
        return found

    async def _read(self) -> None:
        with suppress(ProtocolError):
            if await self._size() > self._highest:
                # `collectGarbage` waits for the script to end, and a profile ends with a collection that does not.
                # What one has freed is counted only when the next begins.
                for method in ("startSampling", "stopSampling") * 2:
                    await self._session.send(f"HeapProfiler.{method}")
                if (size := await self._size()) > self._highest:
                    self._highest = self._since_taken = size
            await self._session.send("Debugger.resume")

    async def _size(self) -> int:
        return int((await self._session.send("Runtime.getHeapUsage")).get("backingStorageSize", 0))


class Traffic:
    """Counts what a tab sends and receives. Playwright has the browser keep that, which is not the page's doing."""

    def __init__(self) -> None:
        self.bytes = 0

    async def watch(self, session: Session) -> None:
        """Count a session's requests from now on. A worklet has none."""
        session.on("Network.requestWillBeSent", lambda event: self._add(len(event["request"]["url"])))
        session.on("Network.requestWillBeSentExtraInfo", self._add_upload)
        session.on("Network.dataReceived", lambda event: self._add(event["dataLength"]))
        with suppress(ProtocolError):
            await session.send("Network.enable", _KEEPS_NOTHING)

    def _add_upload(self, event: Json) -> None:
        lengths = [value for name, value in event["headers"].items() if name.lower() == "content-length"]
        self._add(sum(int(length) for length in lengths if length.isdecimal()))

    def _add(self, size: int) -> None:
        self.bytes += size
