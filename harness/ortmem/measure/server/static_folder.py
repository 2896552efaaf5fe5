"""Serves an application's folder on loopback as a static host would, except for its private files."""

import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from ortmem.inputs.hosting import INDEX
from ortmem.measure.server import origin_guard
from ortmem.measure.server.http import ISOLATION, file_response, running
from ortmem.measure.targets.application.requests import NOT_SERVED, kind_of
from ortmem.schema.app_trial import App

_PACKAGES = "node_modules"
_HIDDEN = "ortmem serves no hidden file or folder"
_OUTSIDE = "ortmem follows no link out of the folder"

OnRefusal = Callable[[str, str], None]
"""Gets the path of a file that is there and was not served, and the reason."""


@asynccontextmanager
async def serving(app: App, on_refusal: OnRefusal, replaced: Mapping[str, Path] | None = None) -> AsyncIterator[str]:
    """Gives the page's address. `replaced` has files to serve in place of the folder's, by their address's path."""

    async def serve(request: web.Request) -> web.StreamResponse:
        path = (replaced or {}).get(request.path) or file_for(app, request, on_refusal)
        response = file_response(path, path.name if path else "")
        response.headers.update(ISOLATION if app.isolated else {})
        return response

    # The application may have frames and workers of other origins. Only a foreign Host could let a stranger read it.
    server = web.Application(middlewares=[origin_guard.guard(origin_guard.LOOPBACK, other_origins=True)])
    server.router.add_get("/{name:.*}", serve)
    async with running(server, origin_guard.LOOPBACK, 0) as origin:
        yield origin + first_path(app)


def first_path(app: App) -> str:
    """The path of the address that a trial opens."""
    name = Path(str(app.entry_path)).name
    return quote(app.base) + (app.page or quote("" if name == INDEX else name))


def file_for(app: App, request: web.Request, on_refusal: OnRefusal) -> Path | None:
    address = f"/{request.match_info['name']}"
    if not address.startswith(app.base):
        if address in ("/", app.base.removesuffix("/")):
            raise web.HTTPFound(quote(app.base))
        return None
    parts = address.removeprefix(app.base).replace("\\", "/").split("/")
    if ".." in parts or "\0" in address or any(Path(part).drive for part in parts):
        return None
    path = app.folder.joinpath(*parts)
    is_folder = os.path.isfile(path / INDEX)  # noqa: PTH113 (it raises for no name)
    path = path / INDEX if is_folder else path
    if not os.path.isfile(path) and _is_a_route(request, parts):  # noqa: PTH113
        own_page = app.folder / f"{'/'.join(parts).strip('/')}.html"
        path = own_page if any(parts) and os.path.isfile(own_page) else app.folder / INDEX  # noqa: PTH113
    if not os.path.isfile(path):  # noqa: PTH113
        return None
    if why := why_private(app.folder, path):
        on_refusal(request.path, why)
        raise web.HTTPNotFound(reason=NOT_SERVED + why)
    if is_folder and parts[-1]:
        raise web.HTTPFound(f"./{quote(parts[-1])}/")
    return path


def _is_a_route(request: web.Request, parts: Sequence[str]) -> bool:
    """Whether a request is for a client-side route: a navigation to a path that names no page, script or model."""
    # Where the connection is not secure, as from a phone, a browser says only what it accepts.
    purpose = request.headers.get("Sec-Fetch-Dest")
    is_navigation = purpose == "document" if purpose else request.headers.get("Accept", "").startswith("text/html")
    has_file_type = "." in parts[-1] and (parts[-1].endswith(".html") or kind_of(request.path, is_script=False))
    return is_navigation and not has_file_type and not _is_hidden(parts)


def read(app: App, url: str) -> bytes | None:
    """What the folder has for the page at an address."""
    with suppress(OSError, ValueError):
        path = app.file_at(url)
        return None if why_private(app.folder, path) else path.read_bytes()
    return None


def why_private(folder: Path, path: Path) -> str | None:
    """Say why a file must not be served, or return None. Any script of the page could send a served file elsewhere."""
    parts = path.relative_to(folder).parts
    # A package manager links node_modules, or a package in it, to a store or a workspace. The rest must stay in there.
    ends = range(1, len(parts))
    roots = [folder, *(folder.joinpath(*parts[:end]) for end in ends if _is_a_package(parts[:end]))]
    real = path.resolve()
    inside = [real.relative_to(root) for root in map(Path.resolve, roots) if real.is_relative_to(root)]
    if not inside:
        return _OUTSIDE
    return _HIDDEN if _is_hidden(parts) or _is_hidden(inside[-1].parts, _PACKAGES in parts) else None


def _is_a_package(parts: Sequence[str]) -> bool:
    return _PACKAGES in parts[-2:] or (len(parts) > 2 and parts[-3] == _PACKAGES and parts[-2].startswith("@"))


def _is_hidden(parts: Sequence[str], is_in_packages: bool = False) -> bool:
    """Whether a path has a dot file or folder. A tool's folder in node_modules, such as .pnpm, does not count."""
    for index, part in enumerate(parts):
        is_a_tools = index < len(parts) - 1 and (parts[index - 1] == _PACKAGES if index else is_in_packages)
        if part.startswith(".") and part != ".well-known" and not is_a_tools:
            return True
    return False
