"""What leaks, how much, and which version to take, in the few lines that come before all else."""

from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ortmem.analysis.compare import changes
from ortmem.inputs import scenario
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.meters import METERS, format_value, largest_first
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles
from ortmem.schema.trial import Trial
from ortmem.util.units import format_roughly, format_time

_FAR_OFF = 1_000_000


class Answer(NamedTuple):
    headline: str
    details: list[str]


def answers(records: Sequence[Record], *, compare: bool) -> Iterator[Answer]:
    """One for each series that leaks, about its newest version that does."""
    names = Titles(records)
    for row in changes.series(records):
        leaking = [record for record in row if record.result.verdict == "leak"]
        if not leaking:
            continue
        record = leaking[-1]
        result, meter = record.result, METERS[largest_first(record.result.leaks)[0]]
        rates, period = (result.leaks_per_minute, "minute") if result.leaks_per_minute else (result.leaks, "step")
        amount = f"{format_value(meter.name, rates[meter.name])} {'' if meter.counts else 'of '}{meter.title}"
        headline = f"{names.title(record)} leaks {amount} a {period}"
        later = row[row.index(record) + 1 :] if compare else []
        fixed = next((each for each in later if each.result.verdict == "clean"), None)
        if fixed and any(change.kind == "fix" for change in changes.between(record, fixed)):
            headline += f". {fixed.build.label} does not: upgrade to it"
        details = [] if result.leaks_per_minute else [what_a_step_is(record.trial)]
        if result.seconds_left:
            details.append(f"It would reach a limit in about {format_time(result.seconds_left)}.")
        elif (left := result.steps_left or 0) >= _FAR_OFF:
            details.append(f"The leak is small: it would take about {format_roughly(left)} steps to reach a limit.")
        yield Answer(headline, details)


def what_a_step_is(trial: Trial) -> str:
    if isinstance(trial, AppTrial):
        return f"A step is {trial.step_in_words}."
    if isinstance(trial, ModelTrial) and trial.scenario == "clicks":
        return "A step is a round of clicks that ends with no session."
    known = _built_in_steps().get(trial.scenario)
    is_known = known and isinstance(trial, ModelTrial) and trial.workload.files[trial.workload.entry].sha256 == known[0]
    return f"A step {known[1]}." if known and is_known else "A step is one call of the workload's `step`."


@cache
def _built_in_steps() -> dict[str, tuple[str, str]]:
    """By scenario, the hash of its workload and what a step does. A user's scenario may have the same name."""
    loaded = [scenario.load(name) for name in scenario.built_in()]
    return {each.name: (each.workload.files[each.workload.entry].sha256, each.file.a_step) for each in loaded}
