"""Serves sites, cross-origin isolated. It serves only the files that it was handed, and only to its own pages."""

import asyncio
import mimetypes
import secrets
from collections.abc import AsyncIterator, Callable, Iterable, Iterator, Sequence
from contextlib import asynccontextmanager, contextmanager, suppress
from pathlib import Path
from ssl import SSLContext
from typing import Self

from aiohttp import web
from aiohttp.abc import AbstractStreamWriter
from aiohttp.typedefs import Handler

from ortmem.inputs.builds.fetch import Build
from ortmem.inputs.wasm.binary import WasmError
from ortmem.inputs.wasm.padding import padded
from ortmem.inputs.wasm.rewrite import rewritten
from ortmem.measure.server import origin_guard
from ortmem.measure.server.origin_guard import LOOPBACK
from ortmem.measure.server.site import Channel, Site, publish, workload_folder
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Ending
from ortmem.util import templates
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.log import get_logger

ISOLATION = {"Cross-Origin-Opener-Policy": "same-origin", "Cross-Origin-Embedder-Policy": "require-corp"}
"""These give a page SharedArrayBuffer, which threads need."""
_HEADERS = {
    **ISOLATION,
    "Cross-Origin-Resource-Policy": "same-origin",
    "X-Content-Type-Options": "nosniff",
    "Cache-Control": "no-store",
    "Referrer-Policy": "same-origin",
}
_ENTRANCE = "enter.html"
"""The page that sets the cookie and redirects to an application."""
_COOKIE = "ortmem"
_APPLICATION_ROUTE = "application"
_log = get_logger(__name__)
_LARGEST_SENDFILE = 2**31 - 2
"""What Windows transmits in one call."""
# A system's own table may lack these, and a browser refuses a module or wasm file without them.
_TYPES = {".js": "text/javascript", ".mjs": "text/javascript", ".wasm": "application/wasm", ".css": "text/css"}


class Server:
    def __init__(self, secret: str | None = None) -> None:
        """With a `secret`, every address begins with it, and a page goes to `/SECRET/` when its trial has ended."""
        self.origin = ""
        self.prefix = f"/{secret}" if secret else ""
        self.sites: dict[str, Site] = {}
        """By the token in their address, `/trial/TOKEN/`."""
        self._application: tuple[str, Handler] | None = None

    @asynccontextmanager
    async def listening(
        self, host: str = LOOPBACK, port: int = 0, routes: Iterable[web.RouteDef] = (), tls: SSLContext | None = None
    ) -> AsyncIterator[Self]:
        app = web.Application(middlewares=[origin_guard.guard(host)])
        own = {"/trial/{token}/channel": self._connect, "/trial/{token}/{name:.+}": self._serve}
        app.add_routes([*(web.get(self.prefix + path, handler) for path, handler in own.items()), *routes])
        app.router.add_get("/{name:.*}", self._serve_application, name=_APPLICATION_ROUTE)
        app.on_response_prepare.append(_add_headers)
        async with running(app, host, port, tls) as self.origin:
            yield self

    @contextmanager
    def site(self, trial: ModelTrial, build: Build, relayed_signals: Sequence[str] | None = None) -> Iterator[Site]:
        """Serve a headless trial for as long as the block lasts, at an address that cannot be guessed."""
        token = secrets.token_urlsafe(12)
        root, page = f"{self.origin}{self.prefix}/trial/{token}/", f"{workload_folder(trial)}ortmem-trial.html"
        site = Site(root, page, rewrites=trial.is_rewritten, pads=trial.padded)
        site.add_shipped("runner")
        if relayed_signals is not None:
            site.add_probe()
        title = f"{trial.scenario} on ort-web {trial.build.label}"
        config = publish(trial, build, site)
        more = {"signals": relayed_signals, "lobby": self.prefix and f"{self.prefix}/"}
        site.texts[page] = templates.render("trial.html", title=title, root=root, config=config, **more)
        with self._serving(token, site):
            yield site

    @contextmanager
    def application(self, page: str, handler_for: Callable[[Site], Handler]) -> Iterator[Site]:
        """Serve an application at the server's root, where its own URLs expect it. The site's page redirects there."""
        token = secrets.token_urlsafe(12)
        site = Site(f"{self.origin}{self.prefix}/trial/{token}/", _ENTRANCE, leads_to=page)
        self._application = token, handler_for(site)
        try:
            with self._serving(token, site):
                yield site
        finally:
            self._application = None

    async def _serve_application(self, request: web.Request) -> web.StreamResponse:
        """If the server's addresses are secret, only a browser that has the cookie from the entrance page is served."""
        token, handler = self._application or ("", None)
        if not handler or (self.prefix and request.cookies.get(_COOKIE) != token):
            raise web.HTTPNotFound
        return await handler(request)

    @contextmanager
    def _serving(self, token: str, site: Site) -> Iterator[None]:
        self.sites[token] = site
        try:
            yield
        finally:
            del self.sites[token]
            for channel in site.connections:
                channel.hang_up()

    async def _connect(self, request: web.Request) -> web.StreamResponse:
        site = self.sites.get(request.match_info["token"])
        if site is None or not site.page:  # a live page takes no commands
            raise web.HTTPNotFound
        socket = web.WebSocketResponse(max_msg_size=0, compress=False)
        await socket.prepare(request)
        ended = asyncio.Event()
        channel = Channel(socket.send_str, ended.set)
        # A phone may load a tab that it has killed again before the old connection is known to be dead.
        for earlier in site.connections:
            earlier.deliver(None)
        site.connections.append(channel)
        site.channels.put_nowait(channel)

        async def close_when_ended() -> None:
            await ended.wait()
            await socket.close()

        closing = asyncio.create_task(close_when_ended())
        try:
            async for message in socket:
                if message.type == web.WSMsgType.TEXT:
                    channel.deliver(message.data)
        finally:
            channel.deliver(None)
            site.connections.remove(channel)
            ended.set()
            await closing
        return socket

    async def _serve(self, request: web.Request) -> web.StreamResponse:
        site, name = self.sites.get(request.match_info["token"]), request.match_info["name"]
        if site is None:
            raise web.HTTPFound(f"{self.prefix}/") if self.prefix and name.endswith(".html") else web.HTTPNotFound()
        if site.leads_to and name == _ENTRANCE:
            entering = web.Response(status=302, headers={"Location": site.leads_to})
            entering.set_cookie(_COOKIE, request.match_info["token"], httponly=True, samesite="Lax")
            return entering
        if name in site.texts:
            return web.Response(text=site.texts[name], content_type=_type_of(name))
        if name not in site.files and name not in site.missing and len(site.missing) < 10:
            site.missing.append(name)
        path = site.files.get(name)
        if path and (site.rewrites or site.pads) and name.startswith("ort/") and name.endswith(".wasm"):
            path = await _rewritten(site, path)
        return file_response(path, name)


