"""What a view is made of, whatever shows it. All text is plain, and may be a user's."""

import re
from collections.abc import Callable, Collection, Mapping, Sequence
from enum import IntEnum
from typing import Literal, NamedTuple

Tone = Literal["", "good", "bad", "doubt", "muted", "strong"]


class Reach(IntEnum):
    """The briefest output that has a section."""

    TERMINAL = 0
    MARKDOWN = 1
    PAGE = 2


class Text(NamedTuple):
    text: str
    tone: Tone = ""
    link: str | None = None
    """An address, or `#` and the anchor of a section."""
    note: str = ""
    """Small print under it, which only a page has."""
    heat: float | None = None
    """From 0 to about 1: how strongly a page fills its cell with its tone."""
    bar: float | None = None
    """From 0 to 1: the length of a bar that a page draws under it."""


class Headline(NamedTuple):
    text: str


class Paragraph(NamedTuple):
    text: str
    tone: Tone = ""


class Hint(NamedTuple):
    """Says where the rest is. Only an output that leaves the rest out has it."""

    text: str


class Item(NamedTuple):
    """A finding. A further line of it that is indented is source code."""

    text: str
    details: Sequence[str] = ()
    link: Text | None = None
    card: Tone | None = None
    """A page gives it a card of this tone, with its first line for a title."""


class Findings(NamedTuple):
    items: Sequence[str | Item]
    lines: int | None = None
    """The room that they have on a terminal's first screen. The first is there whatever its length."""


class Row(NamedTuple):
    cells: Sequence[str | Text]
    """The first names the row. A further line in a cell is a remark."""
    tone: Tone = ""


class Table(NamedTuple):
    headings: Sequence[str]
    rows: Sequence[Row]
    words: Collection[int] = (0,)
    """The columns that hold words. The others hold figures."""


class Chart(NamedTuple):
    """Only a page draws one, so its data is worked out on demand."""

    kind: str
    """One of those in `web/report/report.js`."""
    data: Callable[[], object]
    label: str = ""
    key: Mapping[str, str] = {}
    """What each colour means, by its class in `web/report/report.css`."""


class Code(NamedTuple):
    text: str


class Section(NamedTuple):
    title: str
    blocks: Sequence["Block"]
    badge: Text | None = None
    reach: Reach = Reach.TERMINAL
    fold: Literal["open", "closed"] | None = None
    """How a page first shows one that can be folded."""
    anchor: str | None = None
    is_brief: bool = False
    """It stands in for a fuller section, so only the terminal's first screen has it."""


class TestCase(NamedTuple):
    suite: str
    name: str
    output: str
    outcome: Literal["failure", "error", "skipped"] | None = None
    message: str = ""
    type: str | None = None


Block = Headline | Paragraph | Hint | Findings | Table | Chart | Code | Section | TestCase


def as_text(cell: str | Text) -> Text:
    return cell if isinstance(cell, Text) else Text(cell)


def as_item(item: str | Item) -> Item:
    return item if isinstance(item, Item) else Item(item)


def is_external(link: str | None) -> bool:
    """A stored file may have any address in it, such as a script's."""
    return link is not None and re.fullmatch(r"https://[\w./%+~:-]+", link) is not None
