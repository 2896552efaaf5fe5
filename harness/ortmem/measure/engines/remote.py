"""A browser that somebody else opens, such as a phone's. Between trials it waits in a lobby, at a secret address."""

import asyncio
import io
import secrets
import ssl
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass
from typing import Self
from urllib.parse import urlsplit

import segno
from aiohttp import web

from ortmem.inputs.options import BrowserOptions
from ortmem.measure.engines.engine import Engine, TabOptions
from ortmem.measure.engines.relayed import Driver, RelayedTab
from ortmem.measure.server import origin_guard
from ortmem.measure.server.http import Server
from ortmem.schema.record import Ending
from ortmem.schema.trial import DEFAULT_TIMEOUT_S
from ortmem.util import templates
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.files import user_path

_RETURN_S = 5
"""A working device returns to the lobby within this many seconds."""
_LAST_RETURN_S = 2
_HEARTBEAT_S = 10
_LONGEST_NAME = 300
_LOST = Ending(
    cause="crash",
    text="The tab was lost. The system may have killed it for its memory; or it was closed or reloaded, or the device "
    "went to sleep or off the network.",
)


_LAST_PORT = 65_535


@dataclass(frozen=True)
class RemoteAccess:
    host: str
    port: int
    tls: ssl.SSLContext | None
    call: Callable[[str], None]

    @classmethod
    def checked(cls, browser_options: BrowserOptions, call: Callable[[str], None]) -> Self:
        host, port, certificate, key = (
            browser_options.host,
            browser_options.port,
            browser_options.certificate,
            browser_options.key,
        )
        if not 0 <= port <= _LAST_PORT:
            raise InputError(f"--port must be from 0 to {_LAST_PORT}, not {port}.")
        if not certificate:
            if key:
                raise InputError("--key belongs to a certificate. Give that with --certificate.")
            return cls(host, port, None, call)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        try:
            tls.load_cert_chain(user_path(certificate), user_path(key) if key else None, password="")
        except OSError as error:
            cause = "they are not a pair in PEM format" if isinstance(error, ssl.SSLError) else error.strerror
            raise InputError(
                f"Cannot use {certificate} and its key: {cause}. Give --certificate, and --key without a password, "
                "as mkcert makes them."
            ) from error
        return cls(host, port, tls, call)


class _Device(Driver):
    def __init__(self, socket: web.WebSocketResponse, description: str, origin: str) -> None:
        self.socket, self.description, self.origin = socket, description, origin

    async def visit(self, url: str) -> None:
        with suppress(ConnectionError):  # the page then never loads, which is a timeout
            await self.socket.send_json({"visit": url})

    async def why_lost(self, tab: int | None) -> Ending:
        return _LOST


class RemoteEngine(Engine):
    own_server: Server

    def __init__(self, access: RemoteAccess) -> None:
        self._access = access
        self.own_server = Server(secrets.token_urlsafe(16))
        self._waiting: list[_Device] = []
        self._arrived = asyncio.Event()
        self._address = ""
        self._has_met = False

    @classmethod
    @asynccontextmanager
    async def listening(cls, access: RemoteAccess) -> AsyncIterator[Self]:
        engine = cls(access)
        server = engine.own_server
        routes = [web.get(f"{server.prefix}/", _serve_lobby), web.get(f"{server.prefix}/lobby", engine._receive)]
        async with server.listening(access.host, access.port, routes, access.tls):
            engine._invite()
            yield engine
            with suppress(TimeoutError, ConnectionError):
                await (await asyncio.wait_for(engine._device(), _LAST_RETURN_S)).socket.send_json({})

    async def describe(self) -> str:
        return (await self._wait_for_a_device(DEFAULT_TIMEOUT_S)).description

    @asynccontextmanager
    async def open_tab(self, options: TabOptions) -> AsyncIterator[RelayedTab]:
        device = await self._wait_for_a_device(options.patience)
        self._waiting.remove(device)
        self.own_server.origin = device.origin
        tab = RelayedTab(device, options)
        try:
            yield tab
        finally:
            await tab.close()

    def _invite(self) -> None:
        host, own = self._access.host, urlsplit(self.own_server.origin)
        port, path = own.port or 0, f"{self.own_server.prefix}/"
        names = origin_guard.outer_addresses(host) or [host]
        self._address, *others = (origin_guard.origin(name, port, own.scheme) + path for name in names)
        code = io.StringIO()
        segno.make(self._address, error="L").terminal(code, compact=True, border=2)
        lines = [code.getvalue(), f"Open this in the browser to measure, and keep it in front: {self._address}"]
        lines += [f"Or: {address}" for address in others]
        if origin_guard.is_loopback(host):
            lines.append("Only this machine reaches that. For a phone, add --host 0.0.0.0.")
        else:
            lines.append(f"warning: anyone who reaches {host} and has that address can read your model and workload.")
            if not self._access.tls:
                lines.append(f"{origin_guard.insecure_context(port)} Or give --certificate.")
        self._access.call("\n".join(lines))

    async def _wait_for_a_device(self, patience: float) -> _Device:
        if self._has_met:
            with suppress(TimeoutError):
                return await asyncio.wait_for(self._device(), _RETURN_S)
            self._access.call(f"The device has not come back. Open this again, in a new tab: {self._address}")
        try:
            device = await asyncio.wait_for(self._device(), patience)
        except TimeoutError:
            raise UnavailableError(
                f"No browser opened ortmem's address within {patience:g} s. Check that the device is on this network "
                "and that no firewall is in the way, or raise --timeout."
            ) from None
        self._has_met = True
        return device

    async def _device(self) -> _Device:
        while not self._waiting:
            self._arrived.clear()
            await self._arrived.wait()
        return self._waiting[0]

    async def _receive(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(heartbeat=_HEARTBEAT_S)
        await socket.prepare(request)
        description = request.headers.get("User-Agent", "")[:_LONGEST_NAME] or "a browser without a name"
        device = _Device(socket, description, f"{request.scheme}://{request.host}")
        self._waiting.append(device)
        self._arrived.set()
        try:
            async for _ in socket:
                pass
        finally:
            if device in self._waiting:
                self._waiting.remove(device)
        return socket


async def _serve_lobby(_: web.Request) -> web.Response:
    return web.Response(text=templates.render("lobby.html"), content_type="text/html")
