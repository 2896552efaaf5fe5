"""Waits until a process has stopped using the CPU, and says what it used meanwhile."""

import asyncio
import time
from collections import Counter, deque
from contextlib import suppress
from typing import Any

import psutil

from ortmem.util import system

_POLL_S = 0.25
_QUIET_POLLS = 4
_QUIET_SHARE = 0.05
"""A share of one core."""


async def wait_until_quiet(pid: int, limit: float) -> dict[str, Any] | None:
    """The detail of an idle phase. None if the process has ended."""
    began, is_quiet = time.monotonic(), False
    try:
        process = psutil.Process(pid)
        first, before = _used(process), _by_thread(process)
        recent, threads = deque([first], _QUIET_POLLS + 1), dict(before)
        while not is_quiet and time.monotonic() - began < limit:
            await asyncio.sleep(_POLL_S)
            recent.append(_used(process))
            threads |= _by_thread(process)  # a thread may end before the next look
            is_quiet = len(recent) > _QUIET_POLLS and recent[-1] - recent[0] < _QUIET_SHARE * _QUIET_POLLS * _POLL_S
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
        # Where threads have no names, all of them count.
        pool = (
            seconds for (_, name), seconds in _by_thread(process).items() if name.startswith("ThreadPool") or not name
        )
        return sum(pool) or _used(process)

    deadline = time.monotonic() + limit
    with suppress(psutil.Error):
        process = psutil.Process(pid)
        while time.monotonic() < deadline:
            before = used()
            await asyncio.sleep(_POLL_S)
            if abs(used() - before) < 2 * _QUIET_SHARE * _POLL_S:
                return True
    return False


def _used(process: psutil.Process) -> float:
    times = process.cpu_times()
    return times.user + times.system


def _by_thread(process: psutil.Process) -> dict[tuple[int, str], float]:
    with suppress(psutil.AccessDenied):
        return {
            (thread.id, system.thread_name(process.pid, thread.id)): thread.user_time + thread.system_time
            for thread in process.threads()
        }
    return {}
