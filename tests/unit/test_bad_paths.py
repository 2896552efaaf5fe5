"""Paths, addresses and streams that the system refuses: each is bad input, and never reads as a finding."""

import ctypes
import os
import re
import shutil
import subprocess

import pytest

from ortmem.util import cache
from support import COMMAND, STORED, cli, linux_only, posix_only

USES = [
    ("run {}", "m.onnx"),
    ("run --scenario {}", "s.toml"),
    ("run --scenario {}", "w.mjs"),
    ("run --ort {}", "ort.tgz"),
    ("run --input x={}", "x.npy"),
    ("run --browser {}", "chrome"),
    ("run --ort 1.31.1 --out {}", "out"),
    ("serve --ort 1.31.1 --export {}", "out"),
    ("app {}", "index.html"),
    ("app http://127.0.0.1:1 --action {}", "act.py"),
    ("report {}", "out"),
    ("nightly --config {}", "nightly.toml"),
    ("isolated {}", "out"),
]


@posix_only
@pytest.mark.parametrize(("use", "name"), USES)
def test_every_path_is_checked(command, tmp_path, use, name):
    os.mkfifo(tmp_path / name)
    causes = {f"~nobody9/{name}": "no such user", f"./{'n' * 300}{name}": "too long", f"./{name}": "a pipe"}
    for path, cause in causes.items():
        done = command(*use.format(path).split())
        assert (done.returncode, cause in done.stderr) == (2, True), done.stderr


def as_an_ordinary_user():
    """Root reads everything, unless it gives up the two capabilities that let it."""
    for capability in (1, 2):
        ctypes.CDLL(None).prctl(24, capability, 0, 0, 0)


@linux_only
@pytest.mark.parametrize("arguments", ["run closed/m.onnx", "report closed", "app closed"])
@pytest.mark.starts_programs
def test_a_folder_that_cannot_be_read(tmp_path, arguments):
    (tmp_path / "closed").mkdir(mode=0)
    done = cli(*arguments.split(), cwd=tmp_path, preexec_fn=as_an_ordinary_user)
    assert done.returncode == 2
    assert re.search("Permission denied|is not readable", done.stderr), done.stderr


@pytest.mark.parametrize("use", ["app {}", "run {}", "run --cdn={}"])
@pytest.mark.parametrize("address", ["http://[::1", "http://", "http://host:port/", "http://me:se/cret@host/m.onnx"])
def test_an_address_that_is_none(command, use, address):
    done = command(*use.format(address).split())
    assert (done.returncode, "no valid host or port" in done.stderr, "cret" in done.stderr) == (2, True, False)


@posix_only
@pytest.mark.parametrize(
    "variables", [{"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}, {"PYTHONIOENCODING": "cp1252"}]
)
@pytest.mark.starts_programs
def test_a_name_that_the_output_cannot_encode(tmp_path, variables):
    shutil.copytree(STORED / "format-1", tmp_path / "模型")
    for arguments, status in (("report 模型", 0), ("report 模型 --markdown --out é模", 0), ("run 模.onnx", 2)):
        done = cli(*arguments.split(), "--exit-zero", cwd=tmp_path, env=os.environ | variables, errors="replace")
        assert (done.returncode, "Traceback" in done.stderr) == (status, False), done.stderr


def test_a_reader_that_has_gone_does_not_change_the_status():
    with subprocess.Popen([*COMMAND, "scenarios"], stdout=subprocess.PIPE, stderr=subprocess.PIPE) as process:
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


def test_a_bug_exits_125_and_says_so(command, monkeypatch):
    monkeypatch.setattr(cache, "entries", lambda: 1 / 0)
    done = command("cache")
    assert done.returncode == 125
    assert "ZeroDivisionError" in done.stderr
    assert "This is a bug in ortmem" in done.stderr


def test_the_cache_names_its_kinds_in_full(command, empty_cache):
    for kind in ("profiling", "native"):
        cache.ensure(kind, "entry", lambda _: None)
    assert [line.split()[0] for line in command("cache").stdout.splitlines()[2:4]] == ["profiling", "native"]
