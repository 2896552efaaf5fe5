"""One writer for a folder."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from ortmem.util.errors import InputError
from ortmem.util.files import remove_partials

_LOCK = ".lock"


@contextmanager
def claimed(folder: Path, *, remove_if_empty: bool = False) -> Iterator[None]:
    """Keep other ortmem processes from writing to a folder.

    The lock file normally stays. If it were deleted, a process that had opened it would lock a file that is gone, while
    another locked a new file. It is deleted only with an otherwise empty folder, so after locking, this checks that the
    file is still the same.
    """
    path = folder / _LOCK
    lock = FileLock(path, timeout=0, thread_local=False)
    try:
        with path.open("ab") as opened:
            lock.acquire()
            if not os.path.samestat(os.fstat(opened.fileno()), path.stat()):
                raise Timeout(str(path))
    except OSError as error:
        lock.release()
        if isinstance(error, Timeout):
            raise InputError(f"Another ortmem is writing to {folder}. Wait for it, or use another folder.") from error
        raise InputError(f"Cannot write to {folder}: {error.strerror}. Use another folder.") from error
    try:
        remove_partials(folder, "", "*/", "trials/*/")
        yield
    finally:
        with suppress(OSError):  # Windows keeps an open file, and filelock removes it there
            if remove_if_empty and list(folder.iterdir()) == [path]:
                path.unlink()
        lock.release()
        if remove_if_empty:
            with suppress(OSError):
                folder.rmdir()
