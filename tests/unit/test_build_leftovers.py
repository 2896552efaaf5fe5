"""A build leaves no copy, process or large log behind, however it ends."""

import errno
import os
import shutil
import signal
import subprocess
import sys
import time
import tracemalloc
from pathlib import Path
from types import SimpleNamespace

import psutil
import pytest

from ortmem.util.command import MAX_TAIL_BYTES, Tail
from ortmem.util.errors import OrtmemError
from ortmem.util.secrets import masking
from projects import PAGE, Outcome, enter, write
from support import COMMAND, survivors

pytestmark = pytest.mark.starts_programs
DAEMON = """
import os, sys
if os.fork() == 0:
    os.setsid()
    if daemon := os.fork():
        open(sys.argv[1], "w").write(str(daemon))
        os._exit(0)
    os.chdir("/")
    os.execve("/bin/sleep", ["sleep", "60"], {} if sys.platform == "linux" else os.environ)
os.wait()
"""


@pytest.fixture(autouse=True)
def project(empty_cache, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    write({"daemon.py": DAEMON, ".env": "A=1"}, enter(tmp_path / "project"))


def starting_a_daemon(tmp_path):
    return f"{sys.executable} -S daemon.py {tmp_path}/daemon.pid"


def test_a_daemon_ends_with_its_build(tmp_path, empty_cache):
    assert Outcome(f"{starting_a_daemon(tmp_path)} && {PAGE}echo done > dist/index.html").page == "done"
    assert not psutil.pid_exists(int((tmp_path / "daemon.pid").read_text()))
    assert list((empty_cache / "staging").iterdir()) == []


def test_where_no_process_can_adopt_a_daemon_it_is_found_by_its_variable(tmp_path, monkeypatch):
    write({"daemon.py": DAEMON.replace('== "linux"', "is None")})
    monkeypatch.setattr("ortmem.util.children.psutil", SimpleNamespace(LINUX=False, Popen=psutil.Popen))
    Outcome(f"{starting_a_daemon(tmp_path)}; false")
    daemon = int((tmp_path / "daemon.pid").read_text())
    assert survivors([each for each in psutil.process_iter() if each.pid == daemon]) == []


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM", "SIGKILL"])
def test_a_signal_leaves_no_copy_child_or_daemon(tmp_path, empty_cache, name):
    (temporary := tmp_path / "temporary").mkdir()
    build = f"{starting_a_daemon(tmp_path)}; touch $TMPDIR/left {tmp_path}/ready; trap '' INT TERM; sleep 60"
    with psutil.Popen(
        [*COMMAND, "app", "dist", "--build", build, "--out", tmp_path / "out"],
        env=os.environ | {"TMPDIR": str(temporary)},
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # a shell's background job ignores it
    ) as job:
        while not (tmp_path / "ready").exists():
            assert job.poll() is None, job.stderr.read()
            time.sleep(0.02)
        family = [*job.children(recursive=True), psutil.Process(int((tmp_path / "daemon.pid").read_text()))]
        assert len(list(empty_cache.rglob(".env"))) == 1
        job.send_signal(getattr(signal, name))
        assert (b"Traceback" in job.stderr.read(), job.wait()) == (False, -9 if name == "SIGKILL" else 130)
    assert survivors(family) == []
    assert [*(empty_cache / "staging").iterdir(), *temporary.iterdir()] == []


def test_a_copy_that_a_power_cut_left_is_removed_by_the_next_build(empty_cache):
    write({"staging/applications-scratch-0123abcd/project/.env": "A=1"}, empty_cache)
    Outcome("false")
    assert list(empty_cache.rglob(".env")) == []


def test_only_the_tail_of_500_mb_of_output_is_kept():
    tracemalloc.start()
    try:
        done = Outcome("yes 'a line of the log' | head -c 500000000; echo; echo the cause; false")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    log = Path(done.built.log_path).read_text()
    assert (log.startswith("[Earlier output"), log.endswith("the cause\n"), "the cause" in done.failure) == (True,) * 3
    assert len(log) <= MAX_TAIL_BYTES
    assert peak < 16 * 2**20


def test_a_secret_that_the_tail_cuts_through_is_left_out():
    with masking.scope():
        masking.hide_variables([("KEY", "first-half-S3CRET")])
        tail = Tail()
        tail.add(b"first-half-S3CRET\n".ljust(MAX_TAIL_BYTES + 11, b"."))
        assert "S3CRET" not in tail.text()


@pytest.mark.parametrize(("full", "remedy"), [("cache", "point ORTMEM_CACHE"), ("temporary", "point TMPDIR")])
def test_a_full_disk_is_no_failure_of_the_build(tmp_path, empty_cache, monkeypatch, full, remedy):
    def usage(folder):
        is_full = (tmp_path / "filled").exists() and folder.is_relative_to(empty_cache) == (full == "cache")
        return SimpleNamespace(total=2**30, free=0 if is_full else 2**30)

    monkeypatch.setattr(shutil, "disk_usage", usage)
    with pytest.raises(OrtmemError, match=f"is full. Free some room, or {remedy}"):
        Outcome(f"touch {tmp_path}/filled; {PAGE}touch dist/index.html")
    assert not list(empty_cache.glob("applications/*"))


def test_a_full_disk_is_told_by_a_tools_words_or_by_the_copying(monkeypatch):
    def fail(*_, **__):
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with pytest.raises(OrtmemError, match="A disk became full during the build"):
        Outcome("cat .env > /dev/full")
    monkeypatch.setattr(shutil, "copyfile", fail)
    with pytest.raises(OrtmemError, match=r"Cannot write to the cache in .*: No space left on device. Free some room"):
        Outcome("true")
