"""Finds the blocks and declarations in a source file. It goes by indentation, so it works for any dialect."""

import re
from collections.abc import Sequence

MARKUP = "<template>"
"""The block name for a line of a component's file that lies outside its script."""

_NAMED_BLOCK = re.compile(
    r"\b(?:function\*?|class)\s+([\w$]+)"
    r"|([\w$]+)\s*[=:]\s*(?:[\w.]+\()?(?:async\s*)?(?:function\b|\([^()]*\)\s*(?::[^=]+)?=>|[\w$]+\s*=>)"
    r"|^(?:async\s+|static\s+)*(?!(?:if|for|while|switch|catch)\b)([\w$#]+)\([^()]*\)\s*(?::[^{]+)?\{"
)
_LONGEST_HEAD = 200
_VERSION = r"""\b{}\s*[=:]\s*["'`](\d+\.\d+\.\d+[\w.+-]*)["'`]"""


def enclosing(lines: Sequence[str], number: int) -> list[int]:
    """The numbers of the lines that open the blocks around a line, innermost first. All count from 1."""
    found, margin = [], _margin(lines[number - 1]) if 0 < number <= len(lines) else 0
    for above in range(min(number, len(lines)) - 1, 0, -1):
        code = lines[above - 1].strip()
        if not margin or code.startswith("<script"):
            break
        if code and not code.startswith(("//", "/*", "*")) and _margin(lines[above - 1]) < margin:
            found.append(above)
            margin = _margin(lines[above - 1])
    return found


def heads_around(lines: Sequence[str], number: int) -> tuple[str, ...]:
    tags = re.findall(r"^\s*<script\b|</script>", "\n".join(lines[:number]), re.MULTILINE)
    if tags[-1:] == ["</script>"] or (not tags and any(line.startswith("<script") for line in lines)):
        return (MARKUP,) if "</script>" not in lines[number - 1] else ()
    return tuple(lines[each - 1].strip()[:_LONGEST_HEAD] for each in enclosing(lines, number))


def block_names(heads: Sequence[str]) -> list[str]:
    """The functions and classes among the first lines of some blocks, outermost first."""
    matches = (_NAMED_BLOCK.search(head) for head in reversed(heads))
    return [next(filter(None, match.groups())) for match in matches if match]


def declares(code: str, name: str) -> bool:
    declaring = rf"\b(const|let|var)\s+([^;]*,\s*|[\[{{][^=]*?)?(?<![\w$.]){re.escape(name)}\s*([=,;:\]}}]|$)"
    return name in code and bool(re.search(declaring, code))


def declaration(lines: Sequence[str], name: str, used_at: int) -> int | None:
    """Find the line that declares the variable used at another line, in the innermost block that contains both."""
    around = set(enclosing(lines, used_at))
    declaring = [number for number, code in enumerate(lines, 1) if declares(code, name)]
    visible = {number: blocks for number in declaring if (blocks := set(enclosing(lines, number))) <= around}
    return max(visible, key=lambda number: (len(visible[number]), -abs(number - used_at)), default=None)


def version_in(texts: Sequence[str]) -> str | None:
    """The version that a package's code gives itself, if it gives just one."""
    for name in ("VERSION", "version"):
        if len(found := {each for text in texts for each in re.findall(_VERSION.format(name), text)}) == 1:
            return str(found.pop())
    return None


def _margin(line: str) -> int:
    return len(line) - len(line.lstrip())
