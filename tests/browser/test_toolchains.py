"""From a project's root to the line of its leak, for each toolchain that `init` knows."""

import json
import shlex
import shutil

import pytest

import applications
import ortmem
from projects import enter, write
from support import PAGES, found, slow

TOOLCHAINS = PAGES / "toolchains"
FEW = {"warmup": 1, "steps": 3}


@pytest.mark.parametrize("name", ["vite", *map(slow, ("next", "webpack", "sveltekit", "angular", "create-react-app"))])
def test_init_writes_a_check_that_finds_the_line(command, tmp_path, monkeypatch, name):
    monkeypatch.setenv("NEXT_TELEMETRY_DISABLED", "1")
    enter(shutil.copytree(TOOLCHAINS / name, tmp_path / "project"))
    write({"src/store.js": (TOOLCHAINS / "store.js").read_text()})
    assert command("init", "--click", "#go", "--steps", 3).returncode == 0
    done = command("check", "--json")
    line = json.loads(done.stdout)["results"][0]["causes"][0]["made_at"][0]
    assert (done.returncode, line["file"], line["line"]) == (1, "src/store.js", 3)


def test_the_command_that_is_printed_for_a_root_works(command, tmp_path):
    manifest = {"scripts": {"build": "node build.js"}}
    page = "<button id=go onclick='window.URL.createObjectURL(new Blob([1]))'>Go</button>"
    build = f'const fs = require("fs"); fs.mkdirSync("dist"); fs.writeFileSync("dist/index.html", {json.dumps(page)});'
    write({"package.json": manifest, "build.js": build}, enter(tmp_path / "project"))
    refused = command("app", ".", "--click", "#go", "--steps", 3, "--no-explain")
    assert (refused.returncode, command(*shlex.split(refused.stderr.splitlines()[1])[1:]).returncode) == (2, 1)


def test_create_react_app_gets_the_users_call_and_no_line_of_orts(tmp_path):
    site = applications.built_by_create_react_app()
    (result,) = ortmem.app(site, click="#load", out=tmp_path, **FEW).to_dict()["results"]
    line, source = result["causes"][0]["made_at"][0], TOOLCHAINS / "create-react-app" / "src" / "index.jsx"
    assert (line["file"], line["line"]) == ("src/index.jsx", applications.line_of(source, "InferenceSession.create"))


def test_without_a_map_the_first_screen_says_so_and_blames_no_library(command, tmp_path):
    site = shutil.copytree(
        applications.built_by_create_react_app(), tmp_path / "site", ignore=shutil.ignore_patterns("*.map")
    )
    done = command("app", site, "--click", "#load", "--warmup", 1, "--steps", 3, "--out", "out")
    line = ortmem.load("out").to_dict()["results"][0]["causes"][0]["made_at"][0]
    code = (site / line["file"]).read_text().split("\n")[line["line"] - 1]
    assert '"model.onnx"' in code[line["column"] - 60 : line["column"] + 60]
    assert ("do not match your source" in done.stdout, "GENERATE_SOURCEMAP" in done.stdout) == (True, True)


@pytest.mark.parametrize("has_sources", [True, slow(False)])
def test_webpacks_eval(tmp_path, monkeypatch, has_sources):
    monkeypatch.chdir(PAGES / "bundled" if has_sources else tmp_path)
    site = applications.bundled_by("webpack-eval")
    (result,) = ortmem.app(site, click="#search", out=tmp_path / "out", **FEW).to_dict()["results"]
    line = next(cause for cause in result["causes"] if cause["meter"] == "blobs")["made_at"][0]
    expected = applications.line_of(PAGES / "bundled" / "src" / "store.js", "createObjectURL")
    assert (line["file"], line["line"], bool(found(result, "no-source-map"))) == (
        "src/store.js",
        expected,
        not has_sources,
    )
