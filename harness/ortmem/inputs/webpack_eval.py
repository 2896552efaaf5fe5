"""Maps a module to its source under webpack's development default, `devtool: "eval"`, which writes no map.

webpack puts lines of its own before a module, and joins those of each import. A loader may have moved the rest.
"""

import re
from collections import Counter
from collections.abc import Sequence
from contextlib import suppress
from difflib import SequenceMatcher
from pathlib import Path

from ortmem.inputs.source_maps import SourceMap

_WEBPACKS_OWN_LINE = re.compile(
    r"\{?(__webpack_require__\.(r|d|a)\("
    r"|/\* (harmony (import|(re)?export( \([^)]*\))?)|provided dependency|module decorator) \*/"
    r"|.*__webpack_async_dependencies__)"
)
_ADDED = re.compile(r"/\*.*?\*/|\w*__WEBPACK_\w+|__webpack_\w+")
_WORD = re.compile(r"[\w$]+")
_SOURCES = (".js", ".jsx", ".mjs", ".cjs", ".ts", ".tsx", ".vue", ".svelte")
_MAX_WORDS = 30_000
"""Aligning more could take many seconds."""
_MIN_SHARED = 0.5
"""The share of a module's words that its source file must have. Otherwise the file is another, or has changed since."""


def is_a_module(url: str) -> bool:
    return url.startswith(("webpack://", "webpack-internal://"))


def map_by_source(url: str, path: str, text: str, folders: Sequence[Path]) -> SourceMap | None:
    """Aligns the module's words with those of its file, if one of these folders has that."""
    header = _header_length(text)
    generated = _words(_ADDED.sub("", text).split("\n")[header:], header)
    for source in filter(None, (_read(folder, path) for folder in folders)):
        written = _words(source.split("\n"), 0)
        if len(generated) + len(written) > _MAX_WORDS:
            continue
        matcher = SequenceMatcher(None, [word for word, _ in generated], [word for word, _ in written], autojunk=False)
        pairs = Counter(
            (generated[block.a + offset][1], written[block.b + offset][1])
            for block in matcher.get_matching_blocks()
            for offset in range(block.size)
        )
        if pairs.total() >= _MIN_SHARED * min(len(generated), len(written)):
            return SourceMap.of_lines(url, source, dict(reversed([pair for pair, _ in pairs.most_common()])))
    return None


def map_by_header(url: str, text: str) -> SourceMap:
    """Map lines by skipping webpack's header.

    That is right unless an import spans lines, or a loader changed the module.
    """
    header, lines = _header_length(text), text.split("\n")
    return SourceMap.of_lines(
        url, "\n".join(lines[header:]), {line: line - header for line in range(header, len(lines))}
    )


def _header_length(text: str) -> int:
    return next((index for index, line in enumerate(text.split("\n")) if not _WEBPACKS_OWN_LINE.match(line)), 0)


def _words(lines: Sequence[str], first: int) -> list[tuple[str, int]]:
    return [(word, number) for number, line in enumerate(lines, first) for word in _WORD.findall(line)]


def _read(folder: Path, path: str) -> str | None:
    """The page chooses `path`, so it gets only source files that lie in the folder."""
    with suppress(OSError, ValueError):
        file = (folder / path).resolve()
        parts = file.relative_to(folder.resolve()).parts
        if file.suffix in _SOURCES and not any(part.startswith(".") for part in parts):
            return file.read_text(encoding="utf-8-sig", errors="replace")
    return None
