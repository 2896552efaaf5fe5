"""`ortmem app` on eight cases, and its time beside that of fuite and memlab."""

import os
import shutil
import subprocess
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import ortmem
from bench.common import Row, tell
from bench.speed import ORTMEM, in_turns, ratio_row
from ortmem.inputs.builds.fetch import fetch
from ortmem.inputs.models import generated
from ortmem.schema.refs import BuildRef
from ortmem.util import cache

_PAGE = Path(__file__).parent / "peers_page"
_TRUTH = dict.fromkeys(("nothing", "ring"), "clean") | dict.fromkeys(
    ("session", "array", "list", "listener", "blob", "failed-create"), "leak"
)
_PACKAGES = ("fuite@5.0.9", "memlab@2.0.7")
_BROWSER = "ORTMEM_BENCH_PEERS_BROWSER"


def verdicts() -> Iterator[Row]:
    """With default settings."""
    right = 0
    with _served() as url:
        for case, truth in _TRUTH.items():
            with tempfile.TemporaryDirectory() as out:
                results = ortmem.app(f"{url}?{case}", click="#go", wait_for="#done", out=out)
                (result,) = results.to_dict()["results"]
            tell(f"{case}: {result['verdict']} after {result['steps']} steps. {result['findings'][0]}")
            right += result["verdict"] == truth
    yield Row("Right verdicts on the eight cases", "8 of 8", f"{right} of {len(_TRUTH)}", right == len(_TRUTH))


def times() -> Iterator[Row]:
    """On the clean case."""
    browser = os.environ.get(_BROWSER)
    if not browser:
        yield Row("Times beside fuite and memlab", "measured", f"not measured: set {_BROWSER} to a Chromium 150", False)
        return
    programs = cache.ensure("models", "bench-peers", _install) / "node_modules" / ".bin"
    with _served() as url:
        url += "?nothing"
        own = [ORTMEM, "app", url, "--click", "#go", "--wait-for", "#done"]
        peer = ["env", f"PUPPETEER_EXECUTABLE_PATH={browser}", f"PEERS_URL={url}"]
        fuite = [*peer, programs / "fuite", url, "--scenario", _PAGE / "fuite.mjs", "--browser-arg=--no-sandbox"]
        memlab = [*peer, programs / "memlab", "run", "--scenario", _PAGE / "memlab.cjs", "--chromium-binary", browser]
        theirs, short = in_turns(3, fuite, [*own, "--steps", 7, "--exit-zero"])
        yield ratio_row("`ortmem app --steps 7`, against fuite", short, theirs, 1)
        theirs, default = in_turns(1, [*memlab, "--work-dir", "."], own)
        yield ratio_row("`ortmem app`, against memlab", default, theirs, 0.33)


def _install(folder: Path) -> None:
    command = ["npm", "install", "--silent", "--no-audit", "--prefix", str(folder), *_PACKAGES]
    subprocess.run(command, env=os.environ | {"PUPPETEER_SKIP_DOWNLOAD": "1"}, check=True)


@contextmanager
def _served() -> Iterator[str]:
    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            return

    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(_PAGE, folder, dirs_exist_ok=True)
        build = fetch(BuildRef(version="1.22.0", kind="published"), "wasm").folder
        assert build
        for name in ("ort.wasm.min.js", "ort-wasm-simd-threaded.mjs", "ort-wasm-simd-threaded.wasm"):
            shutil.copy(build / name, folder)
        for name in ("matmul", "unknown-op"):
            shutil.copy(generated.path(name), Path(folder, f"{name}.onnx"))
        with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
            threading.Thread(target=server.serve_forever, daemon=True).start()
            try:
                yield f"http://127.0.0.1:{server.server_port}/"
            finally:
                server.shutdown()
