"""The one way to speak the Chrome DevTools Protocol, to the browser or to a target inside it."""

import asyncio
import itertools
import json
from collections import defaultdict
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial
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


class Session:
    """A session with a tab, or with a frame or worker inside one.

    Playwright passes on only the messages of sessions that it knows. So a tab's are wrapped in
    `Target.sendMessageToTarget`, and those of its frames and workers travel flat inside that wrapping.
    """

    def __init__(self, post: Callable[[Json], Awaitable[Json]], family: dict[str, "Session"], name: str = "") -> None:
        self._post, self._family, self._name = post, family, name
        self._ids = itertools.count(1)
        self._pending: dict[int, asyncio.Future[Json]] = {}
        self._handlers: defaultdict[str, list[Handler]] = defaultdict(list)
        self._inner: set[str] = set()
        self._told: set[asyncio.Task[Json]] = set()
        self.on_close: list[Callable[[], None]] = []
        self.detach: Callable[[], Awaitable[Json]] | None = None
        """Ends one that is not inside another, and undoes all that it has set."""
        self.closed = False
        family[name] = self
        self.on("Target.detachedFromTarget", lambda event: self._close_inner(event["sessionId"]))

    def inner(self, session_id: str) -> "Session":
        """A session that this one attached with `flatten: true`."""
        self._inner.add(session_id)
        return Session(self._post, self._family, session_id)

    async def send(self, method: str, params: Json | None = None) -> Json:
        """See `Transport`."""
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
            text = reply["error"].get("message", "refused")
            raise (GoneError if self.closed or "ession with given id" in text else CdpError)(text)
        return dict(reply["result"])

    def on(self, event: str, handler: Handler) -> None:
        """See `Transport`."""
        self._handlers[event].append(handler)

    def off(self, event: str, handler: Handler) -> None:
        """Stop listening."""
        self._handlers[event] = [each for each in self._handlers[event] if each != handler]

    def tell(self, method: str) -> None:
        """Send a command whose answer nobody waits for."""
        task = asyncio.create_task(self.send(method))
        self._told.add(task)
        task.add_done_callback(self._told.discard)
        task.add_done_callback(lambda _: task.cancelled() or task.exception())

    @contextmanager
    def listening(self, event: str, handler: Handler) -> Iterator[None]:
        """Listen to an event for as long as a block lasts."""
        self.on(event, handler)
        try:
            yield
        finally:
            self.off(event, handler)

    def receive(self, message: Json) -> None:
        """Take an answer or an event, for this session or one inside it."""
        if session := self._family.get(message.get("sessionId", "")):
            session._deliver(message)

    def close(self) -> None:
        """Fail what is pending, here and in the sessions inside this one."""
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


class Tabs:
    """A browser's sessions with its tabs."""

    def __init__(self, browser: Transport) -> None:
        self._browser = browser
        self._sessions: dict[str, Session] = {}
        browser.on("Target.receivedMessageFromTarget", self._route)
        browser.on("Target.detachedFromTarget", lambda event: self._drop(event["sessionId"]))

    async def attach(self, target_id: str) -> Session:
        """A new session with a tab."""
        attached = await self._browser.send("Target.attachToTarget", {"targetId": target_id, "flatten": False})

        def post(message: Json) -> Awaitable[Json]:
            return self._browser.send("Target.sendMessageToTarget", attached | {"message": json.dumps(message)})

        session = self._sessions[attached["sessionId"]] = Session(post, {})
        session.detach = partial(self._browser.send, "Target.detachFromTarget", attached)
        return session

    def close(self) -> None:
        """The browser has ended, and with it all of these."""
        for session_id in list(self._sessions):
            self._drop(session_id)

    def _route(self, event: Json) -> None:
        if session := self._sessions.get(event["sessionId"]):
            session.receive(json.loads(event["message"]))

    def _drop(self, session_id: str) -> None:
        if session := self._sessions.pop(session_id, None):
            session.close()


async def evaluate(transport: Transport, expression: str, context: int | None = None) -> Any:
    """The value of a JavaScript expression, by default in the target's own context."""
    params: Json = {"expression": expression, "returnByValue": True, "awaitPromise": True}
    params |= {} if context is None else {"contextId": context}
    return value_of(await transport.send("Runtime.evaluate", params))


def value_of(answer: Json) -> Any:
    """The value in the answer to `Runtime.evaluate` or `Runtime.callFunctionOn`."""
    if details := answer.get("exceptionDetails"):
        raise CdpError(details.get("exception", {}).get("description") or details["text"])
    return answer["result"].get("value")
