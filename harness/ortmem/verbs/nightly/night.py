"""What a night concludes with. Pure."""

from collections.abc import Sequence
from dataclasses import dataclass

from ortmem.analysis.compare import symptoms
from ortmem.analysis.compare.changes import Grid, build_grid
from ortmem.schema.data import Data
from ortmem.schema.record import Record
from ortmem.util.errors import Exit
from ortmem.verbs.nightly.history import CheckState, Event


class NightSummary(Data):
    """The top-level keys of a night's summary.json. Its reports need nothing else."""

    measured: int
    regressions: list[Event]
    known: list[Event]
    other_changes: list[Event]
    notes: list[str]
    known_fixes: list[Event] = []
    known_levels: list[Event] = []
    """Changes in a meter's level that an earlier night reported, or that a first night found."""
    not_measured: list[str] = []
    usable: bool = True
    """Whether at least one version could be measured."""
    conditions: str = ""
    history: Grid = Grid()
    """Every watched version, whichever night measured it."""

    def exit_status(self, records: Sequence[Record] = ()) -> Exit:
        """Only a new regression fails, or a night on which nothing could be measured at all."""
        if self.regressions:
            return Exit.FINDING
        return Exit.OK if self.usable else Exit.UNMEASURED


@dataclass(frozen=True)
class CheckResult:
    name: str
    row: list[Record]
    state: CheckState
    new: list[Event]
    """What came with versions that no earlier night has reported on."""
    notes: list[str]


def summarise_night(checks: Sequence[CheckResult], conditions: str, measured: int) -> NightSummary:

    def events(*kinds: str, new: bool) -> list[Event]:
        found = ((event, event in check.new) for check in checks for event in check.state.events)
        return [event for event, is_new in found if event.kind in kinds and is_new == new]

    notes = dict.fromkeys(note for check in checks for note in check.notes)
    return NightSummary(
        measured=measured,
        regressions=events("regression", new=True),
        known=events("regression", new=False),
        other_changes=events("fix", "level", new=True),
        notes=[f"{', '.join(check.name for check in checks if note in check.notes)}: {note}" for note in notes],
        known_fixes=events("fix", new=False),
        known_levels=events("level", new=False),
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
