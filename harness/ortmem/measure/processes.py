"""The processes of a subject: meters them, waits for them to be quiet, and ends them before they hurt the machine."""

import asyncio
import time
from collections import Counter, deque
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import psutil

from ortmem.schema.meter import RENDERER_RSS
from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.owners import MAX_SNAPSHOT_MEMORY
from ortmem.schema.record import PROCESS, SNAPSHOT, Ending, Reading
from ortmem.util import system
from ortmem.util.units import format_size

_POLL_S = 0.02
_MIN_CHANGE_SHARE = 0.01
"""The history gets an entry only when the resident size has changed by this share."""
_MAX_HISTORY = 600
"""Beyond this many entries, the history records only new peaks."""
_QUIET_POLL_S = 0.25
_QUIET_POLLS = 4
_QUIET_SHARE = 0.05
"""A process is quiet while it uses less than this share of one core."""


class Processes:
    """A tab's renderer and the browser's GPU process, or the single process of a native trial."""

    def __init__(self, main: str = RENDERER_RSS) -> None:
        self._main = main
        self._meters: dict[str, system.ProcessMeter] = {}
        self._unmetered: list[system.ProcessMeter] = []
        self.highest = 0
        self._ceiling = 0
        """The most that the processes may hold while memory is `uncharged`. 0 at other times."""
        self._is_in_a_snapshot = False
        self.history: list[tuple[float, int]] = []
        """The time and the main process's resident bytes at each change, recorded while `guard` runs."""

    def follow(self, meter: str, pid: int | None) -> None:
        if pid is None:
            self._meters.pop(meter, None)
        elif meter not in self._meters or self._meters[meter].process.pid != pid:
            with suppress(psutil.Error):
                self._meters[meter] = system.ProcessMeter(pid)

    def guard_too(self, pid: int | None) -> None:
        """A process that counts towards the limit, and has no meter."""
        with suppress(psutil.Error):
            self._unmetered += [system.ProcessMeter(pid)] if pid else []

    @property
    def _guarded(self) -> list[system.ProcessMeter]:
        return [*self._meters.values(), *self._unmetered]

    @property
    def main_pid(self) -> int | None:
        return self._meters[self._main].process.pid if self._main in self._meters else None

    @property
    def peaks(self) -> str:
        """How peaks are measured: `exact` if they come from the kernel, or else `polled`."""
        return "exact" if self._meters and all(meter.exact_peaks for meter in self._meters.values()) else "polled"

    def read(self) -> Reading:
        values: dict[str, int] = {}
        for name, meter in self._meters.items():
            rss, peak = meter.read()
            values |= {key: value for key, value in ((name, rss), (name + PEAK_SUFFIX, peak)) if value}
        failed = {} if self._main in values else {self._main: "its process cannot be found"}
        return Reading(values={PROCESS: values}, failed=failed)

    def resident(self) -> int | None:
        return self._meters[self._main].poll() if self._main in self._meters else None

    def kill(self) -> None:
        system.kill([meter.process for meter in self._guarded])

    @contextmanager
    def uncharged(self) -> Iterator[None]:
        """Treat the memory used inside this block as ortmem's own.

        It counts towards no peak, and not towards the limit. The processes are still stopped before they use up the
        machine's memory.
        """
        outer, self._ceiling = self._ceiling, self._held() + system.available_memory() // 2
        try:
            yield
        finally:
            self._ceiling = outer
            self.read()  # which starts the peaks afresh

    @contextmanager
    def in_a_snapshot(self) -> Iterator[None]:
        """Like `uncharged`. If the processes have to be stopped, the ending blames the snapshot and not the page."""
        with self.uncharged():
            self._ceiling = min(self._ceiling, self._held() + MAX_SNAPSHOT_MEMORY)
            self._is_in_a_snapshot = True
            try:
                yield
            finally:
                self._is_in_a_snapshot = False

    def _held(self) -> int:
        return sum(meter.poll() for meter in self._guarded)

    async def guard(self, what: str, limit: int, on_excess: Callable[[Ending], None]) -> None:
        while (held := self._held()) <= max(0 if self._is_in_a_snapshot else limit, self._ceiling):
            if self._ceiling:
                await asyncio.sleep(_POLL_S)
                continue
            size, last = self.resident() or 0, self.history[-1][1] if self.history else 0
            if (
                size
                and abs(size - last) > _MIN_CHANGE_SHARE * last
                and (len(self.history) < _MAX_HISTORY or held > self.highest)
            ):
                self.history.append((time.time(), size))
            self.highest = max(self.highest, held)
            await asyncio.sleep(_POLL_S)
        if self._is_in_a_snapshot:
            text = f"ortmem stopped the {what}, because a heap snapshot had made it grow to {format_size(held)}."
            on_excess(Ending(cause="error", text=text, during=SNAPSHOT))
        else:
            text = f"The {what} was stopped at {format_size(held)}, past --max-memory {format_size(limit)}."
            on_excess(Ending(cause="over-budget", text=text))
        self.kill()


async def wait_until_quiet(pid: int, limit: float) -> dict[str, Any] | None:
    """Wait until a process is quiet, and return the details of that idle phase. None if the process has ended."""
    began, is_quiet = time.monotonic(), False
    try:
        process = psutil.Process(pid)
        first, before = _used(process), system.thread_times(process)
        recent, threads = deque([first], _QUIET_POLLS + 1), dict(before)
        while not is_quiet and time.monotonic() - began < limit:
            await asyncio.sleep(_QUIET_POLL_S)
            recent.append(_used(process))
            threads |= system.thread_times(process)  # a thread may end before the next look
            is_quiet = (
                len(recent) > _QUIET_POLLS and recent[-1] - recent[0] < _QUIET_SHARE * _QUIET_POLLS * _QUIET_POLL_S
            )
    except psutil.Error:
        return None
    by_name: Counter[str] = Counter()
    for thread, seconds in threads.items():
        by_name[thread[1]] += round(1000 * (seconds - before.get(thread, 0)))
    return {
        "cpu_ms": round(1000 * (recent[-1] - first)),
        "seconds": time.monotonic() - began,
        "is_quiet": is_quiet,
        "threads": {name: used for name, used in by_name.most_common(5) if name and used},
    }


async def wait_for_thread_pool(pid: int, limit: float) -> bool:
    """Whether a Chromium process's pool of threads, in which V8 compiles, became idle within so many seconds."""

    def used() -> float:
        threads = system.thread_times(process)
        # the threads have no names, so the pool cannot be told apart and all of them count
        if not any(name for _, name in threads):
            return _used(process)
        return sum(seconds for (_, name), seconds in threads.items() if name.startswith("ThreadPool"))

    deadline = time.monotonic() + limit
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        while time.monotonic() < deadline:
            before = used()
            await asyncio.sleep(_QUIET_POLL_S)
            if abs(used() - before) < 2 * _QUIET_SHARE * _QUIET_POLL_S:
                return True
    return False


def _used(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system
