"""Results as Markdown: a table of versions against scenarios, and which version to pick."""

import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

from ortmem.analysis import changes, symptoms
from ortmem.record import Record
from ortmem.reports.words import leak_of, series_title
from ortmem.text import printable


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


def matrix(rows: Sequence[Sequence[Record]], titles: Sequence[str]) -> list[str]:
    """A line for each version and a column for each series. A cell in bold is a regression or a fix."""
    marked = {change.trial for row in rows for change in changes.of(row) if change.kind in ("regression", "fix")}
    columns = [{record.trial.build.label: record for record in row} for row in rows]

    def cell(record: Record | None) -> str:
        if record is None:
            return ""
        text = leak_of(record.result) if record.result.verdict == "leak" else record.result.verdict
        text = "-" if text == "unsupported" else text
        return f"**{text}**" if record.id in marked else text

    lines = [[escape(label), *(cell(column.get(label)) for column in columns)] for label in _labels(rows)]
    return table(["ort-web", *map(escape, titles)], lines)


LEGEND = (
    "A size is a leak per step, in the wasm heap unless it says otherwise. Bold marks a change. `-` is unsupported."
)


def report(records: Sequence[Record], command: str | None) -> str:
    """A whole page."""
    rows = changes.series(records)
    lines = ["# onnxruntime-web memory, by version", ""]
    if len(_labels(rows)) > 1:
        lines += ["## Which version to pick", "", *_advice(rows), ""]
    lines += ["## Verdicts", "", *matrix(rows, [series_title(row[0].trial) for row in rows]), "", LEGEND, ""]
    single = [row[0] for row in rows if len(row) == 1]
    for record in single:
        lines += [f"### {escape(series_title(record.trial))}", ""]
        lines += [*(f"- {escape(finding)}" for finding in record.result.findings), ""]
    where = {
        ", ".join(str(record.environment[key]) for key in ("browser", "system") if key in record.environment)
        for record in records
        if "browser" in record.environment
    }
    adapters = {f"WebGPU on {adapter}" for record in records if (adapter := record.environment.get("gpu_adapter"))}
    lines += [
        "## Method",
        "",
        escape(f"Measured in {'; '.join([*sorted(where), *sorted(adapters)]) or 'no browser'}."),
        "",
    ]
    return "\n".join([*lines, *(code(command) if command else [])]).rstrip() + "\n"


def _labels(rows: Sequence[Sequence[Record]]) -> list[str]:
    records = sorted((record for row in rows for record in row), key=changes.age)
    return list(dict.fromkeys(record.trial.build.label for record in records))


def _advice(rows: Sequence[Sequence[Record]]) -> Iterator[str]:
    """For each provider, the newest versions and the older ones with fewer findings; then where each is."""
    labels = _labels(rows)
    yield from ("Take the first choice whose failing scenarios are things that your application does not do.", "")
    for provider in dict.fromkeys(row[0].trial.provider for row in rows):
        # The wasm heap is in use whatever the provider.
        relevant = [row for row in rows if row[0].trial.provider in (provider, "wasm")]
        found: dict[str, list[str]] = {}
        for label in labels:
            records = [record for row in relevant for record in row if record.trial.build.label == label]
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
        if affected := [r.trial.build.label for r in row if symptoms.is_usable(r) and r.result.verdict != "clean"]:
            expected = " (as the scenario expects)" if row[0].trial.expect.verdict != "clean" else ""
            yield "- " + escape(f"{series_title(row[0].trial)} is not clean on {_spans(affected, labels)}{expected}.")


def _spans(chosen: Sequence[str], labels: Sequence[str]) -> str:
    runs = [list(run) for is_chosen, run in groupby(labels, key=lambda label: label in chosen) if is_chosen]
    return " and ".join(run[0] if len(run) == 1 else f"{run[0]} to {run[-1]}" for run in runs)
