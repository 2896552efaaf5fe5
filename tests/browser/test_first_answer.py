"""From an application to a step without writing selectors, and that step in the other engines."""

import json
import os
import shlex
import shutil
import socket
import subprocess
import textwrap

import pytest
from pytest import approx

import ortmem
from applications import line_of
from ortmem.inputs.models import generated
from ortmem.measure.engines.chromium.find import with_windows
from support import COMMAND, PAGES, figures, found, linux_only, real_files, slow

FORM = PAGES / "form"


def test_a_page_with_no_step_lists_its_controls_and_those_make_a_step(command, tmp_path):
    (watched,) = json.loads(command("app", FORM, "--duration", 1, "--no-explain", "--json").stdout)["results"]
    _, query, file, button = (shlex.split(each, comments=True) for each in figures(watched, "controls")["controls"])
    assert (query[:2], button) == (["--fill", 'input[name="query"]'], ["--click", 'button:has-text("Add to the list")'])
    (tmp_path / "words.txt").write_text("words")
    done = command("app", FORM, *file[:2], "words.txt", *query, *button, "--steps", 4, "--json", "--out", "out")
    (cause,) = json.loads(done.stdout)["results"][0]["causes"]
    assert (cause["id"], cause["bytes_per_step"]) == ("main.js#answers", approx(8192, rel=0.02))
    assert (
        "--upload 'input[type=\"file\"]' words.txt --fill"
        in json.loads((tmp_path / "out" / "run.json").read_text())["command"]
    )


def test_a_selector_that_matches_nothing_gets_those_that_do(command):
    done = command("app", FORM, "--click", "#add", "--timeout", 1)
    assert (done.returncode, 'button:has-text("Add to the list")' in done.stderr) == (2, True)


def test_without_a_display_the_other_ways_are_given(command, monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)
    done = command("record", FORM)
    assert (done.returncode, "--fill" in done.stderr) == (2, True)


@linux_only
def test_a_recording_finds_a_leak_and_holds_no_typed_text(command, tmp_path, monkeypatch, playwright):
    """A second Playwright stands for the person. Its keys and clicks reach the page as theirs would."""
    monkeypatch.delenv("ORTMEM_BROWSER", raising=False)
    browser, port = tmp_path / "browser", free_port()
    real = with_windows(None, playwright.chromium.executable_path)
    browser.write_text(
        f'#!/bin/sh\ncase "$*" in *--headless*) exec {real} "$@";; esac\nexec {real} '
        f'--remote-debugging-port={port} "$@"'
    )
    browser.chmod(0o755)
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(
        ["Xvfb", "-nolisten", "tcp", "-terminate", "-displayfd", "1"], stdout=subprocess.PIPE, text=True
    ) as display:
        environment = os.environ | {"DISPLAY": f":{display.stdout.readline().strip()}"}
        with subprocess.Popen(
            [*COMMAND, "record", FORM, "--browser", browser], cwd=tmp_path, env=environment, **pipes
        ) as recording:
            try:
                assert "Recording" in recording.stderr.readline()
                page = playwright.chromium.connect_over_cdp(f"http://127.0.0.1:{port}").contexts[0].pages[-1]
                page.click("#secret")
                page.keyboard.type("open sesame", delay=10)
                print(file=recording.stdin, flush=True)
                next(line for line in recording.stderr if "Now do the step" in line)
                page.click("[name=query]")
                page.keyboard.type("cats\n", delay=10)
                printed, told = recording.communicate("\n", timeout=60)
            finally:
                recording.kill()
                display.terminate()
    action = (tmp_path / "action.py").read_text()
    assert (recording.returncode, "def setup" in action, "ORTMEM_TEXT: the text for" in told) == (0, True, True), told
    assert not any(typed in action + printed + told for typed in ("sesame", "cats"))
    monkeypatch.setenv("ORTMEM_PASSWORD", "open sesame")
    assert "ORTMEM_TEXT, which is not set" in command(*shlex.split(printed)[1:]).stderr
    monkeypatch.setenv("ORTMEM_TEXT", "cats")
    (result,) = json.loads(command(*shlex.split(printed)[1:], "--steps", 4, "--json").stdout)["results"]
    assert result["causes"][0]["kept_at"]["line"] == line_of(FORM / "main.js", "searches.push")


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return free.getsockname()[1]


@pytest.fixture(scope="module")
def portable(site, tmp_path_factory):
    folder = shutil.copytree(PAGES / "portable", tmp_path_factory.mktemp("portable") / "dist")
    shutil.copytree(site / "ort", folder / "ort")
    shutil.copy(site / "model.onnx", folder)
    return folder


def in_engines(folder, out, *engines, **flags):
    results = ortmem.app(folder, engine=engines, warmup=3, steps=5, idle=0.1, out=out, **flags)
    return results.to_dict()["results"]


