"""Findings about what an application's steps did, and about those that did less than they should."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Result
from ortmem.util.units import counted

MODEL_RUNS = "model-runs"


def verdict_with_its_work(result: Result) -> str:
    """For a headline. A `clean` says what it is about."""
    told = [each.figures for each in result.finding_data if each.code == MODEL_RUNS and result.verdict == "clean"]
    return f"clean. No leak in {counted(result.steps, 'step')}, {told[0]['ran']}" if told else result.verdict


def about_model_runs(case: Case) -> Iterator[Finding]:
    if case.verdict == "error" or not case.observed.step_log or not case.counted_steps:
        return
    if ran := case.work.in_words():
        yield finding(MODEL_RUNS, "ortmem measured {steps:step}, {ran}.", steps=case.counted_steps, ran=ran)
    elif case.work.log.counts_models is False:
        words = (
            "ortmem did not find ort-web's InferenceSession in this build, so it cannot tell whether the steps' runs "
            "failed or were skipped. Please report that as a bug in ortmem, with your bundler and its version."
        )
        yield finding("model-runs-uncounted", words)


def about_missing_work(case: Case) -> Iterator[Finding]:
    work, steps = case.work, case.steps
    idle = work.count(lambda run: run.is_idle and not run.was_ignored)
    if work.ignored:
        words = (
            "The page seems to have ignored {ignored:count} of {steps:step}: they came too soon after other work, and "
            "showed none of their own. They are not counted."
            "[{leaks:if} A step that it takes leaks more than these sizes, which are averages over all.] "
            "[{has_background:if}Raise --timeout, so that each step waits for its work.]"
            "[{is_throttled:if}Add --wait-for with what shows that it is ready again, or wait in an action.]"
        )
        has_background = any(each.kinds and each.step >= 0 for each in work.log.pending)
        why = {"has_background": has_background, "is_throttled": not has_background}
        yield finding("ignored-steps", words, ignored=work.ignored, steps=steps, leaks=bool(case.leaks), **why)
    if work.shortfall == "idle" and idle:
        words = (
            "In {idle:count} of {steps:step}, none of the page's code ran and nothing in it changed. Use an action "
            "that does its work each time. If the page needs a pause, add --wait-for with what shows that it is ready."
        )
        yield finding("idle-steps", words, idle=idle, steps=steps)
    if work.shortfall == "no-model":
        words = (
            "No model ran in {without:count} of {steps:step}, although one did in step {last}. So a leak in its runs "
            "would go unseen. [{is_watched:if}Give the page input for as long as it is watched, or a step that starts "
            "its work.][{is_stepped:if}If the page caches its results, vary the input: put {placeholder} into the text "
            "of --fill, or choose another file in an action. If it ignores a step that comes too soon, add --wait-for "
            "with what shows that it is ready.]"
        )
        without, kind = (
            work.count(lambda run: not run.has_run_a_model),
            "is_watched" if work.is_watched else "is_stepped",
        )
        figures = {"without": without, "steps": steps, "last": work.last_model_step, "placeholder": "{step}"}
        yield finding("no-model-runs", words, **figures, **{kind: True})
