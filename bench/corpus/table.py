"""The table and the score that `make corpus` prints."""

from collections.abc import Sequence
from typing import NamedTuple, Self

from bench.corpus.exam import Outcome
from ortmem.util.units import format_size

MAX_INCONCLUSIVE = 2

_COLUMNS = {
    "Package": 18,
    "Form": 7,
    "Truth": 5,
    "Verdict": 12,
    "Size a step (true)": 21,
    "Line": 5,
    "Answers": 7,
    "Runs (own)": 10,
    "Time (ortmem, bare)": 22,
}


class Score(NamedTuple):
    """Each counts rows."""

    broken: int
    false_clean: int
    false_leak: int
    inconclusive: int

    @classmethod
    def of(cls, outcomes: Sequence[Outcome]) -> Self:
        pairs = [(each.truth.verdict, each.verdict) for each in outcomes]
        return cls(
            broken=sum(each.is_broken for each in outcomes),
            false_clean=pairs.count(("leak", "clean")),
            false_leak=pairs.count(("clean", "leak")),
            inconclusive=sum(each.verdict == "inconclusive" for each in outcomes),
        )

    @property
    def passes(self) -> bool:
        return not (self.broken or self.false_clean or self.false_leak) and self.inconclusive <= MAX_INCONCLUSIVE


def heading() -> str:
    return "\n".join([_line(list(_COLUMNS)), _line(["-" * width for width in _COLUMNS.values()])])


def row(outcome: Outcome) -> str:
    truth, says_leak = outcome.truth, outcome.verdict == "leak"
    found, true = (format_size(size) if size else "-" for size in (outcome.bytes_per_step, truth.bytes_per_step))
    size = f"{found} ({true})" if says_leak or truth.verdict == "leak" else ""
    line = outcome.line if truth.verdict == "leak" else ""
    own, bare = outcome.seconds, outcome.bare_seconds
    time = f"{own / bare:.1f}x ({own:.1f} s, {bare:.1f} s)" if bare else ""
    answers = "same" if outcome.has_same_answers else "differ"
    runs = f"{outcome.model_runs:g} ({outcome.own_runs:g})" if outcome.model_runs or outcome.own_runs else ""
    return _line([outcome.package.name, outcome.form, truth.verdict, outcome.verdict, size, line, answers, runs, time])


def score_in_words(outcomes: Sequence[Outcome]) -> str:
    score = Score.of(outcomes)
    lines = [each.line for each in outcomes if each.truth.verdict == "leak"]
    return (
        f"{'Passed' if score.passes else 'Failed'}: in {len(outcomes)} rows, {score.broken} broken, "
        f"{score.false_clean} false clean, {score.false_leak} false leak, {score.inconclusive} inconclusive; "
        f"{lines.count('right')} of {len(lines)} lines right."
    )


def _line(cells: Sequence[str]) -> str:
    return "| " + " | ".join(cell.ljust(width) for cell, width in zip(cells, _COLUMNS.values(), strict=True)) + " |"
