"""The Chrome DevTools Protocol, spoken through Playwright."""

import asyncio
import json
import re
from collections.abc import Awaitable
from functools import partial
from typing import Any

from playwright.async_api import CDPSession
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.protocol import GoneError, Handler, ProtocolError, Session
from ortmem.util.text import Json


class PlaywrightTransport:
    def __init__(self, session: CDPSession) -> None:
        self._session = session

    async def send(self, method: str, params: Json | None = None) -> Json:
        try:
            return await self._session.send(method, params)
        except PlaywrightError as error:
            gone = "closed" in error.message or "No session with given id" in error.message
            raise (GoneError if gone else ProtocolError)(error.message) from error

    def on(self, event: str, handler: Handler) -> None:
        self._session.on(event, handler)  # type: ignore[call-overload, arg-type, unused-ignore]


Transport = PlaywrightTransport | Session


class Tabs:
    """A browser's sessions with its tabs.

    Playwright passes on only the messages of sessions that it knows. So a tab's are wrapped in
    `Target.sendMessageToTarget`, and those of its frames and workers travel flat inside that wrapping. CDP marks that
    command as deprecated, but Playwright offers no other way to a tab that it does not own.
    """

    def __init__(self, browser: Transport) -> None:
        self._browser = browser
        self._sessions: dict[str, Session] = {}
        browser.on("Target.receivedMessageFromTarget", self._route)
        browser.on("Target.detachedFromTarget", lambda event: self._drop(event["sessionId"]))

    async def attach(self, target_id: str) -> Session:
        attached = await self._browser.send("Target.attachToTarget", {"targetId": target_id, "flatten": False})

        def post(message: Json) -> Awaitable[Json]:
            return self._browser.send("Target.sendMessageToTarget", attached | {"message": json.dumps(message)})

        session = self._sessions[attached["sessionId"]] = Session(post, {})
        session.detach = partial(self._browser.send, "Target.detachFromTarget", attached)
        return session

    def close(self) -> None:
        for session_id in list(self._sessions):
            self._drop(session_id)

    def _route(self, event: Json) -> None:
        if session := self._sessions.get(event["sessionId"]):
            session.receive(json.loads(event["message"]))

    def _drop(self, session_id: str) -> None:
        if session := self._sessions.pop(session_id, None):
            session.close()


async def evaluate(transport: Transport, expression: str, context: int | None = None) -> Any:
    params: Json = {"expression": expression, "returnByValue": True, "awaitPromise": True}
    params |= {} if context is None else {"contextId": context}
    return value_of(await transport.send("Runtime.evaluate", params))


def value_of(answer: Json) -> Any:
    if details := answer.get("exceptionDetails"):
        raise ProtocolError(details.get("exception", {}).get("description") or details["text"])
    return answer["result"].get("value")


def playwright_cause(error: PlaywrightError) -> str:
    return re.sub(r"^\w+\.\w+: ", "", error.message.partition("\n")[0])


class Tracing:
    """Takes short traces, one at a time, of a browser or a tab."""

    def __init__(self, transport: Transport) -> None:
        self._transport, self._complete = transport, asyncio.Event()
        self._events: list[Json] = []
        transport.on("Tracing.dataCollected", lambda event: self._events.extend(event["value"]))
        transport.on("Tracing.tracingComplete", lambda _: self._complete.set())

    async def around(self, method: str, params: Json, category: str, **config: object) -> tuple[Json, list[Json]]:
        """A command's answer, and the events of one category meanwhile."""
        self._events.clear()
        self._complete.clear()
        config |= {"includedCategories": [f"disabled-by-default-{category}"], "excludedCategories": ["*"]}
        await self._transport.send("Tracing.start", {"traceConfig": config})
        try:
            answer = await self._transport.send(method, params)
        finally:
            await self._transport.send("Tracing.end")
        await self._complete.wait()
        return answer, self._events
