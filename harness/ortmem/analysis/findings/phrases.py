"""Pieces of sentences that several findings share."""

from collections.abc import Iterable, Sequence

from ortmem.schema.causes import SourceLine
from ortmem.schema.meters import METERS


def capitalized(text: str) -> str:
    """Unlike `str.capitalize`, this leaves the other letters alone, as "GPU buffers" needs."""
    return text[:1].upper() + text[1:]


def meter_list(names: Sequence[str]) -> str:
    """The meters' titles. A meter that only counts the blocks of another one in the list is left out."""
    return ", ".join(METERS[name].title for name in names if METERS[name].count_of not in names)


def indented_list(items: Iterable[str]) -> str:
    """Each item on a line of its own, to follow a colon."""
    return "".join(f"\n  {item}" for item in items)


def at_line(line: SourceLine | None) -> str:
    return f" at {line.place}" if line else ""


def in_realm(source: str | None, script: str | None) -> str:
    return f", in {source} ({script})" if source and script else ""
