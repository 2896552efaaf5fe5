"""The version table of a sweep, and a bisect's answer."""

from collections.abc import Iterator, Sequence

from rich import box
from rich.console import Group, RenderableType
from rich.table import Table
from rich.text import Text

from ortmem.analysis import changes
from ortmem.analysis.symptoms import LEVELS, comparable_peak, format_level, level_title
from ortmem.reports import phases, terminal
from ortmem.reports.terminal import plain
from ortmem.schema.bisection import Bisection, Stop
from ortmem.schema.meters import METERS
from ortmem.schema.record import Record
from ortmem.schema.titles import Titles, leak_of

_MARKS = {
    "regression": ("!", "bold red"),
    "fix": ("+", "bold green"),
    "verdict": ("*", "yellow"),
    "level": ("~", "cyan"),
}
_LEGEND = "! regression   + fix   * another verdict   ~ a change in level. Sizes are peaks."


def sweep(records: Sequence[Record], *, compare: bool = True) -> RenderableType:
    """For each scenario, provider and bundle: a row for each version, then what changed where."""
    parts: list[RenderableType] = []
    names = Titles(records)
    for row in changes.series(records):
        found = changes.along(row) if compare else []
        parts += [plain(names.series(row[0]), "bold"), _table(row, found), *_notes(row, found), Text()]
    return Group(*parts, Text(_LEGEND, style="dim"))


def _table(row: Sequence[Record], found: Sequence[changes.Change]) -> Table:
    meters = [meter for meter in phases.meters_of(row) if METERS[meter].column != "trial"]
    limits = ["wasm_max"] if row[0].trial.host == "browser" else []
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False, collapse_padding=True)
    table.add_column("")
    table.add_column("version", overflow="fold")
    table.add_column("verdict", no_wrap=True)
    for title in ("per step", *phases.headings(meters), *("limit" for _ in limits)):
        table.add_column(title, justify="right", no_wrap=True)
    for record in row:
        here = [change for change in found if change.trial == record.id]
        moved = {change.meter for change in here}
        levels = {meter: comparable_peak(record, meter) for meter in meters}
        levels |= dict.fromkeys(limits, record.result.wasm_max)
        cells = [
            Text("-" if value is None else format_level(meter, value), _MARKS["level"][1] if meter in moved else "")
            for meter, value in levels.items()
        ]
        mark = next((Text(*_MARKS[kind]) for kind in _MARKS if any(change.kind == kind for change in here)), Text())
        verdict = terminal.verdict(record, brief=True)
        table.add_row(mark, plain(record.build.label), verdict, leak_of(record.result), *cells)
    return table


def _notes(row: Sequence[Record], found: Sequence[changes.Change]) -> Iterator[RenderableType]:
    """The changes in words, and once for each reason, why a version was not measured."""
    told = set()
    yield Text()
    for record in row:
        result = record.result
        here = [change for change in found if change.trial == record.id]
        texts = [change.sentence for change in here]
        says_the_budget = result.verdict == "over-budget" and any(change.kind == "regression" for change in here)
        if result.verdict not in ("clean", "leak") and result.findings:
            reason = result.findings[0].replace(record.build.label, "")
            texts += [] if reason in told or says_the_budget else [result.findings[0][:300]]
            told.add(reason)
        if texts:
            yield Text.assemble(plain(f"{record.build.label}: ", "bold"), plain("; ".join(texts)))


def side_of(stop: Stop) -> str:
    """`good`, `bad`, `skipped`, or nothing where the ends do not differ."""
    return stop.side or ("skipped" if stop.reason else "")


def path(found: Bisection) -> RenderableType:
    """The builds that a bisect tried."""
    table = Table("", "", "", box=None, pad_edge=False, show_header=False)
    for stop in found.path:
        word = side_of(stop)
        style = {"good": "green", "bad": "red"}.get(word, "yellow")
        why = f": {stop.reason[:300]}" if stop.reason else ""
        table.add_row(Text(word, style), plain(stop.version), plain(stop.figure + why))
    return Group(table, Text())


def headline(found: Bisection) -> str:
    """A bisect's answer in a line."""
    if found.outcome != "found":
        return "The ends do not differ" if found.outcome == "no-difference" else "An end could not be measured"
    older, newer = found.chronological
    where = f"between {older} and {newer}" if found.suspects else f"with {newer}"
    return f"Bisect: {_symptom(found)} {'came' if newer == found.bad else 'ended'} {where}"


def conclusion(found: Bisection) -> Iterator[str]:
    """A bisect's answer, and where to go from there."""
    yield from answer(found)
    if found.compare:
        yield f"Upstream: {found.compare}"
    if found.reproduce:
        yield f"Reproduce: {found.reproduce}"


def answer(found: Bisection) -> Iterator[str]:
    """A bisect's answer in sentences."""
    first, last = found.path[0].version, found.path[1].version
    if found.outcome == "unmeasured":
        unusable = " and ".join(stop.version for stop in found.path if stop.reason)
        yield f"{unusable} could not be measured, so the ends cannot be compared. Choose an end that runs."
        return
    if found.outcome == "no-difference":
        yield (
            f"{first} and {last} do not differ, so there is nothing to bisect. Something may have come and gone "
            f"between them; to see, use: ortmem run --ort {first}..{last}"
        )
        return
    older, newer = found.chronological
    if found.swapped:
        yield f"The ends were the other way round: {first} is the bad one, and {last} the good one."
    where = f"one of {', '.join(found.suspects)} (not measured) or {newer}" if found.suspects else newer
    yield f"Followed {_symptom(found)}. It {'came' if newer == found.bad else 'ended'} with {where}."
    for version in (older, newer):
        date = f" ({found.dates[version][:10]})" if version in found.dates else ""
        yield f"{'Bad' if version == found.bad else 'Good'}: {version}{date}, {found.figure(version)}."
    if found.doubt:
        yield found.doubt
    elif newer == found.good:
        yield f"Upgrade to {newer}."
    else:
        yield f"Stay on {older}, or look for a later fix with `ortmem run --ort {newer}..latest`."


def _symptom(found: Bisection) -> str:
    """The JSON has it with the meter's name."""
    return " ".join(level_title(word) if word in LEVELS else word for word in (found.symptom or "").split())
