"""From a position in a generated script to the one in its source, by the script's source map."""

import base64
import json
import posixpath
import re
from bisect import bisect_right
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote, unquote_to_bytes

_DIGITS = {c: i for i, c in enumerate("ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/")}
_COMMENT = re.compile(r"^\s*//[#@] sourceMappingURL=(\S+)\s*$", re.MULTILINE)


class Position(NamedTuple):
    """A place in a source file. Lines count from 1."""

    file: str
    line: int


class SourceMap:
    """A version 3 map without sections."""

    def __init__(self, fields: dict[str, Any]) -> None:
        self._lines: list[tuple[list[int], list[Position | None]]] = []
        source = line = 0
        for generated in fields["mappings"].split(";"):
            column, columns = 0, []
            positions: list[Position | None] = []
            for segment in filter(None, generated.split(",")):
                step, *rest = _numbers(segment)
                column += step
                if rest:
                    source, line = source + rest[0], line + rest[1]
                columns.append(column)
                positions.append(Position(posixpath.basename(fields["sources"][source]), line + 1) if rest else None)
            self._lines.append((columns, positions))

    @classmethod
    def of(cls, script: Path, folder: Path | None) -> "SourceMap | None":
        """The map that a script names, inline or in `folder`. None if there is none that can be read."""
        try:
            named = _COMMENT.findall(script.read_text("utf-8", errors="replace"))[-1]
            kind, _, data = named.partition(",")
            if kind.startswith("data:"):
                return cls(json.loads(base64.b64decode(data) if kind.endswith("base64") else unquote_to_bytes(data)))
            return cls(json.loads((folder / unquote(named)).read_bytes())) if folder else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def find(self, line: int, column: int) -> Position | None:
        """Where a position comes from. Both count from 1, as they do in a stack."""
        columns, positions = self._lines[line - 1] if 0 < line <= len(self._lines) else ([], [])
        index = bisect_right(columns, column - 1)
        return positions[index - 1] if index else None


def _numbers(segment: str) -> Iterator[int]:
    """Five bits to a letter, lowest first; the sixth says that more follow, and the very first is the sign."""
    value = shift = 0
    for digit in map(_DIGITS.__getitem__, segment):
        value, shift = value | (digit & 31) << shift, shift + 5
        if digit < 32:
            yield -(value >> 1) if value & 1 else value >> 1
            value = shift = 0
