"""`--serve` when the server fails, or ortmem is stopped. tests/browser/test_serving.py has servers that work."""

import json
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import psutil
import pytest

from support import COMMAND, posix_only, serving, survivors

pytestmark = [pytest.mark.starts_programs, posix_only]


@pytest.fixture
def url():
    with socket.create_server(("127.0.0.1", 0)) as free:
        return f"http://127.0.0.1:{free.getsockname()[1]}/"


def error_of(command, *flags):
    done = command("app", *flags, "--click", "#go", "--json", "--out", "out")
    assert done.returncode == 125
    return json.loads(done.stdout)["results"][0]["error"]


def test_one_that_exits_shows_its_last_output_without_secrets(command, url):
    Path(".env").write_text("DATABASE=correct-horse")
    error = error_of(command, url, "--serve", "seq 1000; cat .env; API_KEY=battery-staple printenv API_KEY; exit 7")
    assert ("exited with status 7" in error, "\n1000\nDATABASE=" in error, "\n900\n" in error) == (True, True, False)
    stored = "".join(file.read_text() for file in Path("out").rglob("*") if file.is_file())
    assert ("correct-horse" in stored, "battery-staple" in stored) == (False, False)


def test_one_that_never_answers_is_ended_with_its_children(command, url):
    error = error_of(command, url, "--serve", "sleep 60 & echo $! > pid; echo ready on 5173; cat", "--timeout", 1)
    assert ("had not answered" in error, error.endswith("ready on 5173")) == (True, True)
    assert survivors([each for each in psutil.process_iter() if each.pid == int(Path("pid").read_text())]) == []


def test_one_that_has_no_such_page_is_not_taken_for_ready(command, url):
    start = f"{sys.executable} -m http.server -b 127.0.0.1 {url.split(':')[2][:-1]}"
    assert "still answered 404" in error_of(command, f"{url}shop/", "--serve", start, "--timeout", 3)


@pytest.mark.parametrize("more", [[], ["--build", "touch {}/started"]])
def test_what_answers_already_is_not_measured(command, tmp_path, more):
    with serving(tmp_path) as taken:
        done = command("app", f"{taken}missing", "--serve", "touch started", *(each.format(tmp_path) for each in more))
    assert (done.returncode, "already answers" in done.stderr, Path("started").exists()) == (2, True, False)


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_no_signal_leaves_the_server(tmp_path, url, name):
    flags = ["app", url, "--serve", "setsid sleep 60 & echo $! > pid; mv pid started; sleep 60"]
    with subprocess.Popen(
        [*COMMAND, *flags], cwd=tmp_path, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.default_int_handler)
    ) as process:
        while not (tmp_path / "started").exists():
            assert process.poll() is None
            time.sleep(0.05)
        started = psutil.Process(process.pid).children(recursive=True)
        assert int((tmp_path / "started").read_text()) in [each.pid for each in started]
        process.send_signal(getattr(signal, name))
    assert survivors(started) == []


@pytest.mark.parametrize(
    ("flags", "remedy"),
    [
        (["dist", "--serve", "npm start"], "name the URL"),
        (["http://127.0.0.1:1", "--serve", " "], "needs a command"),
        (["http://127.0.0.1:1", "--build", "npm run build"], '--serve "npm start"'),
        (["http://127.0.0.1:1", "--serve", "npm start", "--scheduler", "127.0.0.1:1"], "Drop one"),
        (["http://127.0.0.1:1", "--base", "shop"], "Put the path into the URL"),
    ],
)
def test_bad_flags(command, flags, remedy):
    done = command("app", *flags)
    assert (done.returncode, remedy in done.stderr) == (2, True)
