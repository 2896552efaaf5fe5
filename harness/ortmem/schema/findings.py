"""A finding: a code and figures, with the sentence that the rule which raised it makes of them."""

import re
from collections.abc import Callable
from string import Formatter
from typing import Any

from pydantic import Field, JsonValue

from ortmem.schema.data import Data
from ortmem.schema.meters import METERS, format_value
from ortmem.util.units import counted, format_count, format_milliseconds, format_roughly, format_size, format_time

_OPTIONAL_PART = re.compile(r"\[(.*?)\]", re.DOTALL)
_FORMS: dict[str, Callable[[Any], str]] = {
    "": str,
    "if": lambda _: "",
    "size": format_size,
    "count": format_count,
    "duration": format_milliseconds,
    "time": format_time,
    "roughly": format_roughly,
    "list": ", ".join,
    "quotes": lambda texts: ", ".join(f'"{text}"' for text in texts),
    "lines": lambda lines: "".join(f"\n  {line}" for line in lines),
    # A count of another meter's blocks goes without saying.
    "meters": lambda names: ", ".join(METERS[name].title for name in names if METERS[name].count_of not in names),
    "capital": lambda text: text[0].upper() + text[1:],
}


class Finding(Data):
    code: str
    meter: str | None = None
    source: str | None = None
    """The worker or frame that it is about."""
    figures: dict[str, JsonValue] = {}
    sentence: str = Field(default="", exclude=True)
    """It is stored in the result's `findings`."""


def finding(code: str, words: str, meter: str | None = None, source: str | None = None, /, **figures: Any) -> Finding:
    """Fills `words` with the figures, `{source}` and the meter's `{title}`. Figures that are None or False are dropped.

    A [part in brackets] is left out if one of its figures is missing. After a colon, a figure names its form: one of
    `_FORMS`, `value` for the meter's unit, or a noun to count with. A user's text goes in a figure, never in `words`.
    """
    given = {name: value for name, value in figures.items() if value is not None and value is not False}
    known = {"title": meter and METERS[meter].title, "source": source} | given

    def filled(name: str, form: str) -> str:
        value: Any = known[name]
        if form == "value":
            return format_value(str(meter), value)
        return _FORMS[form](value) if form in _FORMS else counted(value, form)

    sentence = ""
    for index, part in enumerate(_OPTIONAL_PART.split(words)):
        pieces = list(Formatter().parse(part))
        if index % 2 == 0 or all(known.get(name) is not None for _, name, _, _ in pieces if name):
            sentence += "".join(text + (filled(name, form or "") if name else "") for text, name, form, _ in pieces)
    return Finding(code=code, meter=meter, source=source, figures=given, sentence=sentence)
