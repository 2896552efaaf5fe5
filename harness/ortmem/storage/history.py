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

from ortmem.schema.data import Data
from ortmem.schema.nightly import CheckState, State
from ortmem.schema.record import Record
from ortmem.schema.trial import Trial
from ortmem.storage import formats
from ortmem.storage.lock import claimed
from ortmem.util.errors import InputError, UnavailableError


class History:
    """A history folder, seen from one set of conditions: records taken under others are not used."""

    def __init__(self, folder: Path, conditions: str) -> None:
        self.conditions = conditions
        self._state_file = folder / "state.json"
        self._records = folder / hashlib.sha256(conditions.encode()).hexdigest()[:12]
        self.state = formats.parse(self._state_file, State) if self._state_file.exists() else State()

    @classmethod
    @contextmanager
    def open(cls, folder: Path, conditions: str) -> Iterator["History"]:
        """Claim a history, made if it is not there."""
        try:
            folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise InputError(f"Cannot keep the history in {folder}: {error.strerror}.") from error
        with claimed(folder):
            yield cls(folder, conditions)

    def get(self, trial: Trial) -> Record | None:
        """See `Archive`."""
        path = self._records / f"{trial.id}.json"
        return formats.parse(path, Record) if path.exists() else None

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
            formats.write(path, value)
        except OSError as error:
            raise UnavailableError(
                f"Cannot write {path}: {error.strerror}. The history is whole without it."
            ) from error
