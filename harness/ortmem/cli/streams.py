"""Keeps standard output and standard error from deciding the exit status."""

import io
import os
import stat
import sys
from contextlib import suppress
from typing import Any


class _ForgivingFile(io.FileIO):
    """Drops what is written once the reader has gone, as `head` does. typer and rich would exit with 1."""

    def write(self, data: Any) -> int:
        with suppress(BrokenPipeError):
            return super().write(data)
        return len(data)


def guard_streams() -> None:
    for name in ("stdout", "stderr"):
        stream = getattr(sys, name)
        if stream is None or stream is not getattr(sys, f"__{name}__"):
            continue
        stream.reconfigure(errors="backslashreplace")
        if not stream.isatty():
            file = io.BufferedWriter(_ForgivingFile(stream.fileno(), "w", closefd=False))
            setattr(sys, name, io.TextIOWrapper(file, stream.encoding, stream.errors, line_buffering=True))


def leave_the_terminal() -> None:
    """Discard all further output to the terminal, since writing to a closed terminal fails."""
    nowhere = os.open(os.devnull, os.O_WRONLY)
    for descriptor in (1, 2):
        with suppress(OSError):
            if stat.S_ISCHR(os.fstat(descriptor).st_mode):  # isatty() is false once it has closed
                os.dup2(nowhere, descriptor)
