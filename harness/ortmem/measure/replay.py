"""Repeats a few steps in a new tab, to find what the first tab could not show.

That is the source line of a leak that killed the tab, or the model's nodes that ran on the CPU.
"""

import asyncio
from collections.abc import Callable, Sequence
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import replace

from ortmem.analysis.causes.tracing import TracePlan
from ortmem.analysis.findings.deaths import DEATHS
from ortmem.analysis.tab.cpu_nodes import CPU_NODES, growth_in_gpu_runs
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.analysis.verdict.judge import make_record
from ortmem.measure.explaining import Explainer, OnTracing
from ortmem.measure.subject import EndedError, Recorder, Stretch, Subject
from ortmem.schema.causes import TRACE
from ortmem.schema.record import Record
from ortmem.schema.trial import Trial
from ortmem.util.errors import InputError
from ortmem.util.text import Json

Opener = Callable[[Sequence[str]], AbstractAsyncContextManager[Subject]]
"""Opens the trial's target, with further signals for its probe."""

_FIRST_STEPS = 2
"""The untraced steps at the start, in which a page loads what it needs on first use."""


async def with_replays(record: Record, opener: Opener, on_step: OnTracing) -> Record:
    """Add a replay's details to a record. It stays unchanged if it needs no replay, or if the replay fails."""
    trial, observed = record.trial, record.observed
    if not trial.explains or trial.engine != "chromium" or record.result.expected or record.is_interrupted:
        return record
    details = []
    with suppress(EndedError, InputError, TimeoutError):
        if _lacks_its_trace(record):
            details += await _trace(record, opener, on_step)
        if growth_in_gpu_runs(trial, observed):
            details += await _cpu_nodes(trial, opener)
    if not details:
        return record
    return make_record(trial, observed.replace(details=[*observed.details, *details]), record.environment)


def _lacks_its_trace(record: Record) -> bool:
    trial, observed = record.trial, record.observed
    has_died = observed.ending is not None and record.result.verdict in (*DEATHS, "over-budget")
    return has_died and not observed.trace and bool(TracePlan.for_trial(trial, Evidence.for_trial(trial, observed)))


async def _trace(record: Record, opener: Opener, on_step: OnTracing) -> list[Json]:
    trial, observed = record.trial, record.observed
    evidence = replace(Evidence.for_trial(trial, observed), observed=observed.replace(steps_done=_FIRST_STEPS))
    async with opener(()) as subject:
        await _take_steps(subject, trial, _FIRST_STEPS)
        trace = await Explainer(subject, trial, evidence, on_step).run({})
    return [{"name": TRACE, **trace.model_dump(mode="json", exclude_defaults=True)}] if trace else []


async def _cpu_nodes(trial: Trial, opener: Opener) -> list[Json]:
    async with opener(["placements"]) as subject:
        with suppress(EndedError):  # the run may fail again, but ort has placed the nodes before it
            await _take_steps(subject, trial, 1)
        return await subject.gauges.details([CPU_NODES])


async def _take_steps(subject: Subject, trial: Trial, steps: int) -> None:
    async with asyncio.timeout((1 + steps) * (trial.timeout + subject.grace)):
        await subject.start(Recorder().mark)
        for step in range(steps):
            await subject.run_steps(Stretch(step, step, "none", trial.expect.step_fails), Recorder())
            await subject.read()
