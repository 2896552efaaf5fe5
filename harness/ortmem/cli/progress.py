"""Progress on standard error: bars on a terminal, a line for each trial elsewhere."""

import math
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from ortmem.analysis import fitting
from ortmem.cli.output import err, tell
from ortmem.cli.pace import Pace
from ortmem.measure.progress import Progress
from ortmem.schema.record import Record
from ortmem.schema.titles import title
from ortmem.schema.trial import Trial
from ortmem.storage.store import Store
from ortmem.util.text import printable
from ortmem.util.units import format_time

_TELLING_INTERVAL_S = 20


class Messages(Progress):
    """Prints each message once."""

    def __init__(self) -> None:
        self._told: set[str] = set()

    def warn(self, message: str) -> None:
        self.tell(f"ortmem: {message}")

    def call(self, message: str) -> None:
        for line in message.splitlines():
            tell(line)

    def tell(self, message: str) -> None:
        if message not in self._told:
            self._told.add(message)
            tell(message)


class Bars(Messages):
    """A bar for all trials, and one for each that is running."""

    def __init__(self, display: bars.Progress) -> None:
        super().__init__()
        self._display = display
        self._store: Store | None = None
        self._all = display.add_task("trials", total=None, left="")
        self._running: dict[int, bars.TaskID] = {}
        self._doing: dict[int, str] = {}
        self._paces: dict[int, Pace] = {}
        self.done = self.total = 0

    def keep_telling(self, stop: threading.Event) -> None:
        """Print a line now and then, so that a log shows that something is going on."""
        began = time.monotonic()
        while not stop.wait(_TELLING_INTERVAL_S):
            doing = "; ".join(self._doing.copy().values()) or "preparing"
            tell(f"... {time.monotonic() - began:.0f} s, {doing}")

    def what_is_kept(self) -> str:
        """A sentence for a command that was interrupted, or nothing."""
        if not self._store or not self._store.records:
            return ""
        finished, planned = self._store.counts
        kept = f"{finished} of {planned} trials are" if finished and planned else "What was measured so far is"
        return f"{kept} in {self._store.folder}."

    def storing(self, store: Store) -> None:
        self._store = store

    def planned(self, count: int) -> None:
        self.total += count
        self._display.update(self._all, total=self.total)

    def started(self, trial: Trial) -> None:
        self._doing[id(trial)] = f"{title(trial)}: starting"
        self._paces.pop(id(trial), None)
        if id(trial) not in self._running:
            self._running[id(trial)] = self._display.add_task(printable(title(trial)), total=None, left="")

    def stepped(self, trial: Trial, done: int, planned: int) -> None:
        pace = self._paces.setdefault(id(trial), Pace(trial))
        pace.add(done, time.monotonic())
        seconds = pace.seconds_left(planned)
        left = "" if not seconds else f"about {format_time(math.ceil(seconds))} left"
        self._doing[id(trial)] = ", ".join(filter(None, [f"{title(trial)}: step {done:,} of {planned:,}", left]))
        self._display.update(self._running[id(trial)], completed=done, total=planned, left=left)
        if notice := pace.take_notice(planned):
            tell(f"{title(trial)}: {notice}")

    def finished(self, trial: Trial, record: Record | None) -> None:
        if record and record.is_interrupted:
            return
        self.done += 1
        self._doing.pop(id(trial), None)
        self._paces.pop(id(trial), None)
        self._display.update(self._all, completed=self.done)
        if (bar := self._running.pop(id(trial), None)) is not None:
            self._display.remove_task(bar)
        if not err.is_terminal:
            tell(f"[{self.done}/{self.total}] {title(trial)}: {_outcome(record)}")


def _outcome(record: Record | None) -> str:
    """A trial of `fit` is too short to say anything of leaks."""
    if record is None:
        return "done"
    size = fitting.size_of(0, record) if getattr(record.trial, "sized", None) else None
    return ("does not fit" if size.limit else "fits") if size else record.result.verdict


@contextmanager
def showing() -> Iterator[Bars]:
    """Show progress for as long as the block lasts."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TextColumn("{task.fields[left]}"),
    )
    with bars.Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False
    ) as display:
        shown, stop = Bars(display), threading.Event()
        if not err.is_terminal:
            threading.Thread(target=shown.keep_telling, args=(stop,), name="ortmem-progress", daemon=True).start()
        try:
            yield shown
        finally:
            stop.set()
