"""What a page must not be able to read, or to make a log do."""

import asyncio
import json
import re

import aiohttp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from ortmem.measure.server import static_folder
from ortmem.render import markdown
from ortmem.render.blocks import Code, Findings, Paragraph, Row, Section, Table
from ortmem.schema.app_trial import App
from ortmem.util.text import printable, printable_json
from support import posix_only


@posix_only
def test_a_served_folder_keeps_hidden_files_and_links_out_of_it_to_itself(tmp_path):
    site, store = tmp_path / ".output" / "site", tmp_path / "store"
    public = [
        "index.html",
        ".well-known/keys.json",
        "node_modules/.pnpm/a@1/node_modules/a/a.js",
        "node_modules/.vite/x.js",
    ]
    for path in [*(site / name for name in [*public, ".env", ".git/config"]), store / "b.js", store / ".npmrc"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text("text")
    links = {
        "copy.html": "index.html",
        "settings": ".env",
        "out.js": store / "b.js",
        "outside": store,
        "node_modules/a": ".pnpm/a@1/node_modules/a",
        "node_modules/@scope/b": store,
    }
    for name, target in links.items():
        (site / name).parent.mkdir(exist_ok=True)
        (site / name).symlink_to(target)
    (store / "further").symlink_to(site / ".env")
    public += ["copy.html", "node_modules/a/a.js", "node_modules/@scope/b/b.js"]
    private = [".env", "%2eenv", ".git/config", "settings", "out.js", "outside/b.js"]
    private += ["node_modules/@scope/b/.npmrc", "node_modules/@scope/b/further"]
    refusals = []

    async def ask():
        serving = static_folder.serving(
            App(address="", entry_path=str(site / "index.html")), lambda *why: refusals.append(why)
        )
        async with serving as url, aiohttp.ClientSession() as client:
            return {name: await client.get(url + name) for name in (*public, *private)}

    answers = asyncio.run(ask())
    statuses = {name: answer.status for name, answer in answers.items()}
    assert statuses == dict.fromkeys(public, 200) | dict.fromkeys(private, 404)
    assert ("no hidden file" in answers[".env"].reason, "no link" in answers["out.js"].reason) == (True, True)
    assert len(refusals) == len(private)


def acts_on_a_runner(log):
    return any(re.search(r"^\s*::[a-z][\w-]*( .*)?::|##(vso|teamcity)?\[", line) for line in re.split("[\r\n]", log))


@given(
    st.lists(st.sampled_from(["::", ":", "error", "add-mask", " a=b", "##", "#", "[", "vso", "\n", "\r", " ", "\xa0"]))
)
def test_no_text_acts_on_a_runner(pieces):
    text = "".join(pieces)
    assert not acts_on_a_runner(printable(text))
    assert not acts_on_a_runner(
        markdown.render([Findings([text]), Paragraph(text), Code(text), Section(text, [Table([text], [Row([text])])])])
    )
    assert (acts_on_a_runner(printable_json([text])), json.loads(printable_json([text]))) == (False, [text])


@pytest.mark.parametrize("text", ["x\n::error::y", "a ##[error]b", "##vso[task.complete]"])
def test_the_check_of_that_can_fail(text):
    assert (acts_on_a_runner(text), acts_on_a_runner(printable(text))) == (True, False)


def test_ordinary_colons_and_hashes_stay():
    text = "std::bad_alloc in onnxruntime::Foo::Bar at [::1]:80, p ::before, ## Heading, #go[open]"
    assert printable(text) == text
