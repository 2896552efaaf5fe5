"""What is learned of late work and of throttles, and what follows from the work that steps did."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmem.analysis.compare import folders
from ortmem.analysis.steps.late_work import Learner, Moment, Watch, parts_of_a_clock
from ortmem.analysis.steps.pacing import HiddenWork, Pacer
from ortmem.analysis.verdict.judge import judge, make_record
from ortmem.analysis.verdict.work import Work
from ortmem.schema.app_trial import App, AppTrial, ModelCount, StepLog, StepRun
from ortmem.util.units import MIB

APP = AppTrial(scenario="app", app=App(address="dist", clicks=["#go"]))
LEAK = {"array_buffers": lambda step: MIB * step}
NONE = frozenset()


def log(*steps, source=lambda _: "page"):
    """Each step is the runs of each model, or None if it was ignored."""
    runs = [
        StepRun(
            first=number,
            last=number,
            code_ran=True,
            changed=False,
            was_ignored=step is None,
            models=[ModelCount(model=name, source=source(number), runs=count) for name, count in (step or {}).items()],
        )
        for number, step in enumerate(steps)
    ]
    return StepLog(runs=runs, counts_models=True)


@pytest.mark.parametrize(
    ("steps", "words"),
    [
        ([{}] * 4, "none of which ran a model in ort-web"),
        ([{"a": 1, "b": 12}] * 4, "each of which ran a once and b 12 times"),
        ([{"a": 2, "b": 3}, None, {"a": 2, "b": 4}], "each of which ran a twice, and which ran b 7 times in all"),
        ([dict.fromkeys("abcde", 1)], "each of which ran a once, b once, c once and 2 other models"),
    ],
)
def test_the_words_are_about_the_measured_steps(steps, words):
    assert Work(log({"warming": 1}, *steps), 1, is_watched=False).in_words() == words


def test_workers_that_serve_one_step_each_are_one_source_and_uncounted_runs_are_not_none():
    work = Work(log(*[{"a": 2}] * 4, source=lambda number: f"worker-{number}"), 1, is_watched=False)
    assert [(each.source, each.per_step) for each in work.model_runs()] == [(None, 2)]
    assert Work(work.log.replace(counts_models=False), 1, is_watched=False).model_runs() is None


@pytest.mark.parametrize(
    ("steps", "verdict", "counted"),
    [
        ([{}] * 30, "clean", 20),
        ([{"encoder": 1, "decoder": 1}, *[{"decoder": 1}] * 29], "clean", 20),
        ([{"a": 1}, {}] * 15, "clean", 20),
        ([{"a": 1}, *[{}] * 29], "inconclusive", 20),
        ([{"a": 1}, {}, {}] * 10, "inconclusive", 20),
        ([*[{}] * 25, *[None] * 5], "clean", 15),
        ([*[{}] * 15, *[None] * 15], "inconclusive", 5),
    ],
)
def test_most_steps_have_to_do_the_work_but_a_leak_stays_one(make_observed, steps, verdict, counted):
    result = judge(APP, make_observed(step_log=log(*steps)))
    assert (result.verdict, result.steps) == (verdict, counted)
    assert judge(APP, make_observed(step_log=log(*steps), meters=LEAK)).verdict == "leak"


@pytest.mark.parametrize(("counts_models", "verdict"), [(True, "clean"), (False, "inconclusive")])
def test_steps_whose_runs_could_not_be_counted_are_not_clean(make_observed, counts_models, verdict):
    uncounted = log(*[{}] * 30).replace(counts_models=counts_models)
    result = judge(APP, make_observed(step_log=uncounted))
    assert (result.verdict, bool(result.sentences_of("model-runs-uncounted"))) == (verdict, not counts_models)
    assert judge(APP, make_observed(step_log=uncounted, meters=LEAK)).verdict == "leak"


@pytest.mark.parametrize(("last", "verdict"), [(28, "clean"), (12, "inconclusive")])
def test_a_watched_page_may_run_its_model_seldom_but_not_stop(make_observed, last, verdict):
    steps = [{"a": 1} if step % 4 == 0 and step <= last else {} for step in range(30)]
    watched = APP.replace(app=App(address="dist", interval=0.3))
    assert judge(watched, make_observed(step_log=log(*steps))).verdict == verdict


@pytest.mark.parametrize(
    ("head", "leak", "status", "kinds"),
    [
        ({"a": 4, "b": 1}, {}, 0, ["fix"]),
        ({"renamed": 4, "b": 1}, {}, 0, ["fix"]),
        ({"a": 2, "b": 1}, {}, 125, []),
        ({"a": 5}, {}, 125, []),
        ({}, {}, 125, []),
        ({"a": 2, "b": 1}, LEAK, 0, []),
        ({}, LEAK | {"js_heap": lambda step: MIB * step}, 1, ["regression"]),
    ],
)
def test_a_head_that_does_less_work_has_fixed_nothing(make_observed, head, leak, status, kinds):
    before, after = (
        make_record(APP, make_observed(step_log=log(*[work] * 30), meters=meters), {})
        for work, meters in (({"a": 4, "b": 1}, LEAK), (head, leak))
    )
    found = folders.compare([before], [after], "base")
    of_leaks = [each.kind for each in found.changes if "leak" in each.text]
    assert (found.exit_status([after]), of_leaks) == (status, kinds)
    assert any("less work" in gap.text for gap in found.not_compared) == (kinds != ["fix"])


@pytest.mark.parametrize(("base", "status"), [([{"a": 1}, *[{}] * 29], 0), ([{}] * 30, 125)])
def test_a_known_leak_stays_known_if_both_sides_cache_their_results(make_observed, base, status):
    before, after = (
        make_record(APP, make_observed(step_log=log(*steps), meters=LEAK), {})
        for steps in (base, [{"a": 1}, *[{}] * 29])
    )
    found = folders.compare([before], [after], "base")
    assert (found.exit_status([after]), len(found.known_leaks)) == (status, 1)


def watch(*happenings, deferred_until=0, blind_for=0):
    """Three seconds, in which each of these has a time and the fields of its moment."""
    moments = [
        Moment(at / 20, deferred=frozenset(["sound"] if at / 20 < deferred_until else []), **fields)
        for at in range(61)
        for fields in [next((fields for when, fields in happenings if round(20 * when) == at), {})]
    ]
    return Watch(moments, {"message": len(happenings)}, blind_for)


def taught(*watches):
    learner = Learner(3, 3)
    for each in watches:
        assert learner.stay(NONE)
        learner.add(each)
    assert not learner.stay(NONE)
    return learner.step_end


RAN, MESSAGE = {"functions": frozenset(["f"])}, {"events": frozenset(["message"])}


def test_a_page_with_no_late_work_is_watched_once_and_a_one_off_teaches_nothing():
    assert taught(watch()) is None
    assert taught(watch((1, RAN)), watch(), watch()) is None


def test_work_after_a_sound_waits_for_the_sound_however_long_that_is():
    end = taught(*(watch((seconds, RAN), deferred_until=seconds) for seconds in (0.5, 2)))
    assert (end.deferred, end.quiet) == ({"sound"}, pytest.approx(0.1))


def test_a_sound_that_goes_on_after_the_work_is_not_waited_for():
    end = taught(*[watch((0.4, RAN), deferred_until=2.5)] * 2)
    assert (end.deferred, end.quiet) == (NONE, pytest.approx(0.5))


def test_a_loops_job_is_given_the_loops_whole_period_also_if_it_was_done_before_a_watch():
    job = watch((0.1, RAN | {"tick": 0.8}))
    assert taught(watch(blind_for=0.8), job, watch(blind_for=0.8), job).quiet == pytest.approx(1)


def test_a_stream_is_waited_for_until_it_has_been_silent_for_twice_its_longest_gap():
    end = taught(*[watch((1, MESSAGE), (1.1, MESSAGE), (1.4, MESSAGE))] * 2)
    assert (end.events, end.longest_delay, end.quiet) == ({"message": 3}, 1, pytest.approx(0.6))


@pytest.mark.parametrize(("happenings", "times"), [([], 1), ([(1, RAN)], 2)])
def test_a_sound_is_watched_in_any_step_until_it_is_known_whether_work_follows(happenings, times):
    learner, sound, watched = Learner(0, 3), frozenset(["sound"]), 0
    assert not learner.stay(NONE)
    while learner.stay(sound):
        learner.add(watch(*happenings, deferred_until=1))
        watched += 1
    assert (watched, bool(learner.step_end)) == (times, bool(happenings))


def paced(works, step_s, steps=60):
    """Whether each step worked, and how long they all took. `works` gets the step, and the time since one did."""
    pacer, now, last, worked = Pacer(3, 60), 0.0, -1e9, []
    for step in range(steps):
        now += pacer.pause(now)
        worked.append(works(step, now - last))
        last = now if worked[-1] else last
        pacer.add(now, has_worked=worked[-1])
        now += step_s
    return worked, now


@given(st.integers(1, 190).map(lambda n: n / 64), st.integers(3, 64).map(lambda n: n / 64))
def test_no_step_after_the_warm_up_is_swallowed_by_a_throttle(window, step_s):
    worked, seconds = paced(lambda _, since: since >= window, step_s)
    assert all(worked[9:])
    assert seconds < 4 + 60 * (max(0.25, 2 * window) + step_s)


def test_a_throttle_longer_than_the_first_test_is_found_when_it_comes_back():
    assert all(paced(lambda _, since: since >= 5, 0.2)[0][30:])


@pytest.mark.parametrize("works", [lambda step, _: step < 2, lambda step, _: step % 2 == 0, lambda *_: False])
def test_a_page_that_no_pause_helps_is_not_slowed_for_long(works):
    shorter, longer = (paced(works, 0.125, steps)[1] for steps in (40, 400))
    assert (shorter < 5 + 30, longer - shorter) == (True, 360 * 0.125)


@pytest.mark.parametrize(
    ("runs", "counted"),
    [
        (lambda step: {"handler", "work"}, 2),
        (lambda step: {"handler", "open" if step % 2 else "close"}, 2),
        (lambda step: {"handler", "load"} if step == 1 else {"handler"}, 4),
    ],
)
def test_functions_are_counted_only_briefly_on_a_page_that_shows_nothing_and_has_no_throttle(runs, counted):
    hidden, pacer, steps = HiddenWork(), Pacer(3, 60), 0
    hidden.add_first(has_shown_work=False)
    for step in range(1, 30):
        functions = frozenset(runs(step)) if hidden.wants_functions else None
        steps += functions is not None
        pacer.add(step, has_worked=hidden.add(functions, has_shown_work=False, is_paced=pacer.interval > 0))
    assert (steps, pacer.is_throttled) == (counted, False)


@pytest.mark.parametrize(
    ("name", "times", "is_a_clock"),
    [
        ("f inner", [1, 2, 3], True),
        ("f", [1, 2, 3], False),
        ("f inner", [2, 3], False),
        ("f inner", [0.1, 0.6, 1], False),
    ],
)
def test_only_an_inner_function_that_keeps_running_with_a_timer_is_part_of_a_clock(name, times, is_a_clock):
    moments = [*(Moment(at, functions=frozenset([name]), tick=1) for at in times), Moment(3.1)]
    assert parts_of_a_clock(moments) == ({name} if is_a_clock else set())
