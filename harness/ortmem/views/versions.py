"""Versions side by side: which to pick, a heat map of all series, and a table for each."""

import math
from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby

from ortmem.analysis.compare import changes, symptoms
from ortmem.analysis.compare.changes import Change, ChangeKind, Grid, GridCell, build_grid
from ortmem.analysis.compare.symptoms import LIMIT, comparable_peak, format_level
from ortmem.render.blocks import Block, Findings, Paragraph, Reach, Row, Section, Table, Text
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.schema.refs import ORT_WEB
from ortmem.schema.titles import Titles, leak_of
from ortmem.util.groups import grouped
from ortmem.util.units import GIB, format_size
from ortmem.views.trial import link_to, meters_of, tone_of

_MARKS: dict[ChangeKind, Text] = {
    "regression": Text("!", "bad"),
    "fix": Text("+", "good"),
    "verdict": Text("*", "doubt"),
    "level": Text("~", "doubt"),
}
_LEGEND = "! regression, + fix, * another verdict, ~ a change in level. Sizes are peaks."
_GRID_LEGEND = "A size is a leak per step, in the wasm heap unless it says otherwise. ▲ is a regression and ▼ a fix."
_HEAT_LEGEND = "Stronger red is a larger leak, a death or a passed budget. Small print is the peak of linear memory."
_DEAD_HEAT = 1.3
"""The red of a trial that died or passed a budget. It is stronger than that of the largest leak, which is 1."""
_LONGEST_REASON = 300
"""Characters of the reason why a version was not measured. Its trial has the whole error."""
_MOST_ROWS = 8
"""The most versions whose table fits on the terminal's first screen."""


def by_version(rows: Sequence[Sequence[Record]], names: Titles, *, compare: bool) -> Iterator[Block]:
    grid = build_grid(rows, [names.series(row[0]) for row in rows], compare=compare)
    yield heat_map("Verdicts", grid, Reach.MARKDOWN)
    yield Section("Which version to pick", list(_picks(rows, grid)), reach=Reach.MARKDOWN)
    for title, row in zip(grid.titles, rows, strict=True):
        found = changes.along(row) if compare else []
        legend = Section("", [Paragraph(_LEGEND, "muted")], reach=Reach.MARKDOWN)
        is_long = len(row) > _MOST_ROWS
        table = Section("", [_table(row, found)], reach=Reach.MARKDOWN if is_long else Reach.TERMINAL)
        notes = [*(_verdicts(row) if is_long else ()), *_notes(row, found)]
        blocks: list[Block] = [table, Findings(notes), legend]
        yield Section(title, blocks, fold="open" if len(rows) == 1 else "closed")


def heat_map(title: str, grid: Grid, reach: Reach = Reach.TERMINAL) -> Section:
    rows = [Row([version, *(_cell(column.get(version)) for column in grid.columns)]) for version in grid.versions]
    legends: list[Block] = [
        Paragraph(_GRID_LEGEND, "muted"),
        Section("", [Paragraph(_HEAT_LEGEND, "muted")], reach=Reach.PAGE),
    ]
    return Section(title, [Table(["Version", *grid.titles], rows), *legends], reach=reach)


def _cell(cell: GridCell | None) -> Text:
    """A cell's heat goes from 0, for a leak of a byte a step, to 1, for a GiB a step."""
    if cell is None:
        return Text("")
    has_died = cell.verdict in ("crash", "out-of-memory", "timeout", "over-budget")
    heat = _DEAD_HEAT if has_died else round(min(1, math.log(max(1, cell.leaked), GIB)), 2)
    text = {"regression": "▲ ", "fix": "▼ ", None: ""}[cell.change] + cell.text
    tone = "muted" if cell.verdict == "unsupported" else tone_of(cell.verdict)
    return Text(text, tone, link_to(cell.trial), format_size(cell.wasm_size) if cell.wasm_size else "", heat)


def _table(row: Sequence[Record], found: Sequence[Change]) -> Table:
    meters = [meter for meter in meters_of(row) if METERS[meter].column != "trial"]
    headings = {meter: METERS[meter].column_title for meter in meters}
    headings |= {LIMIT: "limit"} if row[0].trial.host == "browser" else {}
    package = row[0].trial.labels().get("package")
    has_two_packages = package not in (None, ORT_WEB) and any(each.trial.columns({})["ort"] for each in row)
    names = ["", package or "version", *([ORT_WEB] if has_two_packages else []), "verdict"]
    lines = []
    for record in row:
        result, here = record.result, [change for change in found if change.trial == record.id]
        mark = next((_MARKS[kind] for kind in _MARKS if any(change.kind == kind for change in here)), "")
        cells = [
            mark,
            Text(record.build.label, link=link_to(record.id)),
            *([record.trial.columns({})["ort"] or "-"] if has_two_packages else []),
            Text(result.verdict, tone_of(result.verdict)),
            leak_of(result),
        ]
        for meter in headings:
            value = result.wasm_max if meter == LIMIT else comparable_peak(record, meter)
            has_moved = any(change.meter == meter for change in here)
            cells.append(Text("-" if value is None else format_level(meter, value), "doubt" if has_moved else ""))
        lines.append(Row(cells))
    return Table([*names, "per step", *headings.values()], lines, words=range(len(names)))


