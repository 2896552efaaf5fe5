"""Waits until an application is at rest, so that a sample does not catch it in the middle of its work."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Container
from typing import Any

_POLL_S = 0.02
_STILL_POLLS = 2
_RESTLESS_AFTER = 2
"""After so many waits in a row in vain, the application is taken to be always busy."""
_RESTLESS_WAIT_S = 0.25
_STREAMS = ("eventsource", "websocket", "media")


class Rest:
    """At rest, no request is open, and the probes' pulse stands still."""

    def __init__(self, page: Any, pulse: Callable[[], Awaitable[object]], arrived: Container[str]) -> None:
        """`page` is Playwright's, of either API. It never hears of the end of the requests for `arrived`."""
        self._pulse, self._arrived = pulse, arrived
        self._open: set[Any] = set()
        self._in_vain = 0
        self.missed = 0
        """How often it never came to rest."""
        page.on("request", self._opened)
        page.on("requestfinished", self._ended)
        page.on("requestfailed", self._ended)

    async def wait(self, limit: float) -> None:
        """Return at rest, or after `limit` seconds."""
        deadline = time.monotonic() + (limit if self._in_vain < _RESTLESS_AFTER else min(limit, _RESTLESS_WAIT_S))
        last, still = None, 0
        while True:
            pulse = None if any(each.url not in self._arrived for each in self._open) else await self._pulse()
            last, still = pulse, still + 1 if pulse is not None and pulse == last else 0
            if still == _STILL_POLLS:
                self._in_vain = 0
                return
            if time.monotonic() >= deadline:
                self._open.clear()  # a request that stays open this long is a stream
                self._in_vain += 1
                self.missed += 1
                return
            await asyncio.sleep(_POLL_S)

    def _opened(self, request: Any) -> None:
        # Playwright is not told when a worker's own script has arrived, and the pulse waits for a worker anyway.
        if request.resource_type not in _STREAMS and request.url.startswith("http"):
            self._open.add(request)

    def _ended(self, request: Any) -> None:
        self._open.discard(request)
