"""A comparison as sections of sentences, and as a test case for each trial."""

from collections.abc import Iterator, Sequence
from functools import partial

from ortmem.analysis.compare.comparison import Comparison, Curves, Difference, Levels
from ortmem.render.blocks import Block, Chart, Findings, Headline, Hint, Item, Paragraph, Reach, Section, TestCase
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles
from ortmem.util.errors import Exit
from ortmem.util.units import counted, format_size
from ortmem.views.folder import what_a_step_is

CONCLUSION = Comparison
_LINES = 9
_NOUNS = {"Improvements": "improvement", "Known leaks, which do not fail": "known leak"}


def show(found: Comparison, records: Sequence[Record]) -> Iterator[Block]:
    has_several = len({each.trial for each in (*found.changes, *found.known_leaks)}) > 1 or found.pairs > 1
    names = Titles(records)

    def items(differences: Sequence[Difference]) -> list[Item]:
        told = _once_a_cause(differences)
        return [Item(f"{each.after}: {each.text}" if has_several else each.text, each.details) for each in told]

    sections: dict[str, Sequence[str | Item]] = {
        "Regressions": items(found.of_kind("regression")),
        "Improvements": items(found.of_kind("fix", "level")),
        "Known leaks, which do not fail": items(found.known_leaks),
        "Not compared": [gap.text for gap in found.not_compared],
        "Levels and peaks": [_levels(each, has_several=has_several) for each in found.levels],
    }
    yield Headline(_headline(found))
    if len(steps := {what_a_step_is(each.trial) for each in records if not each.trial.steps_by_the_clock}) == 1:
        yield Paragraph(steps.pop())
    told = [title for title, lines in sections.items() if lines and title != "Not compared"]
    for title, lines in sections.items():
        # The first screen has the first of these, and whatever limits the answer.
        is_aside = title in told[1:] or (title == "Levels and peaks" and has_several)
        findings = Findings(lines, _LINES if title in told else None)
        yield from [Section(title, [findings], reach=Reach.MARKDOWN if is_aside else Reach.TERMINAL)] if lines else ()
    if others := [counted(len(sections[title]), _NOUNS[title]) for title in told[1:] if title in _NOUNS]:
        yield Hint(f"The report and --verbose also have {' and '.join(others)}.")
    for each in found.curves:
        title = f"{each.title}, beside its base" if has_several else "Beside the base"
        yield Section(title, [Chart("growth", partial(_chart, each))], reach=Reach.PAGE)
    verdicts = [f"{names.title(record)}: {record.result.verdict}" for record in records]
    yield Section("Verdicts", [Findings(verdicts)], reach=Reach.MARKDOWN)
    yield from (_test_case(found, record, names.title(record)) for record in records)
    for gap in (gap for gap in found.not_compared if gap.trial is None):
        yield TestCase("memory", gap.text, gap.text, "error" if gap.blocks else "skipped", gap.text)


def _once_a_cause(differences: Sequence[Difference]) -> list[Difference]:
    """One cause can show in several meters, of which the largest comes first. The JSON has them all."""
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


def _levels(levels: Levels, *, has_several: bool) -> str:
    before, after, peak_before, peak_after = (
        format_size(size) for size in (levels.before, levels.after, levels.peak_before, levels.peak_after)
    )
    text = f"{METERS[levels.meter].title}: {before} before and {after} after; peaks of {peak_before} and {peak_after}."
    return f"{levels.title}: {text}" if has_several else text[0].upper() + text[1:]
