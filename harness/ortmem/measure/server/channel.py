"""A page's WebSocket, over which it takes commands and sends samples. Every browser has one, and it needs no CDP."""

import asyncio
import json
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any


class PageGoneError(Exception):
    """The page has closed its connection."""


class Channel:
    """One connection. A page that is loaded again makes another."""

    def __init__(self, send_text: Callable[[str], Awaitable[None]], hang_up: Callable[[], object]) -> None:
        self._send_text, self.hang_up = send_text, hang_up
        self._inbox: asyncio.Queue[str | None] = asyncio.Queue()

    def deliver(self, text: str | None) -> None:
        """Take a message from the page; None once it has gone."""
        self._inbox.put_nowait(text)

    async def send(self, *command: object) -> None:
        """Send a command and its arguments. If the page has gone, `receive` says so."""
        with suppress(ConnectionError):
            await self._send_text(json.dumps(command))

    async def receive(self) -> dict[str, Any]:
        """The next message."""
        text = await self._inbox.get()
        if text is None:
            self.deliver(None)
            raise PageGoneError("its connection closed")
        return dict(json.loads(text))