def test_a_session_that_a_worker_keeps_has_one_size_in_every_engine(portable, tmp_path):
    step = {"fill": {"[name=query]": "word {step}"}, "click": 'button:has-text("Keep")', "explain": False}
    results = in_engines(portable, tmp_path, "chromium", "firefox", "webkit", **step)
    assert [each["leaks"].get("wasm_live") for each in results] == [
        approx(results[0]["leaks"]["wasm_live"], rel=0.01)
    ] * 3
    for result in results:
        first = result["sessions"][0]
        assert (first["model"], first["source"], result["final"]["sessions"]) == ("model.onnx", "worker-1", 8)
        assert result["final"]["renderer_rss"] > result["final"]["wasm_live"]
    assert ["js_heap" in each["unmeasured"] for each in results] == [False, True, True]


@pytest.mark.parametrize("engine", ["webkit", slow("firefox"), slow("chromium")])
@pytest.mark.replayed
def test_its_twin_that_releases_leaks_in_none(portable, tmp_path, engine):
    (result,) = in_engines(portable, tmp_path, engine, click="#release", meter=["wasm_live", "sessions"])
    assert (result["verdict"], result["final"]["sessions"]) == ("clean", 0)


@pytest.mark.parametrize("engine", ["webkit", slow("firefox")])
def test_steps_that_fail_there_are_an_error(portable, tmp_path, engine):
    (result,) = in_engines(portable, tmp_path, engine, click="#broken")
    assert (result["verdict"], "gone.onnx" in result["error"]) == ("error", True)


def test_what_needs_chromium_is_refused(command):
    done = command("app", "http://127.0.0.1:9/", "--engine", "webkit", "--click", "#go")
    assert (done.returncode, "A URL works only in Chromium" in done.stderr) == (2, True)


@pytest.mark.parametrize("is_killed", [False, True])
def test_a_phone_that_opens_the_address(portable, page, tmp_path, is_killed):
    asked = [
        "app",
        portable,
        "--engine",
        "remote",
        "--click",
        "#release",
        "--warmup",
        2,
        "--steps",
        200 if is_killed else 4,
    ]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen([*COMMAND, *map(str, asked), "--json", "--out", tmp_path], **pipes) as running:
        address = next(line for line in running.stderr if "Open this" in line).split()[-1]
        page.goto(address)
        page.wait_for_selector("#release")
        assert page.context.browser.new_context().request.get(page.url).status == 404
        if is_killed:
            page.close()
        (result,) = json.loads(running.communicate(timeout=60)[0])["results"]
    assert result["verdict"] == ("crash" if is_killed else "clean")


@pytest.mark.slow
def test_webkits_compiler_on_the_webgpu_build_is_found_with_its_remedy(portable, tmp_path):
    folder = shutil.copytree(portable, tmp_path / "dist")
    names = ("ort.min.mjs", "ort-wasm-simd-threaded.jsep.mjs", "ort-wasm-simd-threaded.jsep.wasm")
    for name, content in real_files("1.22.0", *names).items():
        (folder / "ort" / name).write_bytes(content)
    # The functions that WebKit's compiler takes so long over get hot as a transformer's graph is optimised.
    shutil.copy(generated.path("decoder"), folder / "model.onnx")
    (folder / "worker.js").write_text(
        'import * as ort from "./ort/ort.min.mjs";\n'
        "onmessage = async () => {\n"
        '  for (let i = 0; i < 5; i++) await (await ort.InferenceSession.create("model.onnx")).release();\n'
        "};"
    )
    results = ortmem.app(folder, engine="webkit", click="#release", out=tmp_path / "out")
    assert found(results.to_dict()["results"][0], "busy-while-idle", is_compiler=True, has_webgpu=True)


@pytest.mark.parametrize("keeps", [False, True])
def test_what_the_browser_keeps_for_undo_is_no_leak_and_hides_none(tmp_path, keeps):
    """The keys go to whatever has the focus, so they arrive only if that outlasts each sample."""
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "index.html").write_text(
        "<input id=line><textarea id=area></textarea><div id=rich contenteditable></div><script>const kept = [];"
        f"line.onkeyup = (event) => event.key === 'Enter' && {int(keeps)} && kept.push(new Text())</script>"
    )
    (tmp_path / "action.py").write_text(
        textwrap.dedent("""
        import itertools
        numbers = itertools.count()

        def setup(page):
            page.fill("#line", "start")

        def step(page):
            before = page.input_value("#line")
            page.keyboard.type("x\\n")
            assert page.input_value("#line") == before + "x"
            for field in ("#rich", "#area", "#line"):
                page.fill(field, f"word {next(numbers)}")
        """)
    )
    asked = {"action": tmp_path / "action.py", "steps": 8, "explain": False, "meter": "dom_nodes"}
    (result,) = ortmem.app(tmp_path / "site", out=tmp_path / "out", **asked).to_dict()["results"]
    assert (result["verdict"], result["leaks"]) == (("leak", {"dom_nodes": 1}) if keeps else ("clean", {}))
