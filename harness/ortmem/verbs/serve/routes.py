"""The routes of `ortmem serve`."""

import re
import secrets
import tempfile
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path
from urllib.parse import urlencode

from aiohttp import web

from ortmem.jobs.live_page import LivePage, runnable
from ortmem.measure.server.http import Server, file_response
from ortmem.measure.server.site import Site
from ortmem.measure.targets import by_hand as saved
from ortmem.util import templates
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError, OrtmemError
from ortmem.util.text import printable
from ortmem.verbs.serve import uploads
from ortmem.verbs.serve.offer import Offer

_MOST_SITES = 1000
_CONTROLS = {
    "shape": "the Shape field",
    "dim": "the Shape field",
    "input": "the Value field",
    "ort": "the ort-web menu",
    "bundle": "the Bundle menu",
    "provider": "the Provider menu",
    "threads": "the Threads menu",
    "proxy": "the Proxy worker menu",
    "steps": "the number of steps",
}
_ASSIGNMENT = re.compile(r"--(?P<flag>shape|input) '?(?P<input>[^\s=']+)=(?P<value>[\w-]+(?:[,.]\d+)*)'?")
"""A field takes the value alone, without the input's name."""
_FLAG = re.compile(rf"(?<![\w-])(?<!serve )(?<!run )--({'|'.join(_CONTROLS)})(?![\w-])( \d+)?")


@asynccontextmanager
async def serving(offer: Offer, host: str, port: int) -> AsyncIterator[str]:
    with tempfile.TemporaryDirectory(prefix="ortmem-", ignore_cleanup_errors=True) as picked:
        server = Server()
        async with server.listening(host, port, _Pages(offer, server, Path(picked)).routes()):
            yield f"{server.origin}/"


class _Pages:
    def __init__(self, offer: Offer, server: Server, picked: Path) -> None:
        self._offer, self._server, self._picked = offer, server, picked
        self._shared = Site("/")
        self._shared.add_shipped("ui", "live")

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/", self._index),
            web.get("/live", self._live),
            web.get("/{name:ortmem/.+}", self._file),
            web.post("/choices", self._check),
            web.post("/models", self._upload),
            web.post("/verdict", self._verdict),
            web.post("/failure", self._failure),
        ]

    async def _index(self, request: web.Request) -> web.Response:
        offer = self._offer
        menus = offer.menus(offer.defaults)
        given = {key: value for key, value in request.query.items() if key in menus and value in menus[key][1]}
        form = {"menus": menus, "chosen": offer.defaults | given}
        return _html(templates.render("live/index.html", scenarios=offer.descriptions, warning=offer.warning, **form))

    async def _live(self, request: web.Request) -> web.Response:
        offer, sites, token = self._offer, self._server.sites, secrets.token_urlsafe(12)
        try:
            trial, chosen = await in_thread(lambda: offer.choose(request.query))
            page = await in_thread(lambda: LivePage(trial, f"/trial/{token}/"))
        except OrtmemError as error:
            return _html(templates.render("live/problem.html", problem=naming_controls(str(error))), _status(error))
        sites[token] = page.site
        if len(sites) > _MOST_SITES:
            del sites[next(iter(sites))]
        form = {"menus": offer.menus(chosen), "chosen": chosen}
        return _html(await in_thread(lambda: page.render(description=offer.descriptions[trial.scenario], **form)))

    async def _check(self, request: web.Request) -> web.Response:
        """The address of a page that can be made. The body names the scenario of the page that asks."""
        earlier = await request.text()
        try:
            query = await in_thread(lambda: self._offer.fitting(request.query, earlier))
            await in_thread(lambda: runnable(self._offer.choose(query)[0]))
        except OrtmemError as error:
            return _refusal(error)
        return web.json_response({"query": urlencode(query)})

    async def _file(self, request: web.Request) -> web.StreamResponse:
        name = request.match_info["name"]
        return file_response(self._shared.files.get(name), name)

    async def _upload(self, request: web.Request) -> web.Response:
        try:
            name, path = await uploads.receive(request, self._picked)
        except OrtmemError as error:
            return _refusal(error)
        self._offer.uploads[name] = path
        return web.json_response({"model": name})

    async def _verdict(self, request: web.Request) -> web.Response:
        try:
            record = await in_thread(saved.judged, await _saved_run(request))
        except OrtmemError as error:
            return _refusal(error)
        result = record.result
        findings = list(map(naming_controls, result.findings))
        return web.json_response({"verdict": result.verdict, "findings": findings, "leaks": result.leaks})

    async def _failure(self, request: web.Request) -> web.Response:
        """Why the last click failed."""
        try:
            result = (await in_thread(saved.judged_failure, await _saved_run(request))).result
        except OrtmemError as error:
            return _refusal(error)
        findings = list(map(naming_controls, result.findings))
        return web.json_response({"is_fatal": result.verdict in saved.FATAL, "findings": findings})


async def _saved_run(request: web.Request) -> saved.Saved:
    body = await request.clone(client_max_size=saved.MAX_BYTES).read()
    return await in_thread(saved.parse, body, "The page's result")


def _html(text: str, status: int = 200) -> web.Response:
    return web.Response(text=text, content_type="text/html", status=status)


def _refusal(error: OrtmemError) -> web.Response:
    return web.Response(text=naming_controls(printable(str(error))), status=_status(error))


def _status(error: OrtmemError) -> int:
    return 400 if isinstance(error, InputError) else 503


def naming_controls(text: str) -> str:
    """A page has controls where the command line has flags. A flag that is part of a command stays."""
    text = _ASSIGNMENT.sub(lambda found: f"{found['value']} in {_CONTROLS[found['flag']]} of {found['input']}", text)
    named = _FLAG.sub(lambda found: _CONTROLS[found[1]] + (f" at{found[2]}" if found[2] else ""), text)
    return re.sub(r"(the \w+ field),? (?:or|and) \1", r"\1", named)  # two flags may share a field
