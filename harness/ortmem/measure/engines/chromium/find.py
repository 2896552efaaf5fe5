"""Chooses the browser's executable."""

import os
import shutil
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING

from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.files import user_path

if TYPE_CHECKING:
    from playwright.sync_api import BrowserType

# Headless shells come first: they start sooner and have a single renderer.
_PROGRAMS = (
    "chromium-headless-shell",
    "chrome-headless-shell",
    "headless_shell",
    "chromium",
    "chromium-browser",
    "google-chrome-stable",
    "google-chrome",
    "chrome",
    "microsoft-edge-stable",
    "microsoft-edge",
    "msedge",
)
_MAC_APPS = ("Chromium", "Google Chrome", "Microsoft Edge")
_WINDOWS_FOLDERS = ("PROGRAMFILES", "PROGRAMFILES(X86)", "LOCALAPPDATA")
_WINDOWS_APPS = ("Google/Chrome/Application/chrome.exe", "Microsoft/Edge/Application/msedge.exe")


def named_browser(given: str | Path | None) -> str | None:
    name = str(given or os.environ.get("ORTMEM_BROWSER") or "")
    if not name:
        return None
    is_path = isinstance(given, Path) or Path(name).name != name
    if program := shutil.which(user_path(name).absolute() if is_path else name):
        return str(Path(program).absolute())
    origin = "--browser" if given else "ORTMEM_BROWSER"
    raise InputError(f"The browser {name} (from {origin}) is not an executable file. Check the path.")


def installed(given: str | Path | None) -> list[str]:
    """The chosen browser alone, or those of the system, best first."""
    if program := named_browser(given):
        return [program]
    bundles = [
        *(f"/Applications/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS),
        *(f"{root}/{app}" for app in _WINDOWS_APPS for key in _WINDOWS_FOLDERS if (root := os.getenv(key))),
    ]
    return list(dict.fromkeys(filter(None, map(shutil.which, (*_PROGRAMS, *bundles)))))


def candidates(given: str | Path | None, playwrights: str) -> list[str]:
    """The browsers to try, best first: the chosen one alone, or the installed ones and then Playwright's own."""
    last = None if named_browser(given) else shutil.which(playwrights)
    if found := list(dict.fromkeys(filter(None, [*installed(given), last]))):
        return found
    raise UnavailableError("No Chromium, Chrome or Edge was found. Run `ortmem setup`, or pass --browser PATH.")


def full_browsers(programs: Sequence[str]) -> list[str]:
    """A headless shell has no windows, and loads no extension."""
    return [each for each in programs if "headless" not in Path(each).name]


def with_windows(given: str | Path | None, playwrights: str) -> str:
    """The first browser that is no headless shell."""
    if found := full_browsers(candidates(given, playwrights)):
        return found[0]
    raise UnavailableError("The only Chromium here has no windows. Run `ortmem setup`, or pass --browser PATH.")


def playwrights_own() -> str:
    """Where Playwright's Chromium is, or would be once it is installed."""
    from playwright.sync_api import sync_playwright

    def ask() -> str:
        with sync_playwright() as playwright:
            return playwright.chromium.executable_path

    with ThreadPoolExecutor(1) as pool:  # the synchronous API refuses a thread that runs an event loop
        return pool.submit(ask).result()


def first_that_starts(chromium: "BrowserType") -> str:
    """For a caller that launches the browser itself, with Playwright's synchronous API."""
    from playwright.sync_api import Error

    *others, last = candidates(None, chromium.executable_path)
    for program in others:
        with suppress(Error):
            chromium.launch(executable_path=program).close()
            return program
    return last
