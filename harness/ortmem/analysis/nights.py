"""Sums up what the checks of one night found."""

from collections.abc import Sequence
from dataclasses import dataclass

from ortmem.analysis import symptoms
from ortmem.analysis.grid import build_grid
from ortmem.schema.nightly import CheckState, Event, NightSummary
from ortmem.schema.record import Record


@dataclass(frozen=True)
class CheckResult:
    """One check tonight."""

    name: str
    row: list[Record]
    """The watched versions, oldest first."""
    state: CheckState
    new: list[Event]
    """What came with versions that no earlier night has reported on."""
    notes: list[str]


def summarise_night(checks: Sequence[CheckResult], conditions: str, measured: int) -> NightSummary:
    """`measured` is how many trials the night took."""

    def events(*kinds: str, new: bool) -> list[Event]:
        found = ((event, event in check.new) for check in checks for event in check.state.events)
        return [event for event, is_new in found if event.kind in kinds and is_new == new]

    about: dict[str, list[str]] = {}
    for check in checks:
        for note in check.notes:
            about.setdefault(note, []).append(check.name)
    return NightSummary(
        measured=measured,
        regressions=events("regression", new=True),
        known=events("regression", new=False),
        other_changes=events("fix", "level", new=True),
        notes=[f"{', '.join(names)}: {note}" for note, names in about.items()],
        known_fixes=events("fix", new=False),
        not_measured=[
            f"{check.name}, {record.build.version}: {record.result.verdict}. {record.result.findings[0][:300]}"
            for check in checks
            for record in check.row
            if not symptoms.is_usable(record)
        ],
        usable=any(symptoms.is_usable(record) for check in checks for record in check.row),
        conditions=conditions,
        history=build_grid([check.row for check in checks], [check.name for check in checks]),
    )
