"""`ortmem app`."""

import shutil
import socket

import pytest
from pytest import approx

import ortmem
from support import PAGES, ROOT, codes, figures, found, said, slow, static

FEW = ("--warmup", 2, "--steps", 3)


@pytest.mark.slow
def test_transformers_js_leaks_in_its_worker(command, app, embedder, tmp_path):
    done, result = app(embedder, "--click", "#embed", "--wait-for", "#done", *FEW)
    assert (done.returncode, result["verdict"], result["ort"]) == (1, "leak", None)
    assert result["leaks"]["wasm_live"] == approx(24.19e6, rel=0.01)
    assert found(result, "wasm-leak", source="worker-1", script="embedder.mjs")
    assert found(result, "pile-up", things="5 sessions")
    assert {"report.html", "samples.csv"} <= {path.name for path in (tmp_path / "out").iterdir()}
    assert "leaks 23.1 MiB" in command("report", tmp_path / "out").stdout


@pytest.mark.replayed
def test_the_documented_action_finds_it_clean_with_dispose(app, embedder):
    action = ROOT / "examples" / "action.py"
    assert action.read_text() in (ROOT / "docs" / "growing" / "app.md").read_text()
    with static(embedder) as url:
        done, result = app(url, "--action", action, "--meter", "wasm_live", "--meter", "sessions", *FEW)
    assert (done.returncode, result["verdict"], result["final"]["sessions"]) == (0, "clean", 0)


def test_with_no_wait_it_samples_at_rest_and_a_budget_sees_the_peak(app, site):
    done, result = app(site, "--click", "#slow", "--steps", 3, "--budget", "sessions=0", "--budget", "wasm_size=1MB")
    assert (done.returncode, result["verdict"], result["peak"]["sessions"]) == (1, "over-budget", 0)
    assert (result["leaks"], codes(result).count("over-budget")) == ({}, 1)


def test_an_async_action_that_prints_and_then_fails(app, site, tmp_path):
    (tmp_path / "act.py").write_text(
        "clicks = []\nasync def step(page):\n    print('noise')\n    await page.click('#array')\n"
        "    clicks.append(1)\n    assert len(clicks) < 3, 'enough'\n"
    )
    done, result = app(site, "--action", tmp_path / "act.py")
    assert (done.returncode, result["error"]) == (125, "act.py, line 6: AssertionError: enough")


def test_watching_a_timer(app, site):
    _, result = app(site / "timer.html", "--duration", 6)
    seconds = figures(result, "watched")["milliseconds"] / 1000
    assert result["leaks"] == {"array_buffers": approx(2**20 * seconds, rel=0.1)}
    assert result["leaks_per_minute"] == {"array_buffers": approx(60 * 2**20, rel=0.1)}
    assert result["seconds_left"] == approx(4096, rel=0.1)
    assert result["environment"]["app"]["interval"] == approx(6 / 40)


@pytest.mark.parametrize(
    ("flags", "status", "words"),
    [
        (["--click", "#nothing", "--timeout", 2], 2, '--click "#nothing" matched nothing visible within 2 s'),
        (["--click", "#(("], 2, "is not a selector"),
    ],
)
def test_a_selector_that_never_matches(app, site, tmp_path, flags, status, words):
    done, _ = app(site, *flags)
    assert (done.returncode, words in done.stderr, (tmp_path / "out").exists()) == (status, True, False)


def test_a_page_that_never_loads(app):
    with socket.create_server(("127.0.0.1", 0)) as silent:
        done, result = app(f"http://127.0.0.1:{silent.getsockname()[1]}/?token=secret", "--timeout", 1)
    assert (done.returncode, result["verdict"]) == (125, "error")
    assert "did not load: it had not finished after 1 s" in done.stderr
    assert "secret" not in done.stdout


def test_a_hang_and_a_runaway_in_a_synchronous_action(command, app, site, tmp_path):
    (tmp_path / "act.py").write_text("def step(page):\n    page.evaluate('hungry.onclick()')\n")
    done, result = app(site, "--action", tmp_path / "act.py", "--max-memory", "600MiB")
    assert (done.returncode, result["verdict"]) == (1, "over-budget")
    done = command("app", site, "--click", "#spins", "--timeout", 2, "--out", tmp_path / "hang")
    assert (done.returncode, ": timeout" in done.stdout) == (1, True)


