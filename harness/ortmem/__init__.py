"""Tells a leak from a high-water mark in onnxruntime-web, in a real Chromium."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from ortmem.errors import InputError, OrtmemError, UnavailableError

if TYPE_CHECKING:
    from ortmem.api import advise, load, profile, run
    from ortmem.results import Results

__all__ = ["InputError", "OrtmemError", "Results", "UnavailableError", "advise", "load", "profile", "run"]

# These bring in pandas and Playwright, which `ortmem --help` should not wait for.
_LAZY = {"run": "api", "advise": "api", "load": "api", "profile": "api", "Results": "results"}


def __getattr__(name: str) -> Any:
    if name not in _LAZY:
        raise AttributeError(f"module 'ortmem' has no attribute {name!r}")
    return getattr(import_module(f"ortmem.{_LAZY[name]}"), name)


def __dir__() -> list[str]:
    return __all__
