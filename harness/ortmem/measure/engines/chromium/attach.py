"""Joins a Chromium that is already running, and leaves it running."""

import inspect
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any
from urllib.parse import urlsplit

from playwright.async_api import BrowserType
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.chromium.launch import Browser
from ortmem.util.errors import UnavailableError

_TIMEOUT_MS = 30_000


@asynccontextmanager
async def attaching(chromium: BrowserType, url: str) -> AsyncIterator[Browser]:
    """The browser at a debugging address."""
    parts = urlsplit(url)
    # Otherwise Playwright redirects the browser's downloads, and overrides the focus and colour scheme of its tabs.
    has_choice = "no_defaults" in inspect.signature(chromium.connect_over_cdp).parameters
    as_it_is: dict[str, Any] = {"no_defaults": True} if has_choice else {}
    try:
        running = await chromium.connect_over_cdp(url, timeout=_TIMEOUT_MS, **as_it_is)
    except PlaywrightError as error:
        cause = (
            error.message.partition("\n")[0]
            .removeprefix("BrowserType.connect_over_cdp: ")
            .replace(parts.path[1:] or url, "")
        )
        raise UnavailableError(
            f"Cannot attach to a browser at {parts.hostname}:{parts.port}: {cause.rstrip('.')}. "
            "Start it with --remote-debugging-port and a --user-data-dir of its own, and check the port."
        ) from error
    for context in running.contexts:
        context.on("dialog", lambda _: None)  # with no listener, Playwright dismisses those of every tab
    browser = await Browser.join(running, port=parts.port)
    try:
        yield browser
    finally:
        await browser.leave()
        with suppress(PlaywrightError):
            await running.close()  # for a browser that Playwright did not start, this only hangs up
