"""Which failures count, what the decision table makes of them, and what a comparison may then claim."""

import itertools

import pytest

from ortmem.analysis.compare import folders
from ortmem.analysis.verdict.assessments import decide
from ortmem.analysis.verdict.judge import judge, make_record
from ortmem.inputs.application import answers_and_excuses
from ortmem.measure.targets.application import requests
from ortmem.measure.targets.application.requests import Load
from ortmem.schema.app_trial import App, AppTrial, Incident, StepLog, StepRun
from ortmem.schema.record import Assessment
from ortmem.util.errors import InputError
from ortmem.util.units import MIB
from ortmem.verbs.compare import view

LEAK = {"array_buffers": lambda step: MIB * step}
THROWN = Incident(kind="exception", text="ReferenceError: x", step=0, place="main.js:3")
FAILING = StepLog(runs=[StepRun(first=0, last=29, code_ran=True, changed=False, failed=True)], incidents=[THROWN])


def app(**fields):
    return AppTrial(scenario="app", app=App(address="dist", **{"clicks": ["#go"], **fields}))


@pytest.mark.parametrize(
    ("path", "kind"),
    [
        ("/assets/index.js", "script"),
        ("/ort-wasm.WASM", "wasm file"),
        ("/m/model.onnx_data", "model"),
        ("/m/config.json", "model"),
        ("/config.json", None),
        ("/m/generation_config.json", None),
        ("/favicon.ico", None),
        ("/collect", None),
    ],
)
def test_what_is_a_load(path, kind):
    assert requests.kind_of(f"http://site{path}", is_script=False) == kind


def test_a_page_in_place_of_a_model_is_a_failed_load():
    problems = [requests.problem_with(200, "OK", kind) for kind in ("text/html", "application/octet-stream")]
    assert problems == ["answered with an HTML page", None]


@pytest.mark.parametrize(
    ("failed", "other", "began", "is_excused"),
    [
        ("local/m/model.onnx", "hub/m/model.onnx", 3, True),
        ("large.onnx", "small.onnx", 3, True),
        ("encoder.onnx", "decoder.onnx", 1, False),
        ("m/model.onnx", "m/tokenizer.json", 3, False),
        ("m/config.json", "m/tokenizer.json", 3, False),
        ("model.onnx", "ort.wasm", 3, False),
        ("cdn/ort.min.js", "vendor/ort.js", 3, True),
        ("main.js", "analytics.js", 3, False),
    ],
)
def test_a_fallback(failed, other, began, is_excused):
    def load(path, **fields):
        return Load(f"http://site/{path}", requests.kind_of(f"/{path}", is_script=False), "page", **fields)

    first = load(failed, began=0, answered=2, problem="answered 404")
    assert requests.has_fallback(first, [first, load(other, began=began, has_arrived=True)]) == is_excused


def test_one_models_fallback_does_not_excuse_another():
    failed = [Load(f"http://a/{name}.onnx", "model", "page", 0, 1, "answered 404") for name in ("encoder", "decoder")]
    arrived = Load("http://b/encoder.onnx", "model", "page", 2, 3, has_arrived=True)
    assert [requests.has_fallback(each, [*failed, arrived]) for each in failed] == [True, False]


@pytest.mark.parametrize("states", list(itertools.product(["grows", "level", "unknown", "failed"], repeat=2)))
def test_the_table(states):
    found = [Assessment(subject=str(index), state=state) for index, state in enumerate(states)]
    ranked = {"grows": "leak", "failed": "error", "unknown": "inconclusive", "level": "clean"}
    verdict = next(verdict for state, verdict in ranked.items() if state in states)
    assert decide(found, is_over_budget=False) == verdict
    assert (decide(found, is_over_budget=True), decide(found, ending="crash", is_over_budget=True)) == (
        "over-budget",
        "crash",
    )
    accepted = Assessment(subject="known", state="grows", is_accepted=True)
    assert decide([*found, accepted], is_over_budget=False) == verdict.replace("clean", "leak")


@pytest.mark.parametrize(
    ("last_active", "verdict"), [(29, "clean"), (25, "clean"), (12, "inconclusive"), (0, "inconclusive")]
)
def test_steps_that_stop_doing_anything(make_observed, last_active, verdict):
    runs = [StepRun(first=0, last=last_active, code_ran=True, changed=False)]
    runs += [StepRun(first=last_active + 1, last=29, code_ran=False, changed=False)] * (last_active < 29)
    assert judge(app(), make_observed(step_log=StepLog(runs=runs))).verdict == verdict


