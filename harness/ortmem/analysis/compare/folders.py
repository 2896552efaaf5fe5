"""Holds the trials of a change against those of its base."""

import json
from collections.abc import Iterator, Sequence

from ortmem.analysis import frames
from ortmem.analysis.compare import leaks, peaks, symptoms
from ortmem.analysis.compare.comparison import SEVERITY_STEPS, Comparison, Curves, Difference, Gap, Levels, Pair
from ortmem.schema.meters import METERS, largest_first
from ortmem.schema.record import ModelRuns, Record
from ortmem.schema.titles import Titles
from ortmem.util.groups import grouped
from ortmem.util.units import MAX_SIZE

_MOST_POINTS = 64
"""Points of a curve that are stored for each pair, which keeps the summary of a large comparison small."""
_SAME_WORK = 0.9
"""A decoder's runs vary with its input, so their average differs a little between runs of different lengths."""
_NOW_AND_THEN = 0.1
"""A model with fewer runs a step than this is not counted as part of a step's work."""
_FATAL = float(MAX_SIZE)
"""The severity of a head that dies, which is worse than any size."""
_FAILING = _FATAL / 2
"""The severity of a head that passes a budget, which its user has said must not happen."""
_SHORTFALLS = ("ignored-steps", "idle-steps", "no-model-runs")


def compare(base: Sequence[Record], head: Sequence[Record], base_name: str, gaps: Sequence[Gap] = ()) -> Comparison:
    found: list[Difference] = []
    levels: list[Levels] = []
    curves: list[Curves] = []
    missed, compared = list(gaps), 0
    names, base_names = Titles(head), Titles(base)
    pairs = paired(base, head)
    for before, after in pairs:
        pair = Pair(before, after, base_names.title(before), names.title(after))
        found += _endings(pair)
        if symptoms.ran_through(before) and symptoms.ran_through(after):
            differences = [*leaks.differences(pair), *peaks.differences(pair)]
            if shortfall := _less_work(pair):  # less work takes less memory, so only what is worse says anything
                has_improved = any(each.kind in ("fix", "level") for each in leaks.differences(pair))
                differences = [each for each in differences if each.kind in ("regression", "verdict")]
                does_little = after.has_idle_steps or not after.result.model_runs
                missed.append(Gap(trial=after.id, text=shortfall, blocks=has_improved or does_little))
            for meter, text in _too_brief(pair):
                differences = [each for each in differences if (each.kind, each.meter) != ("fix", meter)]
                missed.append(Gap(trial=after.id, text=text, blocks=True))
            found += differences
            levels += peaks.levels(pair)
            curves += _curves(pair)
            compared += 1
        elif after.has_failed_steps and symptoms.ran_through(before):
            # Steps that fail take less memory, so only what is worse says anything.
            found += [each for each in leaks.differences(pair) if each.kind in ("regression", "verdict")]
        elif after.result.verdict == before.result.verdict and after.result.expected:
            compared += 1
        missed += _gaps(pair)
    for record in (each for each in head if all(each is not after for _, after in pairs)):
        text = (
            f"{names.title(record)} has no trial in the base that does the same. Its verdict is "
            f"{record.result.verdict}."
        )
        missed.append(Gap(trial=record.id, text=text, blocks=_is_unjudged(record)))
        if symptoms.is_usable(record) and not record.result.expected:
            alone = Pair(record, record, "nothing", names.title(record))
            text = f"It is only in the head, and is not clean. {record.result.findings[0]}"
            found.append(alone.difference("regression", text, severity=_severity_alone(record)))
    for record in (each for each in base if all(each is not before for before, _ in pairs)):
        missed.append(Gap(text=f"{base_names.title(record)} is only in the base."))
    return Comparison(
        compared_with=base_name,
        pairs=compared,
        changes=sorted((each for each in found if each.kind != "verdict"), key=lambda each: -each.severity),
        known_leaks=[each for each in found if each.kind == "verdict"],
        levels=levels,
        curves=curves,
        not_compared=missed,
    )


def paired(base: Sequence[Record], head: Sequence[Record]) -> list[tuple[Record, Record]]:
    """Pairs trials that have the same purpose, the most alike first, and each once. In the order of the head."""

    def purpose(record: Record) -> str:
        return json.dumps(record.trial.purpose, sort_keys=True)

    def differs(places: tuple[int, int]) -> list[bool]:
        before, after = base[places[0]].trial, head[places[1]].trial
        return [one != other for one, other in zip(before.pairing_keys, after.pairing_keys, strict=True)]

    purposes = [purpose(record) for record in base]
    possible = [(i, j) for j, record in enumerate(head) for i, each in enumerate(purposes) if each == purpose(record)]
    partners: dict[int, int] = {}
    for i, j in sorted(possible, key=lambda places: (sum(differs(places)), differs(places))):
        if j not in partners and i not in partners.values():
            partners[j] = i
    return [(base[partners[j]], head[j]) for j in sorted(partners)]


