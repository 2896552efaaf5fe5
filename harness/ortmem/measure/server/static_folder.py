"""Serves an application's folder as a plain static server would, on loopback."""

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from ortmem.measure.server import origin_guard
from ortmem.measure.server.http import ISOLATION, file_response, running

_INDEX = "index.html"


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
    app = web.Application(middlewares=[origin_guard.guard(origin_guard.LOOPBACK, other_origins=True)])
    app.router.add_get("/{name:.*}", serve)
    async with running(app, origin_guard.LOOPBACK, 0) as origin:
        yield f"{origin}/{'' if page.name == _INDEX else quote(page.name)}"
