"""Where ortmem's own files and its cache are."""

import os
from pathlib import Path
from typing import Literal

from platformdirs import user_cache_path

from ortmem.util.files import user_path


def shipped(name: Literal["web", "scenarios"]) -> Path:
    """A folder that ships inside the wheel and lies at the top of a checkout."""
    package = Path(__file__).resolve().parents[1]
    installed = package / "_data" / name
    return installed if installed.is_dir() else package.parents[1] / name


def cache_root() -> Path:
    """The per-user cache, which `ORTMEM_CACHE` moves."""
    chosen = os.environ.get("ORTMEM_CACHE")
    return user_path(chosen).absolute() if chosen else user_cache_path("ortmem")
