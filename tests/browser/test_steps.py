"""A step lasts until its work is done, and one that failed is no evidence."""

import json
import re
import shutil
import sys

import pytest
from pytest import approx

from applications import line_of
from ortmem.measure.targets.application import late_work
from ortmem.util.units import MIB
from support import PAGES, codes, figures, found, running, slow

STEPS = PAGES / "steps"
FEW = ("--warmup", 1, "--steps", 4, "--meter", "array_buffers")
A_MEBIBYTE = pytest.approx(MIB, rel=0.001)


@pytest.fixture
def click(app, steps_site):
    def run(name, *flags, query=""):
        return app(f"{steps_site}?{query}", "--click", f"#{name}", *flags)

    return run


def test_each_kind_of_late_work_has_ended_before_the_next_step_beside_a_clock_and_a_poll(
    memory, page, steps_site, monkeypatch
):
    monkeypatch.setattr(late_work, "WATCH_S", 0.4)
    kinds, ended = ["debounced", "busy", "animated", "requested", "stored", "delegated"], []

    def step():
        ended.append(page.evaluate("worksEnded"))
        page.click(f"#{kinds[len(ended) % len(kinds)]}")

    page.goto(f"{steps_site}?background&delay=400")
    allowed = {"allow": {"array_buffers": "2 MiB"}, "meters": ["array_buffers"], "explain": False}
    result = memory.assert_no_leak(step, steps=4, **allowed)
    assert (ended, "endless-work" in codes(result)) == (list(range(14)), False)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["debounced", "busy", "animated", "requested", "stored", "delegated"])
def test_late_work_runs_once_a_step_beside_a_clock_and_a_poll(memory, page, steps_site, name):
    page.goto(f"{steps_site}?background&delay=400")
    allowed = {"allow": {"array_buffers": "2 MiB"}, "meters": ["array_buffers"], "explain": False}
    result = memory.assert_no_leak(lambda: page.click(f"#{name}"), warmup=9, steps=4, **allowed)
    assert (result["leaks"], "endless-work" in codes(result)) == ({"array_buffers": A_MEBIBYTE}, False)


def test_a_step_waits_for_a_websockets_whole_answer_and_only_once_for_one_that_never_comes(app, monkeypatch):
    monkeypatch.setattr(late_work, "WATCH_S", 0.5)
    with running(sys.executable, STEPS / "chat_server.py") as url:
        _, result = app(f"{url}?chat", "--click", "#unanswered", "--click", "#chatted", "--timeout", 6, "--steps", 3)
    assert (result["leaks"], codes(result).count("far-off-timer")) == ({"array_buffers": A_MEBIBYTE}, 1)
    assert found(result, "far-off-timer", step=0, kind="WebSocket answer")


def test_a_clock_stays_in_the_background_while_a_leak_is_traced(command, steps_site):
    flags = ("--click", "#debounced", "--steps", 4, "--timeout", 15, "--meter", "array_buffers", "--json", "--verbose")
    done = command("app", f"{steps_site}?background&delay=50", *flags)
    assert json.loads(done.stdout)["results"][0]["causes"][0]["kept_at"]["file"] == "steps.mjs"
    assert "gave up waiting" not in done.stderr


def test_a_wait_for_that_was_visible_before_proves_nothing(click):
    _, result = click("debounced", "--wait-for", "#done", "--steps", 4, query="delay=400")
    assert result["leaks"] == {"array_buffers": MIB}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "delay", "flags"), [("debounced", 300, ()), ("debounced", 300, ("--wait-for", "#done")), ("busy", 700, ())]
)
def test_late_work_with_default_settings(click, name, delay, flags):
    _, result = click(name, *flags, query=f"delay={delay}")
    assert (result["verdict"], result["leaks"]) == ("leak", {"array_buffers": MIB})


@pytest.mark.parametrize("delay", [slow(0), slow(1000)])
def test_a_leak_in_every_40th_step(click, delay):
    done, result = click("rare", "--wait-for", "#done", query=f"delay={delay}")
    assert (done.returncode, result["leaks"], result["steps"]) == (1, {"array_buffers": 20 * MIB / 40}, 256)


