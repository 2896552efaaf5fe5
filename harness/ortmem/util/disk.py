"""Tells a full disk from other failures, since the programs that meet one mostly blame something else."""

import errno
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from ortmem.util.errors import UnavailableError

_LEAST_FREE_BYTES = 256 * 1024
_SAYS_FULL = re.compile(r"no space left on device|disk quota exceeded|not enough space on the disk", re.IGNORECASE)


def is_full(folder: Path) -> bool:
    with suppress(OSError):
        usage = shutil.disk_usage(folder)
        return usage.total > 0 and usage.free < _LEAST_FREE_BYTES  # some network file systems give no sizes
    return False


def says_full(output: str) -> bool:
    """A program may delete its files as it fails, and then only its output tells."""
    return bool(_SAYS_FULL.search(output))


def full_temporary_folder(folder: Path | None = None) -> UnavailableError:
    return UnavailableError(
        f"The disk of the temporary folder {folder or tempfile.gettempdir()} is full. "
        "Free some room, or point TMPDIR at another folder."
    )


@contextmanager
def writing_temporary_files(folder: Path | None = None) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if error.errno in (errno.ENOSPC, errno.EDQUOT):
            raise full_temporary_folder(folder) from error
        raise UnavailableError(
            f"Cannot make a temporary folder: {error.strerror or error}. Point TMPDIR at another folder."
        ) from error
