"""Numbered JSON commands with their answers and events, as CDP, Firefox's BiDi and WebKit's inspector have them."""

import asyncio
import itertools
import json
import socket
import sys
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

import aiohttp

from ortmem.util.background import start_task
from ortmem.util.text import Json

_CLOSING = aiohttp.ClientWSTimeout(ws_close=0.1)
"""The browser is killed next, so its answer is not worth waiting for."""
_ids = itertools.count(1)
"""Command ids are unique across sessions, since the error for an ended session does not name that session."""
_GONE = {"error": {"message": "the target has ended"}}
Handler = Callable[[Json], object]


class ProtocolError(Exception):
    """A command was refused, or a script that it ran threw."""


class GoneError(ProtocolError):
    """The target has ended."""


class Session:
    """A conversation with a browser, or with a tab, frame or worker in it. `post` sends it a message."""

    def __init__(self, post: Callable[[Json], Awaitable[object]], family: dict[str, "Session"], name: str = "") -> None:
        self._post, self._family, self._name = post, family, name
        self._pending: dict[int, Handler] = {}
        self._handlers: defaultdict[str, list[Handler]] = defaultdict(list)
        self._inner: set[str] = set()
        self.on_any_event: Handler | None = None
        """Gets each event's whole message, before its handlers do."""
        self.on_close: list[Callable[[], object]] = []
        self.detach: Callable[[], Awaitable[Json]] | None = None
        """Ends a session that ortmem attached itself, which undoes all of the session's settings."""
        self.closed = False
        family[name] = self
        self.on("Target.detachedFromTarget", lambda event: self._close_inner(event["sessionId"]))

    def inner(self, session_id: str) -> "Session":
        self._inner.add(session_id)
        return Session(self._post, self._family, session_id)

    def renewed(self) -> "Session":
        """Close this session, and return a new session without handlers for the same target, which restarts."""
        self.close()
        return Session(self._post, self._family, self._name)

    async def send(self, method: str, params: Json | None = None) -> Json:
        """Waits for the answer, which a crashed or busy target never gives."""
        return await (await self.request(method, params))

    async def request(self, method: str, params: Json | None = None) -> asyncio.Future[Json]:
        """Send a command, and return a future for its answer without waiting for that."""
        answer: asyncio.Future[Json] = asyncio.get_running_loop().create_future()

        def answered(reply: Json) -> None:
            if answer.done():  # the caller has given up
                return
            if "error" in reply:
                text = (reply["error"] if isinstance(reply["error"], dict) else reply).get("message", "refused")
                is_gone = self.closed or "ession with given id" in text
                answer.set_exception((GoneError if is_gone else ProtocolError)(text))
            else:
                answer.set_result(reply.get("result", {}))

        try:
            await self.ask(method, params, answered)
        except BaseException:
            answer.cancel()
            raise
        return answer

    async def ask(self, method: str, params: Json | None = None, on_reply: Handler = lambda _: None) -> None:
        """Send a command without waiting. `on_reply` gets the whole reply, in order with the events."""
        if self.closed:
            on_reply(_GONE)
            return
        number = next(_ids)
        self._pending[number] = on_reply
        message = {"id": number, "method": method, "params": params or {}}
        await self._post(message | {"sessionId": self._name} if self._name else message)

    def on(self, event: str, handler: Handler) -> None:
        self._handlers[event].append(handler)

    def off(self, event: str, handler: Handler) -> None:
        self._handlers[event] = [each for each in self._handlers[event] if each != handler]

    @contextmanager
    def listening(self, event: str, handler: Handler) -> Iterator[None]:
        self.on(event, handler)
        try:
            yield
        finally:
            self.off(event, handler)

    def receive(self, message: Json) -> None:
        if session := self._family.get(message.get("sessionId", "")):
            session._deliver(message)

    def close(self) -> None:
        if self.closed:
            return
        self.closed = True
        del self._family[self._name]
        for session_id in list(self._inner):
            self._close_inner(session_id)
        for number in list(self._pending):
            self._deliver(_GONE | {"id": number})
        for callback in self.on_close:
            callback()
        self._handlers.clear()
        self.on_close.clear()

    def _deliver(self, message: Json) -> None:
        if "method" in message:
            if self.on_any_event:
                self.on_any_event(message)
            for handler in self._handlers.get(message["method"], ()):
                handler(message.get("params", {}))
        elif on_reply := self._pending.pop(message.get("id", 0), None):
            on_reply(message)

    def _close_inner(self, session_id: str) -> None:
        self._inner.discard(session_id)
        if session := self._family.get(session_id):
            session.close()


async def connect(url: str, stack: AsyncExitStack) -> Session:
    http = await stack.enter_async_context(aiohttp.ClientSession())
    try:
        channel = await stack.enter_async_context(http.ws_connect(url, max_msg_size=0, timeout=_CLOSING))
    except aiohttp.ClientError as error:
        raise GoneError(str(error)) from error

    async def post(message: Json) -> None:
        with suppress(ConnectionError):  # closing the session fails the command
            await channel.send_json(message)

    async def receive() -> None:
        async for message in channel:
            if message.type == aiohttp.WSMsgType.TEXT:
                session.receive(message.json())
        session.close()

    session = Session(post, {})
    stack.callback(start_task(receive()).cancel)
    return session


async def connect_pipe(pipe: socket.socket, stack: AsyncExitStack) -> Session:
    """Each message ends with a zero byte."""
    reader, writer = await asyncio.open_connection(sock=pipe, limit=sys.maxsize)

    async def post(message: Json) -> None:
        writer.write(json.dumps(message).encode() + b"\0")

    async def receive() -> None:
        with suppress(asyncio.IncompleteReadError, ConnectionError):
            while True:
                session.receive(json.loads((await reader.readuntil(b"\0"))[:-1].decode(errors="replace")))
        session.close()

    session = Session(post, {})
    stack.callback(writer.close)
    stack.callback(session.close)
    stack.callback(start_task(receive()).cancel)
    return session
