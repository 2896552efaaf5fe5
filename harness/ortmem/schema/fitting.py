"""What `fit` concludes with."""

from collections.abc import Sequence
from typing import Literal

from ortmem.schema.data import Data
from ortmem.schema.record import Record
from ortmem.util.errors import Exit

Limit = Literal["budget", "memory", "max-memory", "model", "timeout", "crash"]


class Size(Data):
    """One that was tried."""

    size: int
    trial: str | None = None
    """None if its inputs were too large to make."""
    limit: Limit | None = None
    """What stopped it. None if it fits."""
    reason: str | None = None
    peak: dict[str, int] = {}
    """Empty unless it took all its steps."""


class Fitting(Data):
    """The members that `fit` adds to a summary."""

    grow: str
    largest: int | None
    """The greatest size that was seen to fit."""
    limit: Limit | None
    """What stopped the next larger one. None if none failed."""
    sizes: list[Size]
    """The smallest first."""
    meter: str
    """The one that the table, the chart and `order` follow."""
    budgets: dict[str, int] = {}
    order: float | None = None
    """The power of the size that memory grows with."""
    unmeasured: str | None = None
    """Why the search could not go on."""

    def exit_status(self, records: Sequence[Record]) -> Exit:
        """See `Run.conclusion`."""
        return Exit.UNMEASURED if self.unmeasured else Exit.FINDING if self.largest is None else Exit.OK
