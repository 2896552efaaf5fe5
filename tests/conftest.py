import gc
import itertools
import logging
import os
import subprocess
import sys

import pytest
from hypothesis import settings

import ortmem
from ortmem import cli as command_line
from support import ROOT, Mirror

pytest_plugins = ["pytester"]

# Some tests import onnxruntime, which would upload events from a thread for the rest of the run.
os.environ["ORT_DISABLE_TELEMETRY"] = "1"

settings.register_profile("seeded", derandomize=True, deadline=None, database=None, max_examples=150)
settings.register_profile("quick", settings.get_profile("seeded"), max_examples=25)
settings.load_profile("seeded")


def pytest_addoption(parser):
    parser.addoption("--live", action="store_true", help="Measure in a browser for the tests marked `replayed` too.")
    parser.addoption("--record", action="store_true", help="Also store those samples, and do what --reword does.")
    parser.addoption("--reword", action="store_true", help="Write the golden files and the output in the manual.")


def pytest_configure(config):
    config.option.reword |= config.option.record


def pytest_collection_finish():
    gc.freeze()  # or each full collection goes through all that has been imported


@pytest.fixture
def golden(request):
    """Holds a text against a file in tests/golden."""

    def check(name, text):
        path = ROOT / "tests" / "golden" / name  # or a whole path
        if request.config.getoption("reword"):
            path.write_text(text, encoding="utf-8")
        assert text == path.read_text(encoding="utf-8"), "If the new words are right, write them with --reword."

    return check


@pytest.fixture
def measure(tmp_path):
    """`ortmem.run` on the newest version that the expected figures come from. Returns the JSON results.

    Tracing a leak takes seconds, so only the tests of that ask for it.
    """
    numbers = itertools.count()

    def run(model=None, **arguments):
        arguments = {"ort": "1.31.1", "explain": False, "out": tmp_path / f"out-{next(numbers)}", **arguments}
        return ortmem.run(model, **arguments).to_dict()["results"]

    return run


@pytest.fixture
def command(tmp_path, monkeypatch, capsys):
    """The command line in this process and in `tmp_path`, which spares starting Python. Like `support.cli`."""
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(command_line.signal, "signal", lambda *_: None)

    def run(*arguments):
        monkeypatch.setattr(sys, "argv", ["ortmem", *map(str, arguments)])
        with pytest.raises(SystemExit) as exited:
            command_line.main()
        log = logging.getLogger("ortmem")  # which --verbose turns on for the whole process
        log.setLevel(logging.NOTSET)
        log.handlers = []
        return subprocess.CompletedProcess(arguments, exited.value.code, *capsys.readouterr())

    return run


@pytest.fixture
def empty_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("ORTMEM_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache"


@pytest.fixture
def mirror():
    with Mirror() as running:
        yield running


@pytest.fixture
def registry(mirror, empty_cache, tmp_path, monkeypatch):
    """npm, pointed at a loopback registry."""
    for name in [name for name in os.environ if name.lower().startswith("npm_config_")]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("npm_config_registry", mirror.url)
    monkeypatch.setenv("npm_config_cache", str(tmp_path / "npm-cache"))
    monkeypatch.setenv("npm_config_fetch_retries", "0")
    return mirror
