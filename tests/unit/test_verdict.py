from pathlib import Path

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from ortmem.analysis.steps import schedule
from ortmem.analysis.verdict.judge import judge
from ortmem.measure.engines.chromium.tab import describe_crash
from ortmem.results import Results
from ortmem.schema.meters import leak_meters
from ortmem.schema.record import Ending, Observed
from ortmem.schema.refs import Feed
from ortmem.schema.run import Run
from ortmem.storage.store import Contents
from ortmem.util.units import GIB, KIB, MIB

LEAK = {"wasm_live": lambda step: 4_000_000 + 480 * step, "wasm_blocks": lambda step: 90_000 + 6 * step}
with_fixtures = settings(suppress_health_check=[HealthCheck.function_scoped_fixture], max_examples=40)


def test_a_leak_lists_only_the_meters_that_leak(make_trial, make_observed):
    result = judge(make_trial(), make_observed(meters=LEAK))
    assert (result.verdict, result.leaks, result.steps) == ("leak", {"wasm_live": 480, "wasm_blocks": 6}, 20)
    assert result.final["wasm_live"] == result.peak["wasm_live"] == 4_000_000 + 480 * 29


@with_fixtures
@given(st.integers(1, 3000))
def test_any_number_of_steps_sizes_a_leak_or_doubts_it(make_trial, make_observed, steps):
    result = judge(make_trial(), make_observed(10 + steps, meters=LEAK))
    assert (result.verdict, result.leaks.get("wasm_live")) == (("leak", 480) if steps >= 3 else ("inconclusive", None))


@with_fixtures
@given(st.sampled_from(["wasm_live", "wasm_blocks", "js_heap"]), st.integers(9, 29))
def test_a_meter_that_failed_once_is_never_clean(make_trial, make_observed, meter, failing):
    result = judge(make_trial(), make_observed(meters={meter: lambda step: None if step == failing else 1000}))
    assert (result.verdict, result.unmeasured[meter]) == ("inconclusive", "it broke")


@pytest.mark.parametrize("meter", [meter for meter in leak_meters("browser") if meter != "unexplained"])
def test_every_meter_that_leaks_has_its_rate_told(make_trial, make_observed, meter):
    result = judge(make_trial(), make_observed(meters={meter: lambda step: 7001 * step}))
    assert result.leaks == {meter: 7001}
    assert sum("7,001" in finding for finding in result.findings) == 1


def test_a_failed_meter_does_not_hide_a_leak_in_another(make_trial, make_observed):
    assert judge(make_trial(), make_observed(meters={**LEAK, "js_heap": lambda _: None})).verdict == "leak"


def test_no_samples_are_not_clean(make_trial):
    assert judge(make_trial(), Observed()).verdict == "inconclusive"


def test_judging_only_a_meter_that_is_not_there_is_not_clean(make_trial, make_observed):
    assert judge(make_trial(meters=["gpu_buffers"]), make_observed()).verdict == "inconclusive"


def test_a_budget_on_a_meter_that_is_not_there_is_not_met(make_trial, make_observed):
    assert judge(make_trial(budgets={"gpu_buffers": MIB}), make_observed()).verdict == "inconclusive"


@pytest.mark.parametrize(("late", "is_said"), [(0, True), (8, False)])
def test_clean_says_that_wasm_did_not_grow_only_if_no_step_ended_higher(make_trial, make_observed, late, is_said):
    result = judge(make_trial(), make_observed(meters={"wasm_live": lambda step: 4_000_000 + late * (step == 25)}))
    assert (result.verdict, "did not grow at all" in result.findings[0]) == ("clean", is_said)


def test_a_budget_is_inclusive(make_trial, make_observed):
    verdicts = [judge(make_trial(budgets={"wasm_size": size}), make_observed()).verdict for size in (2**24, 2**24 - 1)]
    assert verdicts == ["clean", "over-budget"]


def test_padding_that_drifts_with_no_new_block_is_not_a_leak(make_trial, make_observed):
    result = judge(make_trial(), make_observed(14, meters={"wasm_live": lambda step: 4_000_000 + 8 * step}))
    assert result.verdict != "leak"


