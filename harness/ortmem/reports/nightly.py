"""A night as Markdown, as JUnit XML and as JSON."""

from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple, Self
from xml.etree import ElementTree

from ortmem.analysis import symptoms
from ortmem.bisection import Bisection
from ortmem.errors import Exit
from ortmem.nightly.history import Event
from ortmem.nightly.night import Night
from ortmem.reports import markdown
from ortmem.reports.grid import Grid
from ortmem.reports.markdown import escape
from ortmem.text import printable
from ortmem.trial import Data
from ortmem.units import counted

_OTHER = ("fix", "level")


class Item(NamedTuple):
    """A line of a night's report."""

    text: str
    bisection: Bisection | None = None


class Summary(Data):
    """A night, as the top-level keys of its summary. Its pages are made from these alone."""

    measured: int
    regressions: list[Event]
    known: list[Event]
    other_changes: list[Event]
    notes: list[str]
    known_fixes: list[Event] = []
    not_measured: list[str] = []
    usable: bool = True
    """Some trial said something about its build."""
    conditions: str = ""
    history: Grid = Grid()
    """Every watched version, whichever night measured it."""

    @classmethod
    def of(cls, night: Night) -> Self:
        """Sum a night up."""
        return cls(
            measured=night.measured,
            regressions=night.events(["regression"], new=True),
            known=night.events(["regression"], new=False),
            other_changes=night.events(_OTHER, new=True),
            notes=_notes(night),
            known_fixes=night.events(["fix"], new=False),
            not_measured=list(_unmeasured(night)),
            usable=night.exit_status != Exit.UNMEASURED,
            conditions=night.conditions,
            history=Grid.of([check.row for check in night.checks], [check.name for check in night.checks]),
        )

    @classmethod
    def among(cls, conclusions: Mapping[str, Any]) -> Self | None:
        """The night that a run concluded with, if it was one."""
        return cls.model_validate(conclusions) if "regressions" in conclusions else None

    @property
    def headline(self) -> str:
        """The night in a line."""
        if new := self.regressions:
            versions = ", ".join(dict.fromkeys(event.after for event in new))
            return f"{counted(len(new), 'new regression')} in onnxruntime-web {versions}"
        return "No new regression in onnxruntime-web" if self.usable else "Nothing could be measured"

    @property
    def sections(self) -> dict[str, list[Item]]:
        """The headings that have something under them."""

        def items(events: list[Event], *, known: bool = False) -> list[Item]:
            return [Item(sentence(event) + f" Known since {event.found}." * known, event.bisection) for event in events]

        sections = {
            "New regressions": items(self.regressions),
            "Other new changes": items(self.other_changes),
            "Known regressions": items(self.known, known=True),
            "Known fixes": items(self.known_fixes, known=True),
            "Not measured": [Item(text) for text in self.not_measured],
            "Notes": [Item(note) for note in self.notes],
        }
        return {heading: lines for heading, lines in sections.items() if lines}

    @property
    def method(self) -> str:
        """How much was measured, and where."""
        return f"{counted(self.measured, 'trial')} measured tonight{f', in {self.conditions}' * bool(self.conditions)}."


def sentence(event: Event) -> str:
    """An event with what its bisect found."""
    text = f"{event.check}, {event.before} to {event.after}: {event.text}."
    found = event.bisection
    if found and found.chronological != [event.before, event.after]:
        text += f" Bisected to {' and '.join(found.chronological)}."
    if found and found.suspects:
        text += f" Not measured between them: {', '.join(found.suspects)}."
    return text


def as_markdown(night: Summary) -> str:
    """Fit for a job summary or an issue."""
    lines = [f"# {escape(night.headline)}", ""]
    for heading, items in night.sections.items():
        lines += [f"## {heading}", "", *map(_item, items), ""]
    lines += ["## Verdicts", "", *markdown.matrix(night.history), "", markdown.LEGEND, "", escape(night.method)]
    return "\n".join(lines) + "\n"


def as_junit(night: Night) -> str:
    """A suite for each check and a case for each version. Only a new regression is a failure."""
    root = ElementTree.Element("testsuites", name="ortmem nightly")
    for check in night.checks:
        suite = ElementTree.SubElement(root, "testsuite", name=_xml(check.name))
        for record in check.row:
            version, result = record.trial.build.version, record.result
            case = ElementTree.SubElement(suite, "testcase", classname=_xml(check.name), name=version)
            events = [event for event in check.state.events if event.after == version]
            failures = [sentence(event) for event in events if event.kind == "regression" and event in check.new]
            if failures:
                ElementTree.SubElement(case, "failure", message=_xml(" ".join(failures)), type=result.verdict)
            elif not symptoms.is_usable(record):
                ElementTree.SubElement(case, "skipped", message=_xml(f"{result.verdict}: {result.findings[0]}"))
            told = [result.verdict, *result.findings, *map(sentence, events)]
            ElementTree.SubElement(case, "system-out").text = _xml("\n".join(told))
    for element in (root, *root):
        for attribute, tag in (("tests", "testcase"), ("failures", "failure"), ("skipped", "skipped")):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
        element.set("errors", "0")
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _item(item: Item) -> str:
    return f"- {escape(item.text)}" + (f" [Upstream changes]({item.bisection.compare})." if item.bisection else "")


def _unmeasured(night: Night) -> Iterator[str]:
    for check in night.checks:
        for record in check.row:
            if not symptoms.is_usable(record):
                result = record.result
                yield f"{check.name}, {record.trial.build.version}: {result.verdict}. {result.findings[0][:300]}"


def _notes(night: Night) -> list[str]:
    """Each note once, with the checks that it is about."""
    about: dict[str, list[str]] = {}
    for check in night.checks:
        for note in check.notes:
            about.setdefault(note, []).append(check.name)
    return [f"{', '.join(names)}: {note}" for note, names in about.items()]


def _xml(text: str) -> str:
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
