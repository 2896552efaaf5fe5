"""Versions against scenarios: the table behind the heat map, the Markdown matrix and a night's history."""

from collections.abc import Sequence

from ortmem.analysis import changes
from ortmem.schema.meters import METERS
from ortmem.schema.nightly import Cell, Grid
from ortmem.schema.record import Record
from ortmem.schema.titles import leak_of


def build_grid(rows: Sequence[Sequence[Record]], titles: Sequence[str], *, compare: bool = True) -> Grid:
    """A column for each row of trials. `compare` marks the changes, which needs the versions in between."""
    marks = {
        change.trial: change.kind
        for row in (rows if compare else ())
        for change in reversed(changes.along(row))
        if change.kind in ("regression", "fix")
    }
    by_age = sorted((record for row in rows for record in row), key=changes.age)
    return Grid(
        versions=list(dict.fromkeys(record.build.label for record in by_age)),
        titles=list(titles),
        columns=[{record.build.label: _cell(record, marks.get(record.id)) for record in row} for row in rows],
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
