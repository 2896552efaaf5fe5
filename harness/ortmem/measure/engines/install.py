"""Installs a browser: the system's package, or for Chromium first Playwright's download."""

import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator

from ortmem.util import system
from ortmem.util.system import shell_join

_MANAGERS = {
    "apt-get": "install -y --no-install-recommends",
    "dnf": "install -y",
    "zypper": "--non-interactive install",
    "pacman": "-S --noconfirm",
    "apk": "add",
    "brew": "install --cask",
}
_PACKAGES = {
    "chromium": {"apt-get": "chromium-headless-shell | chromium", "brew": "google-chrome"},
    "window": {
        "apt-get": "chromium",
        "brew": "google-chrome",
        **dict.fromkeys(("dnf", "zypper", "pacman", "apk"), "chromium"),
    },
    "firefox": {"apt-get": "firefox-esr | firefox", "zypper": "MozillaFirefox"},
    "webkit": {
        "apt-get": "webkit2gtk-driver xvfb",
        "dnf": "webkit2gtk4.1-devel xorg-x11-server-Xvfb",
        "pacman": "webkit2gtk-4.1 xorg-server-xvfb",
    },
}
"""The packages to try in turn, where they are not named after the browser.

WebKit works only with the listed managers.
"""


def attempts(engine: str = "chromium") -> Iterator[list[list[str]]]:
    if engine in ("chromium", "window"):
        yield [[sys.executable, "-m", "playwright", "install", "--no-shell", "chromium"]]
    if manager := next(filter(shutil.which, _PACKAGES[engine] if engine == "webkit" else _MANAGERS), None):
        program = [manager] if system.is_root() or manager == "brew" else ["sudo", manager]
        for index, packages in enumerate(_PACKAGES[engine].get(manager, engine).split("|")):
            update = [[*program, "update"]] if manager == "apt-get" and not index else []
            yield [*update, [*program, *_MANAGERS[manager].split(), *packages.split()]]


def install(works: Callable[[], bool], say: Callable[[str], None], engine: str = "chromium") -> bool:
    """Try each way to install until `works` reports that a browser starts. Each command is printed before it runs."""
    for commands in attempts(engine):
        for command in commands:
            say(f"Running: {shell_join(command)}")
            try:
                status = subprocess.run(command, check=False).returncode
            except OSError as error:
                say(f"That did not start: {error.strerror}.")
                break
            if status:
                say(f"That failed with status {status}.")
        if works():
            return True
    return False
