"""Versions against scenarios: the table behind the heat map, the Markdown matrix and a night's history."""

from collections.abc import Sequence
from typing import Literal, Self

from ortmem.analysis import changes
from ortmem.meters import METERS
from ortmem.record import Record
from ortmem.trial import Data, Verdict
from ortmem.words import leak_of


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

    @classmethod
    def of(cls, rows: Sequence[Sequence[Record]], titles: Sequence[str], *, compare: bool = True) -> Self:
        """`compare` marks the changes, which needs the versions in between."""
        marks = {
            change.trial: change.kind
            for row in (rows if compare else ())
            for change in reversed(changes.of(row))
            if change.kind in ("regression", "fix")
        }
        by_age = sorted((record for row in rows for record in row), key=changes.age)
        return cls(
            versions=list(dict.fromkeys(record.trial.build.label for record in by_age)),
            titles=list(titles),
            columns=[{record.trial.build.label: _cell(record, marks.get(record.id)) for record in row} for row in rows],
        )


def _cell(record: Record, change: str | None) -> Cell:
    result = record.result
    return Cell(
        trial=record.id,
        verdict=result.verdict,
        text=leak_of(result) if result.verdict == "leak" else result.verdict,
        leaked=max((rate for meter, rate in result.leaks.items() if not METERS[meter].counts), default=0),
        wasm_size=result.peak.get("wasm_size"),
        change=change,
    )
