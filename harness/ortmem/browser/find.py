"""Chooses the browser's executable."""

import os
import shutil
from pathlib import Path

from playwright.async_api import BrowserType

from ortmem.errors import InputError, UnavailableError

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


def chosen(given: str | Path | None) -> str | None:
    """The browser that `--browser` or `ORTMEM_BROWSER` names, if either does."""
    name = str(given or os.environ.get("ORTMEM_BROWSER") or "")
    if not name:
        return None
    if program := shutil.which(Path(name).expanduser() if os.sep in name else name):
        return str(Path(program).absolute())
    origin = "--browser" if given else "ORTMEM_BROWSER"
    raise InputError(f"The browser {name} (from {origin}) is not an executable file. Check the path.")


def installed() -> str | None:
    """A Chromium-based browser of the system's."""
    bundles = [
        *(f"/Applications/{app}.app/Contents/MacOS/{app}" for app in _MAC_APPS),
        *(f"{root}/{app}" for app in _WINDOWS_APPS for key in _WINDOWS_FOLDERS if (root := os.getenv(key))),
    ]
    return next(filter(None, map(shutil.which, (*_PROGRAMS, *bundles))), None)


def find(given: str | Path | None, chromium: BrowserType) -> str:
    """The chosen browser, else an installed one, else Playwright's own."""
    if found := chosen(given) or installed() or shutil.which(chromium.executable_path):
        return found
    raise UnavailableError("No Chromium, Chrome or Edge was found. Run `ortmem setup`, or pass --browser PATH.")
