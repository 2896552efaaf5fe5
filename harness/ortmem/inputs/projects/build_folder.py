"""The place of one build: a folder for the copy, the commands that run there, and their log."""

import os
import threading
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import Self

from ortmem.inputs.projects import environment
from ortmem.util import cache, disk
from ortmem.util.children import Children
from ortmem.util.command import Command, Tail, last_lines
from ortmem.util.errors import UnavailableError

_TIMEOUT_S = 1800
"""A command that runs this long is taken to be watching or serving, and is ended."""
_POLL_S = 0.1
_LAST_LINES = 6


class BuildError(Exception):
    """This version or commit does not build. Another may."""


class CommandError(BuildError):
    def __init__(self, summary: str, last_lines: str) -> None:
        super().__init__(f"{summary}\n{last_lines}".strip())
        self.last_lines = last_lines


class BuildFolder:
    """The folder for one build. None of its files or processes outlasts the `open` block."""

    def __init__(self, folder: Path, children: Children, stopping: threading.Event) -> None:
        self.folder, self.copy, self.log = folder, folder / "project", Tail()
        self._children, self._stopping = children, stopping
        self.variables = environment.for_a_build() | dict.fromkeys(("TMPDIR", "TMP", "TEMP"), str(children.folder))
        # A git command of the build must not find a repository that the cache lies in.
        self.variables["GIT_CEILING_DIRECTORIES"] = str(folder)

    @classmethod
    @contextmanager
    def open(cls, stopping: threading.Event) -> Iterator[Self]:
        """Another thread ends the work in it by setting `stopping`."""
        with ExitStack() as stack:
            folder = stack.enter_context(cache.scratch("applications"))
            yield cls(folder.resolve(), Children(stack, also_removes=[folder]), stopping)

    def check_stopped(self) -> None:
        if self._stopping.is_set():  # An interruption says nothing about this build, so it is not a BuildError.
            raise UnavailableError("The build was interrupted.")

    def run(self, title: str, command: str | Sequence[str], folder: Path, **more: str) -> str:
        """Gives the end of its output, masked. Raises `BuildError` if it fails."""
        self.check_stopped()
        variables = environment.in_folder(self.variables, folder, self.copy) | more
        running, status = Command(self._children, command, folder, variables), None
        try:
            for _ in range(int(_TIMEOUT_S / _POLL_S)):
                self.check_stopped()
                if (status := running.wait(_POLL_S)) is not None:
                    break
        finally:
            running.end()
        output = running.tail.text().replace(f"{self.copy}{os.sep}", "")
        self.log.add(output.encode())
        self._check_room(output if status else "")
        if status is None:
            summary = f"{title} had not ended after {_TIMEOUT_S // 60} minutes. It must not watch or serve."
            raise CommandError(summary, last_lines(output, _LAST_LINES))
        if status:
            raise CommandError(f"{title} failed with status {status}.", last_lines(output, _LAST_LINES))
        return output

    def _check_room(self, output: str) -> None:
        """Check for a full disk.

        This runs after a success too, since a shell script goes on after a copy has failed.
        """
        temporary = self._children.folder.parent
        if disk.is_full(self.folder):
            raise disk.DiskFullError(f"The disk of the cache in {cache.cache_root()} is full. {cache.REMEDY}")
        disk.check_temporary_folder(temporary)
        if disk.says_full(output):
            raise disk.DiskFullError(
                f"A disk became full during the build, which writes to the cache in {cache.cache_root()}, to "
                f"{temporary} and to the package manager's own cache. Free some room, or point ORTMEM_CACHE or TMPDIR "
                "at another folder."
            )
