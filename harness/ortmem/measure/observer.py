"""Steps and samples a subject. Warm-up, the number of steps and when to collect garbage are decided here."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Mapping
from typing import Any

from ortmem.analysis import frames
from ortmem.analysis.growth.curve import LEAST_GAINS
from ortmem.analysis.growth.trends import Trend, trends
from ortmem.analysis.steps import schedule
from ortmem.analysis.steps.protocol import Protocol
from ortmem.analysis.verdict import failures
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.analysis.verdict.judge import make_record
from ortmem.analysis.verdict.rules import Rules
from ortmem.measure.checkpoints import Checkpoints
from ortmem.measure.collectors import Collecting
from ortmem.measure.early_answer import EarlyAnswer, OnEarlyAnswer
from ortmem.measure.explaining import Explainer
from ortmem.measure.processes import wait_until_quiet
from ortmem.measure.subject import EndedError, Notes, Recorder, Sampling, Stretch, Subject
from ortmem.schema.causes import TRACE
from ortmem.schema.meter import IDLE_CPU, WASM_LIVE
from ortmem.schema.meters import COLLECTED_METERS, PROCESS_METERS
from ortmem.schema.record import (
    BEFORE_STEPS,
    FAILURE,
    IDLE,
    PROCESS,
    STEP,
    TEARDOWN,
    Ending,
    Observed,
    Reading,
    Record,
    Sample,
)
from ortmem.schema.titles import title
from ortmem.schema.trial import Trial
from ortmem.util.log import get_logger
from ortmem.util.text import Json
from ortmem.util.units import counted

OnStep = Callable[[int, int, bool], None]
"""Is called with the number of steps that are done, the number that are planned, and whether they are traced steps."""

_LAST_SAMPLE_TIMEOUT_S = 15
_log = get_logger(__name__)
_CHECKPOINT_TIMEOUT_S = 600
"""A memory dump and the snapshots of large heaps get this long, and do not count towards the step's timeout."""


