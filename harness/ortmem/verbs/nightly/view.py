"""A night's report."""

from collections.abc import Iterator, Sequence
from functools import partial

from semver import Version

from ortmem.analysis.compare import symptoms
from ortmem.render.blocks import Block, Findings, Headline, Hint, Item, Paragraph, Reach, Section, TestCase, Text
from ortmem.schema.record import Record
from ortmem.util.groups import grouped
from ortmem.util.units import counted
from ortmem.verbs.nightly.history import Event
from ortmem.verbs.nightly.night import CheckResult, NightSummary
from ortmem.views.versions import heat_map

CONCLUSION = NightSummary
_LINES = 10
"""What the terminal's first screen has left for the sections and the table of verdicts."""
_LINES_AROUND_THE_TABLE = 4
"""The table's title, its headings, the rule under them, and its legend."""
_MOST_SECTIONS = 3
"""With more sections on the first screen, each would have room for only one line."""


def show(night: NightSummary, records: Sequence[Record]) -> Iterator[Block]:
    def items(events: list[Event], *, are_known: bool = False) -> list[Item]:
        return [
            Item(
                _sentence(event) + (f" Known since {event.found}." if are_known else ""),
                link=Text("Upstream changes", link=event.bisection.compare)
                if event.bisection and event.bisection.compare
                else None,
            )
            for event in events
        ]

    sections: dict[str, Sequence[str | Item]] = {
        "New regressions": items(night.regressions),
        "Other new changes": items(night.other_changes),
        "Known regressions": items(night.known, are_known=True),
        "Known fixes": items(night.known_fixes, are_known=True),
        "Known changes of level": items(night.known_levels, are_known=True),
        "Not measured": night.not_measured,
        "Notes": night.notes,
    }
    yield Headline(_headline(night))
    yield from [Paragraph(step, "strong")] if (step := _next_step(night)) else ()
    told = {title: lines for title, lines in sections.items() if lines}
    first = sorted(told, key=lambda title: title.startswith("Known"))[:_MOST_SECTIONS]
    for title, lines in told.items():
        findings = Findings(lines, _LINES // len(first) - 1)
        yield Section(title, [findings], reach=Reach.TERMINAL if title in first else Reach.MARKDOWN)
    if others := [title.lower() for title in told if title not in first]:
        yield Hint(f"The report and --verbose also have: {', '.join(others)}.")
    if versions := night.history.versions:
        needed = sum(len(lines) + 1 for lines in told.values()) + len(versions) + _LINES_AROUND_THE_TABLE
        yield heat_map("Verdicts", night.history, Reach.TERMINAL if needed <= _LINES else Reach.MARKDOWN)
    where = f", in {night.conditions}" if night.conditions else ""
    yield Paragraph(f"{counted(night.measured, 'trial')} measured tonight{where}.", "muted")


def test_cases(checks: Sequence[CheckResult]) -> Iterator[TestCase]:
    """A suite for each check and a case for each version. Only a new regression is a failure."""
    for check, record in [(each, record) for each in checks for record in each.row]:
        version, result = record.build.version, record.result
        events = [event for event in check.state.events if event.after == version]
        case = partial(
            TestCase, check.name, version, "\n".join([result.verdict, *result.findings, *map(_sentence, events)])
        )
        if failures := [_sentence(event) for event in events if event.kind == "regression" and event in check.new]:
            yield case("failure", " ".join(failures), result.verdict)
        else:
            yield case() if symptoms.is_usable(record) else case("skipped", f"{result.verdict}: {result.findings[0]}")


def _headline(night: NightSummary) -> str:
    if new := night.regressions:
        by_package = grouped(new, lambda event: event.package).items()
        where = (f"{name} {', '.join(dict.fromkeys(event.after for event in some))}" for name, some in by_package)
        return f"{counted(len(new), 'new regression')} in {'; '.join(where)}"
    return "No new regression" if night.usable else "Nothing could be measured"


def _next_step(night: NightSummary) -> str | None:
    """What to do about the most pressing change: a new regression, or else the latest regression or fix."""
    fixes = [event for event in (*night.known_fixes, *night.other_changes) if event.kind == "fix"]
    events = night.regressions or [*night.known, *fixes]
    if not events:
        return None
    # A regression comes last among the changes of one version, since it matters more than a fix beside it.
    event = max(events, key=lambda each: (_age(each.after), each.kind == "regression"))
    if event.kind == "fix":
        return (
            f"Next: if you use {event.package} {event.before}, upgrade to {event.after} for the fix in {event.check}."
        )
    return (
        f"Next: if your application does what {event.check} does, avoid {event.package} {event.after}. "
        f"{event.before} does not have that regression."
    )


def _age(version: str) -> Version:
    return Version.parse(version) if Version.is_valid(version) else Version(0)


def _sentence(event: Event) -> str:
    text = f"{event.check}, {event.before} to {event.after}: {event.text}"
    found = event.bisection
    if found and found.chronological != [event.before, event.after]:
        text += f" on {event.after}" if event.kind == "regression" else ""
        pair = (f"{version} ({found.figure(version)})" for version in found.chronological)
        text += f". Bisected to {' and '.join(pair)}"
    elif found and event.kind == "regression":
        text += f" on {event.after} ({event.before}: {found.figure(event.before)})"
    return text + (f". Not measured between them: {', '.join(found.suspects)}." if found and found.suspects else ".")
