"""What the parts of the benchmark share."""

import shutil
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any, NamedTuple

import ortmem
from ortmem.util import cache
from ortmem.util.files import sha256

PAGES = Path(__file__).parents[1] / "tests" / "pages"
VERSION = "1.31.1"
"""The build that is measured where no other is named. It is fixed, so that figures can be compared over time."""
RELEASES = f"1.9.0..{VERSION}"
NPM_INSTALL = ("npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--no-fund", "--no-package-lock")


class Row(NamedTuple):
    """A line of the table."""

    what: str
    target: str
    measured: str
    met: bool
    method: str = ""


def tell(text: str) -> None:
    """Print progress, which is no part of the table."""
    print(text, file=sys.stderr, flush=True)


def measure(**arguments: Any) -> list[dict[str, Any]]:
    """The results of `ortmem.run`, whose files are not kept."""
    with tempfile.TemporaryDirectory() as folder:
        return list(ortmem.run(**{"ort": VERSION, **arguments}, out=folder).to_dict()["results"])


def node_modules(project: Path) -> Path:
    """The packages that a folder's package.json names."""

    def fill(folder: Path) -> None:
        shutil.copy(project / "package.json", folder)
        subprocess.run(NPM_INSTALL, cwd=folder, check=True)

    return cache.ensure("models", f"test-{project.name}-{sha256(project / 'package.json')[:8]}", fill) / "node_modules"


@contextmanager
def served(folder: Path, *, isolate: bool = False) -> Iterator[str]:
    """The folder's address on loopback. With `isolate`, its pages may use threads."""

    class Quiet(SimpleHTTPRequestHandler):
        def log_message(self, *_: object) -> None:
            return

        def end_headers(self) -> None:
            if isolate:
                self.send_header("Cross-Origin-Opener-Policy", "same-origin")
                self.send_header("Cross-Origin-Embedder-Policy", "require-corp")
            super().end_headers()

    with ThreadingHTTPServer(("127.0.0.1", 0), partial(Quiet, directory=folder)) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}/"
        finally:
            server.shutdown()
