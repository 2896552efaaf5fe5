"""One leak has the same file, line and package, whatever built it and wherever it is served."""

import itertools
import socket
import subprocess
import sys
import time

import pytest

import applications
import ortmem
from ortmem.inputs.models import generated
from support import PAGES, linux_only, real_files, running, said, serving, slow

STORE = PAGES / "bundled" / "src" / "store.js"
MADE, KEPT = (applications.line_of(STORE, code) for code in ("createObjectURL", "tensors.push"))


def assert_the_leak_is_in_the_store(address, out, *, has_sources=True, action=None):
    step = {"action": action} if action else {"click": "#search"}
    (result,) = ortmem.app(address, steps=3, out=out, **step).to_dict()["results"]
    blobs, buffers = (
        [each for each in result["causes"] if each["meter"] == name] for name in ("blobs", "array_buffers")
    )
    for causes in (blobs, buffers):
        sizes = [
            sum(each["bytes_per_step"] for each in causes if each["source"] == name) for name in ("page", "worker-1")
        ]
        assert sizes == [65536, 32768]
    for url, tensor in itertools.product(blobs, buffers):
        made, kept = url["made_at"][0], tensor["kept_at"]
        assert (made["file"], made["line"], tensor["package"]) == ("src/store.js", MADE, "onnxruntime-common")
        if has_sources:
            assert ("createObjectURL" in made["code"], kept["file"], kept["line"]) == (True, "src/store.js", KEPT)
            assert tensor["held_by"][1] == "tensors"


@pytest.mark.slow
@pytest.mark.parametrize("bundler", applications.BUNDLERS)
def test_a_build(bundler, tmp_path, monkeypatch):
    monkeypatch.chdir(PAGES / "bundled")
    assert_the_leak_is_in_the_store(applications.bundled_by(bundler), tmp_path, has_sources=bundler != "webpack")


def test_vites_dev_server(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    command = ["node", "node_modules/vite/bin/vite.js", "--host", "127.0.0.1", "--port", str(port), "--strictPort"]
    with subprocess.Popen(command, cwd=applications.bundled_project(), stdin=subprocess.PIPE) as server:
        try:
            while not is_listening(port):
                assert server.poll() is None
                time.sleep(0.1)
            assert_the_leak_is_in_the_store(f"http://127.0.0.1:{port}/", tmp_path)
        finally:
            server.terminate()


def is_listening(port):
    with socket.socket() as client:
        return client.connect_ex(("127.0.0.1", port)) == 0


@linux_only
def test_a_build_of_next_on_a_host_that_playwright_does_not_take_for_loopback(tmp_path, monkeypatch):
    for name in ("http_proxy", "https_proxy", "HTTP_PROXY", "HTTPS_PROXY"):
        monkeypatch.delenv(name, raising=False)
    (tmp_path / "act.py").write_text(
        "def setup(page):\n    assert page.request.get(page.url).ok\ndef step(page):\n    page.click('#search')\n"
    )
    server = ("-u", "-m", "http.server", "--bind", "127.0.0.2", "--directory", applications.bundled_by("next"), 0)
    with running(sys.executable, *server) as url:
        assert_the_leak_is_in_the_store(url, tmp_path / "out", action=tmp_path / "act.py")


@pytest.mark.parametrize(("version", "ending"), [("1.15.1", "handler.dispose"), slow("1.16.3", "release")])
def test_an_old_version_is_recognised_and_its_remedy_works(tmp_path, version, ending):
    files = real_files(version, "ort.min.js", "ort-wasm-simd.wasm") | {
        "model.onnx": generated.path("matmul").read_bytes()
    }
    (tmp_path / "index.html").write_text(f"""<button id=leak>Leak</button><button id=end>End</button>
        <script src="ort.min.js"></script><script>ort.env.wasm.numThreads = 1;
        const create = () => ort.InferenceSession.create("model.onnx");
        leak.onclick = async () => await create();
        end.onclick = async () => (await create()).{ending}();</script>""")
    with serving(tmp_path, {f"/{name}": content for name, content in files.items()}) as url:
        leaking, ended = (
            ortmem.app(url, click=name, warmup=1, steps=3, meter="sessions", out=tmp_path / name).to_dict()["results"][
                0
            ]
            for name in ("#leak", "#end")
        )
    assert (leaking["environment"]["ort_version"], ended["verdict"]) == (version, "clean")
    assert (f"{ending}()" in leaking["findings"][0], "Call release()" in said(leaking)) == (True, ending == "release")


@pytest.mark.slow
def test_a_weak_map_is_not_the_holder_of_what_an_array_holds(tmp_path):
    (tmp_path / "index.html").write_text("""<button>Go</button><script type=module>
        const results = new WeakMap();
        const keys = Array.from({ length: 99 }, () => ({}));
        const store = { nested: { deeply: { history: [] } } };
        document.querySelector("button").onclick = () => {
          const { history } = store.nested.deeply, result = new ArrayBuffer(65536);
          results.set(keys[history.length], result);
          history.push(result);
        };</script>""")
    (result,) = ortmem.app(tmp_path, click="button", steps=3, out=tmp_path / "out").to_dict()["results"]
    assert result["causes"][0]["held_by"] == ["module", "store", "nested", "deeply", "history", "[]"]
