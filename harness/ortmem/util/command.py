"""Runs a user's command, such as a build or a server, and keeps the end of what it prints."""

import os
import re
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

import psutil

from ortmem.util.children import Children
from ortmem.util.secrets import masking

MAX_TAIL_BYTES = 64 * 1024
_CUT = "[Earlier output is left out.]\n"
_LONGEST_CUT_LINE = 4096
_COLOURS = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_DRAINING_S = 2
_LONGEST_SHOWN_LINE = 200


class Tail:
    """The end of an output of any size."""

    def __init__(self) -> None:
        self._bytes, self._is_cut = b"", False

    def add(self, more: bytes) -> None:
        self._is_cut |= len(self._bytes) + len(more) > MAX_TAIL_BYTES
        self._bytes = (self._bytes + more)[-MAX_TAIL_BYTES:]

    def text(self) -> str:
        """With secrets masked."""
        text = self._bytes.decode(errors="replace")
        if self._is_cut:  # the cut may have gone through a secret, whose rest would not be recognised
            text = _CUT + text[text.find("\n", len(_CUT), _LONGEST_CUT_LINE) + 1 or _LONGEST_CUT_LINE :]
        return masking.mask(_COLOURS.sub("", text))


def last_lines(output: str, count: int) -> str:
    """The last lines of an output, without Node's stack frames, which would push out the error itself."""
    lines = [line for line in output.splitlines() if line.strip() and not line.startswith("    at ")]
    return "\n".join(line[:_LONGEST_SHOWN_LINE] for line in lines[-count:])


class Command:
    """Starts a command at once. Its whole process tree ends when it exits, at `end`, or along with `children`."""

    def __init__(
        self,
        children: Children,
        command: str | Sequence[str],
        folder: Path,
        environment: Mapping[str, str],
        *,
        has_open_input: bool = False,
    ) -> None:
        """A command in one string is for the shell. Some servers exit as soon as their standard input closes."""
        self.tail, self._children = Tail(), children
        reading, writing = os.pipe()
        self._reader = threading.Thread(target=self._read, args=(reading,), name="ortmem-output", daemon=True)
        self._reader.start()
        try:
            self._process = children.start(
                command,
                subprocess.PIPE if has_open_input else subprocess.DEVNULL,
                may_daemonise=True,
                cwd=folder,
                env=environment,
                stdout=writing,
                stderr=subprocess.STDOUT,
            )
        finally:
            os.close(writing)

    def wait(self, seconds: float) -> int | None:
        """Its exit status, or None if it still runs."""
        with suppress(psutil.TimeoutExpired):
            return int(self._process.wait(seconds) or 0)
        return None

    def end(self) -> None:
        """End the command. Afterwards `tail` is complete."""
        self._children.end(self._process)
        self._reader.join(_DRAINING_S)
        if self._process.stdin:
            self._process.stdin.close()

    def _read(self, pipe: int) -> None:
        with open(pipe, "rb", buffering=0) as output:
            while more := output.read(MAX_TAIL_BYTES):
                self.tail.add(more)
