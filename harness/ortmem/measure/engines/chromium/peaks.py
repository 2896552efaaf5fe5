"""Finds the peak of a heap's ArrayBuffers between two samples."""

from contextlib import suppress

from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task

PEAKS_SIGNAL = "stop-at-peaks"


class BufferPeaks:
    """Reads a heap's ArrayBuffers while `web/probe/peaks.js` holds its realm still, in the middle of its work."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._highest = 0
        self._since_taken = 0
        session.on("Debugger.paused", lambda _: start_task(self._read()))

    def take(self) -> int:
        """Return the peak since the last call if it is the highest so far, or else 0."""
        found, self._since_taken = self._since_taken, 0
        return found

    async def _read(self) -> None:
        with suppress(ProtocolError):
            if await self._size() > self._highest:
                # Force a garbage collection by stopping a sampling profile, because `collectGarbage` would wait for the
                # paused script to end. Do it twice, because freed buffers are counted only when the next collection
                # begins.
                for method in ("startSampling", "stopSampling") * 2:
                    await self._session.send(f"HeapProfiler.{method}")
                if (size := await self._size()) > self._highest:
                    self._highest = self._since_taken = size
            await self._session.send("Debugger.resume")

    async def _size(self) -> int:
        return int((await self._session.send("Runtime.getHeapUsage")).get("backingStorageSize", 0))
