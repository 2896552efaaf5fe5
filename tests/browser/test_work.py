"""A verdict says what each step did, and a step that did less than it should is no evidence."""

import shutil
import sys

import pytest

from ortmem.measure.targets.application import late_work
from ortmem.util.units import MIB
from support import PAGES, codes, figures, found, running, serving, slow

FEW = ("--warmup", 2, "--steps", 3, "--meter", "sessions")
SIZED = ("--steps", 3, "--meter", "array_buffers")


def runs(model, per_step, failed=0, source="page"):
    return {"model": f"{model}.onnx", "source": source, "per_step": per_step, "failed_per_step": failed}


@pytest.fixture(scope="module")
def folder(work_folder):
    return work_folder


@pytest.fixture(scope="module")
def url(folder):
    with serving(folder) as address:
        yield address


@pytest.fixture
def watching(monkeypatch):
    """For pages whose late work comes within 0.3 s."""
    monkeypatch.setattr(late_work, "WATCH_S", 0.6)


def test_the_headline_says_which_model_each_step_ran(command, folder):
    done = command("app", folder, "--click", "#runs", *FEW, "--out", "out")
    assert done.stdout.splitlines()[0].split(". ")[1] == "No leak in 3 steps, each of which ran encoder.onnx once"
    assert ": clean. " in done.stdout.splitlines()[0]


def test_caught_failures_and_cached_results_are_told_from_their_look_alikes(memory, page, url):
    def check(name, **options):
        quick = {"warmup": 2, "steps": 3, "meters": ["sessions"], "explain": False}
        return memory.assert_no_leak(lambda: page.click(f"#{name}"), **quick, **options)

    page.goto(f"{url}?warm")
    assert (check("shows")["model_runs"], check("runs")["model_runs"]) == ([], [runs("encoder", 1)])
    with pytest.raises(AssertionError, match=r"(?s)^inconclusive.*No model ran in 3 of 3 steps.*vary the input"):
        check("cached")
    page.reload()
    assert check("generates")["model_runs"] == [runs("decoder", 3)]
    assert check("falls-back")["model_runs"] == [runs("encoder", 1, failed=1), runs("decoder", 1)]
    assert "input 'x' is missing" in figures(check("fails-once"), "rare-model-failure")["error"]
    for name, message in {
        "misnamed": "run encoder.onnx: Error: input 'x' is missing in 'feeds'",
        "half-done": "run decoder.onnx: Error: input 'x' is missing",
        "corrupt": "load corrupt.onnx: .*protobuf parsing failed",
    }.items():
        with pytest.raises(AssertionError, match=rf"^error\nIn step 0, ort could not {message}"):
            check(name)
    assert check("misnamed", ignore_errors=["is missing"])["model_runs"] == [runs("encoder", 1, failed=1)]


@pytest.mark.parametrize("engine", ["chromium", slow("firefox"), slow("webkit")])
def test_runs_that_all_fail_are_an_error_with_orts_message(app, folder, engine):
    done, result = app(folder, "--click", "#mistyped", "--engine", engine, "--idle", 0.1, *FEW)
    assert (done.returncode, result["verdict"], result["model_runs"]) == (125, "error", [runs("encoder", 1, failed=1)])
    assert "Unexpected input data type" in result["error"]
    assert not found(result, "excuse-it", fails_alone=True)


def test_caught_failures_are_not_clean_in_a_build_whose_sessions_cannot_be_found(app, folder, tmp_path):
    library = shutil.copytree(folder, tmp_path / "dist") / "ort" / "ort.wasm.min.mjs"
    library.write_text(library.read_text().replace("registerBackend:", "renamed:"))
    done, result = app(tmp_path / "dist", "--click", "#mistyped", *FEW)
    assert (done.returncode, result["verdict"], result["model_runs"]) == (125, "inconclusive", None)
    assert "model-runs-uncounted" in codes(result)


def test_a_leak_beside_failing_runs_is_a_leak(app, url):
    done, result = app(url, "--click", "#leaks-and-fails", *SIZED)
    assert (done.returncode, result["leaks"], "steps-failed" in codes(result)) == (1, {"array_buffers": MIB}, True)


def test_each_upload_is_a_new_choice(app, url):
    assert app(url, "--upload", "#file", __file__, *SIZED)[1]["leaks"] == {"array_buffers": MIB}


