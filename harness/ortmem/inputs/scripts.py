"""A script that a page has run: whose it is, and what its positions and minified names are in the source."""

import posixpath
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple
from urllib.parse import unquote, urlsplit

from ortmem.inputs.source_maps import NamedToken, Position, SourceMap
from ortmem.schema.causes import ScriptPosition, SourceLine

ORT = "onnxruntime-web"
STACK_LINE = re.compile(r"\s*at (?:async )?(?:(.+?) \()?((?:blob:)?http\S+):(\d+):(\d+)\)?")
"""A script's frame in V8's stack traces: the function, the address, the line and the column."""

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
    re.compile(r"ort([.-][\w.-]+)?\.m?js"): ORT,
    re.compile(r"transformers(\.web)?\.min\.m?js"): "@huggingface/transformers",
}
_LONGEST_CODE, _MINIFIED_LINE = 160, 400


def served_path(url: str) -> str:
    """A script's address as its user would know it. No query, which may be a secret."""
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https", "file"):
        return f"({parts.scheme} script)" if parts.scheme in ("blob", "data") else url
    path = _TRIAL.sub("", unquote(parts.path).lstrip("/"))
    return path + "index.html" if not path or path.endswith("/") else path


def is_ortmems(url: str) -> bool:
    return bool(re.search(r"/trial/[^/]+/ortmem/", url))


def package_of(path: str, wasm_modules: Collection[str] = ()) -> str | None:
    """The library that a file belongs to, going by its path. A wasm module's glue code is named after it."""
    name = posixpath.basename(path)
    if known := next((package for pattern, package in _KNOWN_FILES.items() if pattern.fullmatch(name)), None):
        return known if known == ORT or not _IN_A_PACKAGE.match(path) else _IN_A_PACKAGE.findall(path)[0]
    if prebundled := _PREBUNDLED.search(path):
        return (prebundled[1] or "").replace("_", "/") + prebundled[2]
    if packaged := _IN_A_PACKAGE.match(path) or _VERSIONED.match(path):
        return packaged[1]
    return name if f"{posixpath.splitext(name)[0]}.wasm" in wasm_modules else None


class Owner(NamedTuple):
    package: str | None
    is_a_guess: bool
    """Its source map knows better, if it has one."""


def owner_of(url: str, wasm_modules: Collection[str] = ()) -> Owner:
    """A minified file is a library's as a rule, but a bundler gives the application's own such a name too."""
    path = served_path(url)
    on_a_cdn = _ON_A_CDN.match(url.partition("?")[0])
    if package := package_of(path, wasm_modules) or (on_a_cdn and on_a_cdn[1]):
        return Owner(package, is_a_guess=bool(_PREBUNDLED.search(path)))  # a shared chunk is named after no package
    return Owner(posixpath.basename(path) if re.search(r"\.min\.m?js$", path) else None, is_a_guess=True)


class Variable(NamedTuple):
    """Its name in the source. For one of the application's at the top level, `held_at` and `kept_at` of `Origin`."""

    name: str
    declared: SourceLine | None = None
    added_to: SourceLine | None = None


