"""Results as Markdown: a table of versions against scenarios, and which version to pick."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ortmem.analysis import changes, symptoms
from ortmem.analysis.grid import build_grid
from ortmem.reports import advice as advice_report
from ortmem.reports import call_sites, comparison, fitting, phases, versions
from ortmem.schema import stacks
from ortmem.schema.advice import Advice
from ortmem.schema.bisection import Bisection
from ortmem.schema.comparison import Comparison
from ortmem.schema.fitting import Fitting
from ortmem.schema.nightly import Cell, Grid
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles
from ortmem.storage.store import Contents
from ortmem.util.text import printable

_FEW_VERSIONS = 2


def escape(text: str) -> str:
    """Text that stays text, on one line: no link, tag, table cell or mention comes of it."""
    flat = " ".join(printable(text).split())
    return re.sub(r"[\\`*\[\]<>|&~#$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", flat).replace("@", "@<!-- -->")


def code(text: str) -> list[str]:
    """A command as an indented block, which nothing in it can end."""
    return [f"    {line}" for line in printable(text).splitlines()]


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> list[str]:
    """A table of cells that are Markdown already."""
    return [f"| {' | '.join(cells)} |" for cells in (header, ["---"] * len(header), *rows)]


def matrix(grid: Grid) -> list[str]:
    """A line for each version and a column for each series. A cell in bold is a regression or a fix."""

    def text(cell: Cell | None) -> str:
        if cell is None:
            return ""
        shown = "-" if cell.verdict == "unsupported" else cell.text
        return f"**{shown}**" if cell.change else shown

    lines = [[escape(label), *(text(column.get(label)) for column in grid.columns)] for label in grid.versions]
    return table(["Version", *map(escape, grid.titles)], lines)


LEGEND = (
    "A size is a leak per step, in the wasm heap unless it says otherwise. Bold marks a change. `-` is unsupported."
)


def report(contents: Contents) -> str:
    """A whole page."""
    records, command = contents.records, contents.run.command
    match contents.run.conclusion:
        case Bisection() as found:
            lines = _bisect(found)
        case Advice() as advice:
            lines = _advice(advice)
        case Fitting() as fitted:
            sizes = table(
                list(map(escape, fitting.headings(fitted))), [list(map(escape, row)) for row in fitting.rows(fitted)]
            )
            said = [line for sentence in fitting.sentences(fitted) for line in bullet(sentence)]
            lines = [f"# {escape(fitting.headline(fitted))}", "", *said, "", *sizes, ""]
        case Comparison() as compared:
            lines = _comparison(compared)
        case _:
            lines = _verdicts(contents)
    if contents.run.unfinished:
        lines[2:2] = [f"**{escape(contents.run.unfinished.sentence)}**", ""]
    where = {
        ", ".join(str(record.environment[key]) for key in ("browser", "python", "system") if key in record.environment)
        for record in records
        if record.environment.keys() & {"browser", "python"}
    }
    adapters = {f"WebGPU on {adapter}" for record in records if (adapter := record.environment.get("gpu_adapter"))}
    lines += [
        "## Method",
        "",
        escape(f"Measured in {'; '.join([*sorted(where), *sorted(adapters)]) or 'no browser'}."),
        "",
    ]
    return "\n".join([*lines, *(code(command) if command else [])]).rstrip() + "\n"


def bullet(sentence: str, depth: int = 0) -> list[str]:
    """A finding as a list item. An indented line of it is source code."""
    first, *rest = sentence.split("\n")
    margin = "  " * (depth + 1)
    lines = [f"{margin[2:]}- {escape(first)}"]
    for line in rest:
        lines += ["", margin + code(line.strip())[0], ""] if line.startswith("  ") else [margin + escape(line)]
    return lines


def _comparison(found: Comparison) -> list[str]:
    lines = [f"## {comparison.headline(found)}", ""]
    for heading, items in comparison.sections(found).items():
        lines += [f"### {heading}", ""]
        for item in items:
            lines += [*bullet(item.text), *(line for detail in item.details for line in bullet(detail, 1))]
        lines.append("")
    return lines


def _advice(advice: Advice) -> list[str]:
    ranking = table(
        advice_report.headings(advice),
        [list(map(escape, advice_report.cells(advice, each))) for each in advice.variants],
    )
    said = [f"- {escape(sentence)}" for sentence in advice_report.sentences(advice)]
    return [f"# {escape(advice_report.headline(advice))}", "", *said, "", *ranking, ""]


def _bisect(found: Bisection) -> list[str]:
    stops = [
        [str(turn), stop.version, versions.side_of(stop), escape(stop.reason or stop.figure)]
        for turn, stop in found.by_age
    ]
    told = [f"- {escape(sentence)}" for sentence in versions.conclusion(found)]
    return [f"# {versions.headline(found)}", "", *told, "", *table(["Tried", "Version", "Side", "Figure"], stops), ""]


def _verdicts(contents: Contents) -> list[str]:
    rows = changes.series(contents.records)
    names = Titles(contents.records)
    grid = build_grid(rows, [names.series(row[0]) for row in rows], compare=contents.run.is_whole)
    lines = ["# onnxruntime-web memory, by version" if any(grid.versions) else "# onnxruntime-web memory", ""]
    if len(grid.versions) > 1:
        lines += ["## Which version to pick", "", *_picks(rows, grid.versions, names), ""]
    if any(grid.versions):  # an application has none
        lines += ["## Verdicts", "", *matrix(grid), "", LEGEND, ""]
    for record in (record for row in rows for record in row if len(row) <= _FEW_VERSIONS):
        lines += [f"### {escape(names.title(record))}: {record.result.verdict}", ""]
        lines += [
            *(line for finding in record.result.findings for line in bullet(finding)),
            "",
            *_figures(record, contents),
        ]
    return lines


def _figures(record: Record, contents: Contents) -> Iterator[str]:
    if meters := phases.meters_of([record]):
        by_phase = [list(map(escape, row.cells)) for row in phases.rows(record, meters)]
        yield from (*table(["phase", *phases.headings(meters)], by_phase), "")
    if found := contents.stacks.get(record.id):
        for view in found.views:
            sites = [[row.blocks, row.size, escape(row.name)] for row in call_sites.rows(found, view)]
            yield from (*table(["count", "size", stacks.TITLES[view]], sites), "")
        if names := call_sites.about_names(record, found):
            yield from (escape(names), "")


def _picks(rows: Sequence[Sequence[Record]], labels: Sequence[str], titles: Titles) -> Iterator[str]:
    """For each provider, the newest versions and the older ones with fewer findings; then where each is."""
    yield from ("Take the first choice whose failing scenarios are things that your application does not do.", "")
    providers = [row[0].trial.provider_used(row[0].observed.facts) for row in rows]
    for provider in dict.fromkeys(providers):
        # The wasm heap is in use whatever the provider of a browser.
        used = {provider, "wasm"} if rows[providers.index(provider)][0].trial.host == "browser" else {provider}
        relevant = [row for row, name in zip(rows, providers, strict=True) if name in used]
        found: dict[str, list[str]] = {}
        for label in labels:
            records = [record for row in relevant for record in row if record.build.label == label]
            if len(records) == len(relevant) and all(map(symptoms.is_usable, records)):
                found[label] = [record.trial.scenario for record in records if not record.result.expected]
        # From the newest back, each set of findings that is smaller than any seen so far.
        choices: list[list[str]] = []
        for names in reversed(found.values()):
            choices += [names] if not choices or len(names) < len(choices[-1]) else []
        spans = [_spans([label for label in found if found[label] == names], labels) for names in choices]
        options = [
            f"{span} (fails {', '.join(names) or 'nothing'})" for span, names in zip(spans, choices, strict=True)
        ]
        yield f"- **{provider}**: {escape('; or '.join(options)) or 'no version ran every scenario'}."
    yield from ("", "Where each finding is:", "")
    for row in rows:
        if affected := [r.build.label for r in row if symptoms.is_usable(r) and r.result.verdict != "clean"]:
            expected = " (as the scenario expects)" if row[0].trial.expect.verdict != "clean" else ""
            yield "- " + escape(f"{titles.series(row[0])} is not clean on {_spans(affected, labels)}{expected}.")


def _spans(chosen: Sequence[str], labels: Sequence[str]) -> str:
    runs = [list(run) for is_chosen, run in groupby(labels, key=lambda label: label in chosen) if is_chosen]
    return " and ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