class Observer(Recorder):
    def __init__(
        self,
        subject: Subject,
        trial: Trial,
        max_memory: int,
        on_step: OnStep | None = None,
        on_early_answer: OnEarlyAnswer | None = None,
    ) -> None:
        self._subject, self._gauges, self._trial, self._on_step = subject, subject.gauges, trial, on_step
        self._collecting = Collecting(trial)
        self._trends: tuple[int, dict[str, Trend]] | None = None
        rules = Rules.for_trial(trial, {})
        self._schedule, self._checkpoints = schedule.Schedule(rules), Checkpoints(self._gauges, rules)
        self._protocol = Protocol(rules, trial.seconds_allowed, max_memory)
        self._samples_every_step = not self._collecting.spoils_samples
        self._early = EarlyAnswer(subject, trial, on_early_answer if self._samples_every_step else None)
        self._samples: list[Sample] = []
        self._step, self._done, self._total = BEFORE_STEPS, 0, 0
        self._collects_at_marks = True
        self._expected_error: str | None = None
        self._details: list[dict[str, Any]] | None = None
        self._notes: Notes | None = None
        """The subject's notes from before tracing. None until tracing has begun."""
        self._deadline: asyncio.Timeout | None = None
        self._began = self._stretch_began = time.monotonic()

    async def run(self, environment: Mapping[str, Any]) -> Record:
        """Step and sample to the end.

        A cancellation gives an `interrupted` record, and the caller has to re-raise it.
        """
        ending = None
        try:
            await self._with_timeout(self._start(), "Set-up")
            await self._take_steps()
            await self._with_timeout(self._read_details(), "Reading the heaps")
            if await self._explain():
                await self._with_timeout(self._finish(), "Teardown")
                await self._idle()
        except EndedError as ended:
            ending = ended.ending
            await self._sample_the_end(responsive=ending.cause == "thrown")
        except asyncio.CancelledError:
            ending = Ending(cause="interrupted", text=f"Interrupted after {counted(self._done, 'step')}.")
        notes = self._notes or await self._subject.notes()
        why = ending.text if ending else self._protocol.cut_short or "all its steps were taken"
        _log.debug("%s ended after %s: %s", title(self._trial), counted(self._done, "step"), why)
        observed = self._observed(notes, ending)
        record = make_record(self._trial, observed, {**environment, **notes.environment}, self._known_trends())
        self._early.withdraw_if_wrong(record)
        return record

    def _known_trends(self) -> dict[str, Trend]:
        """Classifying is slow, so the result is cached for the protocol, the tracer and the verdict."""
        ends = sum(sample.phase == STEP for sample in self._samples)
        if not self._trends or self._trends[0] != ends:
            self._trends = ends, trends(self._samples, Rules.for_trial(self._trial, {}), self._checkpoints.heaps)
        return self._trends[1]

    def _digest(self, observed: Observed) -> Evidence:
        return Evidence.for_trial(self._trial, observed, self._known_trends())

    def _observed(self, notes: Notes, ending: Ending | None = None) -> Observed:
        steps: Json = {"steps_done": self._done, "cut_short": self._protocol.cut_short, "ending": ending}
        steps["is_ended_by_the_clock"] = self._protocol.is_ended_by_the_clock
        steps |= {"heaps": self._checkpoints.heaps, "details": self._details or []}
        return Observed(samples=self._samples, expected_error=self._expected_error, **steps, **vars(notes))

    async def mark(self, phase: str) -> None:
        self._add(self._step, phase, await self._subject.read(collect=self._collects_at_marks), time.monotonic())

    def keep(self, step: int, phase: str, reading: Reading, seconds: float) -> None:
        self._add(step, phase, reading, self._stretch_began + seconds)

    def reach(self, step: int) -> None:
        self._step = step
        if step > self._done:
            self._count_done(step)
            self._extend_deadline(self._step_timeout)

    def keep_alive(self) -> None:
        self._extend_deadline(self._step_timeout)

    def _extend_deadline(self, seconds: float) -> None:
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(asyncio.get_running_loop().time() + max(seconds, self._step_timeout))

    async def _start(self) -> None:
        await self._subject.start(self.mark)
        await self._collecting.reach(self._gauges, 0)

    async def _take_steps(self) -> None:
        trial, began = self._trial, time.monotonic()
        if not (trial.steps or self._samples_every_step):
            self._protocol.fix(schedule.FIRST_LOOK)  # only two samples are taken, so more steps would show nothing more
        self._total = trial.warmup + self._protocol.steps
        while self._done < self._total:
            await self._with_timeout(self._run_stretch())
            if self._early.is_due(self._samples) and self._done + 1 < self._total:
                await self._answer_early()
            so_far = self._observed(Notes(step_log=self._subject.step_log))
            rules = Rules.for_trial(trial, self._gauges.facts)
            self._protocol.update(so_far, rules, time.monotonic() - began, self._digest)
            self._total = max(trial.warmup + self._protocol.steps, self._done + (self._step < self._done - 1))

    async def _answer_early(self) -> None:
        """The steps that the early answer traces count towards the trial's steps, but are not sampled."""
        notes = Notes(dict(self._gauges.facts), dict(self._gauges.sources), step_log=self._subject.step_log)
        self._done += await self._early.give(
            self._observed(notes), self._checkpoints.cleared(self._step), self._count_traced
        )

    async def _explain(self) -> bool:
        """Trace a leak, if there is one. Returns whether the teardown is still to come."""
        if not (self._trial.explains or self._trial.snapshots) or self._details is None:
            return True
        notes = await self._subject.notes()
        explainer = Explainer(self._subject, self._trial, self._digest(self._observed(notes)), self._count_traced)
        if trace := await explainer.run(self._checkpoints.cleared(self._step)):
            self._details.append({"name": TRACE, **trace.model_dump(mode="json", exclude_defaults=True)})
        if explainer.steps or explainer.is_subject_lost:
            self._notes = notes
            return self._subject.has_teardown and not explainer.is_subject_lost
        return True

    async def _finish(self) -> None:
        self._collects_at_marks = True
        await self._subject.finish(self.mark)
        ends = [frames.total(each).get(WASM_LIVE) for each in self._samples if each.phase in (STEP, TEARDOWN)]
        if self._details and ends[-2:-1] != ends[-1:] and self._samples[-1].phase == TEARDOWN:
            self._details += [
                each | {"name": "holders_after_teardown"} for each in await self._gauges.details(["holders"])
            ]

    async def _idle(self) -> None:
        pid = self._gauges.processes.main_pid
        if not (self._trial.idle and pid):
            return
        idled = await wait_until_quiet(pid, self._trial.idle)
        await self._with_timeout(self.mark(IDLE), "The sample after the idle phase")
        if idled and self._details is not None:
            self._details.append({"name": IDLE, "source": PROCESS, **idled})
            self._samples[-1].values[PROCESS][IDLE_CPU] = idled["cpu_ms"]

    async def _run_stretch(self) -> None:
        stretch, collection = self._plan_stretch()
        self._step, self._stretch_began = stretch.first, time.monotonic()
        self._subject.is_sampled_next = stretch.last == collection or self._schedule.samples_end(stretch.last)
        await self._run_steps(stretch)
        self._subject.is_sampled_next = True
        # Signal the collectors before the baseline sample, so that their own memory does not count as growth.
        await self._collecting.reach(self._gauges, self._step + 1)
        is_due = self._step == collection
        if self._is_sampled(self._step) and (is_due or self._schedule.samples_end(self._step)):
            await self._sample_step(collect=is_due or stretch.sampling == "wait" or not self._subject.runs_ahead)
        self._count_done(self._step + 1)
        seconds = time.monotonic() - self._stretch_began
        _log.debug("steps %d to %d of %d took %.3f s", stretch.first, self._step, self._total, seconds)

    def _plan_stretch(self) -> tuple[Stretch, int]:
        first, budgets, runs_ahead = self._done, self._trial.budgets, self._subject.runs_ahead
        # The table of phases shows the last step, and a budget has to hold at every phase.
        self._collects_at_marks = first == self._total - 1 or any(meter in budgets for meter in COLLECTED_METERS)
        must_wait = self._collects_at_marks or any(meter in budgets for meter in PROCESS_METERS if meter != IDLE_CPU)
        asked = first if self._subject.is_hurried else self._checkpoints.due if self._samples_every_step else None
        collection = self._schedule.next_collection(first, self._total, asked)
        samples_phases = self._schedule.samples_phases(first)
        # Stop before the last step of the warm-up, where collectors get a signal. The very last step is a stretch of
        # its own.
        stops = (collection, self._trial.warmup - 2, self._total - 2, self._total - 1)
        last = min(stop for stop in stops if stop >= first)
        sampling: Sampling = "none"
        if self._is_sampled(first) and (must_wait or (samples_phases and not runs_ahead)):
            last, sampling = first, "wait"
        elif not runs_ahead:
            last = first
        elif self._samples_every_step and not must_wait and self._schedule.samples_end(first):
            sampling = "grid" if samples_phases else "ends"
        return Stretch(first, last, sampling, self._trial.expect.step_fails), collection

    async def _sample_step(self, *, collect: bool) -> None:
        reading, moment = await self._subject.read(collect=collect), time.monotonic()
        if collect:
            self._schedule.add_collection(self._step, frames.total(reading), lowered=self._subject.was_lowered(reading))
        self._add(self._step, STEP, reading, moment)
        if not (collect and self._samples_every_step):
            return
        self._extend_deadline(_CHECKPOINT_TIMEOUT_S)
        is_last = self._step == self._total - 1
        if self._schedule.takes_dump(self._step, self._total):
            self._samples[-1] = self._samples[-1].joined(await self._gauges.read_allocators())
        if self._protocol.steps >= LEAST_GAINS:
            await self._checkpoints.take(self._samples, self._protocol.shortest_window, is_last=is_last)

    async def _run_steps(self, stretch: Stretch) -> None:
        try:
            await self._subject.run_steps(stretch, self)
        except EndedError as ended:
            if not (stretch.step_fails and failures.is_ordinary(ended.ending)):
                raise
            self._expected_error = self._expected_error or ended.ending.text
        else:
            if stretch.step_fails:
                raise EndedError(failures.DID_NOT_FAIL)

    def _is_sampled(self, step: int) -> bool:
        is_an_end = step in (self._trial.warmup - 1, self._total - 1)
        return is_an_end or (self._samples_every_step and schedule.is_sampled(step))

    async def _read_details(self) -> None:
        self._details = await self._collecting.finish(self._subject)

    def _add(self, step: int, phase: str, reading: Reading, moment: float) -> None:
        elapsed = max(round(moment - self._began, 4), self._samples[-1].time if self._samples else 0)
        fields: dict[str, Any] = dict(reading) | ({} if phase == STEP else {"memories": []})
        self._samples.append(Sample(step=step, phase=phase, time=elapsed, is_traced=bool(self._notes), **fields))

    def _count_done(self, done: int) -> None:
        self._done = done
        if self._on_step:
            self._on_step(done, self._total, False)

    def _count_traced(self, done: int, planned: int) -> None:
        if self._on_step:
            self._on_step(done, planned, True)

    @property
    def _step_timeout(self) -> float:
        return self._trial.timeout + self._subject.grace

    async def _with_timeout(self, work: Awaitable[None], what: str | None = None) -> None:
        try:
            async with asyncio.timeout(self._step_timeout) as self._deadline:
                await work
        except TimeoutError:
            # A subject that runs ahead reports only the steps that it samples, so the step's number may be approximate.
            is_exact = (
                self._is_sampled(self._step) and self._schedule.samples_end(self._step)
            ) or not self._subject.runs_ahead
            what = what or (f"Step {self._step}" if is_exact else f"Step {self._step}, or one soon after it,")
            text = f"{what} did not finish in {self._trial.timeout:g} s."
            raise EndedError.by("timeout", text) from None
        finally:
            self._deadline = None

    async def _sample_the_end(self, *, responsive: bool) -> None:
        try:
            async with asyncio.timeout(_LAST_SAMPLE_TIMEOUT_S):
                reading = await self._subject.read() if responsive else self._gauges.read_from_outside()
                if any(reading.values.values()):
                    self._add(self._step, FAILURE, reading, time.monotonic())
                if responsive and self._details is None:
                    await self._read_details()
        except (TimeoutError, EndedError):
            return
