"""Findings about an application's steps: what failed in them, and what was not waited for."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.analysis.findings.phrases import in_realm, indented_list
from ortmem.schema.app_trial import CONTROLS, Control, StepLog
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Observed
from ortmem.util.units import counted, format_count, format_time

_MOST_EXCUSED = 3
_NOT_WAITED_FOR = {
    "timer": "left a timer of {time} pending, which is too far off to wait for",
    "interval": "set an interval of {time}, which was not waited for",
    "sound": "started a sound with {time} to go, which is too long to wait for",
    "animation": "left an animation with {time} to go, which is too long to wait for",
    "WebSocket answer": "sent a WebSocket message that got no answer in {time}",
}


def about_failures(observed: Observed) -> Iterator[Finding]:
    log = observed.step_log or StepLog()
    if not log.failures:
        return
    yield _steps_failed(log, observed)
    if log.base_path:
        sentence = (
            f"The folder has that file without {log.base_path}, so the page seems to be built for that base path. "
            f"Serve it there: add --base {log.base_path}"
        )
        yield finding("base-path", sentence, path=log.base_path)
    else:
        yield _excuse_it(observed.control)


def _steps_failed(log: StepLog, observed: Observed) -> Finding:
    first, others = log.failures[0], len(log.failures) - 1
    error = first.description.rstrip(".") if first.kind == "model" else first.description
    script = observed.sources.get(first.source or "")
    when = f"In step {first.step}" if first.step >= 0 else "Before the first step"
    what = f"the page did not catch {error}" if first.kind == "exception" else error
    sentence = f"{when}, {what}{in_realm(first.source, script)}."
    failed, steps = sum(run.last - run.first + 1 for run in log.runs if run.failed), None
    if failed:
        steps = log.runs[-1].last + 1
        sentence += f" Something failed in {format_count(failed)} of {counted(steps, 'step')}, warm-up included."
    never_ran = bool(log.runs) and all(run.is_idle for run in log.runs)
    if never_ran:
        sentence += " None of the page's code ran in any step."
    if others:
        sentence += f" The trial's record has {counted(others, 'other failure')}."
    return finding(
        "steps-failed",
        sentence,
        None,
        first.source,
        step=first.step if first.step >= 0 else None,
        script=script,
        failed=failed or None,
        steps=steps,
        others=others or None,
        never_ran=never_ran,
        **{"thrown" if first.kind == "exception" else first.kind: error},
    )


def _excuse_it(control: Control | None) -> Finding:
    outcome = control and control.outcome
    sentence = "Steps that fail cannot show that nothing leaks. "
    sentence += "Fix the error, or if it is harmless, ignore it with --ignore-error."
    if outcome == "page-fault":
        sentence = f"The page fails without ortmem's probe too. {sentence}"
    elif outcome == "not-repeated":
        sentence = f"The page did not fail in two more runs, one of them without ortmem's probe. {sentence}"
    elif outcome == "by-chance":
        sentence = (
            "The page failed in another step of a second run, and did not fail in one run without "
            f"ortmem's probe. {sentence}"
        )
    is_rare = outcome in ("not-repeated", "by-chance")
    return finding("excuse-it", sentence, fails_alone=outcome == "page-fault", is_rare=is_rare)


def probe_fault(control: Control) -> Finding:
    steps = control.step + 1
    succeeded = f"took {counted(steps, 'step')}" if steps else "loaded"
    sentence = (
        f"The fault is ortmem's, and not the page's: the page failed twice with ortmem's probe, and {succeeded} "
        "without the probe. Please report that as a bug in ortmem, with the failure below, this results "
        "folder, the command, and the page or its packages with their versions."
    )
    return finding("probe-fault", sentence, steps=steps or None)


def about_what_did_not_count(case: Case) -> Iterator[Finding]:
    log = case.observed.step_log or StepLog()
    yield from _not_waited_for(log)
    yield from _excused_failures(log)


def _not_waited_for(log: StepLog) -> Iterator[Finding]:
    for work in log.pending:
        step, time = work.step if work.step >= 0 else None, format_time(work.seconds)
        if work.kinds:
            began = "the page began as it loaded" if step is None else f"step {step} began"
            sentence = (
                f"Work that {began} was still going after {time} ({', '.join(work.kinds)}), so ortmem treated it "
                "as background work and stopped waiting for it. If the work is only slow, raise --timeout."
            )
            yield finding("endless-work", sentence, kinds=work.kinds, seconds=work.seconds, step=step)
        else:
            who = "While loading, the page" if step is None else f"Step {step}"
            sentence = f"{who} {_NOT_WAITED_FOR[work.deferred].format(time=time)}. "
            sentence += "If part of the work comes after that, add --wait-for or raise --timeout."
            yield finding("far-off-timer", sentence, seconds=work.seconds, kind=work.deferred, step=step)


def _excused_failures(log: StepLog) -> Iterator[Finding]:
    for failure in (each for each in log.incidents if each.excuse == "other-steps-ran"):
        steps = failure.count if failure.step >= 0 else None
        when = "before the steps" if steps is None else f"in {counted(steps, 'step')}"
        sentence = f"This error was not counted as a failure, since it came {when} and other steps ran a model: "
        sentence += failure.description
        yield finding("rare-model-failure", sentence, error=failure.description, steps=steps)
    if ignored := [each.description for each in log.incidents if each.excuse == "ignored"][:_MOST_EXCUSED]:
        quoted = ", ".join(f'"{error}"' for error in ignored)
        yield finding("ignored-errors", f"Ignored as asked: {quoted}.", errors=ignored)
    unneeded = list(dict.fromkeys(each.description for each in log.incidents if each.excuse == "model-ran"))
    if loads := unneeded[:_MOST_EXCUSED]:
        sentence = f"Not counted as a failure, since a model ran afterwards: {', '.join(loads)}."
        yield finding("unneeded-loads", sentence, loads=loads)


def about_the_controls(case: Case) -> Iterator[Finding]:
    if controls := case.observed.facts.get(CONTROLS, "").splitlines():
        sentence = (
            f"No step was given. To repeat an action on the page, add one of these flags:{indented_list(controls)}"
        )
        yield finding("controls", sentence, controls=controls)