def test_a_selector_that_never_matches_comes_with_the_consoles_errors(app, tmp_path):
    (tmp_path / "index.html").write_text('<img src="gone.png"><script>console.error("no model")</script>')
    done, _ = app(tmp_path, "--click", "#go", "--timeout", 1)
    assert (done.returncode, "The console says: no model." in done.stderr, "/gone.png" in done.stderr) == (
        2,
        True,
        True,
    )


def test_a_selector_that_never_matches_is_no_slip_if_the_script_did_not_load(app, tmp_path):
    (tmp_path / "index.html").write_text('<script src="gone.js"></script>')
    done, result = app(tmp_path, "--click", "#go", "--timeout", 1)
    assert (done.returncode, result["verdict"]) == (125, "error")
    assert '/gone.js answered 404. In step 0, --click "#go" matched nothing' in result["error"]
    assert said(result).count("/gone.js answered 404") == 1


@pytest.mark.slow
def test_a_click_waits_for_as_long_as_the_timeout_says_and_an_idle_gpu_is_not_the_provider(app, tmp_path):
    (tmp_path / "index.html").write_text("""<button id=go hidden>go</button><script type=module>
        window.device = await (await navigator.gpu.requestAdapter()).requestDevice();
        go.onclick = () => {}; setTimeout(() => (go.hidden = false), 16000);</script>""")
    done, result = app(tmp_path, "--click", "#go", "--steps", 3)
    assert (done.returncode, result["verdict"], result["provider"]) == (0, "clean", "wasm")
    assert result["environment"]["gpu_adapter"]


def test_the_next_application_gets_nothing_that_the_last_one_left(tmp_path):
    """They share a browser, and here an origin too."""
    (tmp_path / "index.html").write_text("""<button onclick="document.title++">Go</button><script>
        if (localStorage.seen || document.cookie) throw Error("it has been here");
        localStorage.seen = document.cookie = "seen=1";</script>""")
    with static(tmp_path) as url:
        asked = {"click": "button", "warmup": 0, "steps": 1, "explain": False, "out": tmp_path / "out"}
        results = ortmem.app([f"{url}?first", f"{url}index.html?second"], **asked).to_dict()["results"]
    assert [(each["steps"], each["error"]) for each in results] == [(1, None)] * 2


@pytest.mark.replayed
def test_applications_from_python_at_once_and_resumed_by_their_content(tmp_path):
    def build(name, script):
        (tmp_path / name).mkdir(exist_ok=True)
        (tmp_path / name / "index.html").write_text(f"<button onclick='{script}'>go</button><script>kept=[]</script>")

    def measure(**more):
        arguments = {"click": "button", "steps": 4, "explain": False, "out": tmp_path / "out"}
        return ortmem.app([tmp_path / "main", tmp_path / "pr"], **arguments, **more).to_dict()["results"]

    build("main", "new ArrayBuffer(1e6)")
    build("pr", "kept.push(new ArrayBuffer(1e6))")
    clean, leaking = measure(jobs=2)
    assert (clean["verdict"], leaking["leaks"]) == ("clean", {"array_buffers": 1_000_000})
    build("pr", "kept[0] = new ArrayBuffer(1e6)")
    same, mended = measure(resume=True)
    (earlier,) = ortmem.load(tmp_path / "out" / "superseded").to_dict()["results"]
    assert (same, mended["verdict"], earlier) == (clean, "clean", leaking)


@pytest.mark.parametrize(
    "button", [slow("opaque"), "post", slow("post-blob"), slow("get"), slow("blob"), slow("data"), slow("log")]
)
@pytest.mark.replayed
def test_traffic_that_playwright_has_the_browser_keep_is_no_leak(app, tmp_path, button):
    site = shutil.copytree(PAGES / "traffic", tmp_path / "site")
    (site / "big.bin").write_bytes(bytes(2**20))
    with static(site) as url:
        _, result = app(url, "--click", f"#{button}", "--wait-for", f"#{button}", "--steps", 12)
    assert (result["verdict"], "unexplained" in result["unmeasured"]) == ("clean", False)
