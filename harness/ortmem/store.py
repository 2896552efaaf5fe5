"""A results folder: one record for each trial, and the summary and CSV derived from them.

trials/ID.json      the record
trials/ID/NAME      its attachments
summary.json, samples.csv
"""

import json
import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager, suppress
from datetime import datetime
from itertools import count
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import ValidationError

from ortmem.errors import InputError, UnavailableError
from ortmem.files import replacing, write_text
from ortmem.record import FORMAT, Record
from ortmem.reports import tables

_RESULT_FILES = ("summary.json", "samples.csv", "report.html", "trials/*.json")
_LOCK = ".lock"


class Store:
    """A results folder that this process is writing."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self.records: list[Record] = []

    @classmethod
    @contextmanager
    def create(cls, out: str | Path | None) -> Iterator["Store"]:
        """Claim `out`, or a new folder under `reports/`. One that stays empty is removed again."""
        try:
            folder, made = (_new_folder(), True) if out is None else _named_folder(Path(out).expanduser())
            lock = FileLock(folder / _LOCK, timeout=0, thread_local=False)
            lock.acquire()
        except Timeout as error:
            raise InputError(f"Another ortmem is writing to {out}. Choose another --out.") from error
        except OSError as error:
            raise InputError(f"Cannot write results to {out or 'reports'}: {error.strerror}. Use --out.") from error
        try:
            if any(any(folder.glob(pattern)) for pattern in _RESULT_FILES):
                raise InputError(f"{folder} holds results already. Choose another --out.")
            yield cls(folder)
        finally:
            lock.release()
            with suppress(OSError):
                (folder / _LOCK).unlink(missing_ok=True)
                if made:
                    folder.rmdir()

    def add(self, record: Record, attachments: Mapping[str, bytes] | None = None) -> None:
        """Store a finished trial. The record comes first: the other files can be made again from it."""
        try:
            for name, content in (attachments or {}).items():
                with replacing(self.folder / "trials" / record.id / name) as file:
                    file.write(content)
            write_text(self.folder / "trials" / f"{record.id}.json", json.dumps(record.model_dump()))
            in_order = all(earlier.order <= record.order for earlier in self.records)
            self.records = sorted([*self.records, record], key=lambda stored: stored.order)
            self._write_samples([record] if in_order and len(self.records) > 1 else None)
            write_text(self.folder / "summary.json", json.dumps(tables.summary(self.records), indent=2) + "\n")
        except OSError as error:
            raise UnavailableError(
                f"Cannot write results to {self.folder}: {error.strerror}. Earlier trials are safe there."
            ) from error

    def _write_samples(self, appended: list[Record] | None) -> None:
        """Rewrite the CSV, from its old bytes where new rows only go at the end."""
        path = self.folder / "samples.csv"
        with replacing(path) as file:
            if appended:
                with path.open("rb") as old:
                    shutil.copyfileobj(old, file)
            file.write(tables.samples_csv(appended or self.records, header=not appended))


def read(folder: Path) -> list[Record]:
    """The records of a results folder, in the order that they were asked for."""
    records = [_read_record(path) for path in sorted((folder / "trials").glob("*.json"))]
    if not records:
        raise InputError(f"{folder} holds no ortmem results: it has no trials/*.json.")
    return sorted(records, key=lambda record: record.order)


def _read_record(path: Path) -> Record:
    try:
        fields = json.loads(path.read_bytes())
        if fields["format"] > FORMAT:
            raise InputError(f"{path} has format {fields['format']}, from a later ortmem. Upgrade to read it.")
        return Record.model_validate(fields)
    except (OSError, json.JSONDecodeError, UnicodeDecodeError, ValidationError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or is not an ortmem record. Move it away to read the rest.") from error


def _named_folder(folder: Path) -> tuple[Path, bool]:
    existed = folder.is_dir()
    folder.mkdir(parents=True, exist_ok=True)
    return folder, not existed


def _new_folder() -> Path:
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    for attempt in count(1):
        folder = Path("reports") / (stamp if attempt == 1 else f"{stamp}-{attempt}")
        with suppress(FileExistsError):
            folder.mkdir()
            return folder
    raise AssertionError
