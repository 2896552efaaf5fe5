"""Serves an application's folder as a plain static server would, on loopback, but for what is private in it."""

import os
from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import quote

from aiohttp import web

from ortmem.measure.server import origin_guard
from ortmem.measure.server.http import ISOLATION, file_response, running
from ortmem.measure.targets.application.requests import NOT_SERVED

_INDEX, _PACKAGES = "index.html", "node_modules"
_HIDDEN = "ortmem serves no hidden file or folder"
_OUTSIDE = "ortmem follows no link out of the folder"


@asynccontextmanager
async def serving(
    page: Path, on_refusal: Callable[[str, str], None], *, isolate: bool, replaced: Mapping[str, Path] | None = None
) -> AsyncIterator[str]:
    """Serve a page's folder at the root of an origin. Gives the page's address.

    `on_refusal` gets the path of a file that is there and was not served, and the reason. `replaced` has, by the
    path of an address, files that take the place of the folder's.
    """

    async def serve(request: web.Request) -> web.StreamResponse:
        path = (replaced or {}).get(request.path) or file_for(page.parent, request, on_refusal)
        response = file_response(path, path.name if path else "")
        response.headers.update(ISOLATION if isolate else {})
        return response

    # The application may have frames and workers of other origins. Only a foreign Host could let a stranger read it.
    app = web.Application(middlewares=[origin_guard.guard(origin_guard.LOOPBACK, other_origins=True)])
    app.router.add_get("/{name:.*}", serve)
    async with running(app, origin_guard.LOOPBACK, 0) as origin:
        yield f"{origin}/{'' if page.name == _INDEX else quote(page.name)}"


def file_for(folder: Path, request: web.Request, on_refusal: Callable[[str, str], None]) -> Path | None:
    name = request.match_info["name"]
    parts = name.replace("\\", "/").split("/")
    if ".." in parts or "\0" in name or any(Path(part).drive for part in parts):
        return None
    path = folder.joinpath(*parts)
    is_folder = os.path.isdir(path)  # noqa: PTH112
    path = path / _INDEX if is_folder else path
    if os.path.exists(path) and (why := why_private(folder, path)):  # noqa: PTH110
        on_refusal(request.path, why)
        raise web.HTTPNotFound(reason=NOT_SERVED + why)
    if is_folder and parts[-1]:
        raise web.HTTPFound(f"./{quote(parts[-1])}/")
    return path


def why_private(folder: Path, path: Path) -> str | None:
    """Why a file under a folder is not for its page, if it is not. Any script of the page could send it away."""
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
    """The folders of a package manager or a bundler, such as node_modules/.pnpm, are not."""
    for index, part in enumerate(parts):
        is_a_tools = index < len(parts) - 1 and (parts[index - 1] == _PACKAGES if index else is_in_packages)
        if part.startswith(".") and part != ".well-known" and not is_a_tools:
            return True
    return False
