"""A WebSocket on which a browser takes numbered JSON commands, as Firefox's BiDi and WebKit's inspector do."""

import asyncio
import itertools
import json
from collections.abc import Callable
from contextlib import AsyncExitStack, suppress
from typing import Any

import aiohttp

from ortmem.measure.server.channel import PageGoneError

Json = dict[str, Any]

_CLOSING = aiohttp.ClientWSTimeout(ws_close=0.1)
"""The browser is killed next, so its answer is not worth waiting for."""


class JsonSocket:
    """`hear` gets each message, and hands those that are answers to `settle`."""

    def __init__(self, socket: aiohttp.ClientWebSocketResponse, hear: Callable[["JsonSocket", Json], None]) -> None:
        self._socket, self._hear = socket, hear
        self._numbers = itertools.count(1)
        self._waiting: dict[int, asyncio.Future[Json]] = {}
        self._outbox: asyncio.Queue[Json] = asyncio.Queue()
        self._is_closed = False

    @classmethod
    async def connect(cls, url: str, stack: AsyncExitStack, hear: Callable[["JsonSocket", Json], None]) -> "JsonSocket":
        """Open until `stack` ends."""
        http = await stack.enter_async_context(aiohttp.ClientSession())
        try:
            socket = await stack.enter_async_context(http.ws_connect(url, max_msg_size=0, timeout=_CLOSING))
        except aiohttp.ClientError as error:
            raise PageGoneError(str(error)) from error
        connected = cls(socket, hear)
        for work in (connected._receive(), connected._send_all()):
            stack.callback(asyncio.create_task(work).cancel)
        return connected

    def command(self, method: str, params: Json | None = None) -> Json:
        """One with the next number."""
        return {"id": next(self._numbers), "method": method, "params": params or {}}

    def post(self, command: Json) -> None:
        """Send one whose answer does not matter."""
        self._outbox.put_nowait(command)

    async def ask(self, command: Json, wrapped: Json | None = None) -> Json:
        """The answer to a command, which may be sent inside another."""
        if self._is_closed:
            raise PageGoneError("the browser's connection closed")
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()
        self._waiting[command["id"]] = answer
        self.post(wrapped or command)
        return await answer

    def settle(self, message: Json) -> None:
        """Take a message that may be an answer."""
        answer = self._waiting.pop(message.get("id", 0), None)
        if answer and not answer.done():
            answer.set_result(message)

    async def _send_all(self) -> None:
        with suppress(ConnectionError):
            while True:
                await self._socket.send_str(json.dumps(await self._outbox.get()))

    async def _receive(self) -> None:
        async for message in self._socket:
            if message.type == aiohttp.WSMsgType.TEXT:
                self._hear(self, json.loads(message.data))
        self._is_closed = True
        for answer in self._waiting.values():
            if not answer.done():
                answer.set_exception(PageGoneError("the browser's connection closed"))
