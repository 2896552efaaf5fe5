"""Real models and a browser with WebNN, fetched once into ortmem's cache; and pytest-playwright's browser."""

import json
import os
import re
import shutil
import subprocess
import sys
import zipfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from playwright.sync_api import sync_playwright

import applications
from bench import webnn
from ortmem.inputs.models import generated
from ortmem.measure.engines.chromium.find import first_that_starts
from ortmem.measure.engines.chromium.flags import features_off
from ortmem.measure.targets.application import late_work
from ortmem.util import cache
from recordings import Recording
from sharing import SharedBrowser, without_optimising
from support import PAGES, PAGES_BROWSER, ROOT, npm_files, real_files, serving


@pytest.fixture(scope="session")
def quick_browser(request, tmp_path_factory):
    """The browser without its optimising compiler. None where all is to be measured as users have it."""
    if os.name != "posix" or any(map(request.config.getoption, ("live", "record"))):
        return None

    def find():  # in a thread, since a test may have Playwright's event loop running in this one
        with sync_playwright() as playwright:
            return first_that_starts(playwright.chromium)

    with ThreadPoolExecutor(1) as pool:
        return without_optimising(pool.submit(find).result(), tmp_path_factory.mktemp("browser"))


@pytest.fixture(scope="session")
def browser_type_launch_args(playwright, quick_browser):
    return {
        "executable_path": str(quick_browser or first_that_starts(playwright.chromium)),
        "args": [PAGES_BROWSER, "--enable-unsafe-webgpu", features_off()],
    }


@pytest.fixture(scope="session")
def shared_browser():
    with closing(SharedBrowser()) as shared:
        yield shared


@pytest.fixture(autouse=True)
def _share_a_browser(request, shared_browser, quick_browser, monkeypatch):
    if request.node.get_closest_marker("own_browser"):
        shared_browser.close()
    else:
        shared_browser.lend(monkeypatch, None if request.node.get_closest_marker("slow") else quick_browser)


@pytest.fixture(autouse=True)
def _watch_briefly(request, quick_browser, monkeypatch):
    """Most pages have no late work, and watching each for 3 s would add minutes. Slow tests have the real watch."""
    if quick_browser and not request.node.get_closest_marker("slow"):
        monkeypatch.setattr(late_work, "WATCH_S", 0.05)


@pytest.fixture(autouse=True)
def _replay_or_record(request, monkeypatch, tmp_path_factory):
    is_replayed = request.node.get_closest_marker("replayed") and not request.node.get_closest_marker("slow")
    recording, is_recorded = Recording(request.node, monkeypatch), is_replayed and request.config.getoption("record")
    if is_recorded:
        recording.record()
    elif is_replayed and not request.config.getoption("live"):
        recording.replay()
    yield
    if is_recorded:
        recording.save(tmp_path_factory.getbasetemp())


@pytest.fixture
def app(command, tmp_path):
    """`ortmem app`, into `tmp_path / "out"`. Gives the process, and the first result if there is one."""

    def run(*arguments):
        done = command("app", *arguments, "--no-explain", "--json", "--out", tmp_path / "out")
        assert "Traceback" not in done.stderr
        return done, json.loads(done.stdout)["results"][0] if done.stdout else None

    return run


@pytest.fixture
def documented(request):
    """Holds what a replayed test printed against the output that a page of the manual shows. --reword writes it."""

    def check(page, printed):
        path = ROOT / "docs" / page
        output = "".join(line + "\n" for line in printed.splitlines() if not line.startswith(("Results: ", "Report: ")))
        before, shown, after = re.split(r"(?s)(?<=```text\n)(.*?)(?=```)", path.read_text("utf-8"))
        if request.config.getoption("reword"):
            path.write_text(before + output + after, "utf-8")
        elif not request.config.getoption("live"):
            assert shown == output, f"If the new words are right, write docs/{page} with --reword."

    return check


@pytest.fixture
def complaints(page):
    """Every error that the page logs or throws, and every dialog."""
    heard = []
    page.on("console", lambda message: message.type == "error" and heard.append(message.text))
    page.on("pageerror", lambda error: heard.append(str(error)))
    page.on("dialog", lambda dialog: (heard.append(f"dialog: {dialog.message}"), dialog.dismiss()))
    return heard


@pytest.fixture(scope="session")
def site(tmp_path_factory):
    """The application of tests/pages/app, on ort-web 1.22.0."""
    folder = shutil.copytree(PAGES / "app", tmp_path_factory.mktemp("site") / "dist")
    shutil.copy(PAGES / "support" / "module.mjs", folder)
    shutil.copy(generated.path("matmul"), folder / "model.onnx")
    (folder / "ort").mkdir()
    names = ("ort.wasm.min.mjs", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm")
    for name, content in real_files("1.22.0", *names).items():
        (folder / "ort" / name).write_bytes(content)
    return folder


@pytest.fixture(scope="session")
def embedder(tmp_path_factory):
    """The transformers.js application of tests/pages/embedder."""

    def fill(folder):
        names = ("transformers.min.js", "ort-wasm-simd-threaded.jsep.mjs", "ort-wasm-simd-threaded.jsep.wasm")
        package = npm_files("@huggingface/transformers@3.7.6", *(f"dist/{name}" for name in names))
        for name in names:
            shutil.copy(package / name, folder)
        applications.copy_minilm(folder / "minilm")

    folder = shutil.copytree(PAGES / "embedder", tmp_path_factory.mktemp("embedder") / "dist")
    return shutil.copytree(cache.ensure("models", "test-transformers", fill), folder, dirs_exist_ok=True)


@pytest.fixture(scope="session")
def search():
    """The built application of tests/pages/search."""
    return applications.built_search()


@pytest.fixture(scope="session")
def steps_site():
    """The address of tests/pages/steps."""
    with serving(PAGES / "steps", {"/weights.bin": b"weights"}) as url:
        yield url


@pytest.fixture(scope="session")
def work_folder(site, tmp_path_factory):
    """tests/pages/work, with ort-web and its models."""
    folder = shutil.copytree(PAGES / "work", tmp_path_factory.mktemp("work") / "dist")
    shutil.copytree(site / "ort", folder / "ort")
    for name in ("encoder", "decoder"):
        shutil.copy(generated.path("matmul"), folder / f"{name}.onnx")
    (folder / "corrupt.onnx").write_text("no model")
    return folder


@pytest.fixture(scope="session")
def silero():
    def fill(folder):
        download = [sys.executable, "-m", "pip", "download", "--quiet", "--no-deps", "--dest", folder]
        subprocess.run([*download, "silero-vad==6.3"], check=True)
        (wheel,) = folder.glob("*.whl")
        with zipfile.ZipFile(wheel) as archive:
            (folder / "silero_vad.onnx").write_bytes(archive.read("silero_vad/data/silero_vad.onnx"))
        wheel.unlink()

    return cache.ensure("models", "test-silero-vad", fill) / "silero_vad.onnx"


@pytest.fixture(scope="session")
def webnn_browser():
    if sys.platform != "linux":
        pytest.skip("the browser with WebNN is built for Linux only")
    return webnn.browser()
