"""A script that a page has run: whose it is, and what its positions and minified names are in the source."""

import posixpath
import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import accumulate
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

import numpy as np

from ortmem.inputs.source_maps import BUNDLER_PREFIX, NamedToken, Position, SourceMap
from ortmem.schema.bundlers import CREATE_REACT_APP, bundler_of
from ortmem.schema.causes import EXPORTED, ScriptPosition, SourceLine
from ortmem.schema.refs import ORT_WEB
from ortmem.util import source_text
from ortmem.util.secrets.masking import mask_code
from ortmem.util.text import shortened

STACK_LINE = re.compile(
    r"\s*at (?:async )?(?:(.+?) \()?((?:blob:)?(?:http|chrome-extension|webpack)\S+):(\d+):(\d+)\)?"
)
"""A script's frame in V8's stack traces: the function, the address, the line and the column."""

SERVED = ("http", "chrome-extension")
"""The schemes of addresses whose files can be fetched."""
PROBE_IN_AN_EXTENSION = "ortmem-probe.js"

_TRIAL = re.compile(r"^trial/[^/]+/(files/)?")
_NAME = r"((?:@[^/]+/)?[^/@]+)"
_IN_A_PACKAGE = re.compile(rf".*(?:^|/)(?:node_modules|npm)/{_NAME}")
_PREBUNDLED = re.compile(r"(?:^|/)\.vite/deps/(@[^_/]+_)?([^_/]+?)(_[^/]*)?\.js$")
"""Vite's dev server names a dependency after what was imported, with _ for each /."""
_VERSIONED = re.compile(rf"(?:npm:|v\d+/|stable/)?{_NAME}@[\w^~]")
"""The path of a package on any CDN, or on a mirror of one."""
_ON_A_CDN = re.compile(
    rf"https?://(?:unpkg\.com|esm\.sh|esm\.run|cdn\.skypack\.dev|cdnjs\.cloudflare\.com/ajax/libs)/{_NAME}"
)
_KNOWN_FILES = {
    re.compile(r"ort([.-][\w.-]+)?\.m?js"): ORT_WEB,
    re.compile(r"transformers(\.web)?\.min\.m?js"): "@huggingface/transformers",
}
_ORT_COMMON_SOURCE = re.compile(r"(^|/)common/(lib|dist/\w+)/(inference-session|tensor|backend)-impl\.[jt]s$")
"""ort-web's map names these by their place in its repository."""
_INNER_WORDS = {
    "react-dom": re.compile(
        r"\.(memoized(State|Props)|stateNode|pendingProps|updateQueue|childLanes|sortIndex|priorityLevel)\b"
        r"|__react(Fiber|Props)\$|unstable_(now|scheduleCallback)"
    ),
    ORT_WEB: re.compile(
        r"_Ort[A-Z]|createInferenceSessionHandler|this\.(dataLocation|cpuData|gpuBufferData|handler\.(run|\w+Names))\b"
        r"|'(feeds|fetches|options)' must be|[uU]nsupported tensor type|tensor's dims must|ort-wasm-proxy-worker"
    ),
}
"""Names and messages that a minifier keeps, and that an application has no use for."""
_NEARBY_CHARACTERS = 2500
_LONGEST_CODE = 160
"""A quoted line of code is cut to this length."""
_MINIFIED_LINE = 400
"""A longer line is taken to be minified."""
_MAX_MASKED_LENGTH = 10_000
_MAX_TOKENS = 40
_ASSIGNS = r"""\s*(\+|\?\?|\|\|)?=(?![=>]|\s*(\[\]|\{\}|null\b|0\b|""|``))"""
"""What follows a variable that is given a value which is not empty."""


def position_of(frame: re.Match[str]) -> ScriptPosition:
    """The position in a match of `STACK_LINE`."""
    function = (frame[1] or "").partition(" [as ")[0].replace("<anonymous>", "")
    return ScriptPosition("", int(frame[3]), int(frame[4]), function)


def served_path(url: str, base: str = "/") -> str:
    """A script's address as its user would know it. No query, which may be a secret."""
    parts = urlsplit(url)
    if prefix := BUNDLER_PREFIX.match(url):
        return posixpath.normpath(url[prefix.end() :].partition("?")[0])
    if not parts.scheme.startswith((*SERVED, "file")):
        return f"({parts.scheme} script)" if parts.scheme in ("blob", "data") else url
    path = _TRIAL.sub("", unquote(parts.path).removeprefix(base).lstrip("/"))
    return path + "index.html" if not path or path.endswith("/") else path


def is_ortmems(url: str) -> bool:
    return bool(re.search(r"/trial/[^/]+/ortmem/", url)) or url.endswith(f"/{PROBE_IN_AN_EXTENSION}")


