"""The test cases among some blocks as JUnit XML."""

from collections.abc import Iterable
from xml.etree import ElementTree

from ortmem.render.blocks import Block, TestCase
from ortmem.util.text import printable

_COUNTS = {"tests": "testcase", "failures": "failure", "skipped": "skipped", "errors": "error"}


def render(name: str, blocks: Iterable[Block]) -> str:
    root, suites = ElementTree.Element("testsuites", name=name), {}
    for case in (block for block in blocks if isinstance(block, TestCase)):
        if case.suite not in suites:
            suites[case.suite] = ElementTree.SubElement(root, "testsuite", name=_xml(case.suite))
        element = ElementTree.SubElement(
            suites[case.suite], "testcase", classname=_xml(case.suite), name=_xml(case.name)
        )
        if case.outcome:
            ElementTree.SubElement(
                element, case.outcome, {"type": case.type} if case.type else {}, message=_xml(case.message)
            )
        ElementTree.SubElement(element, "system-out").text = _xml(case.output)
    for element in (root, *root):
        element.attrib |= {count: str(len(element.findall(f".//{tag}"))) for count, tag in _COUNTS.items()}
    ElementTree.indent(root)
    return ElementTree.tostring(root, encoding="unicode", xml_declaration=True) + "\n"


def _xml(text: str) -> str:
    return printable(text).replace("\ufffe", "").replace("\uffff", "")
