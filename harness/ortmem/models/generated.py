"""The models that scenarios use, made on first use and cached. Their recipes are in `recipes.py`."""

from pathlib import Path

from ortmem import cache
from ortmem.errors import choose
from ortmem.files import sha256

PREFIX = "generated:"
NAMES = ("matmul", "stack", "stack-external", "forest", "bad-reshape", "unknown-op", "relu")


def path(name: str) -> Path:
    """A generated model's file."""
    name = choose("generated model", name, NAMES)
    recipes_hash = sha256(Path(__file__).with_name("recipes.py"))[:8]

    def fill(staging: Path) -> None:
        from ortmem.models import recipes  # imports onnx, which takes a while

        recipes.write(name, staging / f"{name}.onnx")

    return cache.ensure("models", f"{name}-{recipes_hash}", fill) / f"{name}.onnx"
