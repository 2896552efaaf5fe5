"""Sizes and values that ordinary models accept, guessed from names and ranks. Pure."""

import re
from collections.abc import Mapping
from typing import Literal

from ortmem.inputs.models.signature import Value

SEQUENCE = 16
_IMAGE = 224
_SAMPLE_RATE = 16000
_VOCABULARY = 1000

# The first pattern that a dimension's name matches gives its size.
_NAMED_SIZES = (
    (r"batch|^(n|b|bs)$", 1),
    (r"past", 0),
    (r"channel|^c$", 3),
    (r"height|width|image_size|^[hw]$", _IMAGE),
    (r"samples", _SAMPLE_RATE),
    (r"seq|len|token|time|frames|phonemes|^[tsl]$", SEQUENCE),
)
_WHISPER_SIZES = {"feature_size": 80, "encoder_sequence_length": 3000}


def size(value: Value, axis: int, known: Mapping[str, int]) -> int:
    """The size of one dynamic dimension, given the sizes of named ones so far."""
    dims = value.dims or []
    symbol = dims[axis] if axis < len(dims) else None
    name = symbol.lower() if isinstance(symbol, str) else ""
    if re.fullmatch(r"total_sequence_length|past_sequence_length \+ (1|sequence_length)", name):
        # An attention mask spans the cached tokens and the new ones, whatever its exporter wrote.
        return known.get("past_sequence_length", 0) + known.get("sequence_length", SEQUENCE)
    if value.name == "input_features" and name in _WHISPER_SIZES:
        return _WHISPER_SIZES[name]
    if value.name == "input_values" and axis == 1:
        return _SAMPLE_RATE
    for pattern, guess in _NAMED_SIZES:
        if re.search(pattern, name):
            return guess
    if axis == 0:
        return 1
    if len(dims) == 4:
        channels = 3 if dims[3] in (1, 3, 4) else 1
        return 3 if axis == channels else _IMAGE
    # Recurrent state is [layers, batch, width].
    return 1 if len(dims) == 3 and axis == 1 and isinstance(dims[0], int) and dims[0] > 1 else SEQUENCE


def fill(value: Value, index_bound: int | None) -> tuple[Literal["random", "constant", "range"], int | None]:
    """How to fill an input: random below a bound, a constant, or 0, 1, 2... along the last axis."""
    name = value.name.lower()
    if "mask" in name:
        return "constant", 1
    if re.fullmatch(r"sr|sampl(e|ing)_?rate", name):
        return "constant", _SAMPLE_RATE
    if value.type.startswith("float") or value.type == "string":
        return "random", None
    if value.type == "bool" or re.search(r"token_type|segment|speaker|^sid$", name):
        return "constant", 0
    if "position" in name:
        return "range", None
    if index_bound:
        return "random", min(index_bound, _VOCABULARY)
    if re.search(r"lengths?$|lens?$", name):
        return "constant", SEQUENCE
    if value.type in ("uint8", "int8"):
        return "random", 128
    # 1 is a valid index, count, size and divisor.
    return "constant", 1
