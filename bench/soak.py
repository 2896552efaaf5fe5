"""Whether ortmem's own process grows."""

import asyncio
import gc
import os
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context
from typing import Any, NamedTuple

import psutil

from bench.common import PAGES, VERSION, Row, measure, tell
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings
from ortmem.measure.runner import Runner
from ortmem.schema.trial import Trial
from ortmem.util.background import run_blocking
from ortmem.util.units import MIB

_STEPS, _TRIALS, _CALLS = 100_000, 200, 40
_LOOKS = 20
_QUICK_VERSION = "1.10.0"
_POOL = min(32, (os.cpu_count() or 1) + 4)
"""asyncio's own pool starts a thread whenever the others happen to be busy, up to so many."""
_SLACK = {"python": 4 * MIB}
"""What an allocator's high-water mark may move by."""


class Held(NamedTuple):
    """What this process has at one moment."""

    python: int
    descriptors: int
    threads: int
    children: int

    @classmethod
    def now(cls) -> "Held":
        """Look."""
        gc.collect()
        own = psutil.Process()
        descriptors = own.num_fds() if psutil.POSIX else own.num_handles()  # type: ignore[attr-defined, unused-ignore]
        children = len(own.children(recursive=True))
        pooled = sum(thread.name.startswith("asyncio_") for thread in threading.enumerate())
        threads = threading.active_count() - min(pooled, _POOL)
        return cls(own.memory_info().rss, descriptors, threads, children)


def soak() -> Iterator[Row]:
    """Each in a new process, where no memory that another part has freed can hide growth."""
    parts = {
        f"{_STEPS:,} steps": _many_steps,
        f"{_TRIALS} trials, a tenth of which kill their tab": _many_trials,
        f"{_CALLS} calls of `ortmem.run`": _many_calls,
    }
    for what, part in parts.items():
        with ProcessPoolExecutor(1, get_context("spawn")) as pool:
            yield _growth(f"ortmem's own growth over {what}", pool.submit(part).result())


def _many_steps() -> list[Held]:
    looks: list[Held] = []

    def on_step(done: int, *_: int) -> None:
        if done * _LOOKS // _STEPS > len(looks):  # not every step is reported
            looks.append(Held.now())

    async def work() -> None:
        async with Runner.open() as lab:
            record = await lab.measure(_trial("steady-state", VERSION, steps=_STEPS), on_step)
            assert record.result.verdict == "clean", record.result.findings

    run_blocking(work())
    return looks


def _many_trials() -> list[Held]:
    looks = []
    plain = _trial("cycle", _QUICK_VERSION, steps=5)
    killed = _trial(PAGES / "dying.mjs", _QUICK_VERSION, params={"how": "hog"}, max_memory="400 MiB")

    async def work() -> None:
        async with Runner.open() as lab:
            for number in range(1, _TRIALS + 1):
                # Together at the start of each half, so that one browser gets a long run too.
                trial, verdict = (killed, "over-budget") if number % 100 in range(1, 11) else (plain, "clean")
                result = (await lab.measure(trial)).result
                assert result.verdict == verdict, result.findings
                if number % (_TRIALS // _LOOKS) == 0 and trial is plain:
                    await asyncio.sleep(1)  # the closed tab's connections end a moment after it
                    looks.append(Held.now())

    run_blocking(work())
    return looks


def _many_calls() -> list[Held]:
    looks = []
    for _ in range(_CALLS):
        measure(ort=_QUICK_VERSION, steps=5)
        looks.append(Held.now())
    return looks


def _trial(scenario: Any, version: str, **settings: Any) -> Trial:
    return Plan(None, [scenario], [], [], Settings.parse(settings)).resolved(Catalog(), [version])[0]


def _growth(what: str, looks: Sequence[Held]) -> Row:
    """From the lowest value of the second quarter to that of the last. The first quarter is warm-up."""
    tell("\n".join(map(str, looks)))
    quarter = len(looks) // 4
    early, late = (map(min, zip(*part, strict=True)) for part in (looks[quarter : 2 * quarter], looks[-quarter:]))
    grown = {name: after - before for name, before, after in zip(Held._fields, early, late, strict=True)}
    figures = [
        f"{name} {rise / MIB:+.1f} MiB" if name in _SLACK else f"{name} {rise:+}" for name, rise in grown.items()
    ]
    return Row(what, "none", ", ".join(figures), all(rise <= _SLACK.get(name, 0) for name, rise in grown.items()))
