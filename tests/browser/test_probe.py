"""The probe changes nothing: it runs none of a page's code, needs none of its globals, and never throws into it."""

import shutil
import threading
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import pytest
from pytest import approx

import ortmem
from applications import line_of
from ortmem.measure.engines.chromium.tracing import tracer, wasm_calls
from ortmem.util.units import KIB
from support import PAGES, codes, found, npm_files

PROBE = PAGES / "probe"


@pytest.fixture
def clicking(tmp_path):
    """Measures a page with a button `#go` and this script."""

    def run(script, head="", **settings):
        (tmp_path / "site").mkdir(exist_ok=True)
        page = f"<link rel=icon href=data:,><button id=go>go</button>{head}<script type=module>\n{script}</script>"
        (tmp_path / "site" / "index.html").write_text(page)
        settings = {"click": "#go", "steps": 4, "out": tmp_path / "out"} | settings
        return ortmem.app(tmp_path / "site", **settings).to_dict()["results"][0]

    return run


@contextmanager
def serving_and_logging(logs):
    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self):
            logs.append(self.rfile.read(int(self.headers["Content-Length"])).decode().splitlines())
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Handler, directory=PROBE)) as server:
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()


def test_the_same_code_of_the_page_runs_with_the_probe_as_without(page, tmp_path):
    plain, probed = [], []
    with serving_and_logging(plain) as url:
        page.goto(url)
        for click in (1, 2):
            page.click("#go")
            page.locator(f".after-{click}").wait_for(state="attached")
        page.close()
    with serving_and_logging(probed) as url:
        (result,) = ortmem.app(url, click="#go", steps=4, out=tmp_path).to_dict()["results"]

    assert {"env: get memory", "options: get once", "In the worker:"} <= set(plain[1])
    assert len(probed) > 14 + 3  # the measured steps, and the traced ones
    for step, log in enumerate(probed):
        assert (step, log) == (step, plain[min(step, 1)])
    assert (result["leaks"]["held_blobs"], result["leaks"]["array_buffers"]) == (2 * 4096, 2 * 8192)
    assert (result["final"]["webgl_textures"], result["final"]["webgl_buffers"]) == (2 * 64, 2 * 32)
    causes = {cause["meter"]: cause for cause in result["causes"]}
    assert line_of(PROBE / "calls.js", "const blob = new") in [each["line"] for each in causes["held_blobs"]["made_at"]]
    assert causes["array_buffers"]["kept_at"]["line"] == line_of(PROBE / "calls.js", "buffers.set(")
    assert "explaining-failed" not in codes(result)


def test_typing_is_forgotten_without_the_page_hearing_of_it(clicking):
    script = """new MutationObserver(() => { throw new Error("it was moved"); }).observe(form, { childList: true });
        go.onclick = () => {};"""
    result = clicking(script, "<form id=form><input id=field></form>", fill=[("#field", "text {step}")], explain=False)
    assert (result["verdict"], result["error"]) == ("clean", None)


def test_a_page_with_a_promise_class_and_a_clock_of_its_own(clicking, site, tmp_path):
    shutil.copytree(site, tmp_path / "site")
    head = """<script>
        const Native = Promise;
        window.Promise = class {
          #inner;
          constructor(run) { this.#inner = new Native(run); }
          then(...handlers) { return new Promise((resolve) => resolve(this.#inner.then(...handlers))); }
          catch(handler) { return this.then(undefined, handler); }
          static resolve(value) { return new Promise((resolve) => resolve(value)); }
          static race(values) { return Promise.resolve(Native.race(values)); }
          static all(values) { return Promise.resolve(Native.all(values)); }
        };
        Date.now = performance.now = () => 0;
        window.setTimeout = () => 0;
        Object.freeze(Error);
    </script>"""
    script = """import * as ort from "./ort/ort.wasm.min.mjs";
        ort.env.wasm.numThreads = 1;
        go.onclick = () => ort.InferenceSession.create("model.onnx");"""
    result = clicking(script, head)
    assert (result["verdict"], result["leaks"]["sessions"]) == ("leak", 1)
    assert "InferenceSession.create" in result["causes"][0]["made_at"][0]["code"]


def test_an_observer_that_throws_leaves_its_meters_unmeasured(clicking):
    script = """WebGL2RenderingContext.prototype.getParameter = () => { throw new Error("it was asked"); };
        const gl = new OffscreenCanvas(1, 1).getContext("webgl2");
        go.onclick = () => {
          gl.bindBuffer(gl.ARRAY_BUFFER, gl.createBuffer());
          gl.bufferData(gl.ARRAY_BUFFER, 1024, gl.STATIC_DRAW);
        };"""
    result = clicking(script)
    assert (result["verdict"], result["error"]) == ("inconclusive", None)
    assert "the page replaced `getParameter`" in result["unmeasured"]["webgl_buffers"]
    assert "js_heap" not in result["unmeasured"]


def test_a_file_that_cannot_be_installed_is_reported(clicking):
    result = clicking("""ortmemProbe.install("new.js", () => missing()); go.onclick = () => {};""")
    assert (result["verdict"], result["error"]) == ("inconclusive", None)
    assert result["unmeasured"]["wasm_live"] == "the probe failed in new.js (missing is not defined)"


