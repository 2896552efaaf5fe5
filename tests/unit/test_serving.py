"""The server sends just the file that it was handed."""

import asyncio
import gzip

import aiohttp
from aiohttp import web

from ortmem.measure.server.http import file_response, running
from ortmem.util.background import run_blocking


def fetch_start(path):
    async def serve(_):
        return file_response(path, path.name)

    async def fetch():
        app = web.Application()
        app.router.add_get("/", serve)
        async with (
            running(app, "127.0.0.1", 0) as origin,
            aiohttp.ClientSession(headers={"Accept-Encoding": "gzip, br"}) as client,
            client.get(origin) as response,
        ):
            return response.content_length, await response.content.readexactly(5)

    return run_blocking(fetch())


def test_a_compressed_sibling_is_not_served_in_a_files_place(tmp_path):
    (tmp_path / "m.onnx").write_bytes(b"today")
    (tmp_path / "m.onnx.gz").write_bytes(gzip.compress(b"stale"))
    (tmp_path / "m.onnx.br").write_bytes(b"stale")
    assert fetch_start(tmp_path / "m.onnx") == (5, b"today")


def test_a_file_past_two_gib_does_without_sendfile(tmp_path, monkeypatch):
    async def as_on_windows(*_):
        raise OSError(87, "The parameter is incorrect")

    monkeypatch.setattr(asyncio.BaseEventLoop, "sendfile", as_on_windows)
    with (tmp_path / "large").open("wb") as file:
        file.write(b"start")
        file.truncate(2**31 + 1)
    assert fetch_start(tmp_path / "large") == (2**31 + 1, b"start")
