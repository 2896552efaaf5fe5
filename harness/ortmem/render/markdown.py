"""Blocks as Markdown, fit for a job summary or a pull request."""

import re
from collections.abc import Iterable, Iterator

from ortmem.render.blocks import (
    Block,
    Code,
    Findings,
    Headline,
    Item,
    Paragraph,
    Reach,
    Section,
    Table,
    Text,
    as_item,
    as_text,
    is_external,
)
from ortmem.util.text import printable


def render(blocks: Iterable[Block]) -> str:
    return "\n\n".join(_parts(blocks, 2)) + "\n"


def _parts(blocks: Iterable[Block], level: int) -> Iterator[str]:
    for block in blocks:
        match block:
            case Headline(text):
                yield f"# {_escape(text)}"
            case Paragraph(text, tone):
                yield f"**{_escape(text)}**" if tone == "strong" else _escape(text)
            case Code(text):
                yield _code(text, "")
            case Findings(items) if items:
                yield "\n".join(line for item in items for line in _item(as_item(item), ""))
            case Table(headings, rows):
                lines = [map(_escape, headings), ["---"] * len(headings), *(map(_cell, row.cells) for row in rows)]
                yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
            case Section() if block.reach <= Reach.MARKDOWN and not block.is_brief:
                if block.title:
                    yield f"{'#' * level} {_escape(block.title + (f': {block.badge.text}' if block.badge else ''))}"
                yield from _parts(block.blocks, level + bool(block.title))


def _escape(text: str) -> str:
    """Text that stays text, on one line: no link, tag, table cell or mention comes of it."""
    flat = " ".join(printable(text).split())
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", flat).replace("@", "@<!-- -->")


def _code(text: str, margin: str) -> str:
    """An indented block, which nothing in it can end."""
    return "\n".join(f"{margin}    {line}" for line in printable(text).splitlines())


def _cell(cell: str | Text) -> str:
    return "<br>".join(map(_escape, as_text(cell).text.split("\n")))


def _item(item: Item, margin: str) -> Iterator[str]:
    first, *rest = item.text.split("\n")
    link = f" [{_escape(item.link.text)}]({item.link.link})." if item.link and is_external(item.link.link) else ""
    yield f"{margin}- {_escape(first)}{link}"
    margin += "  "
    for line in rest:
        yield f"\n{_code(line.strip(), margin)}\n" if line.startswith("  ") else margin + _escape(line)
    for detail in item.details:
        yield from _item(Item(detail), margin)
