"""Explains a leak by taking more steps under a tracer, until the growth has recurred. These steps are not sampled."""

import asyncio
import shutil
import tempfile
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

from ortmem.analysis.causes.heap.census import Cleared
from ortmem.analysis.causes.heap.parser import TooLargeError
from ortmem.analysis.causes.tracing import TracePlan
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.verdict import failures
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.measure.engines.chromium.tracing.tracer import Tracer
from ortmem.measure.retained import retained_in
from ortmem.measure.subject import EndedError, Recorder, Stretch, Subject
from ortmem.schema.causes import Trace
from ortmem.schema.trial import Trial
from ortmem.util.errors import UnavailableError, explaining_os_errors

_MAX_SECONDS = 60
"""The time limit for the traced steps, and again for the watched steps."""
_SNAPSHOTS_TIMEOUT_S = 300
_CLOSE_TIMEOUT_S = 10
_SLOWDOWN = 4
"""How much longer a step takes while each allocation has its stack taken."""
_REGULAR_SHARE = 0.7
"""The inspector's rate applies to all steps if it already held this share of what that rate would predict."""
_MAX_WATCHED_STEPS = 60
"""Watching is extended up to this many steps while no holder has been seen to grow."""
_MIN_WATCHED_STEPS = 4
_MIN_COUNTED_STEPS = 8
"""More steps are watched when the members of holders are counted to find a small leak."""

OnTracing = Callable[[int, int], None]
"""Is called with the number of traced steps that are done, and the number that are planned."""