@pytest.mark.parametrize("delay", [slow(1000), slow(2000)])
@pytest.mark.timeout(900)
def test_a_ring_of_100_is_clean_at_any_pace(click, delay):
    done, result = click("ring", query=f"delay={delay}")
    assert (done.returncode, result["verdict"], result["steps"]) == (0, "clean", 256)


@pytest.mark.replayed
def test_a_time_limit_that_leaves_too_few_steps_says_how_to_go_on(click):
    done, result = click("ring", "--time-limit", 4, query="delay=500")
    assert (done.returncode, result["verdict"], result["leaks"]) == (125, "inconclusive", {})
    assert (codes(result)[0], figures(result, "time-limit")["enough"] > 4) == ("time-limit", True)


@pytest.mark.parametrize(
    ("name", "code", "told"),
    [
        ("spinner", "endless-work", {"seconds": 2, "kinds": ["animation frame"]}),
        slow("stream", "endless-work", {"seconds": 2, "kinds": ["stream"]}),
        ("toast", "far-off-timer", {"seconds": approx(30, abs=0.5)}),
    ],
)
def test_endless_work_is_waited_for_once_and_a_far_timer_never(click, tmp_path, monkeypatch, name, code, told):
    monkeypatch.setattr(late_work, "WATCH_S", 0.4)
    _, result = click(name, "--timeout", 2, *FEW)
    assert (codes(result).count(code), found(result, code, step=0, **told)) == (1, True)
    (stored,) = (tmp_path / "out" / "trials").glob("*.json")
    assert len(json.loads(stored.read_text())["observed"]["step_log"]["pending"]) == 1


@pytest.mark.parametrize(
    ("name", "flags", "cause"),
    [
        ("throws", (), f"session is not defined, at steps.mjs:{line_of(STEPS / 'steps.mjs', 'session.run()')}."),
        ("rejects", ("--wait-for", "#done", *FEW), "did not catch RangeError: no such row"),
        ("worker-throws", FEW, "TypeError: the worker broke, at worker.js:4, in worker-1"),
        ("missing", FEW, "/model.onnx answered 404."),
        ("missing-worker", FEW, "/gone.js answered 404"),
        slow("missing-shared-worker", FEW, "/gone.js answered 404"),
    ],
)
def test_steps_that_fail_are_an_error_with_the_first_cause(click, name, flags, cause):
    done, result = click(name, *flags)
    assert (done.returncode, result["verdict"]) == (125, "error")
    assert cause in result["error"]
    assert cause in result["findings"][0]
    assert result["steps"] <= 20


def test_steps_that_reach_no_listener_are_no_evidence(click):
    done, result = click("once", *FEW)
    assert (done.returncode, result["verdict"], found(result, "idle-steps", idle=4)) == (125, "inconclusive", True)


@pytest.mark.replayed
def test_a_leak_beside_failures_is_a_leak_and_no_allowance_hides_them(click, tmp_path):
    done, result = click("leaks-and-throws", "--steps", 4)
    assert (done.returncode, result["leaks"], "steps-failed" in codes(result)) == (1, {"array_buffers": MIB}, True)
    shutil.rmtree(tmp_path / "out")
    done, result = click("leaks-and-throws", "--steps", 4, "--allow", "array_buffers=1MiB")
    assert (done.returncode, result["verdict"]) == (125, "error")


@pytest.mark.parametrize(
    ("name", "flags"),
    [
        ("tidy", ("--click", "#falls-back", "--click", "#harmless", "--click", "#tells")),
        ("throws", ("--click", "#missing", "--ignore-error", "session is not", "--ignore-error", r"/model\.\w+")),
        slow("asks", ("--dialog", "dismiss")),
    ],
)
def test_what_is_harmless_or_excused_does_not_count(click, name, flags):
    done, result = click(name, *flags, "--steps", 3, "--meter", "array_buffers")
    assert (done.returncode, result["verdict"]) == (0, "clean")
    assert ("ignored-errors" in codes(result)) == ("--ignore-error" in flags)


