"""A finding: what was found, as data. `sentences.py` has the words for each code."""

from typing import Any

from pydantic import Field, JsonValue

from ortmem.schema import rendering
from ortmem.schema.data import Data
from ortmem.schema.meters import METERS


class Finding(Data):
    """One thing to tell the user."""

    code: str
    meter: str | None = None
    source: str | None = None
    """The worker or frame that it is about."""
    figures: dict[str, JsonValue] = {}
    stored_words: str | None = Field(default=None, exclude=True)
    """Those of a stored finding whose code this version has no words for."""

    @property
    def sentence(self) -> str:
        """In words."""
        if self.stored_words is not None:
            return self.stored_words
        title = METERS[self.meter].title if self.meter else None
        return rendering.render(self.code, {"meter": self.meter, "title": title, "source": self.source} | self.figures)


def finding(code: str, meter: str | None = None, source: str | None = None, /, **figures: Any) -> Finding:
    """A finding, without the figures that are None or False."""
    given = {name: value for name, value in figures.items() if value is not None and value is not False}
    return Finding(code=code, meter=meter, source=source, figures=given)