def _less_work(pair: Pair) -> str | None:
    """A sentence, if the head's steps ran fewer models than the base's or ran them less often, whatever their names."""
    before, after = pair.base.result.model_runs, pair.head.result.model_runs
    less = f"{pair.head_title}: its steps do less work than the base's, so nothing counts as fixed or smaller."
    if pair.head.has_idle_steps and not pair.base.has_idle_steps:
        return " ".join([less, *pair.head.result.sentences_of(*_SHORTFALLS)[:1]])
    if before is None or after is None:
        return None
    then, now = (_successful_runs(runs) for runs in (before, after))
    if len(now) >= len(then) and sum(now.values()) >= _SAME_WORK * sum(then.values()):
        return None
    said = [", ".join(f"{model} {runs:g}" for model, runs in each.items()) or "none" for each in (then, now)]
    return f"{less} Runs of a model in a step of the base: {said[0]}. In the head: {said[1]}."


def _too_brief(pair: Pair) -> Iterator[tuple[str, str]]:
    """Each leak of the base that the head took too few steps to show, as its meter and a sentence."""
    steps = pair.head.result.steps
    for meter in (each for each in pair.base.result.leaks if each not in pair.head.result.leaks):
        if steps < (needed := symptoms.steps_to_show(pair.base, meter)):
            text = (
                f"{pair.head_title}: the base's leak of {METERS[meter].title} took {needed:,} steps to show, and the "
                f"head has {steps:,}. Measure the head with --steps {pair.base.result.steps}."
            )
            yield meter, text


def _successful_runs(runs: Sequence[ModelRuns]) -> dict[str, float]:
    """Each model's successful runs per step, without the models that run only now and then."""
    by_model = grouped(runs, lambda each: each.model)
    sums = {model: sum(each.per_step - each.failed_per_step for each in some) for model, some in by_model.items()}
    return {model: runs for model, runs in sums.items() if runs >= _NOW_AND_THEN}


def _curves(pair: Pair) -> Iterator[Curves]:
    leaking = largest_first(pair.base.result.leaks | pair.head.result.leaks)
    for meter in [each for each in leaking if pair.base_has(each) and not METERS[each].is_derived][:1]:
        sides = []
        for record in (pair.base, pair.head):
            steps, gains = frames.gains(record.observed.samples, record.trial.warmup, meter)
            every = 1 + len(steps) // _MOST_POINTS
            sides.append({"steps": steps[::every], "gains": gains[::every]})
        yield Curves(title=pair.head_title, meter=meter, base=sides[0], head=sides[1])


def _endings(pair: Pair) -> Iterator[Difference]:
    before, after = pair.base.result, pair.head.result
    for finding in after.finding_data:
        if finding.code == "over-budget":
            yield pair.difference("regression", finding.sentence, finding.meter, severity=_FAILING)
    has_ended = not symptoms.ran_through(pair.head) and pair.head.is_lasting and not after.expected
    has_died = has_ended and not (pair.head.has_failed_steps and after.verdict in ("error", "leak", "over-budget"))
    if has_died and after.verdict != before.verdict and pair.base.is_lasting:
        text = f"The head ends as {after.verdict}, where the base's verdict is {before.verdict}. {after.findings[0]}"
        yield pair.difference("regression", text, severity=_FATAL)
    elif symptoms.ran_through(pair.head) and pair.base.observed.ending and symptoms.is_usable(pair.base):
        yield pair.difference("fix", f"The head takes all its steps, where the base ended as {before.verdict}.")
    if not pair.head.observed.ending and not symptoms.ran_through(pair.base) and after.leaks and not after.expected:
        text = f"The head leaks, and the base could not be checked for leaks. {after.findings[0]}"
        yield pair.difference("regression", text, severity=_severity_alone(pair.head))


def _severity_alone(record: Record) -> float:
    """The severity of a head that has nothing in the base to be measured against."""
    if record.result.verdict != "leak":
        return _FAILING if record.result.verdict == "over-budget" else _FATAL
    rates = (rate for meter, rate in record.result.leaks.items() if not METERS[meter].counts)
    return SEVERITY_STEPS * max(rates, default=0)


def _is_unjudged(record: Record) -> bool:
    return not record.is_lasting or record.has_failed_steps or record.result.verdict == "inconclusive"


def _gaps(pair: Pair) -> Iterator[Gap]:
    head = pair.head
    for side, record in (("base", pair.base), ("head", head)):
        result = record.result
        if record.has_failed_steps:
            causes = result.sentences_of("steps-failed", *_SHORTFALLS) or result.findings
            text = f"the steps of the {side} did not do their work. {causes[0]}"
        elif result.verdict == "inconclusive" and symptoms.ran_through(record):
            reasons = [each.sentence for each in result.finding_data if each.code != "established"]
            text = f"the {side} is inconclusive about leaks. {' '.join(reasons[:2])}"
        elif not (symptoms.ran_through(record) or result.expected):
            text = f"the {side} is {result.verdict}. {' '.join(result.findings[:2])}"
        else:
            continue
        yield Gap(trial=head.id, text=f"{pair.head_title}: {text}", blocks=side == "head" and _is_unjudged(record))
    if pair.browsers:
        text = (
            f"{pair.head_title}: the browsers differ ({' and '.join(pair.browsers)}), so the levels and peaks of "
            "JavaScript, DOM and process memory were not compared. Leaks were."
        )
        yield Gap(trial=head.id, text=text)
    if passed_over := [meter for meter in head.result.leaks if not pair.base_has(meter)]:
        yield Gap(
            trial=head.id, text=f"{pair.head_title}: it leaks {', '.join(passed_over)}, which the base cannot tell of."
        )
