"""The models that scenarios use, made on first use and cached. Their recipes are in `recipes.py`."""

from pathlib import Path

from ortmem.util import cache
from ortmem.util.errors import choose
from ortmem.util.files import sha256

PREFIX = "generated:"
NAMES = ("matmul", "stack", "stack-external", "forest", "bad-reshape", "unknown-op", "relu", "decoder")


def path(name: str) -> Path:
    name = choose("generated model", name, NAMES)
    recipes_hash = sha256(Path(__file__).with_name("recipes.py"))[:8]

    def fill(staging: Path) -> None:
        from ortmem.inputs.models import recipes  # onnx takes most of a second to import

        recipes.write(name, staging / f"{name}.onnx")

    return cache.ensure("models", f"{name}-{recipes_hash}", fill) / f"{name}.onnx"
