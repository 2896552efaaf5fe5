"""Stands between Playwright and a browser, so that Playwright leaves nothing in a page that could pass for a leak.

Playwright connects to this as to a browser, and nearly all of its messages pass unchanged. The exceptions:

- Playwright resumes a new worker or popup at once. The proxy delays that until the probe is installed.
- Playwright has the browser keep a record of each request, with its body. The proxy drops them before each reading.
- Playwright never releases its handles of a file field, which keep it and its listeners alive. The proxy does.
"""

import asyncio
import json
import os
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from itertools import count
from pathlib import Path
from typing import Self

from aiohttp import WSMsgType, web

from ortmem.measure.engines.chromium.network import KEEP_NO_BODIES, NetworkRecords
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util.background import start_task
from ortmem.util.secrets import masking
from ortmem.util.text import Json

_RESUME = "Runtime.runIfWaitingForDebugger"
_CHOOSER_GROUP = {"objectGroup": "ortmem-file-chooser"}
_CLOSE_TIMEOUT_S = 5
_SPELLINGS = 13
"""How many spellings of a path `_spelled_anew` cycles through.

A field gets the same spelling twice in a row only if a step makes a multiple of this many uploads.
"""


class _Attachment:
    """One of Playwright's sessions with a target."""

    def __init__(self, session: Session, target_id: str = "", *, is_unwanted: bool = False) -> None:
        """Playwright detaches an unwanted session at once, and detaching lets its target run just as a resume does."""
        self.session, self.target_id, self.is_unwanted = session, target_id, is_unwanted
        self.records = NetworkRecords(session)
        self.chooser_node: int | None = None
        session.on("Page.fileChooserOpened", self._chooser_opened)

    def _chooser_opened(self, event: Json) -> None:
        self.chooser_node = event.get("backendNodeId")


class PlaywrightProxy:
    def __init__(self, browser: Session, *, keeps_bodies: bool) -> None:
        """`browser` is a session for the proxy alone.

        With `keeps_bodies`, response bodies last until the next reading.
        """
        self._browser, self._keeps_bodies = browser, keeps_bodies
        self._attachments: dict[str, _Attachment] = {}
        self._starts: dict[str, asyncio.Future[None]] = {}
        self._outbox: asyncio.Queue[Json | None] = asyncio.Queue()
        self._tasks: set[asyncio.Task[None]] = set()
        self._uploads = count()
        self.url = ""
        self._attach("", _Attachment(browser))
        browser.on_close.append(lambda: self._outbox.put_nowait(None))

    @classmethod
    @asynccontextmanager
    async def listening(cls, browser: Session, *, keeps_bodies: bool) -> AsyncIterator[Self]:
        """On loopback, at an address that nobody else can guess. Afterwards the session is detached."""
        proxy, path = cls(browser, keeps_bodies=keeps_bodies), f"/{secrets.token_urlsafe()}"
        application = web.Application()
        application.router.add_get(path, proxy._serve)
        server = web.AppRunner(application, access_log=None, shutdown_timeout=0.1)
        await server.setup()
        try:
            await web.TCPSite(server, "127.0.0.1", 0).start()
            proxy.url = f"ws://127.0.0.1:{server.addresses[0][1]}{path}"
            yield proxy
        finally:
            for task in proxy._tasks:
                task.cancel()
            with suppress(ProtocolError, TimeoutError):
                async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                    assert browser.detach
                    await browser.detach()
            await server.cleanup()

    def hold(self, target_id: str, until: asyncio.Future[None]) -> None:
        """Keep Playwright from resuming a target until a future is done."""
        self._starts[target_id] = until
        until.add_done_callback(lambda _: self._starts.pop(target_id, None))

    async def drop_records(self, target_id: str) -> None:
        own = [each.records for each in self._attachments.values() if each.target_id == target_id]
        await asyncio.gather(*(records.drop() for records in own))

    async def _serve(self, request: web.Request) -> web.WebSocketResponse:
        socket = web.WebSocketResponse(max_msg_size=0, compress=False)
        await socket.prepare(request)
        start_task(self._send_to(socket), self._tasks)
        async for message in socket:
            if message.type == WSMsgType.TEXT:
                await self._receive(message.json())
        return socket

    async def _send_to(self, socket: web.WebSocketResponse) -> None:
        while message := await self._outbox.get():
            await socket.send_str(json.dumps(message))
        await socket.close()

    def _attach(self, name: str, attachment: _Attachment) -> None:
        """`name` is the session's id, or empty for that of the browser."""
        session = attachment.session

        def attached(event: Json) -> None:
            inner, target = session.inner(event["sessionId"]), event["targetInfo"]
            # Playwright drives service workers through the browser's session, and not through a page's.
            is_unwanted = bool(name) and target["type"] == "service_worker"
            self._attach(event["sessionId"], _Attachment(inner, target["targetId"], is_unwanted=is_unwanted))

        self._attachments[name] = attachment
        session.on_any_event = partial(self._send_to_playwright, name)
        session.on("Target.attachedToTarget", attached)
        session.on_close.append(lambda: self._attachments.pop(name))

    def _send_to_playwright(self, name: str, message: Json) -> None:
        message = {key: value for key, value in message.items() if key != "sessionId"}
        self._outbox.put_nowait(message | {"sessionId": name} if name else message)

    async def _receive(self, command: Json) -> None:
        attachment = self._attachments.get(command.get("sessionId", ""))
        if attachment is None:  # Playwright is about to hear that the target has ended
            return
        method, params, session = command["method"], command.setdefault("params", {}), attachment.session
        if method == _RESUME and attachment.is_unwanted:  # holding this would keep the worker from loading at all
            self._send_to_playwright(command["sessionId"], {"id": command["id"], "result": {}})
            return
        if method == _RESUME:
            start_task(self._resume(attachment, command), self._tasks)
            return
        if method == "DOM.setFileInputFiles":
            params["files"] = self._spelled_anew(params["files"])
        if method == "Input.insertText":  # this is how an action fills a field
            masking.hide_typed(params["text"])
        if method == "Network.enable" and not self._keeps_bodies:
            params |= KEEP_NO_BODIES
        attachment.records.note_command(method, params)
        if method == "DOM.resolveNode" and params.get("backendNodeId", 0) == attachment.chooser_node:
            # The action may still use the newest chooser, but none before it.
            attachment.chooser_node = None
            await session.ask("Runtime.releaseObjectGroup", _CHOOSER_GROUP)
            params |= _CHOOSER_GROUP
        await self._forward(attachment, command)
        if method == "DOM.setFileInputFiles" and "objectId" in params:
            await session.ask("Runtime.releaseObject", {"objectId": params["objectId"]})

    def _spelled_anew(self, paths: list[str]) -> list[str]:
        """Chromium fires no `change` for the paths that a field has already, and compares them as they are spelled."""
        dots = ["."] * (next(self._uploads) % _SPELLINGS)
        # pathlib would take the dots out again.
        return [os.sep.join([str(path.parent), *dots, path.name]) for path in map(Path, paths)]  # noqa: PTH118

    async def _forward(self, attachment: _Attachment, command: Json) -> None:
        def answered(reply: Json) -> None:
            self._send_to_playwright(command.get("sessionId", ""), reply | {"id": command["id"]})

        await attachment.session.ask(command["method"], command["params"], answered)

    async def _resume(self, attachment: _Attachment, command: Json) -> None:
        # The browser tells all sessions of a new target at once. So after this round trip, ortmem knows of the target
        # too.
        await self._browser.send("Browser.getVersion")
        if start := self._starts.get(attachment.target_id):
            await asyncio.wait([start])
        await self._forward(attachment, command)
