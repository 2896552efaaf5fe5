"""Serves an application's folder with the probe as each page's first script, for a browser that has no CDP."""

import json
import re
from collections.abc import Callable, Mapping
from pathlib import Path

from aiohttp import web
from aiohttp.typedefs import Handler

from ortmem.measure import probe
from ortmem.measure.server import static_folder
from ortmem.measure.server.http import ISOLATION, file_response
from ortmem.measure.server.site import Site
from ortmem.schema.app_trial import App
from ortmem.util.files import shipped

PROBE = "ortmem/probe.js"
_OPENING = re.compile(
    rb"(\xef\xbb\xbf)?(\s|<!--.*?-->)*(<!doctype[^>]*>)?(\s*<html\b[^>]*>)?(\s*<head\b[^>]*>)?",
    re.IGNORECASE | re.DOTALL,
)
_POLICY = re.compile(rb"<meta[^>]+content-security-policy", re.IGNORECASE)

OnAnswer = Callable[[web.Request, Path | None], None]
"""Is called with each request, and the file that answered it."""


def has_a_policy(page: Path) -> bool:
    """Whether a page has a Content-Security-Policy, which would cut the probe off from ortmem and from workers."""
    return bool(_POLICY.search(page.read_bytes()))


def add_probe(site: Site, place: Mapping[str, object]) -> None:
    """`place` has more fields of a `Place` in `web/relay/types.d.ts`."""
    sampler, driver = (
        (shipped("web") / "relay" / f"{name}.js").read_text("utf-8") for name in ("sampler", "application")
    )
    modules = re.sub(r"^(export |import .*)", "", f"{sampler}\n{driver}", flags=re.MULTILINE)
    whole = {"id": "page", "channel": site.root, "probe": site.address(PROBE), **place}
    # A frame gets no probe. The page's probe reports that the frame could not be read.
    site.texts[PROBE] = (
        f"if (!globalThis.document || top === self) {{\nglobalThis.ortmemPlace ??= {json.dumps(whole)};\n"
        f"{probe.source(probe.AGENT)}\nif (globalThis.document) {{\n{modules}\n}}\n}}"
    )


def handler(app: App, site: Site, on_answer: OnAnswer) -> Handler:
    async def serve(request: web.Request) -> web.StreamResponse:
        path = static_folder.file_for(app, request, lambda *_: None)
        on_answer(request, path)
        response = file_response(path, path.name if path else "")
        if path and path.suffix.lower() in (".html", ".htm"):
            text = path.read_bytes()
            opening = _OPENING.match(text)
            at, script = opening.end() if opening else 0, f'<script src="{site.address(PROBE)}"></script>'.encode()
            response = web.Response(
                body=text[:at] + script + text[at:], content_type="text/html", headers={"Cache-Control": "no-store"}
            )
        response.headers.update(ISOLATION if app.isolated else {})
        return response

    return serve
