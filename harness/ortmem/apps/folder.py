"""Serves an application's folder as a plain static server would, on loopback."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from ortmem import hosts
from ortmem.errors import InputError
from ortmem.files import user_path
from ortmem.server import ISOLATION, file_response, running

_INDEX = "index.html"


def entry(address: str) -> Path:
    """The page that a folder, or an HTML file in one, stands for."""
    path = user_path(address).absolute()
    if not path.exists():
        raise InputError(f'There is no folder "{address}". An address must start with http:// or https://.')
    if path.is_dir() and not user_path(path / _INDEX).is_file():
        raise InputError(f"{address} has no {_INDEX}. Name the folder that your build writes, or the page in it.")
    if path.is_file() and path.suffix.lower() not in (".html", ".htm"):
        raise InputError(f"{address} is not a page. Name a folder, an .html file or a URL; for a model, use `run`.")
    return path / _INDEX if path.is_dir() else path


@asynccontextmanager
async def serving(page: Path, *, isolate: bool) -> AsyncIterator[str]:
    """Serve a page's folder at the root of an origin. Gives the page's address."""

    async def serve(request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        parts = name.replace("\\", "/").split("/")
        if ".." in parts or "\0" in name or any(Path(part).drive for part in parts):
            raise web.HTTPNotFound
        path = page.parent.joinpath(*parts)
        if os.path.isdir(path):  # noqa: PTH112
            if parts[-1]:
                raise web.HTTPFound(f"./{quote(parts[-1])}/")
            path /= _INDEX
        response = file_response(path, path.name)
        response.headers.update(ISOLATION if isolate else {})
        return response

    # The application may have frames and workers of other origins. Only a foreign Host could let a stranger read it.
    app = web.Application(middlewares=[hosts.guard(hosts.LOOPBACK, other_origins=True)])
    app.router.add_get("/{name:.*}", serve)
    async with running(app, hosts.LOOPBACK, 0) as origin:
        yield f"{origin}/{'' if page.name == _INDEX else quote(page.name)}"
