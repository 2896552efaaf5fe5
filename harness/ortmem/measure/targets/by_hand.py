"""From the file that a live page saves to a record, judged as any other."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from pydantic import JsonValue, field_validator

from ortmem.analysis.verdict import failures
from ortmem.analysis.verdict.judge import make_record
from ortmem.measure import probe
from ortmem.schema.data import Data
from ortmem.schema.meters import METERS, PEAK_SUFFIX, leak_meters, meter_names
from ortmem.schema.model_trials import HandTrial, WorkloadTrial
from ortmem.schema.record import FAILURE, LOAD, STEP, Ending, Observed, Reading, Record, Sample
from ortmem.schema.run import Run
from ortmem.schema.trial import Expectation
from ortmem.storage.formats import decode
from ortmem.storage.store import Contents
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.units import MIB, format_size

MAX_BYTES = 256 * MIB
FATAL = ("out-of-memory", "crash")
"""After these, ort may be in no state to go on."""

_OUT_OF_REACH = dict.fromkeys(
    meter_names(lambda meter: meter.needs_collection or meter.scope == "process", "browser"),
    "a page that is opened by hand cannot read it",
)
_CLICKS = "clicks"


class _Taken(Sample):
    """A `HandSample` of `web/types.d.ts`."""

    silent: list[str] = []
    created: bool = False
    click: bool = False
    thrown: Ending | None = None

    @field_validator("values")
    @classmethod
    def _known(cls, values: dict[str, dict[str, int]]) -> dict[str, dict[str, int]]:
        for meter, value in (entry for meters in values.values() for entry in meters.items()):
            if meter.removesuffix(PEAK_SUFFIX) not in METERS or abs(value) >= 2**53:
                raise ValueError(meter)
        return values


class Saved(Data):
    format: int
    opened: str
    browser: str
    trial: WorkloadTrial
    build: dict[str, JsonValue]
    limits: dict[str, int]
    samples: list[_Taken]
    facts: dict[str, str]
    sources: dict[str, str]
    details: list[dict[str, Any]]


def parse(content: bytes, name: str) -> Saved:
    return decode(content, Saved, name, "Name a results folder, or a file from a page's Save result.")


def read(path: Path) -> Contents:
    with explaining_os_errors(f"Cannot read {path}"):
        if path.stat().st_size > MAX_BYTES:
            raise InputError(f"{path} is over {format_size(MAX_BYTES)}, which no saved run is. Is it the right file?")
        record = judged(parse(path.read_bytes(), str(path)))
    return Contents(path, Run(workflow="report"), [record])


def judged(saved: Saved) -> Record:
    """The record of a run. Its steps are the workload's; or if it took none, the rounds of clicks."""
    trial, taken = saved.trial, saved.samples
    noted = probe.Noted(saved.facts)
    facts, files = noted.facts, noted.wasm_files
    stepped = [sample for sample in taken if not sample.click and sample.phase != LOAD]
    if not stepped and any(sample.click for sample in taken):
        trial = trial.replace(scenario=_CLICKS, expect=Expectation(), meters=[], params={})
        taken = list(_as_steps(taken))
    taken, ending, expected_error = _until_the_end(taken, trial.expect)
    ends = [sample.step for sample in taken if sample.phase == STEP]
    # A click between two steps would read as growth, so warm-up starts again after it.
    clicked = max((each.step for each in taken if each.click and ends and each.step < ends[-1]), default=-1)
    is_disturbed = not stepped or any(sample.click and sample.step >= 0 for sample in saved.samples)
    samples = [_sample(sample, facts) for sample in taken]
    observed = Observed(
        samples=samples,
        steps_done=ends[-1] + 1 if ends else 0,
        ending=failures.device_error(facts) or ending,
        expected_error=expected_error,
        facts=facts,
        sources=saved.sources,
        wasm_max=noted.wasm_max or max((saved.limits.get(name, 0) for name in files), default=0) or None,
        details=[each for each in saved.details if not (is_disturbed and each.get("name") in ("survivors", "holders"))],
    )
    changed = {"by_hand": saved.opened, "warmup": clicked + 1 + trial.warmup, "meters": _within_reach(trial, samples)}
    environment: dict[str, Any] = {
        "date": saved.opened,
        "browser": saved.browser,
        "build": saved.build | {"wasm": ", ".join(files) or None},
        **noted.adapter,
    }
    return make_record(HandTrial.model_validate(dict(trial) | changed), observed, environment)


def judged_failure(saved: Saved) -> Record:
    """The record of the clicks alone, which ends with the last one's error.

    If an earlier click has used up the memory, that is the cause of whatever failed after it.
    """
    clicks = [sample for sample in saved.samples if sample.click or sample.phase == LOAD]
    record = judged(saved.replace(samples=clicks))
    if record.result.verdict in FATAL:
        return record
    return judged(saved.replace(samples=[*(each.replace(thrown=None) for each in clicks[:-1]), *clicks[-1:]]))


def _as_steps(taken: Sequence[_Taken]) -> Iterator[_Taken]:
    """A step ends when Release leaves no session."""
    step = held = 0
    for sample in taken:
        if not sample.click:
            yield sample
            continue
        numbered = sample.replace(step=step, click=False)
        yield numbered
        held += {"create": 1, "release": -1}.get(sample.phase, 0)
        if sample.phase == "release" and not held:
            yield numbered.replace(phase=STEP)
            step += 1


def _until_the_end(taken: Sequence[_Taken], expect: Expectation) -> tuple[list[_Taken], Ending | None, str | None]:
    """The samples up to the error that would have ended a headless trial; that; and one that was expected."""
    expected = None
    for index, sample in enumerate(taken):
        ending = None if sample.click else sample.thrown
        if expect.step_fails and sample.phase == STEP:
            if ending and failures.is_ordinary(ending):
                expected = expected or ending.text
                continue
            ending = ending or failures.DID_NOT_FAIL
        if ending:
            return [*taken[:index], sample.replace(phase=FAILURE)], ending, expected
    return list(taken), None, expected


def _sample(taken: _Taken, facts: dict[str, str]) -> Sample:
    silent = {meter: f"{source} did not answer" for source in taken.silent for meter in probe.WORKER_METERS}
    read = Reading(values=taken.values, failed=silent | taken.failed | _OUT_OF_REACH, memories=taken.memories)
    reading = probe.whole([read], facts, created=taken.created)
    return Sample(step=taken.step, phase=taken.phase, time=taken.time, **dict(reading))


def _within_reach(trial: WorkloadTrial, samples: Sequence[Sample]) -> list[str]:
    """The judged meters that a page can read, unless those leave no memory to judge."""
    readable = [meter for meter in trial.meters or leak_meters("browser") if meter not in _OUT_OF_REACH]
    seen = {meter for sample in samples for meters in sample.values.values() for meter in meters}
    return readable if any(meter in seen and not METERS[meter].counts for meter in readable) else trial.meters
