"""Records as a table by phase, and findings. Everything is `Text`, so no name is read as markup."""

from collections.abc import Iterable, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ortmem.reports import phases
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles
from ortmem.util.text import printable
from ortmem.util.units import format_size

_STYLES = {"clean": "green", "unsupported": "yellow", "inconclusive": "yellow"}
_ROW_STYLES = {"phase": "", "peak": "dim", "leak": "bold red"}
_MAX_FINDING = 1500


def plain(text: str, style: str = "") -> Text:
    """Text that may come from a model, a file or a page."""
    return Text(printable(text), style=style)


def verdict(record: Record, *, brief: bool = False) -> Text:
    """A verdict in its colour."""
    result = record.result
    expected = " (expected)" if result.expected and result.verdict != "clean" and not brief else ""
    return Text(result.verdict + expected, style=f"bold {_STYLES.get(result.verdict, 'red')}")


def report(records: Sequence[Record]) -> RenderableType:
    """The findings of every trial, and then their table."""
    names = Titles(records)
    return Group(*(findings(names.title(record), record) for record in records), Text(), phase_table(records, names))


def findings(title: str, record: Record) -> RenderableType:
    """A trial's verdict and its sentences."""
    return said(Text.assemble(plain(title, "bold"), ": ", verdict(record)), record.result.findings)


def said(heading: Text | str, sentences: Iterable[str]) -> RenderableType:
    """Sentences under a heading."""
    shown = [text if len(text) <= _MAX_FINDING else f"{text[:_MAX_FINDING]}..." for text in sentences]
    lines = [
        Padding(plain(line.lstrip()), (0, 0, 0, 2 + len(line) - len(line.lstrip())), expand=False)
        for text in shown
        for line in text.split("\n")
    ]
    return Group(Text(), plain(heading, "bold") if isinstance(heading, str) else heading, *lines)


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> Table:
    """Figures, and in the last column words."""
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for index, heading in enumerate(headings, 1):
        shown.add_column(plain(heading), justify="left" if index == len(headings) else "right")
    for row in rows:
        shown.add_row(*map(plain, row))
    return shown


def phase_table(records: Sequence[Record], names: Titles) -> Table:
    """For each trial, the main meters at each phase of its last step."""
    meters = phases.meters_of(records)
    shown = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    shown.add_column("trial", overflow="fold")
    shown.add_column("phase", overflow="fold")
    for heading in phases.headings(meters):
        shown.add_column(heading, justify="right", no_wrap=True)
    for index, record in enumerate(records):
        labels = _labels(record, names)
        rows = [[plain(cell, _ROW_STYLES[row.kind]) for cell in row.cells] for row in phases.rows(record, meters)]
        if index:
            shown.add_row()
        for line in range(max(len(labels), len(rows))):
            shown.add_row(labels[line] if line < len(labels) else "", *(rows[line] if line < len(rows) else ()))
    return shown


def _labels(record: Record, names: Titles) -> list[Text]:
    trial, limit = record.trial, record.result.wasm_max
    lines = [
        trial.scenario,
        names.variant(record),
        f"limit {format_size(limit).replace('.00', '')}" if limit else "",
    ]
    first, *rest = filter(None, [record.build.label, *lines])
    return [plain(first, "bold"), *map(plain, rest), verdict(record)]
