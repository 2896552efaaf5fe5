"""Starts the processes of a browser, and leaves neither them nor their folder behind, even if ortmem is killed."""

import logging
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from contextlib import AsyncExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from ortmem.measure.engines import reaper
from ortmem.util import system

_log = logging.getLogger(__name__)


class Children:
    """A temporary folder, and the processes that write into it. Both end with `stack`."""

    def __init__(self, stack: AsyncExitStack, parent: Path | None = None) -> None:
        self._stack = stack
        made = tempfile.TemporaryDirectory(prefix="ortmem-", dir=parent, ignore_cleanup_errors=True)
        self.folder = Path(stack.enter_context(made))
        command = [sys.executable, "-I", "-S", reaper.__file__, str(self.folder)]
        null = subprocess.DEVNULL
        self._reaper = stack.enter_context(
            subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=null, stderr=null, start_new_session=True)
        )
        stack.callback(self._reaper.kill)  # the processes have ended by then, and their ids may pass to others

    def start(self, command: Sequence[str], stdin: Any = subprocess.DEVNULL, **options: Any) -> psutil.Popen:
        with (self.folder / "log").open("ab") as log:
            process = psutil.Popen(command, stdin=stdin, stdout=log, stderr=log, start_new_session=True, **options)
        _log.debug("started process %d in %s", process.pid, self.folder.name)
        self._stack.callback(_end, process)
        assert self._reaper.stdin
        with suppress(OSError):
            self._reaper.stdin.write(b"%d\n" % process.pid)
        return process

    def output(self) -> str:
        """All that they have printed."""
        return (self.folder / "log").read_text("utf-8", errors="replace")


def _end(process: psutil.Popen) -> None:
    family: list[psutil.Process] = [process]
    with suppress(psutil.Error):
        family += process.children(recursive=True)
    system.kill(family)
    system.kill_group(process.pid)
    process.wait()
