"""Runs that were made by hand."""

import json

import pytest

from ortmem.measure.targets import by_hand as saved
from ortmem.util.errors import InputError

HEAP = {"wasm_size": 2**24, "wasm_blocks": 9, "wasm_free": 9, "wasm_holes": 9, "wasm_largest_free": 9, "wasm_stack": 0}


def sample(step, phase="step", live=1000, **more):
    values = {"page": {**HEAP, "wasm_live": live, "sessions": 0}}
    return {"step": step, "phase": phase, "time": 0, "values": values, "created": True, **more}


def clicks(rounds, leak):
    names = ("create", "run", "release")
    return [sample(-1, name, 1000 + leak * turn, click=True) for turn in range(rounds) for name in names]


def thrown(text):
    return {"cause": "thrown", "text": text}


@pytest.fixture
def judge(make_trial):
    def run(samples, **fields):
        trial = make_trial(**fields).model_dump(mode="json")
        about = {"format": 1, "opened": "now", "browser": "any", "trial": trial, "build": {}, "limits": {}}
        seen = {"samples": samples, "facts": {"session": ""}, "sources": {}, "details": []}
        return saved.judged(saved.parse(json.dumps(about | seen).encode(), "it")).result

    return run


def test_clean_speaks_only_of_what_a_page_can_read(judge):
    result = judge([sample(step) for step in range(30)])
    assert (result.verdict, "js_heap" in result.unmeasured, "js_heap" in result.findings[0]) == ("clean", True, False)
    assert "cannot read JavaScript memory" in result.findings[1]


@pytest.mark.parametrize(
    ("samples", "fields"),
    [
        ([], {}),
        ([sample(step) for step in range(10)], {}),
        ([sample(step) for step in range(30)], {"meters": ["js_heap"]}),
        ([sample(step) for step in range(30)], {"budgets": {"renderer_rss": 1}}),
        ([sample(step, silent=["worker-1"]) for step in range(30)], {}),
        ([sample(step, values={"page": {"sessions": 0}}, created=False) for step in range(30)], {}),
        (clicks(5, 0), {}),
    ],
)
def test_what_was_not_measured_is_not_clean(judge, samples, fields):
    assert judge(samples, **fields).verdict == "inconclusive"


def test_rounds_of_clicks_are_steps(judge):
    assert judge(clicks(15, 0)).verdict == "clean"
    assert judge(clicks(15, 480)).leaks == {"wasm_live": 480}
    dying = [*clicks(1, 0), sample(-1, "create", click=True, thrown=thrown("std::bad_alloc"))]
    assert judge(dying).verdict == "out-of-memory"


def test_clicks_between_steps_are_no_leak(judge):
    pairs = [(sample(step, live=step * 2**20), sample(step, "create", click=True)) for step in range(20)]
    mixed = [each for pair in pairs for each in pair]
    assert judge(mixed).verdict == "inconclusive"
    later = judge([*mixed, *(sample(step, live=20 * 2**20) for step in range(20, 50))])
    assert (later.verdict, later.steps) == ("clean", 20)


def test_steps_that_are_meant_to_fail(judge):
    expect = {"verdict": "leak", "step_fails": True}
    failing = [sample(step, live=4096 * step, thrown=thrown("bad shape")) for step in range(20)]
    result = judge(failing, expect=expect)
    assert (result.verdict, result.error, result.expected) == ("leak", "bad shape", True)
    assert judge([*failing, sample(20, thrown=thrown("std::bad_alloc"))], expect=expect).verdict == "out-of-memory"
    assert judge([sample(0)], expect=expect).verdict == "error"


@pytest.mark.parametrize("content", [b"", b"[]", b"\xff", b'{"format": 1}', b"[" * 100_000])
def test_another_file_is_refused(content):
    with pytest.raises(InputError, match="Save result"):
        saved.parse(content, "it")


def test_an_unknown_meter_is_refused(judge):
    with pytest.raises(InputError, match="damaged"):
        judge([sample(0, values={"page": {"=cmd": 1}})])
