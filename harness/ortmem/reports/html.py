"""`report.html`: a results folder as one page that needs no network."""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from functools import cache
from typing import Any

from ortmem.analysis import changes
from ortmem.analysis.grid import build_grid
from ortmem.reports import advice as advice_report
from ortmem.reports import call_sites, charts, comparison, fitting, nightly, phases, versions
from ortmem.reports.answer import answers
from ortmem.schema import stacks as stored
from ortmem.schema import titles
from ortmem.schema.advice import Advice
from ortmem.schema.bisection import Bisection
from ortmem.schema.comparison import Comparison
from ortmem.schema.fitting import Fitting
from ortmem.schema.nightly import Cell, NightSummary
from ortmem.schema.record import Record
from ortmem.storage import summary
from ortmem.storage.store import Contents
from ortmem.util import templates
from ortmem.util.paths import shipped
from ortmem.util.units import GIB, counted

FILE = "report.html"

_FEW = 6
"""Up to so many trials have all their findings at the top."""
_POINTS, _LEAST_POINTS, _MOST_POINTS = 120_000, 200, 3000
"""Points in the timelines of a whole report, and the bounds for one."""
_LABELS = {"peaks": "peaks of processes"}
_DEAD_HEAT = 1.3
_SCRIPTS = (
    "ui/units.js",
    "ui/charts.js",
    "report/heap-map.js",
    "report/flame.js",
    "report/curves.js",
    "report/report.js",
)
_STYLES = ("ui/style.css", "report/report.css")


def prepare() -> None:
    """Do ahead of time what the first `render` would have to."""
    templates.compile_ahead("base.html", "report/page.html", "report/parts.html", "report/trial.html")
    _scripts()


