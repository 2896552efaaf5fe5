"""What the nightly job remembers, and what a night concludes with."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import model_validator

from ortmem.schema.bisection import Bisection
from ortmem.schema.data import FORMAT, Data
from ortmem.schema.record import Record
from ortmem.schema.trial import Verdict
from ortmem.util.errors import Exit


class Cell(Data):
    """One trial."""

    trial: str
    verdict: Verdict
    text: str
    """The size of its leak, or else its verdict."""
    leaked: float = 0
    """Bytes per step, in the meter that leaks most."""
    wasm_size: int | None = None
    change: Literal["regression", "fix"] | None = None
    """Against the version before."""


class Grid(Data):
    """A column for each series of trials."""

    versions: list[str] = []
    """Oldest first."""
    titles: list[str] = []
    columns: list[dict[str, Cell]] = []

    @model_validator(mode="after")
    def _has_a_title_for_each_column(self) -> Self:
        if len(self.titles) != len(self.columns):
            raise ValueError("titles and columns differ in number")
        return self


class Event(Data):
    """A change between two watched versions, bisected."""

    check: str
    kind: Literal["regression", "fix", "level"]
    before: str
    after: str
    text: str
    meter: str | None = None
    bisection: Bisection | None = None
    found: str
    """The date of the night that first saw it."""


class CheckState(Data):
    """What is known of one check."""

    seen: list[str] = []
    """The versions that a finished night has measured and reported on."""
    conditions: str = ""
    definition: str = ""
    """Names the scenario, model and settings."""
    verdicts: dict[str, str] = {}
    """By version, under those conditions and that definition."""
    events: list[Event] = []


class State(Data):
    """`state.json`."""

    format: int = FORMAT
    checks: dict[str, CheckState] = {}


class NightSummary(Data):
    """A night, as the top-level keys of its summary. Its pages are made from these alone."""

    measured: int
    regressions: list[Event]
    known: list[Event]
    other_changes: list[Event]
    notes: list[str]
    known_fixes: list[Event] = []
    not_measured: list[str] = []
    usable: bool = True
    """Some trial said something about its build."""
    conditions: str = ""
    history: Grid = Grid()
    """Every watched version, whichever night measured it."""

    def exit_status(self, records: Sequence[Record] = ()) -> Exit:
        """See `Run.conclusion`. Only a new regression fails, or a night on which nothing could be measured at all."""
        if self.regressions:
            return Exit.FINDING
        return Exit.OK if self.usable else Exit.UNMEASURED
