"""From a position in a generated script to the one in its source, by the script's source map."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from urllib.request import urlopen

import ecma426

from ortmem.inputs.packaged_sources import installed_paths

_COMMENT = re.compile(r"^\s*//[#@] sourceMappingURL=(\S+)\s*$", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_BROKEN = (ValueError, LookupError, TypeError, AttributeError, RecursionError)
_BUNDLER_PREFIX = re.compile(r"^(turbopack:///(\[project\]/)?|webpack(-internal)?://(@[^/]+/)?[^/]*/(\([\w-]+\)/)?)")
"""What follows one of these is a path from the project's root."""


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


class _Source(NamedTuple):
    root: str
    content: str | None
    is_ignored: bool


class SourceMap:
    def __init__(self, text: bytes) -> None:
        self._index = ecma426.loads(text)
        raw: Any = self._index.raw
        # The library joins the mappings of an index map's sections, and leaves what else they say of their sources.
        parts = [section["map"] for section in raw["sections"]] if "sections" in raw else [raw]
        self._sources = {name: source for part in parts for name, source in _sources_of(part)}
        self._roots: dict[str, str] = {}
        self._lines: dict[str, list[str]] = {}

    @classmethod
    def parse(cls, text: bytes | None) -> "SourceMap | None":
        """None for what is no map, such as the page that a server sends for every unknown address."""
        with suppress(*_BROKEN):
            return cls(text) if text else None
        return None

    @classmethod
    def inline(cls, address: str) -> "SourceMap | None":
        with suppress(ValueError, OSError), urlopen(address) as content:
            return cls.parse(content.read())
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
        """In the order of the generated script. Turbopack maps most files without names, so those are read there."""
        named = {token.source for token in self._index.tokens if token.name}
        for token in self._index.tokens:
            name = token.name
            if token.source not in named:
                name = self._word_at(token.source, token.original_line, token.original_column)
            if name:
                source = Position(token.source, token.original_line + 1)
                yield NamedToken(name, source, token.generated_line + 1, token.generated_column + 1)

    def _word_at(self, file: str, line: int, column: int) -> str | None:
        word = _WORD.match(self.code(Position(file, line + 1)) or "", column) if file else None
        return word[0] if word else None

    def lines(self, file: str) -> list[str]:
        if file not in self._lines:
            self._lines[file] = (self._sources[file].content or "").split("\n")
        return self._lines[file]

    def code(self, position: Position) -> str | None:
        lines = self.lines(position.file)
        return lines[position.line - 1] or None if 0 < position.line <= len(lines) else None

    @property
    def contents(self) -> dict[str, str]:
        return {name: source.content or "" for name, source in self._sources.items()}

    def is_ignored(self, file: str) -> bool:
        return self._sources[file].is_ignored

    def path(self, file: str, script_folder: str) -> str:
        """A source's path from its project's root. `script_folder` is where the script is served, without a slash."""
        path = self._installed.get(file) or self._resolved(file, script_folder)
        if "node_modules/" in path:
            return path[path.index("node_modules/") :]
        if not path.startswith(("../", "/")):
            return path
        if script_folder not in self._roots:
            self._roots[script_folder] = self._project_root(script_folder)
        return re.sub(r"^(\.\./|/)+", "", path.removeprefix(self._roots[script_folder]))

    @cached_property
    def _installed(self) -> dict[str, str]:
        return installed_paths(self.contents)

    def _resolved(self, file: str, script_folder: str) -> str:
        """From the root of the project or of the site; or where it lies outside those, beginning with ../ or /."""
        file = posixpath.join(self._sources[file].root, file) if "://" not in file else file
        if named := _BUNDLER_PREFIX.match(file):
            file = file[named.end() :]
        elif "://" in file:
            scheme, _, rest = unquote(file).partition("://")
            file = ("/" if scheme == "file" else "") + rest.partition("/")[2]
        else:
            file = posixpath.join(script_folder, file)
        return posixpath.normpath(file.partition("?")[0].replace("\\", "/"))

    def _project_root(self, script_folder: str) -> str:
        """No map says where that is. It has the `src` that is above all the project's own files, or node_modules."""
        paths = [self._resolved(name, script_folder) for name in self._sources if name not in self._installed]
        own = [path for path in paths if path.startswith(("../", "/")) and "node_modules/" not in path]
        roots = [path[: path.rindex("/src/") + 1] for path in own if "/src/" in path]
        roots = sorted(roots, key=len)[:1] + [
            path.partition("node_modules/")[0] for path in paths if "node_modules/" in path
        ]
        absolute = [posixpath.dirname(path) for path in own if path.startswith("/")]
        roots.append(f"{posixpath.commonpath(absolute)}/" if absolute else "")
        return next((root for root in roots if all(path.startswith(root) for path in own)), "")


def _sources_of(part: dict[str, Any]) -> Iterator[tuple[str, _Source]]:
    contents, root = part.get("sourcesContent") or [], part.get("sourceRoot")
    ignored = set(part.get("ignoreList") or part.get("x_google_ignoreList") or ())
    for index, name in enumerate(part.get("sources", ())):
        content = contents[index] if index < len(contents) and isinstance(contents[index], str) else None
        yield name or "", _Source(root if isinstance(root, str) else "", content, index in ignored)
