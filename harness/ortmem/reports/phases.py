"""A trial's main meters at each phase of its last step, as the rows of a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ortmem.analysis import frames
from ortmem.schema.meters import METERS, format_value
from ortmem.schema.record import FAILURE, LOAD, SETUP, STEP, TEARDOWN, Record, Sample
from ortmem.util.units import KIB

_MAX_PHASES = 12


class Row(NamedTuple):
    """A name, then a cell for each meter."""

    kind: Literal["phase", "peak", "leak"]
    cells: list[str]


def meters_of(records: Sequence[Record]) -> list[str]:
    """The main meters that any of the trials has."""
    found: set[str] = set()
    for record in records:
        found |= {meter for meter in record.result.peak if METERS[meter].column in ("always", "trial")}
        found |= {meter for meter in record.result.leaks if METERS[meter].column == "leaking"}
    return [meter for meter in METERS if meter in found]


def headings(meters: Sequence[str]) -> list[str]:
    """Of their columns."""
    return [METERS[meter].heading or METERS[meter].title for meter in meters]


def rows(record: Record, meters: Sequence[str]) -> Iterator[Row]:
    """The phases, the peaks, and what leaks."""

    def cells(name: str, values: Mapping[str, float], sign: str = "") -> list[str]:
        return [name, *(sign + format_value(m, values[m]) if m in values else "" if sign else "-" for m in meters)]

    for sample in _shown(record.observed.samples):
        yield Row("phase", cells("end of step" if sample.phase == STEP else sample.phase, frames.at_rest(sample)))
    if record.result.peak:
        name, *peaks = cells("peak", record.result.peak)
        marked = (
            f">={peak}" if meter == "wasm_live" and meter in record.result.peak else peak
            for meter, peak in zip(meters, peaks, strict=True)
        )
        yield Row("peak", [name, *marked])
    if record.result.leaks.keys() & meters:
        yield Row("leak", cells("per step", record.result.leaks, "+"))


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
