"""Findings about an application's steps: what failed in them, and what was not waited for."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.analysis.verdict.assessments import first_idle_step
from ortmem.schema.app_trial import CONTROLS, Control, StepLog
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Observed
from ortmem.schema.trial import Trial

_MOST_EXCUSED = 3


def about_failures(trial: Trial, observed: Observed) -> Iterator[Finding]:
    log = observed.step_log or StepLog()
    idle_from = None if trial.steps_by_the_clock else first_idle_step(log, trial.warmup)
    if not log.failures:
        if idle_from is not None and not observed.ending:
            words = "From step {step} on, none of the page's code ran and nothing in it changed. "
            yield finding("idle-steps", words + "Use an action that does its work each time.", step=idle_from)
        return
    first, failed = log.failures[0], sum(run.last - run.first + 1 for run in log.runs if run.failed)
    yield finding(
        "steps-failed",
        "[{at_load:if}Before the first step, ][In step {step}, ][{load}][the page did not catch {thrown}]"
        "[, in {source} ({script})].[ Something failed in {failed:count} of {steps:step}.]"
        "[{never_ran:if} None of the page's code ran in any step.]"
        "[ The trial's record has {others:other failure}.]",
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
    if log.base_path:
        words = (
            "The folder has that file without {path}, so the page seems to be built for that base path. A folder is "
            "served at /: build it for that, or serve it under {path} yourself and give its URL."
        )
        yield finding("base-path", words, path=log.base_path)
    else:
        words = (
            "[{fails_alone:if}The page fails without ortmem's probe too. ]"
            "[{is_rare:if}It did not fail again in two more runs, of which one was without ortmem's probe. ]"
            "Steps that fail cannot show that nothing leaks. Mend that; or if it is harmless, --ignore-error it."
        )
        outcome = observed.control and observed.control.outcome
        yield finding("excuse-it", words, fails_alone=outcome == "page-fault", is_rare=outcome == "not-repeated")


def probe_fault(control: Control) -> Finding:
    words = (
        "The fault is ortmem's, and not the page's: it failed twice with ortmem's probe, and [{at_load:if}loaded]"
        "[took {steps:step}] without it. Please report that as a bug in ortmem, with the failure below, this results "
        "folder, the command, and the page or its packages with their versions."
    )
    return finding("probe-fault", words, steps=control.step + 1 or None, at_load=control.step < 0)


def about_what_did_not_count(case: Case) -> Iterator[Finding]:
    log = case.observed.step_log or StepLog()
    for work in log.pending:
        when = {"step": work.step if work.step >= 0 else None, "at_load": work.step < 0}
        if work.kinds:
            words = (
                "Work that [{at_load:if}the page began as it loaded][step {step} began] was still going after "
                "{seconds:time} ({kinds:list}), and was not waited for again. If it is only slow, add --wait-for or "
                "raise --timeout."
            )
            yield finding("endless-work", words, kinds=work.kinds, seconds=work.seconds, **when)
        else:
            words = "Step {step} left a timer of {seconds:time} pending, which is too far off to wait for. "
            words += "If it does part of the work, add --wait-for."
            yield finding("far-off-timer", words, seconds=work.seconds, **when)
    if ignored := [each.description for each in log.incidents if each.excuse == "ignored"]:
        yield finding("ignored-errors", "Ignored as asked: {errors:quotes}.", errors=ignored[:_MOST_EXCUSED])
    if unneeded := list(dict.fromkeys(each.description for each in log.incidents if each.excuse == "model-ran")):
        words = "Not counted as a failure, since a model ran afterwards: {loads:list}."
        yield finding("unneeded-loads", words, loads=unneeded[:_MOST_EXCUSED])


def about_the_controls(case: Case) -> Iterator[Finding]:
    if controls := case.observed.facts.get(CONTROLS, "").splitlines():
        yield finding(
            "controls", "No step was given. To repeat one, add any of these:{controls:lines}", controls=controls
        )
