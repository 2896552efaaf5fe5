"""Where a row of versions changes, in verdict or in a meter's level."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Literal, Self

from pydantic import JsonValue, model_validator
from semver import Version

from ortmem.analysis.compare import symptoms
from ortmem.schema.data import Data
from ortmem.schema.meter import WASM_SIZE
from ortmem.schema.meters import METERS, format_value
from ortmem.schema.record import Record
from ortmem.schema.titles import leak_of
from ortmem.schema.trial import Verdict

_LEVEL_STEPS = {symptoms.LIMIT: (0.0, 0)} | {
    name: meter.level_step for name, meter in METERS.items() if meter.level_step
}
_LEAK_STEP = 0.25
"""The share by which a leak's rate must change between two versions to be marked."""
ChangeKind = Literal["regression", "fix", "level", "verdict"]


class Change(Data):
    kind: ChangeKind
    """`verdict` is one that says nothing about memory, such as from `unsupported` to `clean`."""
    before: str
    after: str
    trial: str
    meter: str | None = None
    text: str

    @property
    def sentence(self) -> str:
        return f"regression: {self.text}" if self.kind == "regression" else self.text


class GridCell(Data):
    trial: str
    verdict: Verdict
    text: str
    leaked: float = 0
    """Bytes per step, in the meter that leaks most."""
    wasm_size: int | None = None
    change: Literal["regression", "fix"] | None = None
    """How it compares with the version before."""


class Grid(Data):
    """Versions against scenarios: a column for each series of trials."""

    versions: list[str] = []
    titles: list[str] = []
    columns: list[dict[str, GridCell]] = []

    @model_validator(mode="after")
    def _has_a_title_for_each_column(self) -> Self:
        if len(self.titles) != len(self.columns):
            raise ValueError("titles and columns differ in number")
        return self


def age(record: Record) -> tuple[bool, Version]:
    build = record.build
    published = build.path is None and Version.is_valid(build.version)
    return not published, Version.parse(build.version) if published else Version(0)


def series(records: Sequence[Record]) -> list[list[Record]]:
    """The trials that differ in nothing but their build, oldest first."""
    groups: dict[tuple[str, int], list[Record]] = {}
    seen: Counter[str] = Counter()
    for record in records:
        trial = record.trial
        if not trial.repeat:
            # A merge may hold a trial twice, and then the second is in a series of its own.
            groups.setdefault((trial.series_id, seen[trial.id]), []).append(record)
            seen[trial.id] += 1
    return [sorted(group, key=age) for group in groups.values()]


def along(row: Sequence[Record]) -> list[Change]:
    """The changes along one series. A build that could not be measured is compared with nothing."""
    found: list[Change] = []
    usable = None
    for previous, record in zip([None, *row], row, strict=False):
        here: list[Change] = list(between(usable, record)) if usable and symptoms.is_usable(record) else []
        differs = previous and previous.result.verdict != record.result.verdict
        if previous and differs and all(change.kind == "level" for change in here):
            text = f"{previous.result.verdict} to {record.result.verdict}{_elsewhere(previous, record)}"
            here.insert(0, _change("verdict", previous, record, text))
        found += here
        usable = record if symptoms.is_usable(record) else usable
    return found


def between(before: Record, after: Record) -> Iterator[Change]:
    """How two builds differ. Nothing is put down to a build if the browser or ortmem's rules differed too."""
    if _elsewhere(before, after):
        return
    worse, better = symptoms.distinguish([before], [after]), symptoms.distinguish([after], [before])
    if worse:
        yield _change("regression", before, after, worse.figure([after]) + _against_its_budget(worse))
    if better:
        yield _change("fix", before, after, _fixed(better, before))
    for meter, rate in () if worse or better else after.result.leaks.items():
        earlier = before.result.leaks.get(meter)
        if earlier and not METERS[meter].count_of and abs(rate - earlier) > _LEAK_STEP * min(rate, earlier):
            then, now = format_value(meter, earlier), format_value(meter, rate)
            text = f"the leak of {METERS[meter].title} went from {then} to {now} per step"
            yield _change("level", before, after, text)
    for meter, (share, least) in _LEVEL_STEPS.items():
        low, high = symptoms.level(before, meter), symptoms.level(after, meter)
        # A leak raises the peak with every step, so allow for all that has leaked.
        leaked = max(
            record.result.leaks.get(_grows_with(meter), 0) * record.observed.steps_done for record in (before, after)
        )
        if low is not None and high is not None and abs(high - low) > max(share * min(low, high), least) + 2 * leaked:
            then, now = (symptoms.format_level(meter, each) for each in (low, high))
            text = f"{symptoms.level_title(meter)} went from {then} to {now}"
            yield _change("level", before, after, text, meter)


def _against_its_budget(symptom: symptoms.Symptom) -> str:
    if not isinstance(symptom, symptoms.Level):
        return ""
    return f", over its budget of {format_value(symptom.meter, symptom.threshold)}"


def _fixed(symptom: symptoms.Symptom, before: Record) -> str:
    if isinstance(symptom, symptoms.Leak):
        rate = format_value(symptom.meter, before.result.leaks[symptom.meter])
        what = METERS[symptom.meter].title
        return f"fixed: the leak of {what} is gone, which was {rate} per step on {before.build.label}"
    if isinstance(symptom, symptoms.Level):
        return f"fixed: {METERS[symptom.meter].title} is within its budget"
    return f"fixed: it runs to its end, where {before.build.label} ended as {before.result.verdict}"


def _grows_with(meter: str) -> str:
    return (meter in METERS and METERS[meter].grows_with) or meter


def _elsewhere(before: Record, after: Record) -> str:
    if len({record.environment.get("browser") for record in (before, after)} - {None}) > 1:
        return ", in another browser"
    return ", judged by another version of ortmem" if before.rules != after.rules else ""


def _change(kind: ChangeKind, before: Record, after: Record, text: str, meter: str | None = None) -> Change:
    return Change(kind=kind, before=before.build.label, after=after.build.label, trial=after.id, meter=meter, text=text)


def summary(records: Sequence[Record]) -> dict[str, JsonValue]:
    rows = [row for row in series(records) if len(row) > 1]
    return {"changes": [change.model_dump() for row in rows for change in along(row)]} if rows else {}


def build_grid(rows: Sequence[Sequence[Record]], titles: Sequence[str], *, compare: bool = True) -> Grid:
    """A column for each row of trials. `compare` marks the changes, which needs the versions in between."""
    marks = {
        change.trial: change.kind
        for row in (rows if compare else ())
        for change in reversed(along(row))
        if change.kind in ("regression", "fix")
    }
    by_age = sorted((record for row in rows for record in row), key=age)
    return Grid(
        versions=list(dict.fromkeys(record.build.label for record in by_age)),
        titles=list(titles),
        columns=[{record.build.label: _cell(record, marks.get(record.id)) for record in row} for row in rows],
    )


def _cell(record: Record, change: str | None) -> GridCell:
    result = record.result
    return GridCell(
        trial=record.id,
        verdict=result.verdict,
        text=leak_of(result) if result.verdict == "leak" else result.verdict,
        leaked=max((rate for meter, rate in result.leaks.items() if not METERS[meter].counts), default=0),
        wasm_size=result.peak.get(WASM_SIZE),
        change=change,
    )