def test_one_block_that_keeps_growing_is_a_leak(make_trial, make_observed):
    result = judge(make_trial(), make_observed(meters={"wasm_live": lambda step: 4_000_000 + 16 * step}))
    assert result.leaks == {"wasm_live": 16}


@pytest.mark.parametrize("provider", ["wasm", "webgpu"])
@pytest.mark.parametrize(("size", "verdict"), [(900, "clean"), (KIB, "leak")])
def test_the_javascript_floor(make_trial, make_observed, provider, size, verdict):
    observed = make_observed(meters={"js_heap": lambda step: size * step}, facts={"gpu_device": ""})
    assert judge(make_trial(provider=provider), observed).verdict == verdict


@pytest.mark.parametrize(
    ("fields", "facts", "verdict"),
    [
        ({"provider": "webgpu"}, ["gpu_device"], "clean"),
        ({"provider": "webgpu"}, ["gpu_device", "run"], "unsupported"),
        ({"provider": "webgpu"}, ["gpu_device", "run", "gpu_dispatch"], "clean"),
        ({"provider": "webnn"}, ["webnn_context", "run"], "unsupported"),
        ({"threads": 2}, ["created"], "unsupported"),
        ({"proxy": True}, ["created", "session"], "unsupported"),
    ],
)
def test_a_fallback_is_unsupported(make_trial, make_observed, fields, facts, verdict):
    assert judge(make_trial(**fields), make_observed(facts=dict.fromkeys(facts, ""))).verdict == verdict


@pytest.mark.parametrize(
    ("text", "steps", "size", "verdict"),
    [
        ("std::bad_alloc", 5, 2**24, "out-of-memory"),
        ("RangeError: Array buffer allocation failed", 5, 2**24, "out-of-memory"),
        ("RuntimeError: Aborted(). Build with -sASSERTIONS", 5, 2**32, "out-of-memory"),
        ("RuntimeError: Aborted(). Build with -sASSERTIONS", 5, 2**24, "crash"),
        ("RuntimeError: Aborted(). Build with -sASSERTIONS", 0, 2**24, "error"),
        ("ERROR_CODE: 6, ERROR_MESSAGE: No Op registered for X", 0, 2**24, "unsupported"),
        ("Error: no available backend found. ERR: [wasm] CompileError", 0, 2**24, "error"),
        ("TypeError: x is not a function", 5, 2**32, "error"),
    ],
)
def test_errors_are_sorted(make_trial, make_observed, text, steps, size, verdict):
    observed = make_observed(steps, meters={"wasm_size": lambda _: size}, ending=Ending(cause="thrown", text=text))
    result = judge(make_trial(), observed)
    assert (result.verdict, result.error) == (verdict, text)


def test_a_full_heap_is_out_of_memory_in_any_words(make_trial, make_observed):
    full = {"wasm_size": lambda _: 2**32, "wasm_live": lambda _: 2**32 - 2**20}
    observed = make_observed(5, meters=full, ending=Ending(cause="thrown", text="Error: Something went wrong"))
    assert judge(make_trial(), observed).verdict == "out-of-memory"


@pytest.mark.parametrize(("steps", "verdict"), [(80_000, "timeout"), (81_988, "crash")])
def test_a_hang_once_the_stack_is_used_up_is_a_crash(make_trial, make_observed, steps, verdict):
    ending = Ending(cause="timeout", text="Too slow.")
    observed = make_observed(steps, meters={"wasm_stack": lambda step: 64 * (step + 1)}, ending=ending)
    assert judge(make_trial(), observed).verdict == verdict


@pytest.mark.parametrize(
    ("status", "code", "held", "cause"),
    [
        ("crashed", 5, 4 * GIB, "out-of-memory"),
        ("crashed", 133, MIB, "crash"),
        ("crashed", 11, 4 * GIB, "crash"),
        ("crashed", 0xC0000005 - 2**32, 4 * GIB, "crash"),
        ("oom", 0xE0000008 - 2**32, MIB, "out-of-memory"),
    ],
)
def test_a_trap_is_out_of_memory_only_in_a_full_tab(status, code, held, cause):
    assert describe_crash(status, code, held).cause == cause


