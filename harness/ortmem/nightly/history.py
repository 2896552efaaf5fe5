"""What earlier nights measured and reported.

    state.json                  for each check, the versions reported on and the changes found
    CONDITIONS/ID.json          a trial's record, for one browser, system and ortmem

Each file is replaced whole. Records are written as they are measured and the state only after the
reports, so a night that is killed loses no measurement, and the next one reports what it found.
"""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Literal

from ortmem import store
from ortmem.bisection import Bisection
from ortmem.errors import InputError, UnavailableError
from ortmem.record import FORMAT, Record
from ortmem.trial import Data, Trial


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


class History:
    """A history folder, seen from one set of conditions: records taken under others are not used."""

    def __init__(self, folder: Path, conditions: str) -> None:
        self.conditions = conditions
        self._state_file = folder / "state.json"
        self._records = folder / hashlib.sha256(conditions.encode()).hexdigest()[:12]
        self.state = store.parse(self._state_file, State) if self._state_file.exists() else State()

    @classmethod
    @contextmanager
    def open(cls, folder: Path, conditions: str) -> Iterator["History"]:
        """Claim a history, made if it is not there."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep the history in {folder}: {error.strerror}.") from error
        with store.claimed(folder):
            yield cls(folder, conditions)

    def get(self, trial: Trial) -> Record | None:
        """See `Archive`."""
        path = self._records / f"{trial.id}.json"
        return store.parse(path, Record) if path.exists() else None

    def add(self, record: Record) -> None:
        """See `Archive`."""
        self._write(self._records / f"{record.id}.json", record)

    def commit(self, checks: dict[str, CheckState]) -> None:
        """Mark a night as reported. Checks that it did not have keep their state."""
        self.state = State(checks=self.state.checks | checks)
        self._write(self._state_file, self.state)

    @staticmethod
    def _write(path: Path, value: Data) -> None:
        try:
            store.write(path, value)
        except OSError as error:
            raise UnavailableError(
                f"Cannot write {path}: {error.strerror}. The history is whole without it."
            ) from error
