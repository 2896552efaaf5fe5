"""Pieces of sentences that several findings share."""

from collections.abc import Iterable, Sequence

from ortmem.schema.causes import SourceLine
from ortmem.schema.meters import METERS
from ortmem.util.units import counted

MOST_METERS_NAMED = 5
"""Nobody reads a longer list. The finding's `meters` figure has them all."""


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters alone, as "GPU buffers" needs."""
    return text[:1].upper() + text[1:]


def meter_list(names: Sequence[str]) -> str:
    """The meters' titles. A meter that only counts the blocks of another one in the list is left out."""
    titles = [METERS[name].title for name in names if METERS[name].count_of not in names]
    if len(titles) > MOST_METERS_NAMED:
        named = MOST_METERS_NAMED - 1
        titles = [*titles[:named], counted(len(titles) - named, "other meter")]
    return joined(titles)


def joined(items: Sequence[str]) -> str:
    """As in "a, b and c"."""
    return f"{', '.join(items[:-1])} and {items[-1]}" if len(items) > 1 else "".join(items)


def source_code(code: str | None) -> list[str]:
    """A line of source code, if there is one. The report recognises code by its four spaces."""
    return [f"    {code}"] if code else []


def indented_list(items: Iterable[str]) -> str:
    """Each item on a line of its own, to follow a colon."""
    return "".join(f"\n  {item}" for item in items)


def at_line(line: SourceLine | None) -> str:
    return f" at {line.place}" if line else ""


def in_realm(source: str | None, script: str | None) -> str:
    return f", in {source} ({script})" if source and script else ""
