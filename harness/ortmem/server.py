"""Serves trial pages on loopback, cross-origin isolated. It serves only the files that it was handed."""

import mimetypes
import posixpath
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from aiohttp import web
from jinja2 import Environment, FileSystemLoader, StrictUndefined

from ortmem.background import in_thread
from ortmem.builds import quirks
from ortmem.builds.fetch import Build
from ortmem.builds.rewrite import rewritten
from ortmem.builds.wasm import WasmError
from ortmem.errors import UnavailableError
from ortmem.paths import shipped
from ortmem.record import Ending
from ortmem.trial import Trial

_HEADERS = {
    # These two give the page SharedArrayBuffer, which threads need.
    "Cross-Origin-Opener-Policy": "same-origin",
    "Cross-Origin-Embedder-Policy": "require-corp",
    "Cross-Origin-Resource-Policy": "same-origin",
    "Cache-Control": "no-store",
}
# A system's own table may lack these, and a browser refuses a module or wasm file without them.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm"}


@dataclass
class Site:
    """One trial's page and files, under an address that cannot be guessed."""

    root: str
    page: str
    html: str = ""
    files: dict[str, Path] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    """What the page asked for in vain."""
    rewrites: bool = False
    """Serves the build's wasm files with their allocator wrapped."""
    refusal: Ending | None = None
    """Why it could not."""

    @property
    def url(self) -> str:
        """The page's address."""
        return self.root + quote(self.page)

    def add(self, name: str, path: str | Path) -> str:
        """Serve a file, and get its address."""
        self.files[name] = Path(path)
        return self.root + quote(name)


class Server:
    """A running server."""

    def __init__(self) -> None:
        self._origin = ""
        self._sites: dict[str, Site] = {}
        self._runner_files = {file.name: file for file in (shipped("web") / "runner").glob("*.js")}
        self._templates = Environment(
            loader=FileSystemLoader(shipped("web") / "templates"), autoescape=True, undefined=StrictUndefined
        )

    @classmethod
    @asynccontextmanager
    async def start(cls) -> AsyncIterator["Server"]:
        """Listen on a free loopback port."""
        server = cls()
        app = web.Application()
        app.router.add_get("/blank", _serve_blank)
        app.router.add_get("/web/runner/{name}", server._serve_runner)
        app.router.add_get("/trial/{token}/{name:.+}", server._serve_site)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        try:
            await web.TCPSite(runner, "127.0.0.1", 0).start()
            server._origin = f"http://127.0.0.1:{runner.addresses[0][1]}"
            yield server
        finally:
            await runner.cleanup()

    @property
    def blank_url(self) -> str:
        """An empty page with a trial's headers, from which to ask what the browser can do."""
        return f"{self._origin}/blank"

    @contextmanager
    def site(self, trial: Trial, build: Build) -> Iterator[Site]:
        """Serve a trial for as long as the block lasts."""
        token = secrets.token_urlsafe(12)
        # The page lies beside the workload, so that `fetch("./x")` and `new Worker("./x")` find its files.
        page = posixpath.join("files", posixpath.dirname(trial.workload.entry), "ortmem-trial.html")
        site = Site(f"{self._origin}/trial/{token}/", page, rewrites=trial.is_rewritten)
        site.html = self._templates.get_template("trial.html").render(
            title=f"{trial.scenario} on ort-web {trial.build.label}", config=_publish(trial, build, site)
        )
        self._sites[token] = site
        try:
            yield site
        finally:
            del self._sites[token]

    async def _serve_runner(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        return _file(self._runner_files.get(name), name)

    async def _serve_site(self, request: web.Request) -> web.StreamResponse:
        site, name = self._sites.get(request.match_info["token"]), request.match_info["name"]
        if site is None:
            raise web.HTTPNotFound
        if name == site.page:
            return web.Response(text=site.html, content_type="text/html", headers=_HEADERS)
        if name not in site.files and name not in site.missing and len(site.missing) < 10:
            site.missing.append(name)
        path = site.files.get(name)
        if path and site.rewrites and name.startswith("ort/") and name.endswith(".wasm"):
            path = await _rewritten(site, path)
        return _file(path, name)


async def _rewritten(site: Site, path: Path) -> Path | None:
    """Only now, because only the bundle knows which of a build's wasm files it wants."""
    try:
        return await in_thread(lambda: rewritten(path))
    except WasmError as error:
        text = f"Allocations cannot be counted in {path.name}: {error}. `ortmem run` serves it untouched."
        site.refusal = Ending(cause="unsupported", text=text)
    except UnavailableError as error:
        site.refusal = Ending(cause="error", text=str(error))
    return None


async def _serve_blank(_: web.Request) -> web.Response:
    return web.Response(content_type="text/html", headers=_HEADERS)


def _file(path: Path | None, name: str) -> web.StreamResponse:
    if path is None:
        raise web.HTTPNotFound
    kind = _TYPES.get(Path(name).suffix.lower()) or mimetypes.guess_type(name)[0] or "application/octet-stream"
    return web.FileResponse(path, headers={**_HEADERS, "Content-Type": kind})


def _publish(trial: Trial, build: Build, site: Site) -> dict[str, Any]:
    """Add a trial's files to its site. Returns the page's `TrialConfig`."""
    if build.folder:
        for name in build.files:
            site.add(f"ort/{name}", build.folder / name)
    base = build.url or f"{site.root}ort/"
    script, module = (quirks.bundle_file(trial.bundle, ending, build.files) for ending in ("js", "mjs"))
    workload = {name: site.add(f"files/{name}", file.path) for name, file in trial.workload.files.items()}
    model = trial.model
    return {
        "build": {"base": base, "script": f"{base}{script}", "module": module and f"{base}{module}"},
        "workload": workload[trial.workload.entry],
        "model": {
            "url": site.add("model/model", model.file.path),
            "externalData": [
                {"path": location, "data": site.add(f"model/external-{index}", file.path)}
                for index, (location, file) in enumerate(model.external_data.items())
            ],
            "feeds": [
                feed.model_dump(exclude={"file"})
                | {"url": feed.file and site.add(f"model/input-{index}", feed.file.path)}
                for index, feed in enumerate(model.feeds)
            ],
            "fetches": model.fetches,
            "feedback": model.feedback,
        },
        **trial.model_dump(include={"provider", "threads", "proxy", "options", "params", "seed", "instrument"}),
    }
