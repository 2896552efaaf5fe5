"""Turns the stacks that a page took into source lines, by asking its server. The page need not be alive."""

import re
from itertools import groupby

from ortmem.inputs.script_loader import ScriptLoader
from ortmem.inputs.scripts import SERVED, STACK_LINE, Script, is_ortmems, owner_of, position_of, with_orts_inner_frames
from ortmem.schema.causes import SourceLine

_NAMES_ITS_MAP = re.compile(r"^//# sourceMappingURL=(\S+)", re.MULTILINE)
_MAX_FRAMES = 8


class ServedScripts:
    def __init__(self, loader: ScriptLoader) -> None:
        self._loader = loader
        self._read: dict[str, Script] = {}
        self._texts: dict[str, str] = {}

    async def lines_of(self, stack: str) -> list[SourceLine]:
        """A stack's source lines from the application's first frame on, or only the outermost frame if it has none."""
        lines = []
        for frame in _served_frames(stack):
            script = self._read.get(frame[2]) or self._read.setdefault(frame[2], await self._load(frame[2]))
            lines.append(script.line_at(position_of(frame)))
        lines = [line for line, _ in groupby(with_orts_inner_frames(lines))]
        first = next((index for index, line in enumerate(lines) if not line.package), -1)
        return lines[first:][:_MAX_FRAMES]

    async def texts_of(self, stack: str) -> list[str]:
        """The texts of the scripts on a stack."""
        return [await self._text(url) for url in {frame[2] for frame in _served_frames(stack)}]

    async def _text(self, url: str) -> str:
        if url not in self._texts:
            self._texts[url] = (await self._loader.fetch(url) or b"").decode(errors="replace")
        return self._texts[url]

    async def _load(self, url: str) -> Script:
        text = await self._text(url) if owner_of(url).is_a_guess else ""
        return await self._loader.load(url, text, "".join(_NAMES_ITS_MAP.findall(text)[-1:]))


def _served_frames(stack: str) -> list[re.Match[str]]:
    frames = filter(None, map(STACK_LINE.fullmatch, as_v8_writes(stack)))
    return [frame for frame in frames if frame[2].startswith(SERVED) and not is_ortmems(frame[2])]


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
