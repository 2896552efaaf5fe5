"""What is particular to the Chrome DevTools Protocol."""

import asyncio
import json
import re
from contextlib import AsyncExitStack, suppress
from functools import partial
from typing import Any
from urllib.parse import urlsplit

import aiohttp
from playwright.async_api import Browser as PlaywrightBrowser
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.protocol import GoneError, ProtocolError, Session, connect
from ortmem.util.background import start_task
from ortmem.util.text import Json


async def attach(parent: Session, target_id: str | None = None) -> Session:
    """Open a new session with a target, or with the browser itself if `target_id` is None."""
    if target_id:
        attached = await parent.send("Target.attachToTarget", {"targetId": target_id, "flatten": True})
    else:
        attached = await parent.send("Target.attachToBrowserTarget")
    session = parent.inner(attached["sessionId"])
    session.detach = partial(parent.send, "Target.detachFromTarget", attached)
    return session


async def through_playwright(browser: PlaywrightBrowser, stack: AsyncExitStack) -> Session:
    """A session with a browser that a test's Playwright has started, and that has no port.

    Playwright passes on only the messages of sessions that it knows. So this one's are wrapped in
    `Target.sendMessageToTarget`, and those of tabs and workers travel flat inside that wrapping. CDP marks that command
    as deprecated, but Playwright offers no other way.
    """
    outer = await browser.new_browser_cdp_session()
    target_id = (await outer.send("Target.getTargetInfo"))["targetInfo"]["targetId"]
    attached = await outer.send("Target.attachToTarget", {"targetId": target_id, "flatten": False})

    async def post(message: Json) -> None:
        start_task(deliver(message))  # tasks begin in order, and the next message need not wait for Playwright's answer

    async def deliver(message: Json) -> None:
        try:
            await outer.send("Target.sendMessageToTarget", attached | {"message": json.dumps(message)})
        except PlaywrightError:
            session.close()

    def disconnected(_: object) -> None:
        session.close()

    async def detach() -> None:
        browser.remove_listener("disconnected", disconnected)
        session.close()
        with suppress(PlaywrightError):
            await outer.detach()

    session = Session(post, {})
    outer.on("Target.receivedMessageFromTarget", lambda event: session.receive(json.loads(event["message"])))
    browser.on("disconnected", disconnected)
    stack.push_async_callback(detach)
    return session


async def through_a_port(url: str, stack: AsyncExitStack) -> Session:
    """A session with a browser that was started with `--remote-debugging-port`."""
    if not url.startswith("ws"):
        parts = urlsplit(url)
        listing = parts._replace(path=f"{parts.path.rstrip('/')}/json/version").geturl()
        try:
            async with aiohttp.request("GET", listing, raise_for_status=True) as answer:
                url = (await answer.json(content_type=None))["webSocketDebuggerUrl"]
        except (aiohttp.ClientResponseError, ValueError, LookupError, TypeError) as error:
            raise GoneError("what answers there is no browser") from error
        except aiohttp.ClientError as error:
            raise GoneError("nothing answers there") from error
    return await connect(url, stack)


async def evaluate(transport: Session, expression: str, context: int | None = None) -> Any:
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

    def __init__(self, transport: Session) -> None:
        self._transport, self._complete = transport, asyncio.Event()
        self._events: list[Json] = []
        transport.on("Tracing.dataCollected", lambda event: self._events.extend(event["value"]))
        transport.on("Tracing.tracingComplete", lambda _: self._complete.set())

    async def around(self, method: str, params: Json, category: str, **config: object) -> tuple[Json, list[Json]]:
        """Send a command while tracing one category. Returns the command's answer and the trace events."""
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
