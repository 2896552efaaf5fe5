"""Decodes a source map's `mappings` into an array.

A large bundle has millions of segments. The libraries make a Python object of each, which takes gigabytes.
"""

import re
import string

import numpy as np
from numpy.typing import NDArray

# The columns of the array. All values count from 0, and a segment without a source or a name has -1 there.
LINE = 0
COLUMN = 1
SOURCE = 2
SOURCE_LINE = 3
SOURCE_COLUMN = 4
NAME = 5

_ALPHABET = (string.ascii_uppercase + string.ascii_lowercase + string.digits + "+/,;").encode()
_DIGITS = bytes(_ALPHABET.find(character) % 256 for character in range(256))
_CONTINUATION_BIT = 32
# The two separators follow the 64 digits in `_ALPHABET`.
_COMMA = 64
_SEMICOLON = 65
_PIECE = re.compile(r".{1,500000}[^,;]*[,;]?", re.DOTALL)
"""Whole segments, few enough for the arrays of one piece to be small."""


def decode(mappings: str) -> NDArray[np.int32]:
    """A row for each segment. Raises `ValueError` for text that is no list of segments."""
    rows, filled = np.empty((mappings.count(",") + mappings.count(";") + 1, 6), np.int32), 0
    reached = np.zeros(6, np.int64)
    for piece in _PIECE.finditer(mappings):
        lines, fields, lengths = _segments(piece[0])
        # Each field is relative to that of the segment before, and the column starts again on each line.
        sums = np.cumsum(np.vstack([reached[COLUMN:], fields]), axis=0)
        line_start = np.where(lines > 0, sums[np.searchsorted(lines, lines), 0], 0)
        table = np.column_stack([reached[LINE] + lines, sums[1:, 0] - line_start, sums[1:, 1:]])
        last_line = reached[LINE] + piece[0].count(";")
        reached = table[-1].copy() if len(table) else reached
        if last_line > reached[LINE]:
            reached[[LINE, COLUMN]] = last_line, 0
        table[lengths < 4, SOURCE] = -1
        table[lengths < 5, NAME] = -1
        rows[filled : filled + len(table)] = table
        filled += len(table)
    return rows[:filled]


def _segments(text: str) -> tuple[NDArray[np.int64], NDArray[np.int64], NDArray[np.int64]]:
    """For each segment its line in this text, its five fields, and how many of those it has."""
    digits = np.frombuffer(f",{text}".encode().translate(_DIGITS), np.uint8)
    if digits.max() > _SEMICOLON:
        raise ValueError("The mappings are not base 64.")
    # A number is one or more digits of five bits, the lowest first. Its lowest bit is its sign.
    places = np.flatnonzero(digits < _COMMA)
    begins_segment = digits[places - 1] >= _COMMA
    begins_number = begins_segment | (digits[places - 1] < _CONTINUATION_BIT)
    starts = places[begins_number]
    shifts = 5 * (places - starts[np.cumsum(begins_number) - 1])
    numbers = np.add.reduceat((digits[places] & 31).astype(np.int64) << shifts, np.flatnonzero(begins_number))
    numbers = np.where(numbers & 1, -(numbers >> 1), numbers >> 1)

    firsts = np.flatnonzero(begins_segment[begins_number])
    lengths = np.diff(firsts, append=len(numbers))
    if not np.isin(lengths, (1, 4, 5)).all():
        raise ValueError("A segment has 1, 4 or 5 fields.")
    fields = np.zeros((len(firsts), 5), np.int64)
    fields[np.arange(5) < lengths[:, None]] = numbers
    return np.cumsum(digits == _SEMICOLON)[starts[firsts]], fields, lengths
