"""The window in which a person acts, under Playwright's recorder."""

import asyncio
import base64
import os
import sys
import threading
from contextlib import suppress
from functools import partial
from pathlib import Path, PurePath

import psutil
from playwright.async_api import BrowserType, Page, async_playwright
from playwright.async_api import Error as PlaywrightError

from ortmem.measure.engines.chromium.cdp import playwright_cause
from ortmem.measure.engines.chromium.find import with_windows
from ortmem.measure.progress import Progress
from ortmem.measure.targets.application.bridge import start_recording
from ortmem.util import system
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.files import shipped
from ortmem.util.text import Json
from ortmem.verbs.record.recording import Recording

OTHER_WAYS = (
    "Without a window: `ortmem app ADDRESS --duration 1` lists the page's controls for --click, --fill and --upload; "
    "or record on another machine and copy the file."
)
_LAST_EVENTS_S = 0.7
"""The recorder holds a click back, in case it becomes a double one."""


def check_display() -> None:
    if psutil.LINUX and not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        raise InputError(f"There is no display to open a window on. {OTHER_WAYS}")


async def record(url: str, program: str | Path | None, progress: Progress) -> Recording:
    recording = Recording()

    def told(fact: Json) -> None:
        if "password" in fact:
            recording.passwords.add(fact["password"])
        else:
            recording.files[PurePath(fact["name"]).name] = base64.b64decode(fact["content"])

    async with async_playwright() as playwright:
        page = await _open(playwright.chromium, program)
        await page.context.expose_function("ortmemRecord", told)
        await page.context.add_init_script(path=shipped("web") / "recorder" / "secrets-and-files.js")
        try:
            await page.goto(url)
        except PlaywrightError as error:
            raise InputError(
                f"The page did not load: {playwright_cause(error).partition(' at http')[0]}. Check the address."
            ) from error
        await start_recording(page.context, recording)
        await _follow(page, recording, progress)
    return recording


async def _open(chromium: BrowserType, program: str | Path | None) -> Page:
    """In the sandbox, unless the system refuses that, as Ubuntu and most containers do."""
    launch = partial(chromium.launch, executable_path=with_windows(program, chromium.executable_path), headless=False)
    browser = None
    if not system.is_root():
        with suppress(PlaywrightError):
            browser = await launch(chromium_sandbox=True)
    try:
        browser = browser or await launch(chromium_sandbox=False)
    except PlaywrightError as error:
        raise UnavailableError(f"The browser opened no window: {playwright_cause(error)}. {OTHER_WAYS}") from error
    return await (await browser.new_context(no_viewport=True)).new_page()


async def _follow(page: Page, recording: Recording, progress: Progress) -> None:
    """Wait until the person presses Enter for the second time, or closes the window."""
    loop, turns = asyncio.get_running_loop(), asyncio.Queue[bool]()

    def read_lines() -> None:
        with suppress(OSError, RuntimeError, ValueError):  # there is no terminal, or the loop has ended
            while typed := os.read(sys.stdin.fileno(), 1):
                if typed == b"\n":
                    loop.call_soon_threadsafe(turns.put_nowait, True)

    page.on("close", lambda _: turns.put_nowait(False))
    threading.Thread(target=read_lines, name="ortmem-enter", daemon=True).start()
    progress.call("Recording. If the step needs a set-up, such as a login, do that and then press Enter here.")
    progress.call("Otherwise do the step once, and close the window.")
    is_open = await turns.get()
    await asyncio.sleep(_LAST_EVENTS_S)
    if is_open:
        recording.first_of_the_step = len(recording.actions)
        progress.call("Now do the step once. Then press Enter here, or close the window.")
        await turns.get()
        await asyncio.sleep(_LAST_EVENTS_S)
