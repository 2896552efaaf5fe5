"""An application as it is hosted: by its own server, under a base path, and with routes."""

import json
import socket
import sys
from pathlib import Path

import pytest

import applications
import ortmem
from ortmem.util.system import shell_join
from projects import commit, enter, git, write
from support import codes, posix_only, slow

PAGE = '<button id=go>Go</button><script type=module src="{}main.js"></script>'
SOUND = "let last;\ngo.onclick = () => (last = new ArrayBuffer(4096));"
LEAKY = "const all = [];\ngo.onclick = () => all.push(new ArrayBuffer(4096));"
FEW = ["--warmup", 1, "--steps", 4]


@pytest.fixture
def server():
    """The address of a server for the folder `site`, and its command."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    yield (
        f"http://127.0.0.1:{port}/",
        shell_join([sys.executable, "-m", "http.server", "-b", "127.0.0.1", "-d", "site", str(port)]),
    )
    with socket.socket() as client:
        assert client.connect_ex(("127.0.0.1", port)), "The server has outlived ortmem."


def test_a_server_is_started_for_the_trial(command, server):
    write({"site/index.html": PAGE.format("/"), "site/main.js": LEAKY})
    done = command("app", server[0], "--serve", server[1], "--click", "#go", *FEW)
    assert (done.returncode, "main.js:2" in done.stdout) == (1, True)


@posix_only
def test_a_server_that_exits_during_the_steps_is_an_error_and_not_clean(app, server, tmp_path):
    write({"site/index.html": PAGE.format("/"), "site/main.js": SOUND})
    write({"act.py": "import pathlib\ndef step(page):\n    page.click('#go')\n    pathlib.Path('stop').touch()\n"})
    ending = f"{server[1]} & until [ -e stop ]; do sleep 0.05; done; echo database lost; exit 3"
    done, result = app(server[0], "--serve", ending, "--action", tmp_path / "act.py", *FEW)
    assert (done.returncode, "exited with status 3" in result["error"]) == (125, True)
    assert result["error"].endswith("database lost")


@posix_only
def test_each_commit_of_a_bisect_is_built_and_served(command, server, empty_cache, tmp_path):
    enter(tmp_path / "project")
    files = {".gitignore": "site\n", ".env": "KEY=hunter2hunter2", "index.html": PAGE.format("/")}
    first = commit(files | {"main.js": SOUND, "start": "true"})
    commit({"start": "false"})
    last_good = commit({"start": "true"})
    first_bad = commit({"main.js": LEAKY})
    commit({"README": "More"})
    flags = ["--build", "mkdir site && cp index.html main.js site", "--serve", f"sh start && {server[1]}"]
    flags += ["--good", first, "--bad", "HEAD", "--click", "#go", *FEW, "--no-explain", "--out", tmp_path / "out"]
    flags += ["--meter", "array_buffers"]
    done = command("bisect", "--app", server[0], *flags, "--json")
    found = json.loads(done.stdout)
    assert (done.returncode, found["good"], found["bad"]) == (0, last_good, first_bad)
    assert (git("status", "--short"), Path("site").exists(), list(empty_cache.rglob(".env"))) == ("", False, [])


def test_a_next_application_is_one_check(command, server, tmp_path, monkeypatch):
    monkeypatch.setenv("NEXT_TELEMETRY_DISABLED", "1")
    project, port = applications.built_by_next(), server[0].split(":")[2].strip("/")
    start = shell_join(["node", str(project / "node_modules/next/dist/bin/next"), "start", str(project), "-p", port])
    assert command("init", server[0], "--serve", start, "--click", "#search", *FEW).returncode == 0
    done = command("check")
    assert (done.returncode, "src/store.js:8" in done.stdout) == (1, True)


def test_a_vite_build_is_served_under_its_base(tmp_path):
    folder = applications.bundled_by("vite-under-a-base")
    (result,) = ortmem.app(folder, click="#search", warmup=1, steps=3, out=tmp_path).to_dict()["results"]
    assert {cause["made_at"][0]["file"] for cause in result["causes"] if cause["made_at"]} == {"src/store.js"}


@pytest.mark.parametrize("engine", ["chromium", slow("firefox")])
def test_a_route_under_a_base_gets_the_page(app, engine):
    script = "if (location.pathname !== '/shop/settings/profile') throw new Error(location.pathname);\n" + SOUND
    write({"site/index.html": PAGE.format("/shop/"), "site/main.js": script})
    _, result = app("site", "--page", "/settings/profile", "--click", "#go", "--engine", engine, *FEW)
    assert (result["error"], result["steps"]) == (None, 4)


def test_an_action_goes_to_a_route(app):
    write({"site/index.html": PAGE.format("/"), "site/main.js": LEAKY})
    write({"act.py": "def setup(page):\n    page.goto('/settings')\ndef step(page):\n    page.click('#go')\n"})
    assert app("site", "--action", "act.py", *FEW)[1]["leaks"] == {"array_buffers": 4096}


def test_a_base_that_only_a_script_knows_is_named_and_the_flag_works(app):
    write({"site/index.html": "<button id=go>Go</button><script type=module>import '/shop/main.js'</script>"})
    write({"site/main.js": LEAKY})
    done, result = app("site", "--click", "#go", *FEW)
    assert (done.returncode, codes(result)[:2]) == (125, ["steps-failed", "base-path"])
    flag = result["findings"][1].split()[-2:]
    assert ortmem.app("site", click="#go", base=flag[1], steps=4, explain=False).to_dict()["results"][0]["leaks"]
