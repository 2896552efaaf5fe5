"""From a position in a generated script to the one in its source, by the script's source map."""

import base64
import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple
from urllib.parse import unquote, unquote_to_bytes

import ecma426

_COMMENT = re.compile(r"^\s*//[#@] sourceMappingURL=(\S+)\s*$", re.MULTILINE)
_BROKEN = (ValueError, LookupError, TypeError, AttributeError)


class Position(NamedTuple):
    """A place in a source file, which is named as the map names it. Lines count from 1."""

    file: str
    line: int


class NamedToken(NamedTuple):
    """A name in the source, and where it stands in the generated script. Those count from 1."""

    name: str
    source: Position
    line: int
    column: int


class SourceMap:
    """A script's map."""

    def __init__(self, text: bytes) -> None:
        self._index = ecma426.loads(text)

    @classmethod
    def parse(cls, text: bytes | None) -> "SourceMap | None":
        """None for what is no map, such as the page that a server sends for every unknown address."""
        with suppress(*_BROKEN):
            return cls(text) if text else None
        return None

    @classmethod
    def inline(cls, address: str) -> "SourceMap | None":
        """The map in a `data:` address."""
        kind, _, data = address.partition(",")
        with suppress(ValueError):
            return cls.parse(base64.b64decode(data) if kind.endswith("base64") else unquote_to_bytes(data))
        return None

    @classmethod
    def for_script(cls, script: Path, folder: Path | None) -> "SourceMap | None":
        """The map that a script names, inline or in `folder`. None if there is none that can be read."""
        try:
            named = _COMMENT.findall(script.read_text("utf-8", errors="replace"))[-1]
            if named.startswith("data:"):
                return cls.inline(named)
            return cls.parse((folder / unquote(named)).read_bytes()) if folder else None
        except (OSError, ValueError, LookupError):
            return None

    def find(self, line: int, column: int) -> Position | None:
        """Where a position comes from. Both count from 1, as they do in a stack."""
        try:
            found = self._index.lookup_left(line - 1, column - 1)
        except IndexError:
            return None
        return Position(found.source, found.original_line + 1) if found.source else None

    def named_tokens(self) -> Iterator[NamedToken]:
        """In the order of the generated script."""
        for token in self._index.tokens:
            if token.name:
                source = Position(token.source, token.original_line + 1)
                yield NamedToken(token.name, source, token.generated_line + 1, token.generated_column + 1)

    def code(self, position: Position) -> str | None:
        """A line of the source, if the map carries that."""
        with suppress(*_BROKEN):
            return str(self._contents[position.file].split("\n")[position.line - 1])
        return None

    def is_ignored(self, file: str) -> bool:
        """Whether the bundler has marked a source as somebody else's."""
        with suppress(*_BROKEN):
            raw = self._index.raw
            return self._index.sources.index(file) in (raw.get("ignoreList") or raw["x_google_ignoreList"])
        return False

    def path(self, file: str, script_folder: str) -> str:
        """A source's path in its project. `script_folder` is where the script is served, without a leading slash."""
        root = self._index.raw.get("sourceRoot")
        file = posixpath.join(root, file) if isinstance(root, str) else file
        if "://" in file:
            return posixpath.normpath(file.partition("://")[2].partition("/")[2]).lstrip("/")
        if not file.startswith(("../", "/")):
            file = posixpath.join(script_folder, file)
        return re.sub(r"^(\.\./)+", "", posixpath.normpath(file))

    @cached_property
    def _contents(self) -> dict[str, str]:
        return dict(zip(self._index.sources, self._index.raw["sourcesContent"], strict=False))
