"""Records as a table by phase, and findings. Everything is `Text`, so no name is read as markup."""

from collections.abc import Iterator, Mapping, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.padding import Padding
from rich.table import Table
from rich.text import Text

from ortmem.analysis import frames
from ortmem.meters import format_value
from ortmem.record import FAILURE, LOAD, SETUP, STEP, TEARDOWN, Record, Sample
from ortmem.reports.words import title, variant
from ortmem.text import printable
from ortmem.units import format_size

_HEADINGS = {
    "wasm_size": "wasm size",
    "wasm_live": "wasm live",
    "js_heap": "JS heap",
    "gpu_buffers": "GPU",
    "renderer_rss": "renderer",
}
_STYLES = {"clean": "green", "unsupported": "yellow", "inconclusive": "yellow"}
_MAX_PHASES = 12
_MAX_FINDING = 1500


def plain(text: str, style: str = "") -> Text:
    """Text that may come from a model, a file or a page."""
    return Text(printable(text), style=style)


def verdict(record: Record, *, brief: bool = False) -> Text:
    """A verdict in its colour."""
    result = record.result
    expected = " (expected)" * (result.expected and result.verdict != "clean" and not brief)
    return Text(result.verdict + expected, style=f"bold {_STYLES.get(result.verdict, 'red')}")


def report(records: Sequence[Record]) -> RenderableType:
    """The table and the findings of every trial."""
    return Group(phase_table(records), *map(findings, records))


def findings(record: Record) -> RenderableType:
    """A trial's verdict and its sentences."""
    lines = [
        Padding(
            plain(text if len(text) <= _MAX_FINDING else f"{text[:_MAX_FINDING]}..."),
            (0, 0, 0, 2),
            expand=False,
        )
        for text in record.result.findings
    ]
    return Group(Text(), Text.assemble(plain(title(record.trial), "bold"), ": ", verdict(record)), *lines)


def phase_table(records: Sequence[Record]) -> Table:
    """For each trial, the main meters at each phase of its last step."""
    meters = [meter for meter in _HEADINGS if any(meter in record.result.peak for record in records)]
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("trial", overflow="fold")
    table.add_column("phase", overflow="fold")
    for meter in meters:
        table.add_column(_HEADINGS[meter], justify="right", no_wrap=True)
    for index, record in enumerate(records):
        labels, rows = _labels(record), list(_rows(record, meters))
        if index:
            table.add_row()
        for line in range(max(len(labels), len(rows))):
            table.add_row(labels[line] if line < len(labels) else "", *(rows[line] if line < len(rows) else ()))
    return table


def _labels(record: Record) -> list[Text]:
    trial, limit = record.trial, record.result.wasm_max
    lines = [
        trial.scenario,
        variant(trial),
        f"limit {format_size(limit).replace('.00', '')}" if limit else "",
    ]
    return [plain(trial.build.label, "bold"), *map(plain, filter(None, lines)), verdict(record)]


def _rows(record: Record, meters: list[str]) -> Iterator[list[Text]]:
    def row(name: str, values: Mapping[str, float], style: str = "", sign: str = "") -> list[Text]:
        cells = [sign + format_value(m, values[m]) if m in values else "" if sign else "-" for m in meters]
        return [plain(cell, style) for cell in (name, *cells)]

    for sample in _shown(record.observed.samples):
        yield row("end of step" if sample.phase == STEP else sample.phase, frames.at_rest(sample))
    if record.result.peak:
        yield row("peak", record.result.peak, "dim")
    if record.result.leaks.keys() & meters:
        yield row("per step", record.result.leaks, "bold red", "+")


def _shown(samples: Sequence[Sample]) -> list[Sample]:
    """The last sample of each phase, without the stages in which the workload did nothing."""
    latest = sorted({sample.phase: sample for sample in samples}.values(), key=lambda sample: sample.time)
    shown: list[Sample] = []
    for sample in latest:
        if not (shown and sample.phase in (SETUP, STEP, TEARDOWN) and _exact(sample) == _exact(shown[-1])):
            shown.append(sample)
    ends = [sample for sample in shown[:-_MAX_PHASES] if sample.phase in (LOAD, FAILURE)]
    return ends + shown[-_MAX_PHASES:]


def _exact(sample: Sample) -> dict[str, int]:
    """The meters that do not move by themselves, and the JavaScript ones to the nearest 256 KiB."""
    totals = frames.at_rest(sample)
    exact = {name: value for name, value in totals.items() if name.startswith(("wasm_", "gpu_buffers"))}
    return exact | {name: totals.get(name, 0) >> 18 for name in ("js_heap", "array_buffers")}
