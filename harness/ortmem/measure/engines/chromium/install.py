"""Installs a browser: Playwright's download, or else the system's package."""

import shlex
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator

from ortmem.util import system

Command = list[str]

# For each package manager, the ways to try in turn; each is a list of commands.
_SYSTEM: dict[str, list[list[str]]] = {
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


def attempts() -> Iterator[list[Command]]:
    """The ways to get a browser on this machine, best first."""
    playwright = [sys.executable, "-m", "playwright", "install"]
    yield [[*playwright, "--no-shell", "chromium"]]
    manager = next((name for name in _SYSTEM if shutil.which(name)), None)
    sudo = [] if system.is_root() or manager == "brew" else ["sudo"]
    for commands in _SYSTEM[manager] if manager else ():
        yield [[*sudo, *shlex.split(command)] for command in commands]


def install(works: Callable[[], bool], say: Callable[[str], None]) -> bool:
    """Try each way until `works` says that a browser starts. Every command is told before it runs."""
    for commands in attempts():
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
