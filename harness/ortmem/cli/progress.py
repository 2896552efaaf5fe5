"""Progress on standard error: bars on a terminal, a line for each trial elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from ortmem.cli.output import err, tell
from ortmem.progress import Progress
from ortmem.record import Record
from ortmem.text import printable
from ortmem.trial import Trial
from ortmem.words import title


class Bars(Progress):
    """A bar for all trials, and one for each that is running."""

    def __init__(self, display: bars.Progress) -> None:
        self._display = display
        self._all = display.add_task("trials", total=None)
        self._running: dict[int, bars.TaskID] = {}
        self.done = self.total = 0

    def planned(self, count: int) -> None:
        """See `Progress`."""
        self.total += count
        self._display.update(self._all, total=self.total)

    def started(self, trial: Trial) -> None:
        """See `Progress`."""
        if id(trial) not in self._running:
            self._running[id(trial)] = self._display.add_task(printable(title(trial)), total=None)

    def stepped(self, trial: Trial, done: int, planned: int) -> None:
        """See `Progress`."""
        self._display.update(self._running[id(trial)], completed=done, total=planned)

    def finished(self, trial: Trial, record: Record | None) -> None:
        """See `Progress`."""
        self.done += 1
        self._display.update(self._all, completed=self.done)
        if (bar := self._running.pop(id(trial), None)) is not None:
            self._display.remove_task(bar)
        if not err.is_terminal:
            tell(f"[{self.done}/{self.total}] {title(trial)}: {record.result.verdict if record else 'done'}")


@contextmanager
def showing() -> Iterator[Bars]:
    """Show progress for as long as the block lasts."""
    columns = (bars.TextColumn("{task.description}", markup=False), bars.BarColumn(), bars.MofNCompleteColumn())
    with bars.Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False
    ) as display:
        yield Bars(display)
