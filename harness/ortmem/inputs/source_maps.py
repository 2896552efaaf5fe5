"""From a position in a generated script to the one in its source, by the script's source map."""

import base64
import posixpath
import re
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

import ecma426

_COMMENT = re.compile(r"^\s*//[#@] sourceMappingURL=(\S+)\s*$", re.MULTILINE)


class Position(NamedTuple):
    """A place in a source file. Lines count from 1."""

    file: str
    line: int


class SourceMap:
    """A script's map."""

    def __init__(self, text: bytes) -> None:
        self._index = ecma426.loads(text)

    @classmethod
    def for_script(cls, script: Path, folder: Path | None) -> "SourceMap | None":
        """The map that a script names, inline or in `folder`. None if there is none that can be read."""
        try:
            named = _COMMENT.findall(script.read_text("utf-8", errors="replace"))[-1]
            kind, _, data = named.partition(",")
            if kind.startswith("data:"):
                return cls(base64.b64decode(data) if kind.endswith("base64") else unquote_to_bytes(data))
            return cls((folder / unquote(named)).read_bytes()) if folder else None
        except (OSError, ValueError, LookupError, TypeError, AttributeError):
            return None

    def find(self, line: int, column: int) -> Position | None:
        """Where a position comes from. Both count from 1, as they do in a stack."""
        try:
            found = self._index.lookup_left(line - 1, column - 1)
        except IndexError:
            return None
        return Position(posixpath.basename(found.source), found.original_line + 1) if found.source else None