def package_of(path: str, wasm_modules: Collection[str] = ()) -> str | None:
    """The library that a file belongs to, going by its path. A wasm module's glue code is named after it."""
    name = posixpath.basename(path)
    if known := next((package for pattern, package in _KNOWN_FILES.items() if pattern.fullmatch(name)), None):
        return known if known == ORT_WEB or not _IN_A_PACKAGE.match(path) else _IN_A_PACKAGE.findall(path)[0]
    if _ORT_COMMON_SOURCE.search(path):
        return "onnxruntime-common"
    if prebundled := _PREBUNDLED.search(path):
        return (prebundled[1] or "").replace("_", "/") + prebundled[2]
    if packaged := _IN_A_PACKAGE.match(path) or _VERSIONED.match(path):
        return packaged[1]
    return name if f"{posixpath.splitext(name)[0]}.wasm" in wasm_modules else None


class Owner(NamedTuple):
    package: str | None
    is_a_guess: bool
    """The package was guessed from the address, and the script's source map, if there is one, overrules it."""


def owner_of(url: str, wasm_modules: Collection[str] = ()) -> Owner:
    """Guess a script's package.

    A minified file is usually a library, but a bundler may name the application's so too.
    """
    path = served_path(url)
    on_a_cdn = _ON_A_CDN.match(url.partition("?")[0])
    if package := package_of(path, wasm_modules) or (on_a_cdn and on_a_cdn[1]):
        return Owner(package, is_a_guess=bool(_PREBUNDLED.search(path)))  # a shared chunk is named after no package
    return Owner(posixpath.basename(path) if re.search(r"\.min\.m?js$", path) else None, is_a_guess=True)


def with_orts_inner_frames(lines: Sequence[SourceLine]) -> list[SourceLine]:
    """In a bundle without a map, attribute to ort the frames that ort called, since ort never calls the page's code."""
    last = max((index for index, line in enumerate(lines) if line.package == ORT_WEB), default=0)
    return [
        line.replace(package=ORT_WEB, bundler=None)
        if index < last and not line.package and line.file == lines[last].file
        else line
        for index, line in enumerate(lines)
    ]


class Variable(NamedTuple):
    """Its name in the source, and its declaration if that is the application's."""

    name: str
    declared: SourceLine | None = None


