"""Reads a realm's ArrayBuffers while `web/probe/peaks.js` holds it still, in the middle of its work."""

import asyncio
from contextlib import suppress

from ortmem.measure.engines.chromium.cdp import CdpError, Json, Session

CUE = "stop-at-peaks"


class BufferPeaks:
    """Those of one JavaScript heap."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._highest = 0
        self._since_taken = 0
        self._task: asyncio.Task[None] | None = None

    async def watch(self) -> None:
        """From now on. A worklet may have no debugger."""
        self._session.on("Debugger.paused", self._paused)
        with suppress(CdpError):
            await self._session.send("Debugger.enable")

    def take(self) -> int:
        """The highest since the last call, if that is the highest of all so far. Else 0."""
        found, self._since_taken = self._since_taken, 0
        return found

    def _paused(self, _: Json) -> None:
        self._task = asyncio.create_task(self._read())

    async def _read(self) -> None:
        with suppress(CdpError):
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
