"""One trial in full: its charts, its meters at each phase of its last step, and where it ran."""

import json
from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

from ortmem.analysis import frames
from ortmem.render.blocks import Block, Chart, Reach, Row, Section, Table, Text, Tone
from ortmem.schema.meter import WASM_LIVE, WASM_SIZE
from ortmem.schema.meters import METERS, format_value
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.profile import Profile, Stacks
from ortmem.schema.record import FAILURE, LOAD, SETUP, STEP, TEARDOWN, Record, Sample
from ortmem.schema.trial import Verdict
from ortmem.storage import summary
from ortmem.util.groups import grouped
from ortmem.util.units import KIB
from ortmem.views import charts
from ortmem.views.call_sites import call_sites, peak_tensors
from ortmem.views.tab import tab_blocks

_MAX_PHASES = 12
_TONES: dict[str, Tone] = {"clean": "good", "unsupported": "doubt", "inconclusive": "doubt"}
_HEAP_KEY = {"live": "live, paler where partly", "hole": "hole", "end": "free end", "static": "static data and stack"}


def link_to(trial_id: str) -> str:
    return f"#trial-{trial_id}"


def tone_of(verdict: Verdict) -> Tone:
    return _TONES.get(verdict, "bad")


def badge_of(record: Record) -> Text | None:
    """A trial that only tries a size is too short to say anything of leaks."""
    result = record.result
    if result.verdict == "inconclusive" and isinstance(record.trial, ModelTrial) and record.trial.sized:
        return None
    expected = " (expected)" if result.expected and result.verdict != "clean" else ""
    return Text(result.verdict + expected, tone_of(result.verdict), link_to(record.id))


def growth_charts(record: Record, points: int) -> Iterator[Chart]:
    leaks = record.result.leaks
    for meter in [meter for meter in leaks if not METERS[meter].counts] or leaks:
        if not METERS[meter].is_derived:
            yield Chart("growth", partial(charts.growth, record, meter, points))


def trial_blocks(record: Record, stacks: Stacks | None, points: int, *, with_tab: bool = True) -> Iterator[Block]:
    result = record.result
    if result.profile and result.profile.by_node:
        yield peak_tensors(result.profile)
    yield from call_sites(stacks, result.profile or Profile()) if stacks else ()
    if record.observed.samples or record.observed.inventory:
        yield Chart("timeline", partial(charts.timeline, record, points))
    yield from tab_blocks(record) if with_tab else ()
    if meters := meters_of([record]):
        yield Table(["phase", *(METERS[meter].column_title for meter in meters)], list(_phase_rows(record, meters)))
    if record.observed.detail("heap_map"):
        yield Section(
            "The heap at the end", [Chart("heaps", partial(_named_heaps, record), key=_HEAP_KEY)], reach=Reach.PAGE
        )
    reasons = grouped(result.unmeasured, result.unmeasured.get)
    facts = {
        "Not measured": [Row([", ".join(names), str(why)]) for why, names in reasons.items()],
        "Environment": list(_flattened(summary.environment(record))),
    }
    for title, rows in facts.items():
        yield from [Section(title, [Table([], rows, words=[0, 1])], reach=Reach.PAGE, fold="closed")] if rows else ()


def _named_heaps(record: Record) -> list[dict[str, Any]]:
    """A realm lists its maps in the order of its memories that have a heap."""
    ends = [sample for sample in record.observed.samples if sample.memories]
    memories = [each for each in ends[-1].memories if WASM_LIVE in each.values] if ends else []
    named: list[dict[str, Any]] = []
    for heap in record.observed.detail("heap_map"):
        if memory := next((each for each in memories if each.source == heap["source"]), None):
            memories.remove(memory)
        module = memory and ("ort-web" if memory.belongs_to_ort else memory.module)
        title = f"{f'The heap of {module}' if module else 'A wasm heap'} in {heap['source']}"
        namesakes = sum(each["title"].startswith(title) for each in named)
        named.append(heap | {"title": f"{title}, instance {namesakes + 1}" if namesakes else title})
    return named


def _phase_rows(record: Record, meters: Sequence[str]) -> Iterator[Row]:
    def cells(values: Mapping[str, float], sign: str = "", absent: str = "-") -> list[str]:
        return [sign + format_value(meter, values[meter]) if meter in values else absent for meter in meters]

    result = record.result
    for sample in _shown(record.observed.samples):
        yield Row(["end of step" if sample.phase == STEP else sample.phase, *cells(frames.at_rest(sample))])
    if result.peak:
        peaks = zip(meters, cells(result.peak), strict=True)
        yield Row(
            ["peak", *(f">={peak}" if meter == WASM_LIVE and peak != "-" else peak for meter, peak in peaks)], "muted"
        )
    if result.wasm_max and WASM_SIZE in meters:
        yield Row(["limit", *cells({WASM_SIZE: result.wasm_max}, absent="")], "muted")
    if result.leaks.keys() & meters:
        yield Row(["per step", *cells(result.leaks, "+", "")], "bad")


def _flattened(fields: Mapping[str, Any], prefix: str = "") -> Iterator[Row]:
    for key, value in fields.items():
        if isinstance(value, dict) and not prefix:
            yield from _flattened(value, f"{key}: ")
        elif value is not None:
            name = "peaks of processes" if key == "peaks" else prefix + key
            yield Row([name, value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)])


def meters_of(records: Sequence[Record]) -> list[str]:
    found: set[str] = set()
    for record in records:
        found |= {meter for meter in record.result.peak if METERS[meter].column in ("always", "trial")}
        found |= {meter for meter in record.result.leaks if METERS[meter].column == "leaking"}
    return [meter for meter in METERS if meter in found]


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
    """The meters that do not move by themselves, and the other heaps to the nearest 256 KiB."""
    totals = frames.at_rest(sample)
    shown = [METERS[name] for name in totals if METERS[name].can_leak or METERS[name].column == "always"]
    coarse = {meter.name for meter in shown if meter.noise >= 4 * KIB}
    return {
        meter.name: totals[meter.name] >> (18 if meter.name in coarse else 0)
        for meter in shown
        if meter.scope != "process"
    }
