"""Tells a full disk from other failures, since programs that run out of space mostly blame something else."""

import errno
import os
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ortmem.util.errors import OrtmemError, UnavailableError

_MIN_FREE_BYTES = 256 * 1024
_SAYS_FULL = re.compile(r"no space left on device|disk quota exceeded|not enough space on the disk", re.IGNORECASE)


class DiskFullError(OrtmemError):
    """Deliberately not an `UnavailableError`, after which another browser or source would be tried on the same disk."""


def is_full(folder: Path) -> bool:
    with suppress(OSError):
        usage = shutil.disk_usage(folder)
        return usage.total > 0 and usage.free < _MIN_FREE_BYTES  # some network file systems give no sizes
    return False


def says_full(output: str) -> bool:
    """A program may delete its files as it fails, and then only its output tells."""
    return bool(_SAYS_FULL.search(output))


def full_temporary_folder(folder: Path | None = None) -> DiskFullError:
    return DiskFullError(
        f"The disk of the temporary folder {folder or tempfile.gettempdir()} is full. "
        "Free some room, or point TMPDIR at another folder."
    )


def check_temporary_folder(folder: Path | None = None) -> None:
    """Check TMPDIR itself. Python skips a TMPDIR that is full, but the programs that ortmem starts do not."""
    folder = folder or Path(os.environ.get("TMPDIR") or tempfile.gettempdir())
    if is_full(folder):
        raise full_temporary_folder(folder)


@contextmanager
def writing_temporary_files(folder: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full_temporary_folder(folder) from error
        raise UnavailableError(
            f"Cannot write temporary files: {error.strerror or error}. Point TMPDIR at another folder."
        ) from error