def test_and_so_it_is_under_a_tests_own_playwright(memory, page, url):
    page.goto(url)
    quick = {"warmup": 1, "steps": 3, "meters": ["sessions"], "explain": False}
    memory.assert_no_leak(lambda: page.set_input_files("#file", __file__), **quick)
    assert page.evaluate("worksEnded") == 4


@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("speak", ""),
        ("fade", "&spinner"),
        slow("fade-later", ""),
        ("queue", "&queue&clock"),
        slow("queue", "&inline"),
        slow("throttled", ""),
        ("throttled-unseen", ""),
    ],
)
def test_late_work_leaks_at_its_full_size(app, url, watching, name, query):
    _, result = app(f"{url}?delay=300{query}", "--click", f"#{name}", *SIZED)
    assert (result["leaks"], result["steps"]) == ({"array_buffers": MIB}, 3)


def test_an_answer_that_comes_as_server_events_is_waited_for(app, watching):
    with running(sys.executable, PAGES / "work" / "event_server.py") as address:
        _, result = app(f"{address}?events&delay=200", "--click", "#ask", *SIZED)
    assert result["leaks"] == {"array_buffers": MIB}


def test_a_long_timer_that_the_step_set_extends_the_watch(memory, page, url, watching):
    ended = []
    page.goto(f"{url}?delay=2600")

    def step():
        ended.append(page.evaluate("worksEnded"))
        page.click("#autosave")

    memory.assert_no_leak(step, warmup=1, steps=3, meters=["sessions"], explain=False)
    assert (ended, page.evaluate("worksEnded")) == ([0, 1, 2, 3], 4)


def test_a_sound_that_is_too_long_to_wait_for_is_named(app, url):
    _, result = app(f"{url}?delay=30000", "--click", "#speak", *FEW)
    assert found(result, "far-off-timer", kind="sound", seconds=pytest.approx(30, abs=1), step=0)


def test_a_clock_and_a_spinner_are_no_late_work(command, url, watching, monkeypatch):
    waits = []
    monkeypatch.setattr(late_work.LateWork, "_wait_for", lambda *arguments: waits.append(arguments))
    done = command(
        "app", f"{url}?clock&spinner&delay=100", "--click", "#shows", "--warmup", 6, *FEW[2:], "--out", "out"
    )
    assert (done.returncode, waits) == (0, [])
    assert done.stdout.splitlines()[0].split(". ")[1] == "No leak in 3 steps, none of which ran a model in ort-web"


def test_long_work_is_one_step(memory, page, url):
    page.goto(f"{url}?delay=750")
    quick = {"warmup": 1, "steps": 3, "meters": ["sessions"], "explain": False}
    result = memory.assert_no_leak(lambda: page.click("#long"), timeout=2, **quick)
    assert (page.evaluate("worksEnded"), "endless-work" in codes(result)) == (4, False)


def test_steps_that_background_work_swallows_are_not_counted(command, url):
    done = command("app", f"{url}?delay=60000", "--click", "#long", "--timeout", 2, *FEW, "--out", "out")
    assert (done.returncode, "If the work is only slow, raise --timeout" in done.stdout) == (125, True)
    headline, first, *_ = done.stdout.splitlines()
    assert (": inconclusive." in headline, first.startswith("  The page seems to have ignored 3 of 3")) == (True, True)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("name", "query"),
    [
        ("speak", "delay=4000"),
        ("fade", "delay=300"),
        ("queue", "queue&delay=1500"),
        ("throttled", "delay=2000"),
        ("autosave", "delay=5000"),
        ("long", "delay=25000"),
    ],
)
def test_late_work_with_the_real_watch(app, url, name, query):
    assert app(f"{url}?{query}", "--click", f"#{name}", "--steps", 4)[1]["leaks"]["array_buffers"] == MIB


def test_an_idle_callback_of_a_page_that_draws_nothing_is_not_waited_for_in_vain(app, tmp_path):
    script = (
        "requestIdleCallback(() => (go.onclick = () => requestIdleCallback(() => kept.push(new ArrayBuffer(4096)))))"
    )
    (tmp_path / "index.html").write_text(f"<button id=go>Go</button><script>const kept = []; {script}</script>")
    _, result = app(tmp_path, "--click", "#go", "--warmup", 1, "--timeout", 5, *SIZED)
    assert (result["leaks"], "endless-work" in codes(result)) == ({"array_buffers": 4096}, False)
