"""Browser extensions: each of their parts is measured and traced."""

import shutil

import pytest

import applications
import ortmem
from ortmem.measure.engines.chromium import find
from projects import state_of
from sharing import without_optimising
from support import PAGES, found, npm_files, serving, slow

EXTENSION = PAGES / "extension"
RESTARTING = """
steps = []
def step(page):
    if len(steps) % {period} == {period} - 1:
        session = page.context.new_cdp_session(page)
        session.send("ServiceWorker.enable")
        session.send("ServiceWorker.stopAllWorkers")
        session.detach()
    steps.append(page.evaluate("chrome.runtime.sendMessage('{task}')"))
"""


@pytest.fixture(scope="module")
def playwrights_browser():
    return find.playwrights_own()


@pytest.fixture(autouse=True)
def _full_browser(_share_a_browser, playwrights_browser, monkeypatch, tmp_path):
    monkeypatch.delenv("ORTMEM_BROWSER", raising=False)
    program = find.with_windows(None, playwrights_browser)
    monkeypatch.setenv("ORTMEM_BROWSER", str(without_optimising(program, tmp_path)))


@pytest.fixture
def measure(tmp_path):
    def run(folder=EXTENSION, **flags):
        # An extension has the browser's own network, on which the browser may ask for things by itself.
        offline = "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"
        flags = {"warmup": 2, "steps": 5, "browser_arg": offline, "out": tmp_path / "out", **flags}
        return ortmem.app(folder, **flags).to_dict()["results"][0]

    return run


@pytest.fixture
def web_page(tmp_path):
    buttons = "".join(f"<button id={name}>{name}</button>" for name in ("picture", "select", "tidy", "worker", "huge"))
    (tmp_path / "index.html").write_text(buttons)
    with serving(tmp_path) as url:
        yield url


def assert_blames(result, file, code, folder=EXTENSION):
    cause = result["causes"][0]
    line = cause["kept_at"] or cause["made_at"][0]
    assert (result["verdict"], line["file"], line["line"]) == ("leak", file, applications.line_of(folder / file, code))
    return cause


def test_one_that_keeps_nothing_is_clean_and_its_folder_is_only_read(measure):
    before = state_of(EXTENSION)
    result = measure(click="#tidy", warmup=10, steps=16)
    assert (result["verdict"], state_of(EXTENSION)) == ("clean", before)


def test_a_leak_in_the_service_worker(measure):
    cause = assert_blames(measure(click="#worker"), "background.js", "frames.push")
    assert (cause["source"], cause["bytes_per_step"]) == ("service-worker-1", 65536)


def test_a_leak_in_the_offscreen_document(measure):
    cause = assert_blames(measure(click="#offscreen"), "offscreen.js", "transcripts.push")
    assert cause["id"] == "offscreen.js#transcripts"


@pytest.mark.parametrize(
    ("button", "code", "size"), [slow("#picture", "createObjectURL", 32768), ("#select", "selections.push", 16384)]
)
def test_a_leak_in_a_content_script(measure, web_page, button, code, size):
    assert assert_blames(measure(page=web_page, click=button), "content.js", code)["bytes_per_step"] == size


def test_the_limit_holds_for_the_extensions_process_beside_a_web_page(measure, web_page):
    result = measure(page=web_page, click="#huge", max_memory="1GiB", warmup=0, steps=8, explain=False)
    assert (result["verdict"], result["steps"] < 6) == ("over-budget", True)


def test_one_that_is_only_watched(measure):
    assert_blames(measure(page="popup.html#timer", duration=3, steps=20), "background.js", "frames.push")


@pytest.mark.slow
def test_transformers_in_the_service_worker(measure, tmp_path):
    folder = shutil.copytree(EXTENSION, tmp_path / "extension")
    names = ("transformers.min.js", "ort-wasm-simd-threaded.jsep.wasm")
    for name in names:
        shutil.copy(npm_files("@huggingface/transformers@3.7.6", *(f"dist/{each}" for each in names)) / name, folder)
    (folder / "with-transformers.js").replace(folder / "model.js")
    applications.write_tiny_bert(folder / "tiny-bert")
    result = measure(folder, click="#model", steps=3)
    assert_blames(result, "model.js", "await pipeline(", folder)
    assert result["model_runs"] == [
        {"model": "model.onnx", "source": "service-worker-1", "per_step": 1, "failed_per_step": 0}
    ]


@pytest.mark.parametrize(
    ("task", "period", "verdict"), [("worker", 11, "leak"), ("tidy", 11, "clean"), slow("worker", 2, "inconclusive")]
)
def test_a_restart_hides_no_leak(measure, tmp_path, task, period, verdict):
    (tmp_path / "act.py").write_text(RESTARTING.format(task=task, period=period))
    result = measure(action=tmp_path / "act.py", steps=22, explain=False)
    assert (result["verdict"], bool(found(result, "restarts", script="background.js"))) == (verdict, True)
    assert result["leaks"] == ({"array_buffers": 65536} if verdict == "leak" else {})


def test_what_the_browser_refuses_is_an_error_in_its_words(measure, tmp_path):
    folder = shutil.copytree(EXTENSION, tmp_path / "extension")
    (folder / "content.js").unlink()
    result = measure(folder, click="#tidy")
    assert (result["verdict"], "content.js" in result["error"]) == ("error", True)
