"""The yardstick for speed: a Playwright script that creates, runs and releases again and again, and measures nothing.

    python bench/bare.py BROWSER FLAGS MODEL CYCLES DIST [DIST ...]

It imports nothing of ortmem's. FLAGS is the JSON of ortmem's browser flags. Each DIST gets a context in one browser.
"""

import json
import sys
import threading
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from playwright.sync_api import sync_playwright


def main(browser: str, flags: str, model: str, cycles: str, *dists: str) -> None:
    """Cycle on each build."""
    files = {"/": Path(__file__).with_name("bare.html"), "/model.onnx": Path(model)}
    files |= {f"/{index}/{file.name}": file for index, dist in enumerate(dists) for file in Path(dist).iterdir()}

    class Handler(SimpleHTTPRequestHandler):
        def translate_path(self, path: str) -> str:
            return str(files.get(path, ""))

        def end_headers(self) -> None:
            self.send_header("Cross-Origin-Opener-Policy", "same-origin")
            self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

        def log_message(self, *_: object) -> None:
            pass

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, daemon=True).start()
    origin = f"http://127.0.0.1:{server.server_port}"
    with (
        sync_playwright() as playwright,
        playwright.chromium.launch(executable_path=browser, args=json.loads(flags)) as chromium,
    ):
        for index in range(len(dists)):
            with chromium.new_context() as context:
                page = context.new_page()
                page.goto(origin)
                page.add_script_tag(url=f"{origin}/{index}/ort.min.js")
                page.evaluate("cycle", [f"{origin}/{index}/", int(cycles)])


if __name__ == "__main__":
    main(*sys.argv[1:])
