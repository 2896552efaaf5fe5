"""Blocks for a terminal. Everything becomes rich's `Text`, so no name is read as markup."""

from collections.abc import Iterable, Iterator
from itertools import accumulate, chain

import rich.table
import rich.text
from rich import box
from rich.console import Console, Group, RenderableType
from rich.padding import Padding

from ortmem.render.blocks import (
    Block,
    Code,
    Findings,
    Headline,
    Hint,
    Item,
    Paragraph,
    Reach,
    Section,
    Table,
    Tone,
    as_item,
    as_text,
    is_external,
)
from ortmem.util.text import printable, shortened

_STYLES: dict[Tone, str] = {"": "", "good": "green", "bad": "red", "doubt": "yellow", "muted": "dim", "strong": "bold"}
_LONGEST_FINDING = 1500


def show(console: Console, blocks: Iterable[Block], reach: Reach = Reach.TERMINAL, depth: int = 0) -> None:
    for block in blocks:
        match block:
            case Headline(text):
                console.print(_plain(text, "strong"))
            case Paragraph(text, tone):
                console.print(_plain(text, tone), soft_wrap=tone == "muted")
            case Hint(text) if reach == Reach.TERMINAL:
                console.print(_plain(f"  {text}", "muted"))
            case Code(text):
                console.print(_plain(text), soft_wrap=True)
            case Findings(items, lines) if items:
                console.print(Group(*_lines(map(as_item, items), lines if reach == Reach.TERMINAL else None)))
            case Table():
                console.print(_table(block))
            case Section() if block.reach <= reach and not (block.is_brief and reach > Reach.TERMINAL):
                if block.title and not (depth and block.fold):
                    badge = _plain(f": {block.badge.text}", block.badge.tone) if block.badge else ""
                    console.print(
                        rich.text.Text.assemble("\n" * (reach > Reach.TERMINAL), _plain(block.title, "strong"), badge)
                    )
                show(console, block.blocks, reach, depth + 1)


def _plain(text: str, tone: Tone = "") -> rich.text.Text:
    return rich.text.Text(printable(text), style=_STYLES[tone])


def _lines(items: Iterable[Item], room: int | None) -> Iterator[RenderableType]:
    parts: list[list[tuple[int, str, Tone]]] = []
    for item in items:
        link = f" {item.link.text}: {item.link.link}" if item.link and is_external(item.link.link) else ""
        for margin, text in ((2, item.text + link), *((4, detail) for detail in item.details)):
            first, *rest = shortened(text, _LONGEST_FINDING).split("\n")
            inner = margin + 2 if item.card else margin  # so that one card can be told from the next without colour
            parts.append([(margin, first, "strong" if item.card else ""), *((inner, line, "") for line in rest)])
    shown = len(parts)
    if room and sum(map(len, parts)) > room:
        shown = max(1, sum(total < room for total in accumulate(map(len, parts))))
    for margin, line, tone in chain.from_iterable(parts[:shown]):
        yield Padding(_plain(line.lstrip(), tone), (0, 0, 0, margin + len(line) - len(line.lstrip())), expand=False)
    if parts[shown:]:
        yield _plain(f"  The report and --verbose have {len(parts) - shown} more.", "muted")


def _table(table: Table) -> rich.table.Table:
    shown = rich.table.Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    for index, heading in enumerate(table.headings):
        has_words = index in table.words
        shown.add_column(
            _plain(heading), justify="left" if has_words else "right", overflow="fold", no_wrap=not has_words
        )
    for row in table.rows:
        shown.add_row(*(_plain(cell.text, cell.tone) for cell in map(as_text, row.cells)), style=_STYLES[row.tone])
    return shown
