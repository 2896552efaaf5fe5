"""Installs a browser: the system's package, or for Chromium first Playwright's download."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator

from ortmem.util import system

Command = list[str]

# For each package manager, the ways to try in turn; each is a list of commands.
_CHROMIUM: dict[str, list[list[str]]] = {
    "apt-get": [
        ["apt-get update", "apt-get install -y --no-install-recommends chromium-headless-shell"],
        ["apt-get install -y --no-install-recommends chromium"],
    ],
    "dnf": [["dnf install -y chromium"]],
    "zypper": [["zypper --non-interactive install chromium"]],
    "pacman": [["pacman -S --noconfirm chromium"]],
    "apk": [["apk add chromium"]],
    "brew": [["brew install --cask google-chrome"]],
}
_APT = "apt-get install -y --no-install-recommends"
_SYSTEM: dict[str, dict[str, list[list[str]]]] = {
    "chromium": _CHROMIUM,
    "firefox": {
        "apt-get": [["apt-get update", f"{_APT} firefox-esr"], [f"{_APT} firefox"]],
        "dnf": [["dnf install -y firefox"]],
        "zypper": [["zypper --non-interactive install MozillaFirefox"]],
        "pacman": [["pacman -S --noconfirm firefox"]],
        "apk": [["apk add firefox"]],
        "brew": [["brew install --cask firefox"]],
    },
    "webkit": {
        "apt-get": [["apt-get update", f"{_APT} webkit2gtk-driver xvfb"]],
        "dnf": [["dnf install -y webkit2gtk4.1-devel xorg-x11-server-Xvfb"]],
        "pacman": [["pacman -S --noconfirm webkit2gtk-4.1 xorg-server-xvfb"]],
    },
}


def attempts(engine: str = "chromium") -> Iterator[list[Command]]:
    """The ways to get a browser on this machine, best first."""
    playwright = [sys.executable, "-m", "playwright", "install"]
    if engine == "chromium":
        yield [[*playwright, "--no-shell", "chromium"]]
    manager = next((name for name in _SYSTEM[engine] if shutil.which(name)), None)
    sudo = [] if system.is_root() or manager == "brew" else ["sudo"]
    for commands in _SYSTEM[engine][manager] if manager else ():
        yield [[*sudo, *shlex.split(command)] for command in commands]


def install(works: Callable[[], bool], say: Callable[[str], None], engine: str = "chromium") -> bool:
    """Try each way until `works` says that a browser starts. Every command is told before it runs."""
    for commands in attempts(engine):
        for command in commands:
            say(f"Running: {shlex.join(command)}")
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
