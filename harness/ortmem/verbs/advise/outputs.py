"""Whether two variants of a model gave the same outputs."""

from base64 import b64decode
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

HALF_PRECISION_FACTOR = 10

Outputs = Sequence[Mapping[str, Any]]
"""Each with `output`, `type`, `dims`, and `data`: base64 of its bytes, or its strings."""

_FLOATS = ("float16", "float32", "float64")


def difference(reference: Outputs, other: Outputs, tolerance: float) -> str | None:
    """In words, the first way in which they differ. Only floating-point elements have a tolerance."""
    found = {each["output"]: each for each in other}
    for wanted in reference:
        name, got = wanted["output"], found.get(wanted["output"])
        if got is None:
            return f'"{name}" is missing'
        if (got["type"], got["dims"]) != (wanted["type"], wanted["dims"]):
            return f'"{name}" is {got["type"]} {got["dims"]}, not {wanted["type"]} {wanted["dims"]}'
        if got["data"] == wanted["data"]:
            continue
        if wanted["type"] not in _FLOATS:
            return f'"{name}" has other values'
        allowed = tolerance * (HALF_PRECISION_FACTOR if wanted["type"] == "float16" else 1)
        if (error := _error(_numbers(wanted), _numbers(got))) > allowed:
            return f'"{name}" is off by {error:.2g} of its magnitude, and {allowed:g} is allowed'
    return None


def say_nothing(outputs: Outputs) -> bool:
    """Whether they are all zero, NaN or infinite, as those of a broken model might be too."""

    def is_blank(output: Mapping[str, Any]) -> bool:
        if output["type"] in _FLOATS:
            numbers = _numbers(output)
            return not numbers[np.isfinite(numbers)].any()
        return not any(output["data"] if output["type"] == "string" else b64decode(output["data"]))

    return all(map(is_blank, outputs))


def _numbers(output: Mapping[str, Any]) -> NDArray[np.float64]:
    return np.frombuffer(b64decode(output["data"]), output["type"]).astype(np.float64)


def _error(wanted: NDArray[np.float64], got: NDArray[np.float64]) -> float:
    """The largest difference, relative to its element or else to the median one.

    The median spares an element near zero. The largest would let one masked value hide every difference.
    """
    finite = np.isfinite(wanted)
    if not np.array_equal(wanted[~finite], got[~finite], equal_nan=True) or not np.isfinite(got[finite]).all():
        return np.inf
    sizes, errors = np.abs(wanted[finite]), np.abs(got[finite] - wanted[finite])
    if not sizes.any():
        return np.inf if errors.any() else 0.0
    return float((errors / np.maximum(sizes, np.median(sizes[sizes > 0]))).max())
