"""Starts the processes of a browser or a build, and leaves neither them nor their folder, even if ortmem is killed."""

import os
import subprocess
import sys
import tempfile
import threading
from collections.abc import Sequence
from contextlib import AsyncExitStack, ExitStack, suppress
from pathlib import Path
from typing import Any

import psutil

from ortmem.util import disk, reaper, system
from ortmem.util.log import get_logger

_REAPER = (sys.executable, "-I", "-S", reaper.__file__, str(Path(psutil.__file__).parents[1]))
_log = get_logger(__name__)


class Children:
    """A temporary folder, and the processes that write into it. Both end with `stack`."""

    def __init__(
        self, stack: AsyncExitStack | ExitStack, parent: Path | None = None, also_removes: Sequence[Path] = ()
    ) -> None:
        """The folders in `also_removes` are the caller's to remove, unless ortmem is killed."""
        self._stack, self._lock = stack, threading.Lock()
        self._running: list[psutil.Popen] = []
        with disk.writing_temporary_files(parent):
            disk.check_temporary_folder(parent)
            self.folder = Path(tempfile.mkdtemp(prefix="ortmem-", dir=parent))
        command = [*_REAPER, "clean", *map(str, (self.folder, *also_removes))]
        null = subprocess.DEVNULL
        self._reaper = stack.enter_context(
            subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=null, stderr=null, start_new_session=True)
        )
        stack.callback(self._reaper.kill)  # after a normal exit, the reaper has nothing left to do
        stack.callback(reaper.remove_tree, self.folder)
        stack.callback(reaper.end_marked, str(self.folder))

    def start(
        self,
        command: str | Sequence[str],
        stdin: Any = subprocess.DEVNULL,
        *,
        may_daemonise: bool = False,
        **options: Any,
    ) -> psutil.Popen:
        """A command in one string is for the shell. It prints into `output`, unless `options` name other streams."""
        if may_daemonise and psutil.LINUX:
            command = [*_REAPER, "adopt", *(["/bin/sh", "-c", command] if isinstance(command, str) else command)]
        options["env"] = {**options.get("env", os.environ), reaper.MARK: str(self.folder)}
        with disk.writing_temporary_files(self.folder.parent):
            log = (self.folder / "log").open("ab")
        with log:
            options = {"stdout": log, "stderr": log, "shell": isinstance(command, str), **options}
            process = psutil.Popen(command, stdin=stdin, start_new_session=True, **options)
        _log.debug("started process %d in %s", process.pid, self.folder.name)
        self._running.append(process)
        self._stack.callback(self.end, process)
        self._tell_reaper(process.pid)
        return process

    def end(self, process: psutil.Popen) -> None:
        """End a process and all that it has started. Any thread may call this, and more than once."""
        with self._lock:
            if process in self._running:
                if process.is_running():  # otherwise its id may belong to another process by now
                    reaper.end_tree(process.pid)
                system.kill_group(process.pid)
                process.wait()
                self._running.remove(process)
                self._tell_reaper(-process.pid)

    def output(self) -> str:
        """All that the processes have printed."""
        return (self.folder / "log").read_text("utf-8", errors="replace")

    def _tell_reaper(self, number: int) -> None:
        assert self._reaper.stdin
        with suppress(OSError):
            self._reaper.stdin.write(b"%d\n" % number)
