"""Numbered JSON commands with their answers and events, as CDP, Firefox's BiDi and WebKit's inspector have them."""

import asyncio
import itertools
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress

import aiohttp

from ortmem.util.background import start_task
from ortmem.util.text import Json

_CLOSING = aiohttp.ClientWSTimeout(ws_close=0.1)
"""The browser is killed next, so its answer is not worth waiting for."""
Handler = Callable[[Json], object]


class ProtocolError(Exception):
    """A command was refused, or a script that it ran threw."""


class GoneError(ProtocolError):
    """The target has ended."""


class Session:
    """A conversation with a browser, or with a tab, frame or worker in it. `post` sends it a message."""

    def __init__(self, post: Callable[[Json], Awaitable[object]], family: dict[str, "Session"], name: str = "") -> None:
        self._post, self._family, self._name = post, family, name
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Json]] = {}
        self._handlers: defaultdict[str, list[Handler]] = defaultdict(list)
        self._inner: set[str] = set()
        self.on_close: list[Callable[[], None]] = []
        self.detach: Callable[[], Awaitable[Json]] | None = None
        """Ends one that is not inside another, and undoes all that it has set."""
        self.closed = False
        family[name] = self
        self.on("Target.detachedFromTarget", lambda event: self._close_inner(event["sessionId"]))

    def inner(self, session_id: str) -> "Session":
        self._inner.add(session_id)
        return Session(self._post, self._family, session_id)

    async def send(self, method: str, params: Json | None = None) -> Json:
        """Waits for the answer, which a crashed or busy target never gives."""
        if self.closed:
            raise GoneError("the target has ended")
        number = next(self._ids)
        answer = self._pending[number] = asyncio.get_running_loop().create_future()
        message = {"id": number, "method": method, "params": params or {}}
        try:
            await self._post(message | {"sessionId": self._name} if self._name else message)
            reply = await answer
        finally:
            del self._pending[number]
        if "error" in reply:
            text = (reply["error"] if isinstance(reply["error"], dict) else reply).get("message", "refused")
            raise (GoneError if self.closed or "ession with given id" in text else ProtocolError)(text)
        return dict(reply.get("result", {}))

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
        for number in self._pending:
            self._deliver({"id": number, "error": {"message": "the target has ended"}})
        for callback in self.on_close:
            callback()
        self._handlers.clear()
        self.on_close.clear()

    def _deliver(self, message: Json) -> None:
        if "method" in message:
            for handler in self._handlers.get(message["method"], ()):
                handler(message.get("params", {}))
        elif (answer := self._pending.get(message.get("id", 0))) and not answer.done():
            answer.set_result(message)

    def _close_inner(self, session_id: str) -> None:
        self._inner.discard(session_id)
        if session := self._family.get(session_id):
            session.close()


async def connect(url: str, stack: AsyncExitStack) -> Session:
    http = await stack.enter_async_context(aiohttp.ClientSession())
    try:
        socket = await stack.enter_async_context(http.ws_connect(url, max_msg_size=0, timeout=_CLOSING))
    except aiohttp.ClientError as error:
        raise GoneError(str(error)) from error

    async def post(message: Json) -> None:
        with suppress(ConnectionError):  # closing the session fails the command
            await socket.send_json(message)

    async def receive() -> None:
        async for message in socket:
            if message.type == aiohttp.WSMsgType.TEXT:
                session.receive(message.json())
        session.close()

    session = Session(post, {})
    stack.callback(start_task(receive()).cancel)
    return session
