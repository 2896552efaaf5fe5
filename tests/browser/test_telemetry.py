"""The Python package of ONNX Runtime uploads events unless it is told not to. It queues them in the user's cache."""

import os
import subprocess
import sys

import pytest

from ortmem.inputs.builds import wheels
from ortmem.inputs.models import generated
from ortmem.util.cache import cache_root
from ortmem.verbs.advise import converter


@pytest.fixture
def queued(mirror, tmp_path, monkeypatch):
    monkeypatch.setenv("ORTMEM_CACHE", os.fspath(cache_root()))
    monkeypatch.delenv("ORT_DISABLE_TELEMETRY")
    monkeypatch.setenv("https_proxy", mirror.url)
    for name in ("HOME", "XDG_CACHE_HOME"):
        monkeypatch.setenv(name, os.fspath(tmp_path))
    return lambda: list(tmp_path.rglob(".onnxruntime"))


def test_a_native_trial_sends_none(measure, queued):
    (result,) = measure(provider="native", ort=wheels.installed(), steps=4)
    assert (result["steps"], queued()) == (4, [])


def test_a_conversion_sends_none(queued, tmp_path):
    arguments = ["ort-format", generated.path("matmul"), tmp_path / "m.ort", "ORT_ENABLE_BASIC"]
    subprocess.run([sys.executable, converter.__file__, *arguments], check=True)
    assert ((tmp_path / "m.ort").read_bytes()[4:8], queued()) == (b"ORTM", [])
