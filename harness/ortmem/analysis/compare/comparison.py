"""Two trials that do the same, and what `compare` and `--baseline` conclude from such pairs."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ortmem.analysis.compare.changes import Change, ChangeKind
from ortmem.schema.causes import Cause
from ortmem.schema.data import Data
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.util.errors import Exit


class Difference(Change):
    """One thing that a pair of trials shows. `level` is a peak or leak that fell, `verdict` a leak that both have."""

    source: str | None = None
    causes: list[Cause] = []
    details: list[str] = []


class Levels(Data):
    """A meter after the last step that both trials took, and at its peak until then."""

    trial: str
    title: str
    meter: str
    before: int
    after: int
    peak_before: int
    peak_after: int


class Curves(Data):
    """What a meter that leaks on either side has gained since warm-up, as `steps` and `gains`."""

    title: str
    meter: str
    base: dict[str, list[int]]
    head: dict[str, list[int]]


class Gap(Data):
    """A trial, or a part of one, that was not compared."""

    trial: str | None = None
    text: str
    blocks: bool = False
    """The head lacks a result that it should have, so the comparison cannot pass."""


class Comparison(Data):
    compared_with: str
    pairs: int
    changes: list[Difference]
    known_leaks: list[Difference]
    levels: list[Levels] = []
    curves: list[Curves] = []
    not_compared: list[Gap]

    def of_kind(self, *kinds: ChangeKind) -> list[Difference]:
        return [change for change in self.changes if change.kind in kinds]

    def exit_status(self, records: Sequence[Record]) -> Exit:
        if self.of_kind("regression"):
            return Exit.FINDING
        return Exit.UNMEASURED if not self.pairs or any(gap.blocks for gap in self.not_compared) else Exit.OK


_RULES_WITH_EVERY_METER = 3
_PATCH_RELEASE = re.compile(r"(\d+(?:\.\d+)+)\.\d+")
"""The last number of a version that has three or more."""


@dataclass(frozen=True)
class Pair:
    base: Record
    head: Record
    base_title: str
    head_title: str

    @property
    def browsers(self) -> list[str]:
        """Their names, if they differ by more than a patch release."""
        names = [str(record.environment.get("browser")) for record in (self.base, self.head)]
        return names if len({_PATCH_RELEASE.sub(r"\1", name) for name in names}) > 1 else []

    def base_has(self, meter: str) -> bool:
        """Not if it was measured by an ortmem from before that meter."""
        return self.base.rules >= _RULES_WITH_EVERY_METER or meter in self.base.result.peak

    def can_compare_level(self, meter: str) -> bool:
        """Not if the browser decides that. A leak is a fact about one run, and can be compared in any case."""
        return self.base_has(meter) and not (self.browsers and METERS[meter].depends_on_the_browser)

    def difference(self, kind: ChangeKind, text: str, meter: str | None = None, **more: Any) -> Difference:
        return Difference(
            kind=kind, before=self.base_title, after=self.head_title, trial=self.head.id, meter=meter, text=text, **more
        )

    def place(self, source: str | None) -> str:
        script = self.head.observed.sources.get(source or "")
        if script:
            return f", in {source} ({script})"
        return f", in the {source}" if source in ("page", "renderer", "browser") else ""
