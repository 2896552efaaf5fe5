"""Measures anything that can step and be sampled. Warm-up and the number of steps are decided here."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any, Protocol

from ortmem import record
from ortmem.analysis import failures, schedule
from ortmem.analysis.rules import Rules
from ortmem.meters import JS_METERS
from ortmem.record import Ending, Observed, Reading, Sample
from ortmem.units import counted

_LAST_SAMPLE_TIMEOUT_S = 15


@dataclass(frozen=True)
class Mark:
    """Takes a sample, under the name of a phase."""

    take: Callable[[str, bool], Awaitable[None]]
    collect: bool = True
    """What it will pass to `Subject.sample`."""

    def __call__(self, phase: str) -> Awaitable[None]:
        return self.take(phase, self.collect)


class EndedError(Exception):
    """The subject cannot go on."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.text)
        self.ending = ending


class Subject(Protocol):
    """Whatever is measured. Any method may raise `EndedError`."""

    async def start(self, mark: Mark) -> None:
        """Get ready for the first step."""

    async def step(self, index: int, mark: Mark | None) -> None:
        """Do the repeated thing once. `mark` is None in a step that is not sampled."""

    async def sample(self, *, collect: bool = True) -> Reading:
        """Read every meter. Without `collect`, those that need a costly garbage collection may be left out."""

    async def cue(self, name: str) -> None:
        """Hear that warm-up has one step to go (`prepare`), or has ended (`measure`)."""

    async def details(self) -> list[dict[str, Any]]:
        """Read what is too costly for every sample. See `Observed.details`."""

    async def finish(self, mark: Mark) -> None:
        """Clean up after the last step."""

    async def last_sample(self, *, responsive: bool) -> Reading | None:
        """Whatever can still be read after an early end."""


@dataclass(frozen=True)
class Pace:
    """How long to go on."""

    steps: int | None
    """Measured steps; None for as many as the verdict needs."""
    timeout: float
    """Seconds that one step may take."""
    step_fails: bool = False
    sparse: bool = False
    """Sample only the ends of the measured steps, as a trial may that is not after a verdict."""


async def observe(subject: Subject, rules: Rules, pace: Pace, on_step: Callable[[int, int], None]) -> Observed:
    """Step and sample a subject to the end. `on_step` gets the steps done and the steps now planned."""
    return await _Observer(subject, rules, pace, on_step).run()


class _Observer:
    def __init__(self, subject: Subject, rules: Rules, pace: Pace, on_step: Callable[[int, int], None]) -> None:
        self._subject, self._rules, self._pace, self._on_step = subject, rules, pace, on_step
        self._samples: list[Sample] = []
        self._step = record.BEFORE_STEPS
        self._done = 0
        self._expected_error: str | None = None
        self._details: list[dict[str, Any]] = []
        self._began = time.monotonic()

    async def run(self) -> Observed:
        ending = None
        try:
            await self._within("set-up", self._start())
            measured: int | None = self._pace.steps or schedule.FIRST_LOOK
            while measured:
                await self._step_until(self._rules.warmup + measured)
                measured = None if self._pace.steps else schedule.extend(self._samples, self._rules, measured)
            await self._within("teardown", self._finish())
        except EndedError as ended:
            ending = ended.ending
            await self._sample_the_end(responsive=ending.cause == "thrown")
        except asyncio.CancelledError:
            # The caller stores this, and then passes the cancellation on.
            ending = Ending(cause="interrupted", text=f"Interrupted after {counted(self._done, 'step')}.")
        return Observed(
            samples=self._samples,
            steps_done=self._done,
            ending=ending,
            expected_error=self._expected_error,
            details=self._details,
        )

    async def _start(self) -> None:
        await self._subject.start(Mark(self._sample))
        await self._give_cues()

    async def _finish(self) -> None:
        self._details = await self._subject.details()
        await self._subject.finish(Mark(self._sample))

    async def _give_cues(self) -> None:
        for name, steps_to_go in (("prepare", 1), ("measure", 0)):
            if self._step + 1 == max(0, self._rules.warmup - steps_to_go):
                await self._subject.cue(name)

    async def _step_until(self, total: int) -> None:
        for step in range(self._done, total):
            self._step = step
            at_an_end = step in (self._rules.warmup - 1, total - 1)
            sampled = at_an_end or (schedule.is_sampled(step) and not self._pace.sparse)
            in_full = at_an_end or step == 0 or any(meter in self._rules.budgets for meter in JS_METERS)
            mark = Mark(self._sample, in_full) if sampled else None
            await self._within(f"step {self._step}", self._one_step(mark))
            self._done += 1
            self._on_step(self._done, total)

    async def _one_step(self, mark: Mark | None) -> None:
        try:
            await self._subject.step(self._step, mark)
        except EndedError as ended:
            if not (self._pace.step_fails and failures.is_ordinary(ended.ending)):
                raise
            self._expected_error = self._expected_error or ended.ending.text
        else:
            if self._pace.step_fails:
                raise EndedError(failures.DID_NOT_FAIL)
        # Before the sample that the measured steps are compared with, so that a cue's own cost is no growth.
        await self._give_cues()
        if mark:
            await self._sample(record.STEP, True)

    async def _sample(self, phase: str, collect: bool) -> None:
        self._keep(phase, await self._subject.sample(collect=collect))

    def _keep(self, phase: str, reading: Reading) -> None:
        elapsed = round(time.monotonic() - self._began, 4)
        self._samples.append(
            Sample(step=self._step, phase=phase, time=elapsed, values=reading.values, failed=reading.failed)
        )

    async def _within(self, what: str, work: Awaitable[None]) -> None:
        try:
            async with asyncio.timeout(self._pace.timeout):
                await work
        except TimeoutError:
            text = f"{what.capitalize()} did not finish in {self._pace.timeout:g} s."
            raise EndedError(Ending(cause="timeout", text=text)) from None

    async def _sample_the_end(self, *, responsive: bool) -> None:
        try:
            async with asyncio.timeout(_LAST_SAMPLE_TIMEOUT_S):
                if reading := await self._subject.last_sample(responsive=responsive):
                    self._keep(record.FAILURE, reading)
                if responsive and not self._details:
                    self._details = await self._subject.details()
        except (TimeoutError, EndedError):
            return
