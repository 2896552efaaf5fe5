"""Findings about an application's steps: what failed in them, and what was not waited for."""

from collections.abc import Iterator

from ortmem.analysis.assessments import first_idle_step
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Observed
from ortmem.schema.steps import StepLog
from ortmem.schema.trial import Trial

_MOST_EXCUSED = 3


def about_failures(trial: Trial, observed: Observed) -> Iterator[Finding]:
    """The first cause, if the steps did not do their work."""
    log = observed.step_log or StepLog()
    idle_from = None if trial.steps_by_the_clock else first_idle_step(log, trial.warmup)
    if not log.failures:
        yield from () if idle_from is None or observed.ending else [finding("idle-steps", step=idle_from)]
        return
    first, failed = log.failures[0], sum(run.last - run.first + 1 for run in log.runs if run.failed)
    yield finding(
        "steps-failed",
        None,
        first.source,
        step=first.step if first.step >= 0 else None,
        at_load=first.step < 0,
        thrown=first.description if first.kind == "exception" else None,
        load=first.description if first.kind == "load" else None,
        script=observed.sources.get(first.source or ""),
        failed=failed or None,
        steps=log.runs[-1].last + 1 if failed else None,
        others=len(log.failures) - 1 or None,
        never_ran=idle_from == 0,
    )
    yield finding("base-path", path=log.base_path) if log.base_path else finding("excuse-it")


def about_what_did_not_count(observed: Observed) -> Iterator[Finding]:
    """Work that was left pending, and errors that were excused."""
    log = observed.step_log or StepLog()
    for work in log.pending:
        when = {"step": work.step if work.step >= 0 else None, "at_load": work.step < 0}
        code = "endless-work" if work.kinds else "far-off-timer"
        yield finding(code, kinds=work.kinds or None, seconds=work.seconds, **when)
    if ignored := [each.description for each in log.incidents if each.excuse == "ignored"]:
        yield finding("ignored-errors", errors=ignored[:_MOST_EXCUSED])
