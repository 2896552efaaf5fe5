"""A finding: one thing that the user is told, as a sentence and as data."""

from typing import Any

from pydantic import Field, JsonValue

from ortmem.schema.data import Data


class Finding(Data):
    code: str
    meter: str | None = None
    source: str | None = None
    """The worker or frame that the finding is about."""
    figures: dict[str, JsonValue] = {}
    sentence: str = Field(default="", exclude=True)
    """Left out of this object's JSON, because the result's `findings` has every sentence."""


def finding(
    code: str, sentence: str, meter: str | None = None, source: str | None = None, /, **figures: Any
) -> Finding:
    """A finding with a finished sentence. Figures that are None or False are not stored."""
    given = {name: value for name, value in figures.items() if value is not None and value is not False}
    return Finding(code=code, meter=meter, source=source, figures=given, sentence=sentence)