@dataclass(frozen=True)
class Script:
    """One that is known to be a library's has neither text nor map, since its lines are of no use."""

    path: str
    package: str | None = None
    text: str = ""
    first_line: int = 1
    """Where it begins in its file, if that is a page."""
    source_map: SourceMap | None = None

    def line_at(self, position: ScriptPosition) -> SourceLine:
        if self.source_map and (found := self.source_map.find(position.line, position.column)):
            return self._in_the_source(found, self._function_name(position))
        code = self._generated(position.line)
        is_minified = len(code) > _MINIFIED_LINE
        return SourceLine(
            function=_plain_name(position),
            file=self.path,
            line=position.line,
            column=position.column if is_minified else None,
            code=None if is_minified else _shortened(code),
            package=self.package,
        )

    def variable(self, name: str, near: ScriptPosition, *, is_top_level: bool) -> Variable:
        """A variable of the generated script, which a function that begins at `near` can use."""
        tokens = self._tokens.get(name, [])
        if not is_top_level:
            return self._in_a_function(tokens, near) if tokens else Variable(name)
        if not tokens:  # it has kept its name
            lines = [self.line_at(ScriptPosition("", number, column)) for number, column in self._mentions(name)]
            return _variable_in(name, lines)
        # A minifier uses a name again in inner scopes. Those include the top level of a CommonJS library.
        found = [
            _variable_in(
                token.name, [self._in_the_source(each.source, None) for each in tokens if each.name == token.name]
            )
            for token in {token.name: token for token in tokens if self._is_declaration(token)}.values()
        ]
        names = {token.name for token in tokens}
        own = [each for each in found if each.declared]
        return own[0] if len(own) == 1 else Variable(names.pop() if len(names) == 1 else name)

    def _in_a_function(self, tokens: Sequence[NamedToken], near: ScriptPosition) -> Variable:
        """Some bundlers wrap each module in one, and then the variable is still at the top level of its source."""
        nearest = min(tokens, key=lambda token: _distance(token, near))
        same = [each for each in tokens if (each.name, each.source.file) == (nearest.name, nearest.source.file)]
        declaring = [each for each in same if _declares(self._code_of(each), each.name)]
        if len({each.source for each in declaring}) != 1 or not self._is_declaration(declaring[0]):
            return Variable(nearest.name)
        return _variable_in(nearest.name, [self._in_the_source(each.source, None) for each in same])

    def _code_of(self, token: NamedToken) -> str:
        return (self.source_map.code(token.source) if self.source_map else None) or ""

    def _is_declaration(self, token: NamedToken) -> bool:
        code = self._code_of(token)
        return not code[:1].isspace() and _declares(code, token.name)

    def _mentions(self, name: str) -> Iterator[tuple[int, int]]:
        pattern = re.compile(rf"(?<![\w$.]){re.escape(name)}(?![\w$])")
        for number, code in enumerate(self._lines, self.first_line):
            if name in code and (mention := pattern.search(code)):
                yield number, mention.start() + 1

    def _in_the_source(self, position: Position, function: str | None) -> SourceLine:
        assert self.source_map
        path = self.source_map.path(position.file, posixpath.dirname(self.path))
        is_ignored = self.source_map.is_ignored(position.file)
        package = package_of(path) or self.package or (posixpath.basename(path) if is_ignored else None)
        code = None if package else _shortened(self.source_map.code(position) or "")
        return SourceLine(function=function, file=path, line=position.line, code=code, package=package)

    def _function_name(self, position: ScriptPosition) -> str | None:
        """A function's name stands before its body. One that no token has was not renamed, as a method's is not."""
        here = (position.line, position.column)
        before = [
            token for token in self._tokens.get(_plain_name(position) or "", []) if (token.line, token.column) <= here
        ]
        return before[-1].name if before else _plain_name(position)

    def _generated(self, line: int) -> str:
        index = line - self.first_line
        return self._lines[index] if 0 <= index < len(self._lines) else ""

    @cached_property
    def _lines(self) -> list[str]:
        return self.text.split("\n")

    @cached_property
    def _tokens(self) -> dict[str, list[NamedToken]]:
        """By their name in the generated script."""
        found: dict[str, list[NamedToken]] = {}
        identifier = re.compile(r"[\w$]+")
        for token in self.source_map.named_tokens() if self.source_map else ():
            if word := identifier.match(self._narrow_lines.get(token.line, ""), token.column - 1):
                found.setdefault(word[0], []).append(token)
        return found

    @cached_property
    def _narrow_lines(self) -> dict[int, str]:
        """A map counts columns in UTF-16, where an emoji takes two."""
        return dict(enumerate(re.sub("[\U00010000-\U0010ffff]", "??", self.text).split("\n"), self.first_line))


def _plain_name(position: ScriptPosition) -> str | None:
    """V8 names a function after all that it was assigned to."""
    return position.function.rpartition(".")[2] or None


def _variable_in(name: str, mentions: Sequence[SourceLine]) -> Variable:
    own = [line for line in dict.fromkeys(mentions) if line.code and not line.package]
    declared = next((line for line in own if _declares(line.code or "", name)), None)
    adds = rf"(?<![\w$.]){re.escape(name)}(\.(push|unshift|set|add)\(|\[[^]]*\]\s*(\?\?|\|\|)?=[^=])"
    adding = [line for line in own if declared and line.file == declared.file and re.search(adds, line.code or "")]
    return Variable(name, declared, adding[0] if len(adding) == 1 else None)


def _declares(code: str, name: str) -> bool:
    return bool(
        name in code and re.match(rf"\s*(export\s+)?(const|let|var)\b.*(?<![\w$.]){re.escape(name)}(?![\w$])", code)
    )


def _distance(token: NamedToken, function: ScriptPosition) -> tuple[int, int]:
    """A closure uses a variable after its own start, so a token before that counts as further away."""
    ahead = (token.line, token.column) >= (function.line, function.column)
    return abs(token.line - function.line), abs(token.column - function.column) * (1 if ahead else 4)


def _shortened(code: str) -> str | None:
    code = code.strip()
    return (code if len(code) <= _LONGEST_CODE else f"{code[:_LONGEST_CODE]}...") or None
