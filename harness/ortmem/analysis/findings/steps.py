"""Findings about an application's steps: what failed in them, and what was not waited for."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.schema.app_trial import CONTROLS, Control, StepLog
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Observed

_MOST_EXCUSED = 3
_NOT_WAITED_FOR = {
    "timer": "left a timer of {seconds:time} pending, which is too far off to wait for",
    "interval": "set an interval of {seconds:time}, which was not waited for",
    "sound": "started a sound with {seconds:time} to go, which is too long to wait for",
    "animation": "left an animation with {seconds:time} to go, which is too long to wait for",
    "WebSocket answer": "sent a WebSocket message that got no answer in {seconds:time}",
}


def about_failures(observed: Observed) -> Iterator[Finding]:
    log = observed.step_log or StepLog()
    if not log.failures:
        return
    first, failed = log.failures[0], sum(run.last - run.first + 1 for run in log.runs if run.failed)
    yield finding(
        "steps-failed",
        "[{at_load:if}Before the first step, ][In step {step}, ][{load}][{model}][the page did not catch {thrown}]"
        "[, in {source} ({script})].[ Something failed in {failed:count} of {steps:step}.]"
        "[{never_ran:if} None of the page's code ran in any step.]"
        "[ The trial's record has {others:other failure}.]",
        None,
        first.source,
        step=first.step if first.step >= 0 else None,
        at_load=first.step < 0,
        thrown=first.description if first.kind == "exception" else None,
        load=first.description if first.kind == "load" else None,
        model=first.description.rstrip(".") if first.kind == "model" else None,
        script=observed.sources.get(first.source or ""),
        failed=failed or None,
        steps=log.runs[-1].last + 1 if failed else None,
        others=len(log.failures) - 1 or None,
        never_ran=bool(log.runs) and all(run.is_idle for run in log.runs),
    )
    if log.base_path:
        words = (
            "The folder has that file without {path}, so the page seems to be built for that base path. "
            "Serve it there: add --base {path}"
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
                "{seconds:time} ({kinds:list}), so it was taken for background and not waited for again. If it is only "
                "slow, a larger --timeout waits for it."
            )
            yield finding("endless-work", words, kinds=work.kinds, seconds=work.seconds, **when)
        else:
            words = f"Step {{step}} {_NOT_WAITED_FOR[work.deferred]}. "
            words += "If part of the work comes after that, add --wait-for or raise --timeout."
            yield finding("far-off-timer", words, seconds=work.seconds, kind=work.deferred, **when)
    for failure in (each for each in log.incidents if each.excuse == "other-steps-ran"):
        words = (
            "Not counted as a failure, since it came [in {steps:step}][{at_load:if}before the steps] and others ran "
        )
        words += "a model: {error}"
        when = {"steps": failure.count if failure.step >= 0 else None, "at_load": failure.step < 0}
        yield finding("rare-model-failure", words, error=failure.description, **when)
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