@pytest.mark.parametrize(
    ("name", "words"),
    [
        ("asks", 'confirm("Load the model?"). Add --dialog accept or --dialog dismiss.'),
        slow("locked", '--click "#locked" was still disabled after 5 s'),
        ("dead", "None of the page's code ran after the click on #dead"),
    ],
)
def test_a_step_that_cannot_work_is_a_usage_error(click, tmp_path, name, words):
    done, _ = click(name)
    assert (done.returncode, words in done.stderr, (tmp_path / "out").exists()) == (2, True, False)


def test_a_dialog_is_answered_by_the_flag(click):
    assert click("asks", "--dialog", "accept", "--steps", 3)[1]["leaks"] == {"array_buffers": MIB}


@pytest.mark.parametrize(
    ("step", "status"),
    [
        ("page.once('dialog', lambda dialog: dialog.accept()); page.click('#asks')", 1),
        ("page.evaluate('1 + 1')", 0),
        ("page.locator('#tidy').count()", 2),
    ],
)
def test_an_action_may_answer_dialogs_or_run_code_but_not_do_nothing(app, steps_site, tmp_path, step, status):
    (tmp_path / "act.py").write_text(f"def step(page):\n    {step}\n")
    done, _ = app(steps_site, "--action", tmp_path / "act.py", "--steps", 3, "--meter", "array_buffers")
    assert done.returncode == status


def test_the_fixture_holds_to_the_same(memory, page, steps_site):
    page.goto(steps_site)
    quick = {"steps": 3, "meters": ["array_buffers"], "explain": False}
    with pytest.raises(AssertionError, match=r"(?s)^error.*ReferenceError: session is not defined"):
        memory.assert_no_leak(lambda: page.click("#throws"), **quick)
    memory.assert_no_leak(lambda: page.click("#throws"), ignore_errors=["session"], **quick)
    with pytest.raises(pytest.fail.Exception, match='Pass dialog="accept"'):
        memory.assert_no_leak(lambda: page.click("#asks"), **quick)
    with pytest.raises(AssertionError, match=r"leak of 1.00 MiB"):
        memory.assert_no_leak(lambda: page.click("#asks"), dialog="accept", **quick)
    with pytest.raises(pytest.fail.Exception, match="None of the page's code ran"):
        memory.assert_no_leak(lambda: page.click("#dead"), **quick)


@pytest.mark.replayed
def test_a_head_whose_steps_fail_has_fixed_nothing(command, tmp_path):
    def measure(name, handler, *flags):
        (tmp_path / name).mkdir()
        (tmp_path / name / "index.html").write_text(f"<button onclick='{handler}'>Go</button><script>kept=[]</script>")
        return command("app", name, "--click", "button", "--steps", 8, "--no-explain", "--out", f"{name}-out", *flags)

    measure("base", "kept.push(new ArrayBuffer(1e6))")
    done = measure("head", "session.run()", "--baseline", "base-out")
    assert (done.returncode, "is gone" in done.stdout) == (125, False)
    assert "the steps of the head did not do their work" in " ".join(done.stdout.split())
    same = measure("same", "kept.push(new ArrayBuffer(1e6));", "--baseline", "base-out")
    levels = command("report", "same-out", "--markdown").stdout
    (row,) = (line.split(" | ") for line in levels.splitlines() if line.startswith("| ArrayBuffers |"))
    assert (same.returncode, [cell.partition(" (")[0] for cell in row[1:]]) == (0, ["17.2 MiB"] * 2)


def test_a_hidden_model_says_why_it_was_not_served_and_no_error_acts_on_a_ci_runner(command, tmp_path):
    (tmp_path / "site" / ".models").mkdir(parents=True)
    (tmp_path / "site" / ".models" / "m.onnx").touch()
    (tmp_path / "site" / "index.html").write_text(r"""<button>Go</button><script>
        document.querySelector("button").onclick = () => fetch(".models/m.onnx").then(() => {
          throw Error("x\n::error::y ##[error]z");
        });</script>""")
    done = command("app", "site", "--click", "button", *FEW, "--ignore-error", "x ::", "--out", "out")
    assert "/.models/m.onnx answered 404 (ortmem serves no hidden file or folder)" in done.stdout
    for text in (done.stdout, *(command("report", "out", flag).stdout for flag in ("--markdown", "--json"))):
        assert ("]z" in text, "##[" in text, re.search(r"^\s*::", text, re.MULTILINE)) == (True, False, None)
