import pytest

from ortmem.analysis.steps import schedule
from ortmem.analysis.verdict import judge
from ortmem.schema.model_trials import WorkloadTrial
from ortmem.schema.record import Observed, Sample
from ortmem.schema.refs import BuildRef, FileRef, ModelRef, Workload

FILE = FileRef(path="nowhere", sha256="0" * 64, size=1)
LEVEL = {"wasm_size": 2**24, "wasm_live": 4_000_000, "wasm_blocks": 90_000, "js_heap": 3_000_000}
LEVEL |= {"wasm_free": 2**20, "wasm_holes": 2**20, "wasm_largest_free": 2**20}


@pytest.fixture
def make_trial():
    def make(version="1.31.1", **fields):
        workload = Workload(entry="w.mjs", files={"w.mjs": FILE})
        parts = {"scenario": "s", "workload": workload, "model": ModelRef(name="m", file=FILE)}
        return WorkloadTrial(**{**parts, "build": BuildRef(version=version, kind="published"), **fields})

    return make


@pytest.fixture
def make_observed():
    """Steps in which each meter is level unless it is given as a function of the step; None is a failure."""

    def make(steps=30, *, meters=None, **fields):
        samples = []
        for step in filter(lambda step: schedule.is_sampled(step) or step == steps - 1, range(steps)):
            values = LEVEL | {name: value(step) for name, value in (meters or {}).items()}
            failed = {name: "it broke" for name, value in values.items() if value is None}
            read = {name: value for name, value in values.items() if value is not None}
            samples.append(Sample(step=step, phase="step", time=step, values={"page": read}, failed=failed))
        # The browser's processes are level too.
        for index in {*range(0, len(samples), 9), len(samples) - 1} if samples else ():
            samples[index] = samples[index].model_copy(update={"allocators": {"renderer": {"footprint": 2**27}}})
        return Observed(samples=samples, steps_done=steps, **{"wasm_max": 2**32, **fields})

    return make


@pytest.fixture
def make_record(make_trial, make_observed):
    def make(order=0, observed=None, **fields):
        trial, observed = make_trial(**fields), observed or make_observed()
        return judge.make_record(trial, observed, {}).model_copy(update={"order": order})

    return make
