"""The per-user cache: folders that appear whole or not at all, shared safely between processes."""

import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ortmem.util.errors import UnavailableError, explaining_os_errors
from ortmem.util.files import user_path

Kind = Literal["builds", "models", "profiling", "native", "applications"]


@dataclass(frozen=True)
class Entry:
    kind: Kind
    name: str
    size: int
    last_used: float


def folder(kind: Kind, name: str) -> Path:
    return cache_root() / kind / name


@contextmanager
def locked(kind: Kind, name: str, *, wait: bool = True) -> Iterator[Path]:
    """Hold an entry's lock, and get a path to stage it in that is cleared before and after."""
    staging = cache_root() / "staging" / f"{kind}-{name}"
    lock = cache_root() / "locks" / f"{kind}-{name}.lock"
    for parent in (staging.parent, lock.parent, folder(kind, name).parent):
        parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock, timeout=-1 if wait else 0):
        shutil.rmtree(staging, ignore_errors=True)
        try:
            yield staging
        finally:
            shutil.rmtree(staging, ignore_errors=True)


def ensure(kind: Kind, name: str, fill: Callable[[Path], object], valid: Callable[[Path], bool] = Path.is_dir) -> Path:
    target = folder(kind, name)
    with explaining_os_errors(
        f"Cannot write to the cache in {cache_root()}",
        "Free some room, or point ORTMEM_CACHE at another folder.",
        UnavailableError,
    ):
        if not valid(target):
            with locked(kind, name) as staging:
                if not valid(target):
                    staging.mkdir()
                    fill(staging)
                    if target.exists():  # moved away first, since a kill would leave it half deleted
                        with locked(kind, f"{name}.old") as discarded:
                            target.rename(discarded)
                    staging.rename(target)
    with suppress(OSError):  # a read-only cache still serves
        os.utime(target)
    return target


def ensure_file(kind: Kind, name: str, file: str, make: Callable[[], bytes]) -> Path:
    return (
        ensure(kind, name, lambda staging: (staging / file).write_bytes(make()), lambda at: (at / file).is_file())
        / file
    )


def names(kind: Kind) -> list[str]:
    return sorted(path.name for path in (cache_root() / kind).glob("*/"))


def entries() -> list[Entry]:
    found = []
    for kind in get_args(Kind):
        for path in (folder(kind, name) for name in names(kind)):
            with suppress(FileNotFoundError):  # pruned by another process meanwhile
                size = sum(file.stat().st_size for file in path.rglob("*") if file.is_file())
                found.append(Entry(kind, path.name, size, path.stat().st_mtime))
    return found


def prune(unused_days: float) -> list[Entry]:
    """Remove the entries unused for so long, and what interrupted downloads left."""
    removed = []
    for entry in entries():
        if time.time() - entry.last_used >= unused_days * 86400:
            with suppress(Timeout), locked(entry.kind, entry.name, wait=False) as staging:
                folder(entry.kind, entry.name).rename(staging)
                removed.append(entry)
    for kind in get_args(Kind):
        for left in (cache_root() / "staging").glob(f"{kind}-*"):
            with suppress(Timeout), locked(kind, left.name.removeprefix(f"{kind}-"), wait=False):
                pass
    return removed


def cache_root() -> Path:
    chosen = os.environ.get("ORTMEM_CACHE")
    return user_path(chosen).absolute() if chosen else user_cache_path("ortmem")
