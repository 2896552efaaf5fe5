"""From a position in a generated script to the one in its source, by the script's source map."""

import json
import posixpath
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple
from urllib.parse import unquote
from urllib.request import urlopen

import numpy as np

from ortmem.inputs.mappings import COLUMN, LINE, NAME, SOURCE, SOURCE_COLUMN, SOURCE_LINE, decode
from ortmem.inputs.packaged_sources import installed_paths

_COMMENT = re.compile(r"^\s*//[#@] sourceMappingURL=(\S+)\s*$", re.MULTILINE)
_WORD = re.compile(r"[A-Za-z_$][\w$]*")
_BROKEN = (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError)
BUNDLER_PREFIX = re.compile(r"^(turbopack:///(\[project\]/)?|webpack(-internal)?://(@[^/]+/)?[^/]*/(\([\w-]+\)/)?)")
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
        raw = json.loads(text)
        self._sources: dict[str, _Source] = {}
        self._files: list[str] = []
        self._names: list[str] = []
        sections = raw.get("sections") or [{"offset": {"line": 0, "column": 0}, "map": raw}]
        segments = np.concatenate([self._add(section["map"], section["offset"]) for section in sections])
        self._segments, self._places = segments, _place(segments[:, LINE], segments[:, COLUMN])
        if (self._places[1:] < self._places[:-1]).any():  # seldom so, and sorting would copy a large table
            order = np.argsort(self._places, kind="stable")
            self._segments, self._places = segments[order], self._places[order]
        self._roots: dict[str, str] = {}
        self._lines: dict[str, list[str]] = {}

    def _add(self, part: dict[str, Any], offset: dict[str, int]) -> np.ndarray:
        """Takes in a section's sources and names, and gives its segments as they count in the whole map."""
        segments, sources = decode(part["mappings"]), list(_sources_of(part))
        segments[segments[:, LINE] == 0, COLUMN] += offset["column"]
        segments[:, LINE] += offset["line"]
        own = [(SOURCE, self._files, [name for name, _ in sources]), (NAME, self._names, part.get("names", []))]
        for column, known, new in own:
            if (segments[:, column] >= len(new)).any() or not all(isinstance(name, str) for name in new):
                raise ValueError("The map lacks a source or a name.")
            segments[segments[:, column] >= 0, column] += len(known)
            known += new
        self._sources.update(sources)
        return segments

    @classmethod
    def parse(cls, text: bytes | None) -> "SourceMap | None":
        """None for what is no map, such as the page that a server sends for every unknown address."""
        with suppress(*_BROKEN):
            return cls(text) if text else None
        return None

    @classmethod
    def of_lines(cls, file: str, content: str, lines: Mapping[int, int]) -> "SourceMap":
        """A map of whole lines. `lines` has the source's line for each of the script's, both counted from 0."""
        made = cls(json.dumps({"sources": [file], "sourcesContent": [content], "mappings": ""}).encode())
        made._segments = np.zeros((len(lines), made._segments.shape[1]), made._segments.dtype)
        made._segments[:, [LINE, SOURCE_LINE]] = np.array(sorted(lines.items())).reshape(-1, 2)
        made._segments[:, NAME] = -1
        made._places = _place(made._segments[:, LINE], 0)
        return made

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
        before = np.searchsorted(self._places, _place(line - 1, column - 1), "right") - 1
        found = self._segments[before].tolist() if before >= 0 else None
        if not found or found[LINE] != line - 1 or found[SOURCE] < 0 or not self._files[found[SOURCE]]:
            return None
        return Position(self._files[found[SOURCE]], found[SOURCE_LINE] + 1)

    def named_tokens(self, lines: np.ndarray, columns: np.ndarray) -> Iterator[NamedToken]:
        """The tokens that begin at these positions.

        Turbopack maps most files without names, so those are read from the source.
        """
        wanted = _place(lines - 1, columns - 1)
        first, end = (np.searchsorted(self._places, wanted, side) for side in ("left", "right"))
        found = self._segments[first[first < end]]
        for segment in map(np.ndarray.tolist, found[found[:, SOURCE] >= 0]):
            source = Position(self._files[segment[SOURCE]], segment[SOURCE_LINE] + 1)
            name = self._names[segment[NAME]] if segment[NAME] >= 0 else None
            if source.file not in self._files_with_names:
                name = self._word_at(source, segment[SOURCE_COLUMN])
            if name:
                yield NamedToken(name, source, segment[LINE] + 1, segment[COLUMN] + 1)

    @cached_property
    def _files_with_names(self) -> set[str]:
        return {self._files[index] for index in np.unique(self._segments[self._segments[:, NAME] >= 0, SOURCE])}

    def _word_at(self, position: Position, column: int) -> str | None:
        word = _WORD.match(self.code(position) or "", column)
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
        if named := BUNDLER_PREFIX.match(file):
            file = file[named.end() :]
        elif "://" in file:
            scheme, _, rest = unquote(file).partition("://")
            file = ("/" if scheme == "file" else "") + rest.partition("/")[2]
        else:
            file = posixpath.join(script_folder, file)
        return posixpath.normpath(file.partition("?")[0].replace("\\", "/"))

    def _project_root(self, script_folder: str) -> str:
        """Guess the project's root, which no map states.

        It is the folder with the `src` above all own files, or with node_modules.
        """
        paths = [self._resolved(name, script_folder) for name in self._sources if name not in self._installed]
        own = [path for path in paths if path.startswith(("../", "/")) and "node_modules/" not in path]
        roots = [path[: path.rindex("/src/") + 1] for path in own if "/src/" in path]
        roots = sorted(roots, key=len)[:1] + [
            path.partition("node_modules/")[0] for path in paths if "node_modules/" in path
        ]
        absolute = [posixpath.dirname(path) for path in own if path.startswith("/")]
        roots.append(f"{posixpath.commonpath(absolute)}/" if absolute else "")
        return next((root for root in roots if all(path.startswith(root) for path in own)), "")


def _place(line: int | np.ndarray, column: int | np.ndarray) -> np.ndarray:
    """One number that sorts as the positions do."""
    return np.asarray(line, np.int64) * 2**32 + column


def _sources_of(part: dict[str, Any]) -> Iterator[tuple[str, _Source]]:
    contents, root = part.get("sourcesContent") or [], part.get("sourceRoot")
    ignored = set(part.get("ignoreList") or part.get("x_google_ignoreList") or ())
    for index, name in enumerate(part.get("sources", ())):
        content = contents[index] if index < len(contents) and isinstance(contents[index], str) else None
        yield name or "", _Source(root if isinstance(root, str) else "", content, index in ignored)
