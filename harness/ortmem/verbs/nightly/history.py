"""What earlier nights measured and reported.

    state.json                  for each check, the versions reported on and the changes found
    CONDITIONS/ID.json          a trial's record, for one browser, system and ortmem

Each file is replaced whole. Records are written as they are measured and the state only after the
reports, so a night that is killed loses no measurement, and the next one reports what it found.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from ortmem.analysis.compare.bisection import Bisection
from ortmem.schema.data import FORMAT, Data, short_hash
from ortmem.schema.record import Record
from ortmem.schema.refs import ORT_WEB
from ortmem.schema.trial import Trial
from ortmem.storage import formats
from ortmem.storage.lock import claimed
from ortmem.util.errors import UnavailableError, explaining_os_errors


class Event(Data):
    """A change between two watched versions, bisected."""

    check: str
    package: str = ORT_WEB
    kind: Literal["regression", "fix", "level"]
    before: str
    after: str
    text: str
    meter: str | None = None
    bisection: Bisection | None = None
    found: str
    """The date of the night that first saw it."""


class CheckState(Data):
    seen: list[str] = []
    """The versions that a finished night has measured and reported on."""
    conditions: str = ""
    definition: str = ""
    """A hash of the scenario, model and settings, which shows when one of them has changed."""
    verdicts: dict[str, str] = {}
    """By version, under those conditions and that definition."""
    events: list[Event] = []


class State(Data):
    """`state.json`."""

    format: int = FORMAT
    checks: dict[str, CheckState] = {}


class History:
    """A history folder, seen from one set of conditions: records taken under others are not used."""

    def __init__(self, folder: Path, conditions: str) -> None:
        self.conditions = conditions
        self._state_file = folder / "state.json"
        self._records = folder / short_hash(conditions)[:12]
        self.state = formats.parse(self._state_file, State) if self._state_file.exists() else State()

    @classmethod
    @contextmanager
    def open(cls, folder: Path, conditions: str) -> Iterator["History"]:
        with explaining_os_errors(f"Cannot keep the history in {folder}"):
            folder.mkdir(parents=True, exist_ok=True)
        with claimed(folder):
            yield cls(folder, conditions)

    def get(self, trial: Trial) -> Record | None:
        path = self._records / f"{trial.id}.json"
        return formats.parse(path, Record) if path.exists() else None

    def add(self, record: Record) -> None:
        self._write(self._records / f"{record.id}.json", record)

    def commit(self, checks: dict[str, CheckState]) -> None:
        self.state = State(checks=self.state.checks | checks)
        self._write(self._state_file, self.state)

    @staticmethod
    def _write(path: Path, value: Data) -> None:
        with explaining_os_errors(f"Cannot write {path}", "The history is whole without it.", UnavailableError):
            formats.write(path, value)
