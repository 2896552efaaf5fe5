"""Sizes and values that ordinary models accept, guessed from names and ranks. Pure."""

import math
import re
from collections.abc import Sequence
from typing import Literal

from ortmem.inputs.models.signature import Value
from ortmem.schema.refs import Feed

SEQUENCE = 16
_IMAGE = 224
_SAMPLE_RATE = 16000
_AUDIO_FRAME = 512
"""What a model that is told its sample rate takes at a time: 32 ms."""
_VOCABULARY = 1000
# The sizes to try if a guessed shape fails: for an input with one guessed axis, and for an image.
_OTHER_LENGTHS = (512, 256, 1024, 128, 64, 32, 1)
_OTHER_IMAGES = (256, 512, 640, 384, 32)
_MAX_FIXED_AXIS = 4
"""A guessed axis up to this size is a batch or an image's channels, and is not varied."""
_MAX_TRIED_ELEMENTS = 2**24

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


def size(value: Value, axis: int, *, names_a_sample_rate: bool = False) -> int:
    dims = value.dims or []
    symbol = dims[axis] if axis < len(dims) else None
    name = symbol.lower() if isinstance(symbol, str) else ""
    if value.name == "input_features" and name in _WHISPER_SIZES:
        return _WHISPER_SIZES[name]
    if value.name == "input_values" and axis == 1:
        return _SAMPLE_RATE
    if names_a_sample_rate and value.type.startswith("float") and (axis, len(dims)) == (1, 2):
        return _AUDIO_FRAME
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


def part_size(name: str, factor: float) -> int:
    """The size of a dimension that another is worked out from. Only Whisper's encoder halves its frames."""
    if factor == 0.5 and name in _WHISPER_SIZES:
        return _WHISPER_SIZES[name]
    return next((guess for pattern, guess in _NAMED_SIZES if re.search(pattern, name.lower())), SEQUENCE)


def is_a_sample_rate(name: str) -> bool:
    return bool(re.fullmatch(r"sr|sampl(e|ing)_?rate", name.lower()))


def alternatives(feeds: Sequence[Feed]) -> list[dict[str, list[int]]]:
    """Other shapes to try in turn, by input, if the guessed ones fail. A batch and an image's channels stay."""
    axes = {feed.name: [axis for axis in feed.guessed_axes if feed.dims[axis] > _MAX_FIXED_AXIS] for feed in feeds}
    is_image = any(len(each) > 1 for each in axes.values())
    found = []
    for other in _OTHER_IMAGES if is_image else _OTHER_LENGTHS:
        shapes = {
            feed.name: [other if axis in axes[feed.name] else size for axis, size in enumerate(feed.dims)]
            for feed in feeds
            if axes[feed.name]
        }
        is_new = any(shapes.get(feed.name, feed.dims) != feed.dims for feed in feeds)
        if is_new and all(math.prod(shape) <= _MAX_TRIED_ELEMENTS for shape in shapes.values()):
            found.append(shapes)
    return found


def fill(value: Value, index_bound: int | None) -> tuple[Literal["random", "constant", "range"], int | None]:
    """How to fill an input: random below a bound, a constant, or 0, 1, 2... along the last axis."""
    name = value.name.lower()
    if "mask" in name:
        return "constant", 1
    if is_a_sample_rate(name):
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
