"""A night as Markdown, as JUnit XML and as JSON."""

from collections.abc import Iterator
from typing import Any
from xml.etree import ElementTree

from ortmem.analysis import symptoms
from ortmem.nightly.history import Event
from ortmem.nightly.night import Night
from ortmem.reports import markdown
from ortmem.reports.markdown import escape
from ortmem.text import printable
from ortmem.units import counted

_OTHER = ("fix", "level")


def conclusions(night: Night) -> dict[str, Any]:
    """The summary's top-level keys."""

    def listed(kinds: tuple[str, ...], *, new: bool) -> list[dict[str, Any]]:
        return [event.model_dump() for event in night.events(kinds, new=new)]

    return {
        "measured": night.measured,
        "regressions": listed(("regression",), new=True),
        "known": listed(("regression",), new=False),
        "other_changes": listed(_OTHER, new=True),
        "notes": _notes(night),
    }


def headline(night: Night) -> str:
    """The night in a line."""
    new = night.events(["regression"], new=True)
    if new:
        return (
            f"{counted(len(new), 'new regression')} in onnxruntime-web {', '.join(dict.fromkeys(e.after for e in new))}"
        )
    return "No new regression in onnxruntime-web" if night.exit_status == 0 else "Nothing could be measured"


def sentence(event: Event) -> str:
    """An event with what its bisect found."""
    text = f"{event.check}, {event.before} to {event.after}: {event.text}."
    found = event.bisection
    if found and found.chronological != [event.before, event.after]:
        text += f" Bisected to {' and '.join(found.chronological)}."
    if found and found.suspects:
        text += f" Not measured between them: {', '.join(found.suspects)}."
    return text


def as_markdown(night: Night) -> str:
    """Fit for a job summary or an issue."""
    lines = [f"# {escape(headline(night))}", ""]
    fixes = night.events(["fix"], new=False)
    sections = {
        "New regressions": [_item(event) for event in night.events(["regression"], new=True)],
        "Other new changes": [_item(event) for event in night.events(_OTHER, new=True)],
        "Known regressions": [_item(event, known=True) for event in night.events(["regression"], new=False)],
        "Known fixes": [_item(event, known=True) for event in fixes],
        "Not measured": [f"- {escape(text)}" for text in _unmeasured(night)],
        "Notes": [f"- {escape(note)}" for note in _notes(night)],
    }
    for heading, items in sections.items():
        lines += [f"## {heading}", "", *items, ""] if items else []
    rows, names = [check.row for check in night.checks], [check.name for check in night.checks]
    lines += ["## Verdicts", "", *markdown.matrix(rows, names), "", markdown.LEGEND, ""]
    lines.append(escape(f"{counted(night.measured, 'trial')} measured tonight, in {night.conditions}."))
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


def _item(event: Event, *, known: bool = False) -> str:
    link = f" [Upstream changes]({event.bisection.compare})." if event.bisection else ""
    return f"- {escape(sentence(event))}{link}{f' Known since {event.found}.' if known else ''}"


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
