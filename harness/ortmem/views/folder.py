"""A whole results folder: the answer, then each trial, then how to repeat it."""

from collections import Counter
from collections.abc import Iterator, Sequence
from functools import cache
from typing import NamedTuple

from ortmem.analysis.compare import changes
from ortmem.analysis.findings.work import MODEL_RUNS, verdict_with_its_work
from ortmem.inputs import scenario
from ortmem.render.blocks import Block, Code, Findings, Headline, Hint, Paragraph, Reach, Section
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.meter import WASM_LIVE, WASM_OPAQUE
from ortmem.schema.meters import METERS, format_value, largest_first
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Record, Result
from ortmem.schema.titles import Titles
from ortmem.schema.trial import Trial
from ortmem.storage.store import Contents
from ortmem.util.groups import grouped
from ortmem.util.units import counted, format_roughly, format_time
from ortmem.views.first_screen import FAR_OFF, LINES, Screen, as_item, first_screen, limits_of
from ortmem.views.tab import largest_parts, size_in_a_headline, tab_blocks
from ortmem.views.trial import badge_of, growth_charts, link_to, trial_blocks
from ortmem.views.versions import by_version

_FEW_VERSIONS = 4
"""A series of up to so many is told trial by trial."""
_TRIALS_ON_A_SCREEN = 3
_FEW_TRIALS = 6
"""A page has up to so many unfolded."""
_POINTS = 120_000
"""The timelines of a whole report share so many points, which keeps its file small."""
_LEAST_POINTS = 200
"""Fewer in one timeline would hide its shape."""
_MOST_POINTS = 3000
"""More in one timeline would not show on a screen."""