@dataclass(frozen=True)
class Script:
    """A script of the page. A known library's script gets no source map, since its lines are of no use to the user."""

    path: str
    package: str | None = None
    text: str = ""
    first_line: int = 1
    """Where it begins in its file, if that is a page."""
    source_map: SourceMap | None = None
    bundler: str | None = None
    """The bundler that wrote the script without a map, if that can be recognised."""
    _known_tokens: dict[str, list[NamedToken]] = field(default_factory=dict, init=False, compare=False, repr=False)

    def line_at(self, position: ScriptPosition) -> SourceLine:
        if self.source_map and (found := self.source_map.find(position.line, position.column)):
            return self._in_the_source(found, self._function_name(position))
        code = self._generated(position.line)
        is_minified = len(code) > _MINIFIED_LINE
        package = self.package or (self._library_around(position) if is_minified or self.bundler else None)
        is_readable = not (is_minified or package)
        return SourceLine(
            function=_plain_name(position),
            file=self.path,
            line=position.line,
            column=position.column if is_minified else None,
            code=_quoted(code) if is_readable else None,
            package=package,
            bundler=None if package else self.bundler,
            within=source_text.heads_around(self._lines, position.line - self.first_line + 1) if is_readable else (),
        )

    def variable(self, name: str, near: ScriptPosition, *, is_top_level: bool) -> Variable:
        """A variable of the generated script, which a function that begins at `near` can use."""
        name = self.local_name(name)
        tokens = self._tokens(name)
        if not tokens:  # it has kept its name
            return Variable(name, self._unrenamed(name, near))
        if is_top_level:
            # A minifier uses a name again in inner scopes. Those include the top level of a CommonJS library.
            own = {each.name: line for each in tokens if self._is_outermost(each) and (line := self._declared(each))}
            names = {token.name for token in tokens}
            return Variable(*own.popitem()) if len(own) == 1 else Variable(names.pop() if len(names) == 1 else name)
        nearest = sorted(tokens, key=lambda token: _distance(token, near))[:_MAX_TOKENS]
        user = self.source_map.find(near.line, near.column) if self.source_map else None
        for token in nearest:
            is_beside = user is None or user.file == token.source.file
            if is_beside and (line := self._declared(token, user.line if user else None)):
                return Variable(token.name, line)
        return Variable(nearest[0].name)

    def local_name(self, name: str) -> str:
        if not name.startswith(EXPORTED):
            return name
        name = name.removeprefix(EXPORTED)
        renamed = re.search(rf"\bexport\s*\{{[^}}]*?([\w$]+) as {re.escape(name)}(?![\w$])", self.text)
        return renamed[1] if renamed else name

    def assignments(self, name: str, near: ScriptPosition) -> list[ScriptPosition]:
        """Find the assignments to any variable of this name, nearest first.

        Some may be to another variable of that name.
        """
        pattern = re.compile(rf"(?<![\w$.]){re.escape(name)}{_ASSIGNS}")
        places = [
            ScriptPosition(near.script, number, match.start() + 1)
            for number, code in self._narrow_lines.items()
            if name in code
            for match in pattern.finditer(code)
        ]
        return sorted(places, key=lambda place: _distance(place, near))

    def version_of(self, package: str) -> str | None:
        contents = self.source_map.contents if self.source_map else {self.path: self.text}
        own = {path: text for path, text in contents.items() if package in (self.package, package_of(path))}
        named = re.search(rf"{re.escape(package).replace('/', '[/+]')}@(\d+\.\d+\.\d+[\w.-]*)/", " ".join(own))
        return named[1] if named else source_text.version_in(list(own.values()))

    def _library_around(self, position: ScriptPosition) -> str | None:
        """In a bundle without a map: the library whose own words stand close by on both sides of a position."""
        offset = self._line_starts[min(max(0, position.line - self.first_line), len(self._lines) - 1)] + position.column
        sides = self.text[max(0, offset - _NEARBY_CHARACTERS) : offset], self.text[offset : offset + _NEARBY_CHARACTERS]
        return next((name for name, words in _INNER_WORDS.items() if all(map(words.search, sides))), None)

    @cached_property
    def _line_starts(self) -> list[int]:
        return list(accumulate((len(line) + 1 for line in self._lines), initial=0))

    def _declared(self, token: NamedToken, used_at: int | None = None) -> SourceLine | None:
        """Where a token's variable is declared, if it is the application's and a line can see it."""
        assert self.source_map
        lines = self.source_map.lines(token.source.file)
        if self._package_of(token.source.file):
            return None
        number = source_text.declaration(lines, token.name, token.source.line)
        if number is None or (used_at and source_text.declaration(lines, token.name, used_at) != number):
            return None
        return self._in_the_source(Position(token.source.file, number), None)

    def _is_outermost(self, token: NamedToken) -> bool:
        code = (self.source_map.code(token.source) if self.source_map else None) or ""
        return not code[:1].isspace() and source_text.declares(code, token.name)

    def _unrenamed(self, name: str, near: ScriptPosition) -> SourceLine | None:
        number = source_text.declaration(self._lines, name, near.line - self.first_line + 1)
        if self.package or number is None or len(self._lines[number - 1]) > _MINIFIED_LINE:
            return None
        line = self.line_at(ScriptPosition("", number + self.first_line - 1, self._lines[number - 1].index(name) + 1))
        return None if line.package else line

    @property
    def _sources_folder(self) -> str:
        """What its map's paths are relative to."""
        return "src" if bundler_of(self.path, "") == CREATE_REACT_APP else posixpath.dirname(self.path)

    def _package_of(self, file: str) -> str | None:
        assert self.source_map
        path = self.source_map.path(file, self._sources_folder)
        return (
            package_of(path) or self.package or (posixpath.basename(path) if self.source_map.is_ignored(file) else None)
        )

    def _in_the_source(self, position: Position, function: str | None) -> SourceLine:
        assert self.source_map
        path = self.source_map.path(position.file, self._sources_folder)
        line = SourceLine(function=function, file=path, line=position.line, package=self._package_of(position.file))
        if line.package or not (code := self.source_map.code(position)):
            return line
        within = source_text.heads_around(self.source_map.lines(position.file), position.line)
        return line.replace(code=_quoted(code), within=within, bundler=self.bundler)

    def _function_name(self, position: ScriptPosition) -> str | None:
        """A function's source name, from the last such token before the position.

        A name with no token was not minified.
        """
        here = (position.line, position.column)
        before = [token for token in self._tokens(_plain_name(position) or "") if (token.line, token.column) <= here]
        return before[-1].name if before else _plain_name(position)

    def _generated(self, line: int) -> str:
        index = line - self.first_line
        return self._lines[index] if 0 <= index < len(self._lines) else ""

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    def _tokens(self, name: str) -> list[NamedToken]:
        """The source map's tokens that have this name in the generated script."""
        if name not in self._known_tokens and self.source_map and re.fullmatch(r"[\w$]+", name):
            word = re.compile(rf"{re.escape(name)}(?![\w$])")
            lines = self._narrow_lines.items()
            places = [
                (number, each.start() + 1) for number, code in lines if name in code for each in word.finditer(code)
            ]
            self._known_tokens[name] = list(self.source_map.named_tokens(*np.array(places, int).reshape(-1, 2).T))
        return self._known_tokens.get(name, [])

    @cached_property
    def _narrow_lines(self) -> dict[int, str]:
        """The lines with each astral character, such as an emoji, as two characters. A map counts columns in UTF-16."""
        return dict(enumerate(re.sub("[\U00010000-\U0010ffff]", "??", self.text).split("\n"), self.first_line))


def _quoted(code: str) -> str | None:
    """Quote a line of code. It is masked before it is cut or hashed, since a bundler may have put a secret into it."""
    return shortened(mask_code(code.strip()[:_MAX_MASKED_LENGTH]), _LONGEST_CODE) or None


def _plain_name(position: ScriptPosition) -> str | None:
    """V8 names a function after all that it was assigned to."""
    return position.function.rpartition(".")[2] or None


def _distance(token: NamedToken | ScriptPosition, function: ScriptPosition) -> tuple[int, int]:
    """A closure uses a variable after its own start, so a token before that counts as further away."""
    ahead = (token.line, token.column) >= (function.line, function.column)
    return abs(token.line - function.line), abs(token.column - function.column) * (1 if ahead else 4)
