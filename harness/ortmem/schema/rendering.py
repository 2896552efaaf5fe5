"""Fills the parts of a sentence with a finding's figures."""

from collections.abc import Callable, Mapping, Sequence
from string import Formatter
from typing import Any

from ortmem.schema.meters import METERS, format_value
from ortmem.schema.sentences import ALLOCATORS, SENTENCES
from ortmem.util.units import counted, format_count, format_milliseconds, format_roughly, format_size, format_time


def _meter_titles(names: Sequence[str]) -> str:
    """A count of another's blocks goes without saying."""
    return ", ".join(METERS[name].title for name in names if METERS[name].count_of not in names)


_FORMS: dict[str, Callable[[Any], str]] = {
    "": str,
    "if": lambda _: "",
    "size": format_size,
    "count": format_count,
    "duration": format_milliseconds,
    "time": format_time,
    "roughly": format_roughly,
    "list": ", ".join,
    "allocator": ALLOCATORS.__getitem__,
    "parts": lambda parts: ", ".join(f"{format_size(size)} in {ALLOCATORS[name]}" for name, size in parts.items()),
    "quotes": lambda texts: ", ".join(f'"{text}"' for text in texts),
    "lines": lambda lines: "".join(f"\n  {line}" for line in lines),
    "sizes": lambda sizes: (
        " to ".join(map(format_size, sorted({min(sizes)[0], max(sizes)[0]}))) if sizes else "many sizes"
    ),
    "meters": _meter_titles,
    "capital": lambda text: text[0].upper() + text[1:],
    "figures": lambda figures: "; ".join(f"{figure:,} {name}" for name, figure in figures.items()),
    "peaks": lambda peaks: " and ".join(f"{format_size(size)} inside a {name}" for name, size in peaks.items()),
}


def render(code: str, figures: Mapping[str, Any]) -> str:
    """A finding's sentence."""
    words = []
    for index, part in enumerate(SENTENCES[code]):
        pieces = list(Formatter().parse(part))
        if index and any(name and figures.get(name) is None for _, name, _, _ in pieces):
            continue
        for text, name, form, _ in pieces:
            words.append(text)
            if name and form == "value":
                words.append(format_value(figures["meter"], figures[name]))
            elif name:
                words.append(_FORMS[form](figures[name]) if form in _FORMS else counted(figures[name], str(form)))
    return "".join(words)