def render(contents: Contents) -> str:
    """The page."""
    records, run = contents.records, contents.run
    conclusion = run.conclusion
    bisection = conclusion if isinstance(conclusion, Bisection) else None
    night = conclusion if isinstance(conclusion, NightSummary) else None
    advice = conclusion if isinstance(conclusion, Advice) else None
    rows = [] if conclusion else changes.series(records)
    compared, names = run.is_whole, titles.Titles(records)
    grid = build_grid(rows, [names.series(row[0]) for row in rows], compare=compared)
    points = max(_LEAST_POINTS, min(_MOST_POINTS, _POINTS // max(1, len(records))))
    trials = [_trial(record, contents.stacks.get(record.id), points) for record in records]
    found = [(title, change) for title, row in zip(grid.titles, rows, strict=True) for change in changes.along(row)]
    found = found if compared else []
    few = len(records) <= _FEW and bool(rows)
    pair = [stop.trials[0] for stop in bisection.path if stop.version in bisection.chronological] if bisection else []
    against = conclusion if isinstance(conclusion, Comparison) else None
    fitted = conclusion if isinstance(conclusion, Fitting) else None
    told = [] if conclusion else list(answers(records, compare=compared))
    if len(told) == 1 and len(rows) == 1 and all(each.result.verdict in ("clean", "leak") for each in records):
        headline = told[0].headline
    elif fitted:
        headline = fitting.headline(fitted)
    elif against:
        headline = comparison.headline(against)
    elif advice:
        headline = advice_report.headline(advice)
    else:
        headline = (
            nightly.headline(night) if night else versions.headline(bisection) if bisection else _headline(records)
        )
    return templates.render(
        "report/page.html",
        headline=f"Incomplete: {headline}" if run.unfinished else headline,
        run=run,
        profiled=set(contents.stacks),
        answers=told,
        trials=trials,
        trial_ids={record.id for record in records},
        name=names.title,
        few=few,
        gist=_gist,
        leading=records if few else [each for each in _notable(rows) if _says_more_than_an_answer(each)],
        opened={record.id for record in records} if few else set(pair),
        bisection=bisection,
        conclusion=list(versions.answer(bisection)) if bisection else [],
        comparison=comparison.sections(against) if against else {},
        fitted=fitted,
        about_fit=fitting,
        night=night,
        about_night=nightly,
        advice=advice,
        about_advice=advice_report,
        grid=grid if len(grid.versions) > 1 else None,
        heat=_heat,
        turns=[(title, change) for title, change in found if change.kind in ("regression", "fix")],
        shifts=[(title, change) for title, change in found if change.kind in ("level", "verdict")],
        styles=[_inline(_shipped_text(name)) for name in _STYLES],
        scripts=_scripts() if any(trial["charts"]["timeline"] for trial in trials) else [],
    )


def _headline(records: Sequence[Record]) -> str:
    if len(records) == 1:
        return f"{titles.title(records[0].trial)}: {records[0].result.verdict}"
    verdicts = Counter(record.result.verdict for record in records).most_common()
    return f"{counted(len(records), 'trial')}: {', '.join(f'{n:,} {v}' for v, n in verdicts)}".removesuffix(": ")


def _gist(record: Record) -> list[str]:
    """The first finding, and the release that mends it."""
    findings = record.result.finding_data
    return [each.sentence for index, each in enumerate(findings) if index == 0 or each.code == "known-leak"]


def _notable(rows: Sequence[Sequence[Record]]) -> list[Record]:
    """The newest trial of each series that is not clean, with those that nobody expected first."""
    found = [[record for record in row if record.result.verdict != "clean"] for row in rows]
    measured = [[record for record in row if record.result.verdict != "unsupported"] or row for row in found if row]
    return sorted((row[-1] for row in measured), key=lambda record: record.result.expected)


def _says_more_than_an_answer(record: Record) -> bool:
    """Whether its first finding is about something other than the size of a leak."""
    return record.result.verdict != "leak" or record.result.finding_data[0].code in ("cause", "pile-up", "text")


def _trial(record: Record, stacks: stored.Stacks | None, points: int) -> dict[str, Any]:
    meters, views = phases.meters_of([record]), list(stacks.views) if stacks else []
    profile = record.result.profile
    reasons: dict[str, list[str]] = {}
    for meter, why in record.result.unmeasured.items():
        reasons.setdefault(why, []).append(meter)
    return {
        "record": record,
        "headings": phases.headings(meters),
        "phases": list(phases.rows(record, meters)),
        "unmeasured": reasons,
        "environment": [(_LABELS.get(key, key), value) for key, value in _flattened(summary.environment(record))],
        "views": [(stored.TITLES[view], list(call_sites.rows(stacks, view))) for view in views if stacks],
        "inferred": call_sites.about_names(record, stacks) if stacks else None,
        "charts": {
            "timeline": charts.timeline(record, points),
            "growth": charts.growth(record, points),
            "nodes": [[each.node, each.op, each.bytes] for each in profile.by_node] if profile else [],
            "heaps": charts.heap_maps(record),
            "frames": [[frame.label, frame.kind] for frame in stacks.frames] if stacks else [],
            "flames": [charts.flame(stacks, view) for view in views if stacks],
        },
    }


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[tuple[str, str]]:
    for key, value in fields.items():
        if isinstance(value, dict) and not prefix:
            yield from _flattened(value, f"{key}: ")
        elif value is not None:
            yield prefix + key, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _heat(cell: Cell) -> float:
    """From 0 for a leak of a byte to 1 for a GiB a step. A tab that died or passed a budget is worse than any."""
    if cell.verdict in ("crash", "out-of-memory", "timeout", "over-budget"):
        return _DEAD_HEAT
    return round(min(1, math.log(max(1, cell.leaked), GIB)), 2)


@cache
def _scripts() -> list[str]:
    return [_inline(script) for script in (templates.plotly_script(), *map(_shipped_text, _SCRIPTS))]


def _shipped_text(name: str) -> str:
    return (shipped("web") / name).read_text(encoding="utf-8")


def _inline(source: str) -> str:
    """A script or style sheet, in which nothing ends the element around it."""
    return re.sub(r"<(?=(?i:/script|/style|!--))", r"\\x3C", source)