class Explainer:
    def __init__(
        self, subject: Subject, trial: Trial, evidence: Evidence, on_step: OnTracing, *, is_early: bool = False
    ) -> None:
        self._subject, self._trial, self._evidence, self._observed = subject, trial, evidence, evidence.observed
        self._on_step, self._is_early = on_step, is_early
        self.steps = 0
        self._searched_steps = 0
        """The steps before the traced steps, in which the tracer searches for the calls into a large wasm module."""
        self.is_subject_lost = False
        """The subject died or hung in one of the extra steps, which says nothing about the measured steps."""

    @property
    def all_steps(self) -> int:
        return self._searched_steps + self.steps

    async def run(self, cleared: Mapping[str, Cleared]) -> Trace | None:
        plan = (
            TracePlan.for_trial(self._trial, self._evidence, is_early=self._is_early) if self._trial.explains else None
        )
        if not plan and not self._trial.snapshots:
            return None
        modules = {memory.module for memory in self._observed.samples[-1].memories if memory.module}
        with tempfile.TemporaryDirectory(prefix="ortmem-") as folder, self._subject.gauges.processes.uncharged():
            tracer = self._subject.tracer(Path(folder), modules)
            if tracer is None:
                return None
            try:
                trace = await self._trace(tracer, replace(plan, cleared=cleared)) if plan else None
                if self._trial.snapshots:
                    async with asyncio.timeout(_SNAPSHOTS_TIMEOUT_S):
                        await tracer.save_heaps()
            except TooLargeError as error:
                trace = Trace(steps=self.steps, problem=str(error))
            except (EndedError, TimeoutError, OSError) as error:
                self._lose_subject(error)
                trace = Trace(steps=self.steps, problem=str(error) or "A traced step or a snapshot took too long.")
            finally:
                with suppress(EndedError, TimeoutError):
                    async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                        await tracer.close()
            self._keep_snapshots(Path(folder))
        return trace

    def _lose_subject(self, error: Exception) -> None:
        # An early answer's steps belong to the trial, so a death in them ends the trial.
        if self._is_early and isinstance(error, EndedError):
            raise error
        self.is_subject_lost = True

    async def _trace(self, tracer: Tracer, plan: TracePlan) -> Trace:
        if self._trial.idle:
            return Trace(steps=0, problem="Further steps would add to what the idle phase measures.")
        if self._trial.budgets and self._subject.has_teardown:
            return Trace(steps=0, problem="The budget has to hold in the teardown, which further steps would add to.")
        self._on_step(0, plan.steps)
        async with asyncio.timeout(_SNAPSHOTS_TIMEOUT_S):
            has_all_calls = await tracer.prepare(plan, self._searched_step)
            plan = plan.without_counting(tracer.with_many_exports)
            before = await self._subject.read()
            await tracer.start(plan)
        deadline, wanted = time.monotonic() + _MAX_SECONDS, plan.steps
        while self.steps < LEAST_GAINS or (self.steps < plan.most_steps and time.monotonic() < deadline):
            await tracer.mark_step()
            await self._step()
            self._on_step(self.steps, wanted)
            if self.steps == wanted:
                if plan.has_recurred(before, await self._subject.read(), self.steps):
                    break
                wanted = min(plan.most_steps, wanted + 1 + wanted // 4)
        steps, done, pace = self.steps, self._observed.steps_done + self._searched_steps, 1.0
        async with asyncio.timeout(_SNAPSHOTS_TIMEOUT_S):
            traces = await tracer.finish()
            inspectors = {
                each.source: self._inspector_rates(*each.heap.inspectors)
                | {meter: size / steps for meter, size in each.inspected_bytes.items()}
                for each in traces
                if each.heap
            }
            retained = await retained_in(traces, plan.leaks, steps, done)
            is_watching = await tracer.watch_holders()
        try:
            if is_watching:
                min_steps = 2 if self._is_early else _MIN_COUNTED_STEPS if plan.counted else _MIN_WATCHED_STEPS
                has_leak = bool(plan.leaks) or any(each.recurs(steps) for each in retained)
                pace = await self._watch(tracer, max(min_steps, min(2 * steps, 2 * plan.period)), has_leak=has_leak)
                retained = await retained_in(traces, plan.leaks, steps, done * pace)
        except (EndedError, TimeoutError) as error:  # what the first steps showed still holds
            self._lose_subject(error)
        inspectors = {name: each for name, each in inspectors.items() if each}
        return Trace(
            steps=steps,
            kept=retained,
            inspectors=inspectors,
            counted_holders=plan.counted,
            pace=pace,
            untraced_realms=tracer.leaves_out(plan.sources),
            misses_wasm_calls=not has_all_calls,
        )

    async def _watch(self, tracer: Tracer, steps: int, *, has_leak: bool) -> float:
        """Take more steps, to catch the statements that add to the holders which the snapshots have shown.

        Returns the value for `Trace.pace`.
        """
        began, first = time.monotonic(), self.steps
        while self.steps < first + 2 or (self.steps < first + steps and time.monotonic() < began + _MAX_SECONDS):
            await tracer.mark_step()
            await self._step()
            self._on_step(self.steps, first + steps)
            # The debugger makes V8 recompile wasm, which can stall a page that runs by itself. So wait until a holder
            # has grown.
            if has_leak and self._trial.steps_by_the_clock and self.steps == first + steps < first + _MAX_WATCHED_STEPS:
                steps += 0 if await tracer.has_heard() else _MIN_WATCHED_STEPS
        seconds, measured = (time.monotonic() - began) / (self.steps - first), self._evidence.seconds_per_step
        async with asyncio.timeout(_SNAPSHOTS_TIMEOUT_S):
            await tracer.finish_watching()
        is_clocked = self._trial.steps_by_the_clock
        return min(1, measured / seconds) if is_clocked and measured else 1

    async def _searched_step(self) -> None:
        self._searched_steps += 1
        await self._run_step()

    async def _step(self) -> None:
        self.steps += 1
        await self._run_step()

    async def _run_step(self) -> None:
        step = self._observed.steps_done + self.all_steps - 1
        step_fails = self._trial.expect.step_fails
        try:
            async with asyncio.timeout(_SLOWDOWN * self._trial.timeout + self._subject.grace):
                await self._subject.run_steps(Stretch(step, step, "none", step_fails), Recorder())
        except EndedError as ended:
            if not (step_fails and failures.is_ordinary(ended.ending)):
                raise

    def _inspector_rates(self, before: Mapping[str, int], after: Mapping[str, int]) -> dict[str, float]:
        """The growth per step that only the inspector keeps alive.

        It is capped at what the measured steps can have added, since it is subtracted from their growth.
        """
        done, rates = self._observed.steps_done, {}
        for meter, held in before.items():
            rate = (after[meter] - held) / self.steps
            rates[meter] = rate if held >= _REGULAR_SHARE * rate * (done - 1) else held / done
        return {meter: rate for meter, rate in rates.items() if rate > 0}

    def _keep_snapshots(self, folder: Path) -> None:
        if self._trial.snapshots:
            with explaining_os_errors(
                f"Cannot write snapshots to {self._trial.snapshots}", "Make room.", UnavailableError
            ):
                shutil.copytree(folder, self._trial.snapshots, dirs_exist_ok=True)
