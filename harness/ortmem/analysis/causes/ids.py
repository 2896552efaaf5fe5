"""The id of a cause: readable, and made of nothing that a rebuild, a minifier or a moved line changes."""

import re
from collections.abc import Sequence

from ortmem.analysis.causes.heap.naming import MEMBER
from ortmem.schema.causes import SourceLine
from ortmem.schema.data import short_hash
from ortmem.util.source_text import block_names

UNTRACED = "untraced"
_CONTENT_HASH = re.compile(r"[.-][\w-]{8,}(?=\.m?js$)")


def of_holder(declared: SourceLine | None, root: str, names: Sequence[str]) -> str:
    """Such as `src/App.jsx#App.history`, or `window.cache`."""
    names = [name for name in names if name != MEMBER]
    if declared is None:
        return ".".join([root, *names])
    scopes = block_names(declared.within) or ([] if root in ("module", "script") else [root])
    return f"{declared.file}#{'.'.join([*scopes, *names])}"


def of_statement(line: SourceLine, what: str) -> str:
    """Such as `src/App.jsx#App.resize-listener-1f3a`. The last four digits are a hash of the statement's text."""
    file = _CONTENT_HASH.sub("", line.file) if line.column else line.file
    text = "".join((line.code or f"{line.function} {line.column or line.line}").split())
    name = f"{_slug(what)}-{short_hash(text)[:4]}"
    return f"{file}#{'.'.join([*block_names(line.within), name])}"


def of_library(package: str, names: Sequence[str]) -> str:
    return f"{package}#{'.'.join(_slug(name) for name in names if name != MEMBER) or 'cache'}"


def of_list(selector: str) -> str:
    return f"dom:{selector.replace(' ', '')}"


def of_meter(owner: str | None, meter: str) -> str:
    """The id of a leak that was not traced to a line."""
    return f"{owner or UNTRACED}#{meter}"


def _slug(text: str) -> str:
    return re.sub(r"\W+", "-", text).strip("-")