def test_a_watched_page_gives_its_growth_per_minute_and_the_time_to_its_limit(make_observed):
    result = judge(app(clicks=[], interval=1.0), make_observed(meters=LEAK))
    assert (result.leaks_per_minute, result.seconds_left) == ({"array_buffers": 60 * MIB}, 4096 - 29)
    assert "60.0 MiB a minute. At this rate the ArrayBuffers take 4.00 GiB in about 68 minutes." in result.findings[0]


@pytest.fixture
def compare(make_observed):
    def run(base, head, steps=30):
        records = [make_record(app(), make_observed(steps, **fields), {}) for fields in (base, head)]
        found = folders.compare(records[:1], records[1:], "base")
        return found, found.exit_status(records[1:])

    return run


@pytest.mark.parametrize(
    ("browser", "meters", "status", "headline"),
    [
        ("chromium 156.0.8078.159", LEAK, 1, "Memory got worse: 1 regression"),
        ("chrome 161.0.8300.4", LEAK, 1, "Memory got worse: 1 regression"),
        ("chromium 156.0.8078.159", {"array_buffers": lambda _: 64 * MIB}, 1, "Memory got worse: 1 regression"),
        ("chromium 156.0.8078.159", {}, 0, "No memory regression in 1 trial"),
        (
            "chromium 157.0.8140.1",
            {"array_buffers": lambda _: 64 * MIB},
            0,
            "No memory regression in 1 trial, but not everything was compared",
        ),
    ],
)
def test_only_levels_are_left_out_between_browsers(make_observed, browser, meters, status, headline):
    base = make_record(app(), make_observed(), {"browser": "chromium 156.0.8078.1"})
    head = make_record(app(), make_observed(meters=meters), {"browser": browser})
    found = folders.compare([base], [head], "base")
    assert (found.exit_status([head]), next(view.show(found, [])).text) == (status, headline)


def test_a_head_whose_steps_failed_has_fixed_nothing(compare):
    found, status = compare({"meters": LEAK}, {"step_log": FAILING})
    assert (status, found.changes, found.levels, next(view.show(found, [])).text) == (
        125,
        [],
        [],
        "Memory could not be compared",
    )
    assert "ReferenceError: x, at main.js:3" in found.not_compared[0].text


@pytest.mark.parametrize(("base", "status"), [({}, 1), ({"meters": LEAK}, 125)])
def test_it_never_passes_and_its_new_leaks_still_fail(compare, base, status):
    assert compare(base, {"meters": LEAK, "step_log": FAILING})[1] == status


def test_a_head_that_ran_out_of_time_has_fixed_nothing(compare):
    found, status = compare({"meters": LEAK}, {"cut_short": "time-limit"}, steps=25)
    assert (status, found.of_kind("fix")) == (125, [])


@pytest.mark.parametrize(("size", "status"), [(2**24, 125), (2**25, 1)])
def test_levels_and_peaks_are_compared_where_a_short_run_is_inconclusive(compare, size, status):
    once = {"array_buffers": lambda step: MIB * (step > 15)}
    found, given = compare({"meters": once}, {"meters": once | {"wasm_size": lambda _: size}}, steps=18)
    (levels,) = [each for each in found.levels if each.meter == "wasm_size"]
    assert (given, levels.peak_before, levels.peak_after, levels.after) == (status, 2**24, size, size)
    assert "the head is inconclusive about leaks" in found.not_compared[-1].text


@pytest.mark.parametrize(
    ("dialog", "pattern", "remedy"), [("yes", "x", "accept"), (None, "f(", "bracket"), (None, ".*", "every error")]
)
def test_bad_answers_and_patterns(dialog, pattern, remedy):
    with pytest.raises(InputError, match=remedy):
        answers_and_excuses(dialog, [pattern])


@pytest.mark.parametrize(("period", "status", "fixes"), [(1, 0, 1), (40, 125, 0)])
def test_a_head_that_took_too_few_steps_to_show_the_leak_has_not_fixed_it(make_observed, period, status, fixes):
    base = make_record(app(), make_observed(266, meters={"array_buffers": lambda step: MIB * (step // period)}), {})
    head = make_record(app(), make_observed(30, meters={"array_buffers": lambda _: 0}), {})
    found = folders.compare([base], [head], "base")
    assert (found.exit_status([head]), len(found.of_kind("fix"))) == (status, fixes)
