"""Tells a leak from a high-water mark in onnxruntime-web, in a real Chromium."""

from importlib import import_module
from typing import Any

from ortmem.util.errors import InputError as InputError
from ortmem.util.errors import OrtmemError as OrtmemError
from ortmem.util.errors import UnavailableError as UnavailableError


def __dir__() -> list[str]:
    verbs = [kind.verb for kind in import_module("ortmem.verbs").VERBS if kind.output]
    return ["InputError", "OrtmemError", "Results", "UnavailableError", "load", *verbs]


def __getattr__(name: str) -> Any:
    """The API is slow to import, and neither `ortmem --help` nor a pytest run without ortmem should wait for it."""
    if name == "__all__":
        return __dir__()
    if name.startswith("_") or name not in __dir__():
        raise AttributeError(f"module 'ortmem' has no attribute {name!r}")
    return import_module("ortmem.api").OFFERED[name]