@asynccontextmanager
async def running(app: web.Application, host: str, port: int, tls: SSLContext | None = None) -> AsyncIterator[str]:
    app.on_response_prepare.append(_log_response)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
    await runner.setup()
    try:
        try:
            await web.TCPSite(runner, host, port, ssl_context=tls).start()
        except (OSError, UnicodeError) as error:
            cause = getattr(error, "strerror", None) or error
            raise InputError(f"Cannot listen on {host}, port {port}: {cause}. Change --host or --port.") from error
        yield origin_guard.origin(host, runner.addresses[0][1], "https" if tls else "http")
    finally:
        await runner.cleanup()


async def _rewritten(site: Site, path: Path) -> Path | None:
    """Rewrite a wasm file when it is requested, because only the bundle knows which of a build's files it needs."""
    try:
        return await in_thread(lambda: padded(path) if site.pads else rewritten(path))
    except WasmError as error:
        what = "Functions cannot be padded" if site.pads else "Allocations cannot be counted"
        text = f"{what} in {path.name}: {error}. `ortmem run` serves it untouched."
        site.refusal = Ending(cause="unsupported", text=text)
    except UnavailableError as error:
        site.refusal = Ending(cause="error", text=str(error))
    return None


async def _log_response(request: web.Request, response: web.StreamResponse) -> None:
    """Log only the file's name, since the rest of an address may be a secret."""
    _log.debug("served %s %s: %d", request.method, request.path.rpartition("/")[2] or "/", response.status)


async def _add_headers(request: web.Request, response: web.StreamResponse) -> None:
    response.headers.update({} if request.match_info.route.name == _APPLICATION_ROUTE else _HEADERS)


def file_response(path: Path | None, name: str) -> web.StreamResponse:
    if path is None:
        raise web.HTTPNotFound
    headers = {"Content-Type": _type_of(name)}
    with suppress(OSError):  # FileResponse answers with the fitting status
        if path.stat().st_size > _LARGEST_SENDFILE:
            return web.Response(body=path.open("rb"), headers=headers)
    return _ExactFileResponse(path, headers=headers)


class _ExactFileResponse(web.FileResponse):
    """Sends exactly the named file. aiohttp would send NAME.gz or NAME.br instead, whatever those contain."""

    async def prepare(self, request: web.BaseRequest) -> AbstractStreamWriter | None:
        headers = request.headers.copy()
        headers.popall("Accept-Encoding", None)
        return await super().prepare(request.clone(headers=headers))


def _type_of(name: str) -> str:
    return _TYPES.get(Path(name).suffix.lower()) or mimetypes.guess_type(name)[0] or "application/octet-stream"
