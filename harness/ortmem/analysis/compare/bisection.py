"""A binary search over a line of builds, some of which cannot be judged, and what it concludes with."""

from collections.abc import Mapping, Sequence
from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator
from semver import Version

from ortmem.analysis.compare.symptoms import Side
from ortmem.schema.data import Data
from ortmem.schema.record import Record
from ortmem.util.errors import Exit

_Version = Annotated[str, AfterValidator(lambda text: str(Version.parse(text)))]


class Stop(Data):
    version: _Version
    side: Side | None
    figure: str
    trials: Annotated[list[str], Field(min_length=1)]
    reason: str | None = None


class Bisection(Data):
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
    compare: str | None = None
    path: list[Stop] = []
    dates: dict[str, str] = {}
    """When each of the pair was published, where the source says."""
    reproduce: str | None = None

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        if len(self.path) < 2:
            raise ValueError("the path lacks an end")
        if self.outcome == "found" and not {self.good, self.bad} <= {stop.version for stop in self.path}:
            raise ValueError("the pair is not on the path")
        return self

    def exit_status(self, records: Sequence[Record]) -> Exit:
        return {"found": Exit.OK, "no-difference": Exit.BAD_INPUT, "unmeasured": Exit.UNMEASURED}[self.outcome]

    @property
    def chronological(self) -> list[str]:
        return sorted(filter(None, (self.good, self.bad)), key=Version.parse)

    def dated(self, dates: Mapping[str, str]) -> "Bisection":
        return self.replace(dates={name: dates[name] for name in self.chronological if name in dates})

    def figure(self, version: str) -> str:
        return next(stop.figure for stop in self.path if stop.version == version)


class Search:
    """Narrows positions 0 (good) to `count - 1` (bad) down to a good and a bad with none to try between."""

    def __init__(self, count: int) -> None:
        self.good, self.bad = 0, count - 1
        self._skipped: set[int] = set()

    def next(self) -> int | None:
        """The position to try, or None when the search is over."""
        untried = [position for position in range(self.good + 1, self.bad) if position not in self._skipped]
        return untried[len(untried) // 2] if untried else None

    def tell(self, position: int, side: Side | None) -> None:
        """Take in what a position turned out to be. None: it could not be judged."""
        if side == "good":
            self.good = position
        elif side == "bad":
            self.bad = position
        else:
            self._skipped.add(position)