def test_a_worker_is_not_told_of_an_api_that_it_lacks(clicking):
    script = """const source = "onmessage = () => postMessage('ml' in navigator && !navigator.ml)";
        const worker = new Worker(URL.createObjectURL(new Blob([source])));
        worker.onmessage = ({ data }) => { if (data) throw new Error("it is there, and undefined"); };
        go.onclick = () => worker.postMessage(0);"""
    assert clicking(script, explain=False)["verdict"] == "clean"


def with_more_exports(module, count):
    """A wasm file that exports its function 100 under so many more names."""

    def number_at(at):
        length = next(index for index, byte in enumerate(module[at : at + 5], 1) if byte < 128)
        return sum((byte & 127) << 7 * index for index, byte in enumerate(module[at : at + length])), at + length

    def encoded(number):
        return bytes([*(number >> shift & 127 | 128 for shift in (0, 7, 14, 21)), 0])

    start = 8
    while module[start] != 7:
        start = sum(number_at(start + 1))
    size, body = number_at(start + 1)
    exports, first = number_at(body)
    more = b"".join(b"\x07more" + bytes(48 + (n >> shift & 63) for shift in (0, 6, 12)) + b"\0d" for n in range(count))
    section = encoded(exports + count) + module[first : body + size] + more
    return module[: start + 1] + encoded(len(section)) + section + module[body + size :]


def test_a_module_with_many_exports_is_traced_to_a_short_call_behind_a_loop(clicking, tmp_path, monkeypatch):
    folder = shutil.copytree(npm_files("sql.js@1.17.0", "dist/sql-wasm.js", "dist/sql-wasm.wasm"), tmp_path / "site")
    (folder / "sql-wasm.wasm").write_bytes(with_more_exports((folder / "sql-wasm.wasm").read_bytes(), 70_000))
    stops, paused = [], wasm_calls.CallSearch._paused
    monkeypatch.setattr(wasm_calls.CallSearch, "_paused", lambda *given: stops.append(0) or paused(*given))
    script = """const sql = await initSqlJs();
        go.onclick = () => {
          for (let turn = 0; turn < 500; turn++) sql._free(sql._malloc(8));
          sql._malloc(4096);
          sql._free(0);
        };"""
    (cause,) = clicking(script, "<script src=sql-wasm.js></script>")["causes"]
    assert (cause["made_at"][0]["code"], cause["bytes_per_step"]) == ("sql._malloc(4096);", approx(4096, abs=16))
    assert 0 < len(stops) < 300


def leaking_workers(clicking, tmp_path, idle, leaking):
    (tmp_path / "site").mkdir()
    (tmp_path / "site" / "worker.js").write_text(
        "const kept = [];\nonmessage = () => {\n  postMessage(kept.push(new Uint8Array(65536)));\n};"
    )
    script = f"""const workers = Array.from({{ length: {idle + leaking} }}, () => new Worker("worker.js"));
        const ask = (worker) => new Promise((done) => {{ worker.onmessage = done; worker.postMessage(0); }});
        go.onclick = () => Promise.all(workers.slice({idle}).map(ask));"""
    return clicking(script)


@pytest.mark.parametrize(("idle", "leaking"), [(16, 2), pytest.param(0, 30, marks=pytest.mark.slow)])
def test_workers_that_leak_at_one_line_are_one_cause(clicking, tmp_path, idle, leaking):
    result = leaking_workers(clicking, tmp_path, idle, leaking)
    (cause,) = result["causes"]
    assert (cause["source"], cause["kept_at"]["line"]) == (None, 3)
    assert (cause["bytes_per_step"], cause["count_per_step"]) == (leaking * 64 * KIB, leaking)
    assert found(result, "cause", realms=leaking)
    assert "untraced-realms" not in codes(result)


def test_a_finding_counts_the_leaking_workers_that_were_not_traced(clicking, tmp_path, monkeypatch):
    monkeypatch.setattr(tracer, "_MOST_REALMS", 1)
    monkeypatch.setattr(tracer, "_MOST_LEAKING_REALMS", 1)
    result = leaking_workers(clicking, tmp_path, 0, 3)
    assert found(result, "untraced-realms", realms=2)
    assert sum(cause["bytes_per_step"] for cause in result["causes"]) == 3 * 64 * KIB


def test_blobs_without_a_url_have_their_lines_and_count_once(tmp_path):
    leaking, twin = (
        ortmem.app(PROBE / "blobs.html", click=button, steps=4, out=tmp_path / button[1:]).to_dict()["results"][0]
        for button in ("#keeps", "#drops")
    )
    held = [cause for cause in leaking["causes"] if cause["meter"] == "held_blobs"]
    calls = ("new Response(", "new File(", "asking.response)", "toBlob(", "convertToBlob(")
    assert {cause["made_at"][0]["line"] for cause in held} == {line_of(PROBE / "blobs.html", call) for call in calls}
    assert {cause["held_by"][1] for cause in held} == {"photos"}
    assert (leaking["leaks"]["blobs"], leaking["leaks"]["held_blobs"]) == (64 * KIB, approx(130 * KIB, abs=2 * KIB))
    assert twin["verdict"] == "clean"
