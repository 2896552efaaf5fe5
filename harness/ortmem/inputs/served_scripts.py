"""Turns the stacks that a page took into source lines, by asking its server. The page need not be alive."""

import re
from collections.abc import Awaitable, Callable
from itertools import groupby
from urllib.parse import urljoin, urlsplit

from ortmem.inputs.scripts import STACK_LINE, Script, is_ortmems, owner_of, package_of, position_of, served_path
from ortmem.inputs.source_maps import SourceMap
from ortmem.schema.causes import SourceLine
from ortmem.util.background import in_thread

Fetch = Callable[[str], Awaitable[bytes | None]]
"""Gets a file from the page's server, if it has that."""

_NAMES_ITS_MAP = re.compile(r"^//# sourceMappingURL=(\S+)", re.MULTILINE)
_MOST_FRAMES = 8


class ServedScripts:
    def __init__(self, fetch: Fetch) -> None:
        self._fetch = fetch
        self._read: dict[str, Script] = {}
        self._texts: dict[str, str] = {}

    async def lines_of(self, stack: str) -> list[SourceLine]:
        """From the application's own frame on, if it has one; otherwise the outermost."""
        lines = []
        for frame in _served_frames(stack):
            script = self._read.get(frame[2]) or self._read.setdefault(frame[2], await self._load(frame[2]))
            lines.append(script.line_at(position_of(frame)))
        lines = [line for line, _ in groupby(lines)]
        first = next((index for index, line in enumerate(lines) if not line.package), -1)
        return lines[first:][:_MOST_FRAMES]

    async def texts_of(self, stack: str) -> list[str]:
        """Of the scripts on a stack."""
        return [await self._text(url) for url in {frame[2] for frame in _served_frames(stack)}]

    async def _text(self, url: str) -> str:
        if url not in self._texts:
            self._texts[url] = (await self._fetch(url) or b"").decode(errors="replace")
        return self._texts[url]

    async def _load(self, url: str) -> Script:
        path, (package, is_a_guess) = served_path(url), owner_of(url)
        if not is_a_guess:
            return Script(path, package)
        text = await self._text(url)
        source_map = await fetch_map(self._fetch, url, "".join(_NAMES_ITS_MAP.findall(text)[-1:]))
        return Script(path, package_of(path) if source_map else package, text, 1, source_map)


def _served_frames(stack: str) -> list[re.Match[str]]:
    frames = filter(None, map(STACK_LINE.fullmatch, as_v8_writes(stack)))
    return [frame for frame in frames if frame[2].startswith("http") and not is_ortmems(frame[2])]


def as_v8_writes(stack: str) -> list[str]:
    """Firefox and WebKit write `function@address`."""
    return [
        re.sub(
            r"^(?:async\*)?([^@\s]*|[a-z]+ code)@(http.*)",
            lambda found: f"at {found[1] if found[1].isidentifier() else '<anonymous>'} ({found[2]})",
            line,
        )
        for line in stack.splitlines()
    ]


async def fetch_map(fetch: Fetch, url: str, named: str) -> SourceMap | None:
    """`named` is the address that a script gives for its map, if any."""
    if named.startswith("data:"):
        return await in_thread(lambda: SourceMap.inline(named))
    # A build may write maps and not name them. A script must not send ortmem to any server but its own.
    address = urljoin(url, named) if named else f"{url.partition('?')[0]}.map"
    if not url.startswith("http") or urlsplit(address)[:2] != urlsplit(url)[:2]:
        return None
    text = await fetch(address)
    return await in_thread(lambda: SourceMap.parse(text))
