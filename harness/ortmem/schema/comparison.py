"""What `compare` and `--baseline` conclude with."""

from collections.abc import Sequence
from typing import Literal

from ortmem.schema.causes import Cause
from ortmem.schema.data import Data
from ortmem.schema.record import Record
from ortmem.util.errors import Exit

Kind = Literal["regression", "fix", "level", "verdict"]


class Difference(Data):
    """One thing that a pair of trials shows. Its first six fields are those of a sweep's changes."""

    kind: Kind
    """`level` is a peak that fell or a leak that shrank, and `verdict` a leak that both have."""
    before: str
    after: str
    trial: str
    """The id of the head's."""
    meter: str | None = None
    text: str
    source: str | None = None
    causes: list[Cause] = []
    details: list[str] = []
    """The findings about those causes."""


class Levels(Data):
    """A meter after the last step that both trials took, and at its peak until then."""

    trial: str
    title: str
    """The head's id and title."""
    meter: str
    before: int
    after: int
    peak_before: int
    peak_after: int


class Gap(Data):
    """A trial, or a part of one, that was not compared."""

    trial: str | None = None
    """The id of the head's, if it has one."""
    text: str
    blocks: bool = False
    """The head lacks a result that it should have, so the comparison cannot pass."""


class Comparison(Data):
    """The members that it adds to the summary of the head's results."""

    compared_with: str
    """The base's folder."""
    pairs: int
    """How many were compared."""
    changes: list[Difference]
    known_leaks: list[Difference]
    levels: list[Levels] = []
    not_compared: list[Gap]

    def of_kind(self, *kinds: Kind) -> list[Difference]:
        """Some of its changes."""
        return [change for change in self.changes if change.kind in kinds]

    def exit_status(self, records: Sequence[Record]) -> Exit:
        """See `Run.conclusion`."""
        if self.of_kind("regression"):
            return Exit.FINDING
        return Exit.UNMEASURED if not self.pairs or any(gap.blocks for gap in self.not_compared) else Exit.OK
