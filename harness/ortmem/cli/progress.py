"""Progress on standard error: a bar on a terminal, a line for each trial elsewhere."""

from collections.abc import Iterator
from contextlib import contextmanager

from rich import progress as bars

from ortmem.batch import Progress
from ortmem.cli.output import err, tell
from ortmem.record import Record
from ortmem.reports.terminal import title
from ortmem.text import printable
from ortmem.trial import Trial


class _Bars(Progress):
    def __init__(self, display: bars.Progress, total: int) -> None:
        self._display, self._total = display, total
        self._done = 0
        self._tasks: dict[int, bars.TaskID] = {}

    def started(self, trial: Trial) -> None:
        position = f"[{self._done + len(self._tasks) + 1}/{self._total}]"
        self._tasks[id(trial)] = self._display.add_task(printable(f"{position} {title(trial)}"), total=None)

    def stepped(self, trial: Trial, done: int, planned: int) -> None:
        self._display.update(self._tasks[id(trial)], completed=done, total=planned)

    def finished(self, trial: Trial, record: Record) -> None:
        self._done += 1
        self._display.remove_task(self._tasks.pop(id(trial)))
        if not err.is_terminal:
            tell(f"[{self._done}/{self._total}] {title(trial)}: {record.result.verdict}")


@contextmanager
def showing(total: int) -> Iterator[Progress]:
    """Show the progress of so many trials."""
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.MofNCompleteColumn(),
        bars.TimeElapsedColumn(),
    )
    with bars.Progress(
        *columns, console=err, transient=True, disable=not err.is_terminal, redirect_stdout=False
    ) as display:
        yield _Bars(display, total)
