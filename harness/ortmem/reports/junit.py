"""JUnit XML."""

from collections.abc import Sequence
from typing import NamedTuple
from xml.etree import ElementTree

from ortmem.util.text import printable

FILE = "junit.xml"


class Case(NamedTuple):
    """One trial."""

    suite: str
    name: str
    output: str
    outcome: str | None = None
    """`failure`, `error` or `skipped`."""
    message: str = ""
    type: str | None = None


def document(name: str, cases: Sequence[Case]) -> str:
    """A suite for each name that the cases give."""
    root = ElementTree.Element("testsuites", name=name)
    suites = {
        each: ElementTree.SubElement(root, "testsuite", name=_xml(each))
        for each in dict.fromkeys(case.suite for case in cases)
    }
    for case in cases:
        element = ElementTree.SubElement(
            suites[case.suite], "testcase", classname=_xml(case.suite), name=_xml(case.name)
        )
        if case.outcome:
            ElementTree.SubElement(
                element, case.outcome, {"type": case.type} if case.type else {}, message=_xml(case.message)
            )
        ElementTree.SubElement(element, "system-out").text = _xml(case.output)
    for element in (root, *root):
        for attribute, tag in (
            ("tests", "testcase"),
            ("failures", "failure"),
            ("skipped", "skipped"),
            ("errors", "error"),
        ):
            element.set(attribute, str(len(element.findall(f".//{tag}"))))
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _xml(text: str) -> str:
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
