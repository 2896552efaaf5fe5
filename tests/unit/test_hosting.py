"""A folder is served as its host would serve it."""

import asyncio

import aiohttp
import pytest

from ortmem import InputError
from ortmem.inputs import hosting
from ortmem.measure.server import static_folder
from ortmem.schema.app_trial import App
from projects import write


@pytest.mark.parametrize(
    ("page", "base"),
    [
        ('<script src="/shop/assets/a.js"></script><link rel=icon href=/icon.svg>', "/shop/"),
        ('<link rel="modulepreload" href="/a/my%20b/assets/a.js?v=1">', "/a/my b/"),
        ('<base href="/shop/"><script src="assets/a.js"></script>', "/shop/"),
        ('<![x]><script src="/shop/assets/a.js"></script><script src="https://example.invalid/x/b.js">', "/shop/"),
        ('<script src="/assets/a.js"></script>', "/"),
        ('<script src="./assets/a.js"></script>', "/"),
        ('<script src="/shop/missing.js"></script>', "/"),
        ('<script src="/shop/assets/a.js"></script><script src="/b.js"></script>', "/"),
        ('<!-- <script src="/shop/assets/a.js"></script> --><script src="//[">', "/"),
    ],
)
def test_the_base_is_found_where_it_is_plain(tmp_path, page, base):
    write({"index.html": page, "assets/a.js": "", "b.js": "", "icon.svg": ""}, tmp_path)
    assert hosting.base_of(tmp_path / "index.html") == base


def test_a_base_is_taken_as_people_write_it():
    assert {hosting.checked_base(each) for each in ("shop", "/shop", "shop/", "./shop//")} == {"/shop/"}
    for wrong in ("https://example.invalid/shop", "../shop", "/shop?x"):
        with pytest.raises(InputError, match="such as /shop/"):
            hosting.checked_base(wrong)


@pytest.mark.parametrize(
    ("path", "purpose", "answer"),
    [
        ("/shop/", "document", "index"),
        ("/", "document", "index"),
        ("/shop", "document", "index"),
        ("/shop/settings/jane.doe", "document", "index"),
        ("/shop/assets/", "document", "index"),
        ("/shop/about", "document", "about"),
        ("/shop/docs", "document", "docs"),
        ("/shop/assets/a.js", "script", "script"),
        ("/assets/a.js", "script", 404),
        ("/other/settings", "document", 404),
        ("/shop/settings", "empty", 404),
        ("/shop/settings", "iframe", 404),
        ("/shop/missing.js", "script", 404),
        ("/shop/model.onnx", "empty", 404),
        ("/shop/model.onnx", "document", 404),
        ("/shop/missing.html", "document", 404),
        ("/shop/.env", "document", 404),
        ("/shop/.git/nothing", "document", 404),
    ],
)
def test_only_a_navigation_to_a_route_gets_the_page(tmp_path, path, purpose, answer):
    files = {"index.html": "index", "about.html": "about", "docs/index.html": "docs", "assets/a.js": "script"}
    write(files | {".env": "secret"}, tmp_path)

    async def ask():
        app = App(address="", entry_path=str(tmp_path / "index.html"), base="/shop/")
        async with static_folder.serving(app, lambda *_: None) as url, aiohttp.ClientSession() as client:
            response = await client.get(url.removesuffix("/shop/") + path, headers={"Sec-Fetch-Dest": purpose})
            return await response.text() if response.ok else response.status

    assert asyncio.run(ask()) == answer
