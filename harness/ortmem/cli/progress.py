"""Progress on standard error: bars on a terminal, a line for each trial elsewhere."""

import math
import threading
import time
from collections import deque
from collections.abc import Iterator
from contextlib import contextmanager
from statistics import median

import typer
from rich import progress as bars

from ortmem.analysis.growth.classifier import REST
from ortmem.analysis.steps.protocol import LOOKING_S
from ortmem.cli.output import err, open_page, tell
from ortmem.measure.progress import Progress
from ortmem.schema.titles import title
from ortmem.schema.trial import Trial
from ortmem.storage.store import Store
from ortmem.util.text import printable
from ortmem.util.units import format_time

_TELLING_INTERVAL_S = 20
_KNOWN_AFTER = 5
"""The time left is told once so many steps have been timed."""
_MOST_TIMED = 64
"""Only the newest steps count, since a page may slow down."""


class Pace:
    def __init__(self, trial: Trial) -> None:
        self._trial = trial
        self._last: tuple[int, float] | None = None
        self._paces: deque[float] = deque(maxlen=_MOST_TIMED)
        self._has_told = False

    def add(self, done: int, moment: float) -> None:
        """The first step is not timed. It loads things, and says nothing about the others."""
        if self._last and done > self._last[0]:
            self._paces.append((moment - self._last[1]) / (done - self._last[0]))
        self._last = done, moment

    def seconds_left(self, planned: int) -> float | None:
        """By the median, since a watch for late work or a snapshot holds up single steps."""
        is_known = self._last and len(self._paces) >= _KNOWN_AFTER
        return median(self._paces) * (planned - self._last[0]) if self._last and is_known else None

    def take_notice(self, planned: int) -> str | None:
        """What to say of a long run. It is given once."""
        trial, left = self._trial, self.seconds_left(planned) or 0
        if self._has_told or left < LOOKING_S or trial.steps_by_the_clock:
            return None
        self._has_told, pace = True, median(self._paces)
        notice = f"a step takes {format_time(pace)}"
        if trial.steps:
            return f"{notice}, so about {format_time(left)} are left."
        if_clean = format_time(max(LOOKING_S, pace * (trial.warmup + REST)))
        at_most = format_time(min(pace * planned, trial.seconds_allowed or math.inf))
        return (
            f"{notice}. If nothing grows, the steps end after about {if_clean}. "
            f"Telling a leak from a cache takes {at_most}, which --time-limit can shorten."
        )


class Messages(Progress):
    def __init__(self, *, opens: bool = False) -> None:
        self._opens = opens
        self._told: set[str] = set()

    def serving(self, url: str) -> None:
        typer.echo(f"Serving on {url}")
        tell("Press Ctrl-C to stop.")
        if self._opens:
            open_page(url)

    def answer(self, text: str) -> None:
        typer.echo(printable(text))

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
        began = time.monotonic()
        while not stop.wait(_TELLING_INTERVAL_S):
            doing = "; ".join(self._doing.copy().values()) or "preparing"
            tell(f"... {time.monotonic() - began:.0f} s, {doing}")

    def what_is_kept(self) -> str:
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

    def stepped(self, trial: Trial, done: int, planned: int, is_traced: bool) -> None:
        if is_traced:
            doing = f"tracing, step {done + 1} of {planned}" if done < planned else "tracing, comparing the heaps"
            self._doing[id(trial)] = f"{title(trial)}: {doing}"
            self._display.update(
                self._running[id(trial)], completed=done, total=planned, left=doing.partition(", step")[0]
            )
            return
        pace = self._paces.setdefault(id(trial), Pace(trial))
        pace.add(done, time.monotonic())
        seconds = pace.seconds_left(planned)
        how = "about" if trial.steps else "up to"  # a trial in which nothing grows may end sooner
        left = f"{how} {format_time(math.ceil(seconds))} left" if seconds else ""
        is_warming_up = done < trial.warmup
        stage = "warm-up step" if is_warming_up else "step"
        count, total = (done, trial.warmup) if is_warming_up else (done - trial.warmup, planned - trial.warmup)
        self._doing[id(trial)] = ", ".join(filter(None, [f"{title(trial)}: {stage} {count:,} of {total:,}", left]))
        shown = "warming up" if is_warming_up else left
        self._display.update(self._running[id(trial)], completed=count, total=total, left=shown)
        if notice := pace.take_notice(planned):
            tell(f"{title(trial)}: {notice}")

    @property
    def wants_an_early_answer(self) -> bool:
        return self.total == 1

    def answered_early(self, trial: Trial, text: str) -> None:
        first, *cause = text.splitlines()
        self.call("\n".join([f"{title(trial)}: {first}", *(f"  {line}" for line in cause)]))

    def finished(self, trial: Trial, outcome: str) -> None:
        self.done += 1
        self._doing.pop(id(trial), None)
        self._paces.pop(id(trial), None)
        self._display.update(self._all, completed=self.done)
        if (bar := self._running.pop(id(trial), None)) is not None:
            self._display.remove_task(bar)
        if not err.is_terminal:
            tell(f"[{self.done}/{self.total}] {title(trial)}: {outcome}")


@contextmanager
def showing() -> Iterator[Bars]:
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
