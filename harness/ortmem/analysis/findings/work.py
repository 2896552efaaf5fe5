"""Findings about what an application's steps did, and about those that did less than they should."""

from collections.abc import Iterator

from ortmem.analysis.findings.case import Case
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Result
from ortmem.util.units import counted, format_count

MODEL_RUNS = "model-runs"


def verdict_with_its_work(result: Result) -> str:
    """The verdict for a headline. A clean one also says how many steps were taken and which models they ran."""
    told = [each.figures for each in result.finding_data if each.code == MODEL_RUNS and result.verdict == "clean"]
    return f"clean. No leak in {counted(result.steps, 'step')}, {told[0]['ran']}" if told else result.verdict


def about_model_runs(case: Case) -> Iterator[Finding]:
    if case.verdict == "error" or not case.observed.step_log or not case.counted_steps:
        return
    if ran := case.work.in_words():
        sentence = f"ortmem measured {counted(case.counted_steps, 'step')}, {ran}."
        yield finding(MODEL_RUNS, sentence, steps=case.counted_steps, ran=ran)
    elif case.work.log.counts_models is False:
        words = (
            "ortmem did not find ort-web's InferenceSession in this build, so it cannot tell whether the steps' runs "
            "failed or were skipped. Please report that as a bug in ortmem, with your bundler and its version."
        )
        yield finding("model-runs-uncounted", words)


def about_missing_work(case: Case) -> Iterator[Finding]:
    work, steps = case.work, case.steps
    if work.ignored:
        yield _ignored_steps(case)
    idle = work.count(lambda run: run.is_idle and not run.was_ignored)
    if work.shortfall == "idle" and idle:
        sentence = (
            f"In {format_count(idle)} of {counted(steps, 'step')}, none of the page's code ran and the page did "
            "not change. Use an action that does its work each time. If the page needs a pause, add --wait-for with "
            "an element that shows that the page is ready."
        )
        yield finding("idle-steps", sentence, idle=idle, steps=steps)
    if work.shortfall == "no-model":
        yield _no_model_runs(case)


def _ignored_steps(case: Case) -> Finding:
    ignored = case.work.ignored
    sentence = (
        f"The page seems to have ignored {format_count(ignored)} of {counted(case.steps, 'step')}: each came soon "
        "after other work, and started no work of its own. Ignored steps are not counted."
    )
    if case.leaks:
        sentence += " The leak sizes are averages over all steps, so a step that does its work leaks more."
    if any(each.kinds and each.step >= 0 for each in case.work.log.pending):
        sentence += " Raise --timeout, so that each step waits for its work."
    else:
        sentence += " Add --wait-for with an element that shows that the page is ready again, or wait in an action."
    return finding("ignored-steps", sentence, ignored=ignored, steps=case.steps)


def _no_model_runs(case: Case) -> Finding:
    without, last = case.work.count(lambda run: not run.has_run_a_model), case.work.last_model_step
    sentence = (
        f"No model ran in {format_count(without)} of {counted(case.steps, 'step')}, although one did in step {last}. "
        "So a leak in the model's runs would go unseen. "
    )
    if case.work.is_watched:
        sentence += "Give the page input for as long as it is watched, or a step that starts its work."
    else:
        sentence += (
            "If the page caches its results, vary the input: put {step} into the text of --fill, or choose another "
            "file in an action. If the page ignores a step that comes too soon, add --wait-for with an element that "
            "shows that the page is ready."
        )
    return finding("no-model-runs", sentence, without=without, steps=case.steps, last=last)
