"""The two consoles, and the user's browser."""

import logging
import platform
import subprocess
import sys
from contextlib import suppress
from importlib.metadata import version

from rich.console import Console

from ortmem.util.text import printable

_OPENING_S = 2

# In a pipe or a log, a sentence stays on one line, where it can be searched for.
out = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 2000)
err = Console(highlight=False, markup=False, emoji=False, stderr=True, width=None if sys.stderr.isatty() else 2000)


def tell(message: str) -> None:
    err.print(printable(message), soft_wrap=True)


def open_page(url: str) -> None:
    """Show a page in the user's browser. From a process of its own, since a launcher may print or wait."""
    program = "import sys, webbrowser; sys.exit(not webbrowser.open(sys.argv[1]))"
    silent = subprocess.DEVNULL
    opener = subprocess.Popen(
        [sys.executable, "-c", program, url], stdin=silent, stdout=silent, stderr=silent, start_new_session=True
    )
    with suppress(subprocess.TimeoutExpired):
        if opener.wait(_OPENING_S):
            tell(f"ortmem: no browser could be opened. Set BROWSER, or go to {url}")


class _TellingHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"{record.relativeCreated / 1000:8.3f} {record.name.removeprefix('ortmem.')}: {record.getMessage()}")


def is_verbose() -> bool:
    return logging.getLogger("ortmem").level == logging.DEBUG


def log_everything() -> None:
    """Turn on ortmem's own log only. Its libraries would log whole addresses, which may contain secrets."""
    log = logging.getLogger("ortmem")
    log.handlers = [_TellingHandler()]
    log.setLevel(logging.DEBUG)
    log.debug(
        "ortmem %s, Playwright %s, Python %s on %s",
        version("ortmem"),
        version("playwright"),
        platform.python_version(),
        platform.platform(),
    )