def folder_view(contents: Contents, conclusion: Sequence[Block] = (), follow_ups: Sequence[Block] = ()) -> list[Block]:
    """`conclusion` is a verb's own answer, from its headline on. It takes the place of the trials' findings.

    `follow_ups` has the commands to try next.
    """
    records, run, names = contents.records, contents.run, Titles(contents.records)
    rows = changes.series(records)
    is_told = not conclusion and all(len(row) <= _FEW_VERSIONS for row in rows)
    headline, *blocks = conclusion or _overview(contents, rows, names, is_told=is_told)
    assert isinstance(headline, Headline)
    if not conclusion and len(records) > _TRIALS_ON_A_SCREEN and len(rows) > 1:
        brief = Findings(list(_a_line_each(contents, rows, names)), LINES - 2)
        in_brief = Section("", [brief, Hint("The report and --verbose have each trial.")])
        sections = [each for each in blocks if isinstance(each, Section)]
        blocks = [in_brief, *(each._replace(reach=max(each.reach, Reach.MARKDOWN)) for each in sections)]
    if run.shard:
        merging = "`ortmem report` merges it with the others, and then compares versions."
        blocks.insert(0, Paragraph(f"Shard {run.shard.index} of {run.shard.count}. {merging}", "muted"))
    if run.unfinished:
        headline = Headline(f"Incomplete: {headline.text}")
        blocks.insert(0, Section("", [Paragraph(run.unfinished.sentence, "strong")], reach=Reach.MARKDOWN))
    points = max(_LEAST_POINTS, min(_MOST_POINTS, _POINTS // max(1, len(records))))
    is_alone = is_told and len(records) == 1
    if is_alone:
        leak = list(growth_charts(records[0], points))
        blocks += [*follow_ups, *([Section("", leak, reach=Reach.PAGE)] if leak else []), *tab_blocks(records[0])]
    for record in records:
        findings = _first_screen(record, records).others if is_told else [*map(as_item, record.result.finding_data)]
        blocks.append(
            Section(
                names.title(record) + (f", try {record.trial.repeat + 1}" if record.trial.repeat else ""),
                [
                    *(() if is_alone else growth_charts(record, points)),
                    Findings(findings),
                    *trial_blocks(record, contents.stacks.get(record.id), points, with_tab=not is_alone),
                ],
                badge_of(record),
                Reach.MARKDOWN if is_told else Reach.PAGE,
                "open" if is_told and len(records) <= _FEW_TRIALS else "closed",
                link_to(record.id).removeprefix("#"),
            )
        )
    return [headline, *blocks, *_method(contents)]


def _overview(contents: Contents, rows: Sequence[Sequence[Record]], names: Titles, *, is_told: bool) -> Iterator[Block]:
    records = contents.records
    told = list(answers(records, compare=contents.run.is_whole))
    verdicts = Counter(record.result.verdict for record in records)
    has_versions = any(len(row) > 1 for row in rows)
    size = size_in_a_headline(records[0]) if len(records) == 1 else ""
    if len(told) == len(rows) == 1 and verdicts.keys() <= {"clean", "leak"}:
        yield Headline(told[0].headline + size)
        yield from [Paragraph(" ".join(told[0].details))] if told[0].details else ()
    else:
        counts = ", ".join(f"{count:,} {verdict}" for verdict, count in verdicts.most_common())
        several = f"{counted(len(records), 'trial')}: {counts}".removesuffix(": ")
        yield Headline(
            f"{names.title(records[0])}: {_outcome(records[0].result)}{size}" if len(records) == 1 else several
        )
        yield from (Paragraph(answer.sentence) for answer in told)
    newest_leaks = [each for row in rows for each in [each for each in row if each.result.verdict == "leak"][-1:]]
    for record in records if is_told else ():
        title = names.title(record) if len(records) > 1 else ""
        # The table of versions has the others' verdicts, and the reason of each that is neither clean nor a leak.
        is_in_a_table = has_versions and record not in newest_leaks and not limits_of(record.result)
        screen = _first_screen(record, records)
        blocks = [*screen.blocks, *(largest_parts(record) if len(records) == 1 else ())]
        yield Section(title, blocks, badge_of(record), Reach.MARKDOWN if is_in_a_table else Reach.TERMINAL)
    if has_versions:
        yield from by_version(rows, names, compare=contents.run.is_whole)


def _outcome(result: Result) -> str:
    """The verdict of a trial that is not a plain leak. A tab may have died, or passed its budget, beside a leak."""
    verdict = verdict_with_its_work(result)
    return f"{verdict}, with a leak of {_largest_leak(result)}" if result.leaks else verdict


def _largest_leak(result: Result) -> str:
    meter = METERS[largest_first(result.leaks)[0]]
    rates, period = (result.leaks_per_minute, "minute") if result.leaks_per_minute else (result.leaks, "step")
    return f"{format_value(meter.name, rates[meter.name])} {'' if meter.counts else 'of '}{meter.title} a {period}"


def _a_line_each(contents: Contents, rows: Sequence[Sequence[Record]], names: Titles) -> Iterator[str]:
    """For several series: each one's leak, and then each other fault or limit of a verdict, once."""
    said: set[str] = set()
    for answer in answers(contents.records, compare=contents.run.is_whole):
        yield answer._replace(details=[each for each in answer.details if each not in said]).sentence
        said.update(answer.details)
    for row in rows:
        for verdict, some in grouped(row, lambda record: record.result.verdict).items():
            result, has_ended_well = some[-1].result, verdict in ("clean", "leak")
            reasons = [each for each in limits_of(result) if each not in said] if has_ended_well else result.findings
            title = names.title(some[-1]) + (f", and {counted(len(some) - 1, 'other')}" if some[1:] else "")
            yield from (f"{title}: {verdict}. {each.splitlines()[0]}" for each in reasons[:1])
            said.update(reasons[:1])


def _first_screen(record: Record, records: Sequence[Record]) -> Screen:
    has_headline = len(records) == 1 and record.result.verdict in ("clean", "leak")
    return first_screen(record.result, _room(records), [MODEL_RUNS] if has_headline else [])


def _room(records: Sequence[Record]) -> int:
    """The lines for the findings of each, beside the headline, its details and the trials' titles."""
    return LINES - 2 if len(records) == 1 else max(2, (LINES - 2) // len(records) - 1)


def _method(contents: Contents) -> Iterator[Block]:
    where = set()
    for environment in (record.environment for record in contents.records):
        if environment.keys() & {"browser", "python"}:
            where.add(", ".join(str(environment[key]) for key in ("browser", "python", "system") if key in environment))
        where |= {f"WebGPU on {environment['gpu_adapter']}"} if "gpu_adapter" in environment else set()
    blocks: list[Block] = [Paragraph(f"Measured in {'; '.join(sorted(where))}.")] if where else []
    blocks += [Code(contents.run.command)] if contents.run.command else []
    yield from [Section("To repeat this", blocks, reach=Reach.MARKDOWN)] if blocks else ()


class Answer(NamedTuple):
    headline: str
    details: list[str]

    @property
    def sentence(self) -> str:
        return " ".join([f"{self.headline}.", *self.details])


def answers(records: Sequence[Record], *, compare: bool) -> Iterator[Answer]:
    """One for each series that leaks, about its newest version that does."""
    names = Titles(records)
    for row in changes.series(records):
        leaking = [record for record in row if record.result.verdict == "leak"]
        if not leaking:
            continue
        record = leaking[-1]
        result, meter = record.result, METERS[largest_first(record.result.leaks)[0]]
        headline = f"{names.title(record)} leaks {_largest_leak(result)}"
        later = row[row.index(record) + 1 :] if compare else []
        fixed = next((each for each in later if each.result.verdict == "clean"), None)
        if fixed and any(change.kind == "fix" for change in changes.between(record, fixed)):
            headline += f". {fixed.build.label} does not: upgrade to it"
        details = [] if result.leaks_per_minute else [what_a_step_is(record.trial)]
        details += result.sentences_of(MODEL_RUNS)
        # The limit may be that of another leak, if ortmem knows none for this one.
        has_limit = meter.limit or meter.name in (WASM_LIVE, WASM_OPAQUE)
        if result.seconds_left:
            details.append(f"It would reach a limit in about {format_time(result.seconds_left)}.")
        elif (left := result.steps_left or 0) >= FAR_OFF and has_limit:
            details.append(f"The leak is small: it would take about {format_roughly(left)} steps to reach a limit.")
        yield Answer(headline, details)


def what_a_step_is(trial: Trial) -> str:
    if isinstance(trial, AppTrial):
        return f"A step is {trial.step_in_words}."
    if isinstance(trial, ModelTrial) and trial.scenario == "clicks":
        return "A step is a round of clicks that ends with no session."
    known = _built_in_steps().get(trial.scenario)
    is_known = known and isinstance(trial, ModelTrial) and trial.workload.files[trial.workload.entry].sha256 == known[0]
    return f"A step {known[1]}." if known and is_known else "A step is one call of the workload's `step`."


@cache
def _built_in_steps() -> dict[str, tuple[str, str]]:
    """By scenario, the hash of its workload and what a step does. A user's scenario may have the same name."""
    loaded = [scenario.load(name) for name in scenario.built_in()]
    return {each.name: (each.workload.files[each.workload.entry].sha256, each.file.a_step) for each in loaded}
