"""A results folder: one record for each trial, and the summary and CSV derived from them.

trials/ID.json      the record
trials/ID/NAME      its attachments
run.json            the command, and what it concluded from all of its trials
summary.json, samples.csv, report.html
superseded/         after --resume, the trials of an application's earlier builds, as a results folder of their own
"""

import json
import shutil
import time
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from datetime import datetime
from functools import cached_property
from itertools import count
from pathlib import Path
from typing import Any

from ortmem.schema.data import Data
from ortmem.schema.profile import STACKS_FILE, Stacks
from ortmem.schema.record import Record
from ortmem.schema.run import INTERRUPTED, Run, Unfinished
from ortmem.schema.titles import title
from ortmem.schema.trial import Trial
from ortmem.storage import summary
from ortmem.storage.formats import parse, write
from ortmem.storage.lock import claimed
from ortmem.util.errors import Exit, InputError, OrtmemError, UnavailableError, explaining_os_errors
from ortmem.util.files import replacing, user_path, write_text

REPORT_FILE = "report.html"
_RESULT_FILES = ("summary.json", "samples.csv", REPORT_FILE, "run.json", "trials/*.json")
_SUPERSEDED = "superseded"
_MAX_NAMED = 3
_DERIVING_SHARE = 0.02
"""The share of a run's time that may go into rewriting the summary and the CSV, which gets slower with each trial."""


@dataclass(frozen=True)
class Contents:
    folder: Path
    run: Run
    records: list[Record]

    @cached_property
    def stacks(self) -> dict[str, Stacks]:
        paths = {record.id: self.folder / "trials" / record.id / STACKS_FILE for record in self.records}
        return {trial: parse(path, Stacks) for trial, path in paths.items() if path.is_file()}


class Store:
    def __init__(self, folder: Path, run: Run, records: Sequence[Record] = ()) -> None:
        self.folder = folder
        self.run = run
        self._expected: list[str] | None = None
        self._has_written_run = False
        self._records = {record.id: record for record in records}
        self._is_derived, self._derive_after = True, 0.0
        self._present: dict[str, Trial] = {}

    @classmethod
    @contextmanager
    def create(
        cls, out: str | Path | None, run: Run, render: Callable[[Contents], str], *, resume: bool = False
    ) -> Iterator["Store"]:
        """Claim `out`, or a new folder under `reports/`. One that stays empty is removed again.

        `render` makes the report, which is written last, however the block ends.
        """
        if resume and out is None:
            raise InputError("--resume needs the folder to continue: add --out FOLDER.")
        with explaining_os_errors(f"Cannot write results to {out or 'reports'}", "Use --out."):
            folder, made = _make_folder(out)
        with claimed(folder, remove_if_empty=made):
            if not resume and any(any(folder.glob(pattern)) for pattern in _RESULT_FILES):
                raise InputError(f"{folder} holds results already. Choose another --out, or add --resume.")
            # A copy, so that `is` can tell it from an interruption that a merge brings along, which must stay.
            under_way = INTERRUPTED.replace()
            run = run.replace(unfinished=under_way)
            store = cls(folder, run, _read_records(folder) if resume else ())
            try:
                yield store
            except BaseException as error:
                with suppress(UnavailableError):  # the first error says more
                    if store._has_written_run:
                        store._stop(error)
                        store.attach(REPORT_FILE, render(store.contents))
                raise
            if store.run.unfinished is under_way:
                store.describe(unfinished=None)
            if store._records or store._has_written_run:
                store._write_derived_files()
                store.attach(REPORT_FILE, render(store.contents))

    @property
    def records(self) -> list[Record]:
        return sorted(self._records.values(), key=lambda record: record.order)

    @property
    def contents(self) -> Contents:
        return Contents(self.folder, self.run, self.records)

    @property
    def counts(self) -> tuple[int | None, int | None]:
        """How many of the expected trials have finished, and how many those are; None if they are not known."""
        if self._expected is None:
            return None, None
        found = filter(None, map(self.get, self._expected))
        return sum(not record.is_interrupted for record in found), len(self._expected)

    def expect(self, trials: Sequence[Trial]) -> None:
        self._expected = [trial.id for trial in trials]
        self.supersede_by(trials)

    def supersede_by(self, trials: Sequence[Trial]) -> None:
        """Move the records of earlier builds out of the results, and bring back those that are asked for again."""
        self._present |= {trial.id: trial for trial in trials}
        present, aside = list(self._present.values()), self.folder / _SUPERSEDED
        outdated = [
            each for each in self.records if each.id not in self._present and each.trial.is_outdated_by(present)
        ]
        wanted = [
            each.id for each in trials if (aside / "trials" / f"{each.id}.json").is_file() and not self.get(each.id)
        ]
        if not (outdated or wanted):
            return
        with self._writing():
            # Mark the run as unfinished first, since the summary is out of date until the records have been moved.
            self._write_run()
            write(aside / "run.json", Run())
            for record in outdated:
                _move_trial(record.id, self.folder, aside)
                del self._records[record.id]
            for trial_id in wanted:
                _move_trial(trial_id, aside, self.folder)
                self._records[trial_id] = parse(self.folder / "trials" / f"{trial_id}.json", Record)
        self._is_derived = False
        self._write_derived_files()

    def get(self, trial_id: str) -> Record | None:
        return self._records.get(trial_id)

    def attachments(self, trial_id: str) -> Path:
        return self.folder / "trials" / trial_id

    def describe(self, **fields: Any) -> None:
        """Set fields of the run. They reach the disk with the next record."""
        self.run = Run(**dict(self.run) | fields)
        self._is_derived = False

    def add(self, record: Record, attachments: Mapping[str, bytes] | None = None) -> None:
        """Store a finished trial. The record comes first: the other files can be made again from it."""
        loss = " ".join([f"{title(record.trial)} is not stored: {record.result.verdict}.", *record.result.findings[:1]])
        with self._writing(f" {loss}"):
            for name, content in (attachments or {}).items():
                with replacing(self.attachments(record.id) / name) as file:
                    file.write(content)
            self._write_record(record)
        if time.monotonic() >= self._derive_after:
            self._write_derived_files()

    def add_copy(self, record: Record, attachments: Path) -> None:
        with self._writing():
            if attachments.is_dir():
                shutil.copytree(attachments, self.attachments(record.id), dirs_exist_ok=True)
            self._write_record(record)

    def reorder(self, places: Mapping[str, int]) -> None:
        """Give the records of a resumed run their places in it. Those that it lacks go after them."""
        after = count(max(places.values(), default=-1) + 1)
        with self._writing():
            for record in self.records:
                place = places[record.id] if record.id in places else next(after)
                if place != record.order:
                    self._write_record(record.replace(order=place))

    def conclude(self, conclusions: Mapping[str, Any] | Data) -> None:
        self.describe(conclusions=conclusions.model_dump(mode="json") if isinstance(conclusions, Data) else conclusions)
        self._write_derived_files()

    def attach(self, name: str, text: str) -> Path:
        with self._writing():
            write_text(self.folder / name, text)
        return self.folder / name

    def _stop(self, error: BaseException) -> None:
        unfinished = INTERRUPTED
        if isinstance(error, Exception):
            status = error.exit_status if isinstance(error, OrtmemError) else Exit.UNMEASURED
            unfinished = Unfinished(reason=f"the command failed. {error}", exit_status=status)
        finished, planned = self.counts
        self.describe(unfinished=unfinished.replace(finished=finished, planned=planned))
        self._write_derived_files()

    def _write_derived_files(self) -> None:
        """Write the derived files again, if they lack anything."""
        if self._is_derived:
            return
        began, records = time.monotonic(), self.records
        with self._writing():
            self._write_run()
            with replacing(self.folder / "samples.csv") as file:
                summary.write_csv(records, file)
            text = json.dumps(summary.document(records, self.run.summary_keys), indent=2)
            write_text(self.folder / "summary.json", text + "\n")
        self._is_derived, self._derive_after = True, began + (time.monotonic() - began) / _DERIVING_SHARE

    def _writing(self, lost: str = "") -> AbstractContextManager[None]:
        remedy = (
            "The trials stored there are safe; make room, then go on with --resume, or read them with `ortmem report`."
        )
        return explaining_os_errors(f"Cannot write results to {self.folder}", remedy + lost, UnavailableError)

    def _write_run(self) -> None:
        write(self.folder / "run.json", self.run)
        self._has_written_run = True

    def _write_record(self, record: Record) -> None:
        if not self._has_written_run:
            self._write_run()
        write(self.folder / "trials" / f"{record.id}.json", record)
        self._records[record.id], self._is_derived = record, False


