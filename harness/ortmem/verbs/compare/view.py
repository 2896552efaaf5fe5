"""A comparison as sections of sentences, and as a test case for each trial."""

from collections.abc import Iterator, Sequence
from functools import partial
from typing import Literal

from ortmem.analysis.compare.comparison import Comparison, Curves, Difference, Levels, Origin
from ortmem.render.blocks import (
    Block,
    Chart,
    Findings,
    Headline,
    Hint,
    Item,
    Paragraph,
    Reach,
    Row,
    Section,
    Table,
    TestCase,
    Text,
)
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles
from ortmem.util.errors import Exit
from ortmem.util.groups import grouped
from ortmem.util.units import counted, format_size
from ortmem.views.folder import what_a_step_is
from ortmem.views.trial import link_to

CONCLUSION = Comparison
_LINES = 9
"""What the terminal's first screen has left for findings, the step and the hint, beside the headline and both sides."""
_MOST_SUBJECTS = 3
"""Versions or applications that are named for one side. A sweep may have hundreds."""
_MOST_UNFOLDED = 3
"""With more trials than this, a page folds their charts and tables, and draws a chart only when it is opened."""
_NOUNS = {"Improvements": "improvement", "Known leaks, which do not fail": "known leak"}


def show(found: Comparison, records: Sequence[Record]) -> Iterator[Block]:
    has_several = len({each.trial for each in (*found.changes, *found.known_leaks)}) > 1 or found.pairs > 1
    names = Titles(records)

    def items(differences: Sequence[Difference]) -> list[Item]:
        told = _once_a_cause(differences)
        return [
            Item(
                f"{each.after}: {each.text}" if has_several else each.text,
                each.details,
                Text("See the head's trial.", link=link_to(each.trial)),
            )
            for each in told
        ]

    sections: dict[str, Sequence[str | Item]] = {
        "Regressions": items(found.of_kind("regression")),
        "Improvements": items(found.of_kind("fix", "level")),
        "Known leaks, which do not fail": items(found.known_leaks),
        "Not compared": [gap.text for gap in found.not_compared],
    }
    yield Headline(_headline(found))
    yield Paragraph(_side("Base", found.base or Origin(folder=found.compared_with)), "muted")
    yield from [Paragraph(_side("Head", found.head), "muted")] if found.head else ()
    steps = {what_a_step_is(each.trial) for each in records if not each.trial.steps_by_the_clock}
    step = [Paragraph(steps.pop())] if len(steps) == 1 else []
    yield from step
    told = [title for title, lines in sections.items() if lines and title != "Not compared"]
    others = [counted(len(sections[title]), _NOUNS[title]) for title in told[1:]]
    next_step = _next_step(found)
    room = _LINES - len(step) - bool(others) - len(next_step)
    for title, lines in sections.items():
        # The first screen has only the first section that is not empty, and what was not compared.
        blocks = [Findings(lines, room if title in told else None), *(next_step if title == "Regressions" else ())]
        reach = Reach.MARKDOWN if title in told[1:] else Reach.TERMINAL
        yield from [Section(title, blocks, reach=reach)] if lines else ()
    yield from [Hint(f"The report and --verbose also have {' and '.join(others)}.")] if others else ()
    fold: Literal["closed"] | None = "closed" if len(records) > _MOST_UNFOLDED else None
    if found.levels:
        reach = Reach.MARKDOWN if told or has_several else Reach.TERMINAL
        yield Section("Levels and peaks", list(_levels(found.levels, has_several=has_several)), reach=reach, fold=fold)
    for each in found.curves:
        title = f"{each.title}: the head beside the base" if has_several else "The head beside the base"
        yield Section(title, [Chart("growth", partial(_chart, each))], reach=Reach.PAGE, fold=fold)
    verdicts = [f"{names.title(record)}: {record.result.verdict}" for record in records]
    yield Section("The head's verdicts", [Findings(verdicts)], reach=Reach.MARKDOWN, fold=fold)
    yield from (_test_case(found, record, names.title(record)) for record in records)
    for gap in (gap for gap in found.not_compared if gap.trial is None):
        yield TestCase("memory", gap.text, gap.text, "error" if gap.blocks else "skipped", gap.text)


def _once_a_cause(differences: Sequence[Difference]) -> list[Difference]:
    """Keep only the first difference of a cause that shows in several meters. The JSON has them all."""
    told: set[tuple[object, ...]] = set()
    found = []
    for each in differences:
        causes = {(each.trial, each.kind, cause.id) for cause in each.causes}
        if not causes or not causes <= told or any(cause.group is None for cause in each.causes):
            found.append(each)
        told |= causes
    return found


def _chart(curves: Curves) -> dict[str, object]:
    meter = METERS[curves.meter]
    return {"title": meter.title, "counts": meter.counts, **curves.head, "base": curves.base}


def _test_case(found: Comparison, record: Record, title: str) -> TestCase:
    own = [each for each in (*found.changes, *found.known_leaks) if each.trial == record.id]
    gaps = [gap for gap in found.not_compared if gap.trial == record.id]
    said = [*(text for each in own for text in (each.text, *each.details)), *(gap.text for gap in gaps)]
    case = partial(TestCase, "memory", title, "\n".join([record.result.verdict, *said]))
    if worse := [text for each in own if each.kind == "regression" for text in (each.text, *each.details)]:
        return case("failure", "\n".join(worse), "regression")
    return case("error" if any(gap.blocks for gap in gaps) else "skipped", gaps[0].text) if gaps else case()


def _headline(found: Comparison) -> str:
    if regressions := _once_a_cause(found.of_kind("regression")):
        return f"Memory got worse: {counted(len(regressions), 'regression')}"
    if found.exit_status(()) == Exit.UNMEASURED:
        if found.levels:
            return "No peak rose beyond its noise, but not everything could be compared"
        return "Memory could not be compared" + (" in full" if found.pairs else "")
    left_out = ", but not everything was compared" if found.not_compared else ""
    return f"No memory regression in {counted(found.pairs, 'trial')}{left_out}"


def _side(name: str, origin: Origin) -> str:
    text = f"{name}: the results in `{origin.folder}`"
    if subjects := origin.subjects:
        more = f" and {len(subjects) - _MOST_SUBJECTS} more" if subjects[_MOST_SUBJECTS:] else ""
        text += f", of {', '.join(subjects[:_MOST_SUBJECTS])}{more}"
    if origin.date:
        text += f", measured on {origin.date[:10]} at {origin.date[11:16]} UTC"
    return f"{text}, with `{origin.command}`" if origin.command else f"{text}."


def _next_step(found: Comparison) -> list[Block]:
    """What to do about the worst regression, unless its details say that already."""
    worst = next(iter(found.of_kind("regression")), None)
    if worst is None or worst.details:
        return []
    return [
        Paragraph(
            "Next: open the head's trial in the report, which shows where its memory goes. If the change is intended, "
            "make the head your new base."
        )
    ]


def _levels(levels: Sequence[Levels], *, has_several: bool) -> Iterator[Block]:
    def cell(last: int, peak: int) -> str:
        return f"{format_size(last)} (peak {format_size(peak)})"

    headings = ["at the last step", "base", "head"]
    for title, own in grouped(levels, lambda each: each.title).items():
        rows = [
            Row([METERS[each.meter].title, cell(each.before, each.peak_before), cell(each.after, each.peak_after)])
            for each in own
        ]
        yield Section(title if has_several else "", [Table(headings, rows, words=[0, 1, 2])])
