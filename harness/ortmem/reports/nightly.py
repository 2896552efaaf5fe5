"""A night as Markdown, as JUnit XML and as JSON."""

from collections.abc import Sequence
from typing import NamedTuple

from ortmem.analysis import symptoms
from ortmem.analysis.nights import CheckResult
from ortmem.reports import junit, markdown
from ortmem.reports.markdown import escape
from ortmem.schema.bisection import Bisection
from ortmem.schema.nightly import Event, NightSummary
from ortmem.util.units import counted


class Item(NamedTuple):
    """A line of a night's report."""

    text: str
    bisection: Bisection | None = None


def headline(night: NightSummary) -> str:
    """The night in a line."""
    if new := night.regressions:
        versions = ", ".join(dict.fromkeys(event.after for event in new))
        return f"{counted(len(new), 'new regression')} in onnxruntime-web {versions}"
    return "No new regression in onnxruntime-web" if night.usable else "Nothing could be measured"


def sections(night: NightSummary) -> dict[str, list[Item]]:
    """The headings that have something under them."""

    def known(events: list[Event]) -> list[Item]:
        return [Item(f"{sentence(event)} Known since {event.found}.", event.bisection) for event in events]

    found = {
        "New regressions": [Item(sentence(event), event.bisection) for event in night.regressions],
        "Other new changes": [Item(sentence(event), event.bisection) for event in night.other_changes],
        "Known regressions": known(night.known),
        "Known fixes": known(night.known_fixes),
        "Not measured": [Item(text) for text in night.not_measured],
        "Notes": [Item(note) for note in night.notes],
    }
    return {heading: lines for heading, lines in found.items() if lines}


def method(night: NightSummary) -> str:
    """How much was measured, and where."""
    where = f", in {night.conditions}" if night.conditions else ""
    return f"{counted(night.measured, 'trial')} measured tonight{where}."


def sentence(event: Event) -> str:
    """An event with what its bisect found."""
    text = f"{event.check}, {event.before} to {event.after}: {event.text}."
    found = event.bisection
    if found and found.chronological != [event.before, event.after]:
        text += f" Bisected to {' and '.join(found.chronological)}."
    if found and found.suspects:
        text += f" Not measured between them: {', '.join(found.suspects)}."
    return text


def as_markdown(night: NightSummary) -> str:
    """Fit for a job summary or an issue."""
    lines = [f"# {escape(headline(night))}", ""]
    for heading, items in sections(night).items():
        lines += [f"## {heading}", "", *map(_item, items), ""]
    lines += ["## Verdicts", "", *markdown.matrix(night.history), "", markdown.LEGEND, "", escape(method(night))]
    return "\n".join(lines) + "\n"


def as_junit(checks: Sequence[CheckResult]) -> str:
    """A suite for each check and a case for each version. Only a new regression is a failure."""
    cases = []
    for check, record in [(each, record) for each in checks for record in each.row]:
        version, result = record.build.version, record.result
        events = [event for event in check.state.events if event.after == version]
        failures = [sentence(event) for event in events if event.kind == "regression" and event in check.new]
        case = junit.Case(check.name, version, "\n".join([result.verdict, *result.findings, *map(sentence, events)]))
        if failures:
            case = case._replace(outcome="failure", message=" ".join(failures), type=result.verdict)
        elif not symptoms.is_usable(record):
            case = case._replace(outcome="skipped", message=f"{result.verdict}: {result.findings[0]}")
        cases.append(case)
    return junit.document("ortmem nightly", cases)


def _item(item: Item) -> str:
    return f"- {escape(item.text)}" + (f" [Upstream changes]({item.bisection.compare})." if item.bisection else "")
