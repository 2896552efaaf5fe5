"""A trial's main meters at each phase of its last step, as the rows of a table."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Literal, NamedTuple

from ortmem.analysis import frames
from ortmem.meters import format_value
from ortmem.record import FAILURE, LOAD, SETUP, STEP, TEARDOWN, Record, Sample

HEADINGS = {
    "wasm_size": "wasm size",
    "wasm_live": "wasm live",
    "wasm_stack": "wasm stack",
    "js_heap": "JS heap",
    "array_buffers": "ArrayBuffers",
    "gpu_buffers": "GPU",
    "renderer_rss": "renderer",
    "malloc_live": "malloc live",
    "process_rss": "process",
}
_ONLY_IF_LEAKING = ("wasm_stack", "array_buffers")
_MAX_PHASES = 12


class Row(NamedTuple):
    """A name, then a cell for each meter."""

    kind: Literal["phase", "peak", "leak"]
    cells: list[str]


def meters_of(records: Sequence[Record]) -> list[str]:
    """The main meters that any of the trials has."""
    results = [record.result for record in records]
    return [
        meter
        for meter in HEADINGS
        if any(meter in (result.leaks if meter in _ONLY_IF_LEAKING else result.peak) for result in results)
    ]


def rows(record: Record, meters: Sequence[str]) -> Iterator[Row]:
    """The phases, the peaks, and what leaks."""

    def cells(name: str, values: Mapping[str, float], sign: str = "") -> list[str]:
        return [name, *(sign + format_value(m, values[m]) if m in values else "" if sign else "-" for m in meters)]

    for sample in _shown(record.observed.samples):
        yield Row("phase", cells("end of step" if sample.phase == STEP else sample.phase, frames.at_rest(sample)))
    if record.result.peak:
        yield Row("peak", cells("peak", record.result.peak))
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
    exact = {name: value for name, value in totals.items() if name.startswith(("wasm_", "gpu_buffers"))}
    return exact | {name: totals.get(name, 0) >> 18 for name in ("js_heap", "array_buffers", "malloc_live")}
