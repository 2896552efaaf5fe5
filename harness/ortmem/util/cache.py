"""The per-user cache: folders that appear whole or not at all, shared safely between processes."""

import os
import secrets
import time
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal, get_args

from filelock import FileLock, Timeout
from platformdirs import user_cache_path

from ortmem.util.errors import UnavailableError, explaining_os_errors
from ortmem.util.files import user_path
from ortmem.util.reaper import remove_tree

Kind = Literal["builds", "models", "profiling", "native", "applications"]
REMEDY = "Free some room, or point ORTMEM_CACHE at another folder."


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
    lock = _lock_of(kind, name)
    for parent in (staging.parent, lock.parent, folder(kind, name).parent):
        parent.mkdir(parents=True, exist_ok=True)
    with FileLock(lock, timeout=-1 if wait else 0):
        remove_tree(staging)
        try:
            yield staging
        finally:
            remove_tree(staging)


def ensure(kind: Kind, name: str, fill: Callable[[Path], object], valid: Callable[[Path], bool] = Path.is_dir) -> Path:
    target = folder(kind, name)
    with writing():
        if not valid(target):
            with locked(kind, name) as staging:
                if not valid(target):
                    staging.mkdir()
                    fill(staging)
                    if target.exists():  # moved away first, since a kill would leave it half deleted
                        with locked(kind, f"{name}.old") as discarded:
                            target.rename(discarded)
                    staging.rename(target)
    return use(kind, name)


def use(kind: Kind, name: str) -> Path:
    """An entry's folder, which now counts as used."""
    with suppress(OSError):  # a read-only cache still serves
        os.utime(folder(kind, name))
    return folder(kind, name)


def writing() -> AbstractContextManager[None]:
    return explaining_os_errors(f"Cannot write to the cache in {cache_root()}", REMEDY, UnavailableError)


@contextmanager
def scratch(kind: Kind) -> Iterator[Path]:
    """A new folder for as long as the block lasts. Any that a power cut or a killed container left is removed first."""
    _clear_staging(kind)
    name = f"scratch-{secrets.token_hex(4)}"
    try:
        with locked(kind, name) as staging:
            staging.mkdir(mode=0o700)
            yield staging
    finally:
        with suppress(OSError):
            _lock_of(kind, name).unlink()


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
        _clear_staging(kind)
    return removed


def _clear_staging(kind: Kind) -> None:
    for left in (cache_root() / "staging").glob(f"{kind}-*"):
        with suppress(Timeout), locked(kind, left.name.removeprefix(f"{kind}-"), wait=False):
            pass


def _lock_of(kind: Kind, name: str) -> Path:
    return cache_root() / "locks" / f"{kind}-{name}.lock"


def cache_root() -> Path:
    chosen = os.environ.get("ORTMEM_CACHE")
    return user_path(chosen).absolute() if chosen else user_cache_path("ortmem")
