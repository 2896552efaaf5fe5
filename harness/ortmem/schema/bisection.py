"""What a bisect concludes with."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from semver import Version

from ortmem.schema.data import Data
from ortmem.schema.record import Record
from ortmem.util.errors import Exit

Side = Literal["good", "bad"]
_Version = Annotated[str, AfterValidator(lambda text: str(Version.parse(text)))]


class Stop(Data):
    """One build on the way."""

    version: _Version
    side: Side | None
    figure: str
    trials: Annotated[list[str], Field(min_length=1)]
    reason: str | None = None
    """Why it has no side."""


class Bisection(Data):
    """What a bisect found."""

    outcome: Literal["found", "no-difference", "unmeasured"]
    symptom: str | None = None
    good: _Version | None = None
    bad: _Version | None = None
    skipped: list[str] = []
    suspects: list[str] = []
    """The skipped builds between `good` and `bad`, any of which may be the first to differ."""
    swapped: bool = False
    """The build given as good had the finding, and the one given as bad had not."""
    doubt: str | None = None
    """Why the pair may be wrong."""
    compare: str | None = None
    path: list[Stop] = []
    dates: dict[str, str] = {}
    """When each of the pair was published, where the source says."""
    reproduce: str | None = None

    @model_validator(mode="after")
    def _hangs_together(self) -> Self:
        if len(self.path) < 2:
            raise ValueError("the path lacks an end")
        if self.outcome == "found" and not {self.good, self.bad} <= {stop.version for stop in self.path}:
            raise ValueError("the pair is not on the path")
        return self

    def exit_status(self, records: Sequence[Record]) -> Exit:
        """See `Run.conclusion`."""
        return {"found": Exit.OK, "no-difference": Exit.BAD_INPUT, "unmeasured": Exit.UNMEASURED}[self.outcome]

    @property
    def by_age(self) -> list[tuple[int, Stop]]:
        """The path in the order of the code's history, each stop with its turn from 1."""
        return sorted(enumerate(self.path, 1), key=lambda entry: Version.parse(entry[1].version))

    @property
    def chronological(self) -> list[str]:
        """The pair, older first."""
        return sorted(filter(None, (self.good, self.bad)), key=Version.parse)

    def dated(self, dates: Mapping[str, str]) -> "Bisection":
        """With the pair's dates, out of all that are known."""
        return self.model_copy(update={"dates": {name: dates[name] for name in self.chronological if name in dates}})

    def figure(self, version: str) -> str:
        """A measured build's figure."""
        return next(stop.figure for stop in self.path if stop.version == version)
