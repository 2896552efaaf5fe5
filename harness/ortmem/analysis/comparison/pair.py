"""Two trials that do the same."""

from dataclasses import dataclass
from typing import Any

from ortmem.schema.comparison import Difference, Kind
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record

_RULES_WITH_EVERY_METER = 3


@dataclass(frozen=True)
class Pair:
    """A trial before a change, and after it."""

    base: Record
    head: Record
    base_title: str
    head_title: str

    @property
    def browsers(self) -> list[str]:
        """Both, if they differ."""
        names = [str(record.environment.get("browser")) for record in (self.base, self.head)]
        return names if names[0] != names[1] else []

    def can_compare(self, meter: str) -> bool:
        """Not if the browser decides its value, or the base was measured by an ortmem that did not have it."""
        is_too_new = self.base.rules < _RULES_WITH_EVERY_METER and meter not in self.base.result.peak
        return not is_too_new and not (self.browsers and METERS[meter].depends_on_the_browser)

    def difference(self, kind: Kind, text: str, meter: str | None = None, **more: Any) -> Difference:
        """Something that they show."""
        return Difference(
            kind=kind, before=self.base_title, after=self.head_title, trial=self.head.id, meter=meter, text=text, **more
        )

    def place(self, source: str | None) -> str:
        """A realm, as words to follow a figure."""
        script = self.head.observed.sources.get(source or "")
        if script:
            return f", in {source} ({script})"
        return f", in the {source}" if source in ("page", "renderer", "browser") else ""
