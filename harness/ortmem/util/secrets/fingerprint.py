"""Tells whether two secrets are the same, with a key that never leaves this user's cache."""

import hmac
import json
import os
import secrets
from functools import cache
from pathlib import Path

from filelock import FileLock

from ortmem.util.cache import cache_root

_KEY_BYTES = 32


def fingerprint(value: object) -> str:
    """A keyed hash of a value that JSON can hold. Unlike a plain hash, it lets nobody without the key check a guess."""
    return hmac.new(_key(cache_root()), json.dumps(value, sort_keys=True).encode(), "sha256").hexdigest()[:16]


@cache
def _key(folder: Path) -> bytes:
    """The user's key. If it cannot be stored, this process uses a new key, and no earlier fingerprint matches."""
    path, new = folder / "fingerprint.key", secrets.token_bytes(_KEY_BYTES)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with FileLock(folder / "fingerprint.lock"):
            if not path.is_file() or path.stat().st_size != _KEY_BYTES:
                with open(path, "wb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
                    file.write(new)
            return path.read_bytes()
    except OSError:
        return new
