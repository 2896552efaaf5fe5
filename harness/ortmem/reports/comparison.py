"""A comparison as sections of sentences, for the terminal, a pull request, the page and JUnit alike."""

from collections.abc import Sequence
from typing import NamedTuple

from ortmem.reports import junit
from ortmem.schema.comparison import Comparison, Difference, Levels
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles
from ortmem.util.errors import Exit
from ortmem.util.units import counted, format_size

MARKDOWN_FILE = "comparison.md"


class Item(NamedTuple):
    """A line of the report, with what explains it."""

    text: str
    details: Sequence[str] = ()


def headline(found: Comparison) -> str:
    """The answer in a line."""
    if regressions := found.of_kind("regression"):
        return f"Memory got worse: {counted(len(regressions), 'regression')}"
    if found.exit_status(()) == Exit.UNMEASURED:
        if found.levels:
            return "No peak rose beyond its noise, but not everything could be compared"
        return "Memory could not be compared" + (" in full" if found.pairs else "")
    return f"No memory regression in {counted(found.pairs, 'trial')}"


def sections(found: Comparison) -> dict[str, list[Item]]:
    """The headings that have something under them."""
    has_several = len({each.trial for each in (*found.changes, *found.known_leaks)}) > 1 or found.pairs > 1

    def items(differences: Sequence[Difference]) -> list[Item]:
        return [Item(f"{each.after}: {each.text}" if has_several else each.text, each.details) for each in differences]

    listed = {
        "Regressions": items(found.of_kind("regression")),
        "Improvements": items(found.of_kind("fix", "level")),
        "Known leaks, which do not fail": items(found.known_leaks),
        "Not compared": [Item(gap.text) for gap in found.not_compared],
        "Levels and peaks": [Item(_levels(each, has_several=has_several)) for each in found.levels],
    }
    return {heading: lines for heading, lines in listed.items() if lines}


def _levels(levels: Levels, *, has_several: bool) -> str:
    before, after, peak_before, peak_after = (
        format_size(size) for size in (levels.before, levels.after, levels.peak_before, levels.peak_after)
    )
    text = f"{METERS[levels.meter].title}: {before} before and {after} after; peaks of {peak_before} and {peak_after}."
    return f"{levels.title}: {text}" if has_several else text[0].upper() + text[1:]


def as_junit(found: Comparison, records: Sequence[Record]) -> str:
    """A case for each trial of the head, and one for each thing that it lacks."""
    cases, names = [], Titles(records)
    for record in records:
        own = [each for each in (*found.changes, *found.known_leaks) if each.trial == record.id]
        gaps = [gap for gap in found.not_compared if gap.trial == record.id]
        said = [*(text for each in own for text in (each.text, *each.details)), *(gap.text for gap in gaps)]
        case = junit.Case("memory", names.title(record), "\n".join([record.result.verdict, *said]))
        if worse := [text for each in own if each.kind == "regression" for text in (each.text, *each.details)]:
            case = case._replace(outcome="failure", message="\n".join(worse), type="regression")
        elif gaps:
            case = case._replace(
                outcome="error" if any(gap.blocks for gap in gaps) else "skipped", message=gaps[0].text
            )
        cases.append(case)
    for gap in (gap for gap in found.not_compared if gap.trial is None):
        cases.append(junit.Case("memory", gap.text, gap.text, "error" if gap.blocks else "skipped", gap.text))
    return junit.document("ortmem compare", cases)
