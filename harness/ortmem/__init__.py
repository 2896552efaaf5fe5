"""Tells a leak from a high-water mark in onnxruntime-web, in a real Chromium."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ortmem.util.errors import InputError, OrtmemError, UnavailableError

if TYPE_CHECKING:
    from ortmem.api import advise, app, bisect, compare, fit, load, nightly, profile, run
    from ortmem.results import Results

__all__ = [
    "InputError",
    "OrtmemError",
    "Results",
    "UnavailableError",
    "advise",
    "app",
    "bisect",
    "compare",
    "fit",
    "load",
    "nightly",
    "profile",
    "run",
]


def __getattr__(name: str) -> Any:
    """The rest is slow to import, and `ortmem --help` should not wait for it."""
    if name not in __all__:
        raise AttributeError(f"module 'ortmem' has no attribute {name!r}")
    return getattr(import_module("ortmem.api"), name)


def __dir__() -> list[str]:
    return __all__