def test_a_long_trial_has_few_samples():
    assert sum(map(schedule.is_sampled, range(256))) == 256
    assert sum(map(schedule.is_sampled, range(100_000))) < 1500


@pytest.mark.parametrize(
    ("kinds", "status"),
    [
        (["clean", "expected"], 0),
        (["clean", "unsupported"], 125),
        (["clean", "inconclusive"], 125),
        (["leak", "inconclusive"], 1),
        (["clean", "leak"], 1),
        (["other-leak"], 1),
        (["clean", "error"], 1),
        (["crash"], 1),
        (["unsupported", "error"], 125),
    ],
)
def test_exit_status(make_record, make_observed, kinds, status):
    leaking = make_observed(meters=LEAK)
    records = {
        "clean": make_record(),
        "leak": make_record(observed=leaking),
        "inconclusive": make_record(observed=make_observed(5)),
        "expected": make_record(observed=leaking, expect={"verdict": "leak"}),
        "other-leak": make_record(observed=leaking, expect={"verdict": "leak", "leaks": ["gpu_buffers"]}),
    }
    for cause in ("unsupported", "error", "crash"):
        records[cause] = make_record(observed=Observed(ending=Ending(cause=cause, text="why")))
    assert Results(Contents(Path(), Run(), [records[kind] for kind in kinds])).exit_status == status


def test_too_few_steps_are_named_as_the_cause(make_trial, make_observed):
    result = judge(make_trial(), make_observed(12, meters=LEAK))
    assert (result.verdict, "Raise --steps" in " ".join(result.findings)) == ("inconclusive", True)


@pytest.mark.parametrize(
    ("guessed", "text", "facts", "is_blamed"),
    [
        ({"guessed_shape": True}, "Reshape failed", {}, True),
        ({"type": "int64"}, "indices element out of data bounds", {}, True),
        ({}, "Reshape failed", {}, False),
        ({"guessed_shape": True}, "Reshape failed", {"run": ""}, False),
        ({"guessed_shape": True}, "Session already started", {}, False),
    ],
)
def test_guessed_inputs_are_blamed_only_where_they_can_be_the_cause(make_trial, guessed, text, facts, is_blamed):
    plan = {"name": "x", "type": "float32", "dims": [1, 99], "symbols": [None, None], "fill": "random"}
    model = make_trial().model.model_copy(update={"feeds": [Feed(**plan | guessed, guessed_value=True)]})
    observed = Observed(ending=Ending(cause="thrown", text=text, during="run"), facts=facts)
    assert ("guessed inputs" in " ".join(judge(make_trial(model=model), observed).findings)) == is_blamed


@pytest.mark.parametrize(
    ("there_at", "verdict"), [({20}, "clean"), ({29}, "inconclusive"), (range(30), "inconclusive")]
)
def test_a_memory_that_cannot_be_read_matters_if_it_outlasts_the_steps(make_trial, make_observed, there_at, verdict):
    observed = make_observed(meters={"wasm_opaque": lambda step: MIB if step in there_at else 0})
    assert judge(make_trial(), observed).verdict == verdict


@pytest.mark.parametrize(("pace", "rate"), [(1, 200), (0.25, 50)])
def test_a_small_holder_has_the_rate_of_the_measured_steps_where_traced_ones_last_longer(
    make_trial, make_observed, pace, rate
):
    counts = {"steps": [1, 2, 3], "count": 3, "size": 600}
    kept = {"meter": "js_heap", "source": "page", "what": "member", "is_endless": True, "group": 0, **counts}
    trace = {"name": "trace", "steps": 3, "kept": [kept], "counted_holders": ["page"], "pace": pace}
    assert judge(make_trial(), make_observed(details=[trace])).leaks == {"js_heap": rate}
