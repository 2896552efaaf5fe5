"""The one way to speak the Chrome DevTools Protocol, to the browser or to a target inside it."""

import asyncio
import itertools
import json
from collections import defaultdict
from collections.abc import Callable
from typing import Any, Protocol

from playwright.async_api import CDPSession
from playwright.async_api import Error as PlaywrightError

Json = dict[str, Any]
Handler = Callable[[Json], None]


class CdpError(Exception):
    """A command was refused, or a script that it ran threw."""


class GoneError(CdpError):
    """The target has ended."""


class Transport(Protocol):
    """A CDP session."""

    async def send(self, method: str, params: Json | None = None) -> Json:
        """Send a command and wait for its answer, which a crashed or busy target never gives."""

    def on(self, event: str, handler: Handler) -> None:
        """Listen to an event."""


class PlaywrightTransport:
    """A session that Playwright opened."""

    def __init__(self, session: CDPSession) -> None:
        self._session = session

    async def send(self, method: str, params: Json | None = None) -> Json:
        """See `Transport`."""
        try:
            return await self._session.send(method, params)
        except PlaywrightError as error:
            gone = "closed" in error.message or "No session with given id" in error.message
            raise (GoneError if gone else CdpError)(error.message) from error

    def on(self, event: str, handler: Handler) -> None:
        """See `Transport`."""
        self._session.on(event, handler)  # type: ignore[call-overload, unused-ignore]


class Child:
    """A session inside another, reached through `Target.sendMessageToTarget`."""

    def __init__(self, parent: Transport, session_id: str) -> None:
        self._parent, self._session_id = parent, session_id
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Json]] = {}
        self._handlers: defaultdict[str, list[Handler]] = defaultdict(list)
        self.on_close: list[Callable[[], None]] = []
        self.closed = False

    async def send(self, method: str, params: Json | None = None) -> Json:
        """See `Transport`."""
        if self.closed:
            raise GoneError("the target has ended")
        number = next(self._ids)
        answer = self._pending[number] = asyncio.get_running_loop().create_future()
        message = json.dumps({"id": number, "method": method, "params": params or {}})
        try:
            await self._parent.send("Target.sendMessageToTarget", {"sessionId": self._session_id, "message": message})
            reply = await answer
        finally:
            del self._pending[number]
        if "error" in reply:
            text = reply["error"].get("message", "refused")
            raise (GoneError if self.closed or "No session with given id" in text else CdpError)(text)
        return dict(reply["result"])

    def on(self, event: str, handler: Handler) -> None:
        """See `Transport`."""
        self._handlers[event].append(handler)

    def receive(self, message: Json) -> None:
        """Take an answer or an event from the target."""
        if "method" in message:
            for handler in self._handlers.get(message["method"], ()):
                handler(message.get("params", {}))
        elif (answer := self._pending.get(message.get("id", 0))) and not answer.done():
            answer.set_result(message)

    def close(self) -> None:
        """Fail what is pending, here and in the sessions inside this one."""
        if self.closed:
            return
        self.closed = True
        for number in self._pending:
            self.receive({"id": number, "error": {"message": "the target has ended"}})
        for callback in self.on_close:
            callback()
        self._handlers.clear()
        self.on_close.clear()


class Children:
    """Routes a session's messages to the sessions inside it."""

    def __init__(self, parent: Transport) -> None:
        self._parent = parent
        self._children: dict[str, Child] = {}
        parent.on("Target.receivedMessageFromTarget", self._route)
        parent.on("Target.detachedFromTarget", lambda event: self._drop(event["sessionId"]))

    def open(self, session_id: str) -> Child:
        """The transport of a session that was attached with `flatten: false`."""
        self._children[session_id] = Child(self._parent, session_id)
        return self._children[session_id]

    def close(self) -> None:
        """The parent has ended, and with it all of these."""
        for session_id in list(self._children):
            self._drop(session_id)

    def _route(self, event: Json) -> None:
        if child := self._children.get(event["sessionId"]):
            child.receive(json.loads(event["message"]))

    def _drop(self, session_id: str) -> None:
        if child := self._children.pop(session_id, None):
            child.close()


async def evaluate(transport: Transport, expression: str) -> Any:
    """The value of a JavaScript expression."""
    params = {"expression": expression, "returnByValue": True, "awaitPromise": True}
    return value_of(await transport.send("Runtime.evaluate", params))


def value_of(answer: Json) -> Any:
    """The value in the answer to `Runtime.evaluate` or `Runtime.callFunctionOn`."""
    if details := answer.get("exceptionDetails"):
        raise CdpError(details.get("exception", {}).get("description") or details["text"])
    return answer["result"].get("value")