def _verdicts(row: Sequence[Record]) -> Iterator[str]:
    labels = [record.build.label for record in row]
    for verdict, some in grouped(row, lambda record: record.result.verdict).items():
        yield f"{verdict.capitalize()}: {_spans([record.build.label for record in some], labels)}."


def _notes(row: Sequence[Record], found: Sequence[Change]) -> Iterator[str]:
    """The changes in words, and why a version was not measured. A reason that versions share is given once."""
    told = set()
    for record in row:
        result, here = record.result, [change for change in found if change.trial == record.id]
        texts = [change.sentence for change in here]
        says_the_budget = result.verdict == "over-budget" and any(change.kind == "regression" for change in here)
        if result.verdict not in ("clean", "leak") and result.findings:
            reason = result.findings[0].replace(record.build.label, "")
            texts += [] if reason in told or says_the_budget else [result.findings[0][:_LONGEST_REASON]]
            told.add(reason)
        if texts:
            yield f"{record.build.label}: {'; '.join(texts)}"


def _picks(rows: Sequence[Sequence[Record]], grid: Grid) -> Iterator[Block]:
    """For each provider, the newest versions, and the older ones that fail fewer scenarios."""
    series = list(zip(grid.titles, rows, strict=True))
    by_provider = grouped(series, lambda each: each[1][0].trial.provider_used(each[1][0].observed.facts))
    lines, has_a_choice = [], False
    for provider, own in by_provider.items():
        # The wasm heap is in use whatever the provider of a browser.
        relevant = own if provider in ("wasm", "native") else [*by_provider.get("wasm", []), *own]
        failing = _failing(relevant, grid.versions)
        # From the newest version back, keep each set of failures that is smaller than any seen so far.
        choices: list[list[str]] = []
        for names in reversed(failing.values()):
            choices += [names] if not choices or len(names) < len(choices[-1]) else []
        has_a_choice |= len(choices) > 1
        options = [_option(names, failing, grid.versions) for names in choices]
        lines.append(f"{provider}: {'; or '.join(options) or 'no version ran every scenario'}.")
    if has_a_choice:
        yield Paragraph("Take the first choice whose failing scenarios are things that your application does not do.")
    yield Findings([*lines, *_where_each_finding_is(rows, grid)])


def _failing(series: Sequence[tuple[str, Sequence[Record]]], labels: Sequence[str]) -> dict[str, list[str]]:
    """For each version that ran every series, the titles of those that are not clean, even if that is expected."""
    found = {}
    for label in labels:
        ran = [(title, record) for title, row in series for record in row if record.build.label == label]
        if len(ran) == len(series) and all(symptoms.is_usable(record) for _, record in ran):
            found[label] = [title for title, record in ran if record.result.verdict != "clean"]
    return found


def _option(names: Sequence[str], failing: Mapping[str, Sequence[str]], labels: Sequence[str]) -> str:
    span = _spans([label for label in failing if failing[label] == names], labels)
    if names and len(failing) > 1 and all(each == names for each in failing.values()):
        return f"no version avoids the problem, since {span} all fail {', '.join(names)}"
    return f"{span} (fails {', '.join(names) or 'nothing'})"


def _where_each_finding_is(rows: Sequence[Sequence[Record]], grid: Grid) -> Iterator[str]:
    for title, row in zip(grid.titles, rows, strict=True):
        if affected := [each for each in row if symptoms.is_usable(each) and each.result.verdict != "clean"]:
            what = "leaks" if all(each.result.verdict == "leak" for each in affected) else "is not clean"
            where = _spans([each.build.label for each in affected], grid.versions)
            where = f"every version, {where}" if len(affected) == len(grid.versions) > 1 else where
            expected = " That is expected or allowed, so the command does not fail for it."
            yield f"{title} {what} on {where}.{expected if all(each.result.expected for each in affected) else ''}"


def _spans(chosen: Sequence[str], labels: Sequence[str]) -> str:
    runs = [list(run) for is_chosen, run in groupby(labels, key=lambda label: label in chosen) if is_chosen]
    return " and ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