def read(folder: Path) -> Contents:
    records = _read_records(folder)
    has_run = (folder / "run.json").is_file()
    if not records and not has_run:
        raise InputError(f"{folder} holds no ortmem results. Name the folder that has summary.json and trials/.")
    run = parse(folder / "run.json", Run) if has_run else Run(unfinished=INTERRUPTED)
    lost = [f"trials/{trial}.json" for trial in _summarised(folder) if all(trial != each.id for each in records)]
    named = ", ".join(lost[:_MAX_NAMED]) + (f" and {len(lost) - _MAX_NAMED} more" if len(lost) > _MAX_NAMED else "")
    if not records and (lost or not (run.unfinished or (folder / "summary.json").is_file())):
        raise InputError(f"{folder} has lost its trials: {named or 'trials/*.json'}. Put them back, or measure again.")
    if lost and not run.unfinished:
        counts = {"finished": len(records), "planned": len(records) + len(lost)}
        run = run.replace(unfinished=Unfinished(reason=f"the folder has lost {named}", **counts))
    return Contents(folder, run, records)


def _move_trial(trial_id: str, source: Path, target: Path) -> None:
    (target / "trials").mkdir(exist_ok=True)
    if (attachments := source / "trials" / trial_id).is_dir():
        shutil.rmtree(target / "trials" / trial_id, ignore_errors=True)
        attachments.rename(target / "trials" / trial_id)
    (source / "trials" / f"{trial_id}.json").replace(target / "trials" / f"{trial_id}.json")


def _summarised(folder: Path) -> list[str]:
    """The ids of the trials that a folder's summary lists.

    The summary is only derived, so an unreadable one is no error.
    """
    with suppress(OSError, ValueError, LookupError, TypeError, RecursionError):
        return [str(result["trial"]) for result in json.loads((folder / "summary.json").read_bytes())["results"]]
    return []


def _read_records(folder: Path) -> list[Record]:
    records = [parse(path, Record) for path in sorted(user_path(folder / "trials").glob("*.json"))]
    return sorted(records, key=lambda record: record.order)


def _make_folder(out: str | Path | None) -> tuple[Path, bool]:
    """Return the results folder, and whether it was newly made."""
    if out is not None:
        existed = (folder := user_path(out)).is_dir()
        folder.mkdir(parents=True, exist_ok=True)
        return folder, not existed
    stamp = datetime.now().strftime("%Y-%m-%d-%H%M%S")
    Path("reports").mkdir(exist_ok=True)
    for attempt in count(1):
        with suppress(FileExistsError):
            (folder := Path("reports", stamp if attempt == 1 else f"{stamp}-{attempt}")).mkdir()
            break
    return folder, True
