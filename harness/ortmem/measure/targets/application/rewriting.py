"""Wraps the allocator of each wasm file that an application loads, on its way to the page."""

import asyncio
import base64
import hashlib
import posixpath
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

from ortmem.inputs.wasm.binary import WasmError
from ortmem.inputs.wasm.rewrite import rewritten
from ortmem.measure.engines.protocol import ProtocolError, Session
from ortmem.util import cache
from ortmem.util.background import in_thread, start_task
from ortmem.util.errors import UnavailableError
from ortmem.util.text import Json

SERVED = "served_wasm:"

_STALE_HEADERS = ("content-length", "content-encoding", "etag")


def original_path(digest: str) -> Path:
    return cache.folder("profiling", f"served-{digest}") / "module.wasm"


@asynccontextmanager
async def rewriting_wasm(browser: Session, facts: dict[str, str]) -> AsyncIterator[None]:
    """Rewrite the wasm files of a whole browser while the block lasts.

    A file that cannot be parsed is left untouched.
    """
    tasks: set[asyncio.Task[None]] = set()
    browser.on("Fetch.requestPaused", lambda event: start_task(_answer(browser, event, facts), tasks))
    await browser.send("Fetch.enable", {"patterns": [{"urlPattern": "*.wasm*", "requestStage": "Response"}]})
    try:
        yield
    finally:
        for task in tasks:
            task.cancel()


async def _answer(browser: Session, event: Json, facts: dict[str, str]) -> None:
    request, name = {"requestId": event["requestId"]}, posixpath.basename(urlsplit(event["request"]["url"]).path)
    with suppress(ProtocolError):  # its page has gone
        if event.get("responseStatusCode") == 200 and name.endswith(".wasm"):
            content = base64.b64decode((await browser.send("Fetch.getResponseBody", request))["body"])
            digest = hashlib.sha256(content).hexdigest()[:16]
            with suppress(WasmError, UnavailableError):
                body = await in_thread(lambda: base64.b64encode(_rewritten(content, digest)).decode())
                headers = [each for each in event["responseHeaders"] if each["name"].lower() not in _STALE_HEADERS]
                facts[SERVED + name] = digest
                await browser.send(
                    "Fetch.fulfillRequest", request | {"responseCode": 200, "responseHeaders": headers, "body": body}
                )
                return
        await browser.send("Fetch.continueRequest", request)


def _rewritten(content: bytes, digest: str) -> bytes:
    return rewritten(cache.ensure_file("profiling", f"served-{digest}", "module.wasm", lambda: content)).read_bytes()
