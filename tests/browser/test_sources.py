"""The same build gives the same result, wherever it comes from."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support import ROOT, assert_the_leak_of_1_20_1, cli, pack, real_files, slow


@pytest.fixture(scope="module")
def files():
    return real_files("1.20.1")


def assert_the_leak(result, source):
    assert (result["ort"], result["verdict"], result["leaks"]["wasm_blocks"]) == ("1.20.1", "leak", 6)
    assert_the_leak_of_1_20_1(result)
    assert result["wasm_max"] == 2**32
    assert result["environment"]["build"]["source"] == source


def test_without_npm_from_the_cdn_and_then_offline(measure, files, mirror, empty_cache, monkeypatch):
    which = shutil.which
    monkeypatch.setattr(shutil, "which", lambda name: None if name == "npm" else which(name))
    monkeypatch.setenv("ORTMEM_CDN", f"{mirror.url}/npm")
    mirror.host("1.20.1", files)
    assert_the_leak(measure(ort="latest", steps=8)[0], "cdn")
    mirror.stop()
    assert_the_leak(measure(ort="1.20.1", steps=8)[0], "cdn")


@pytest.mark.parametrize("more", [slow([]), ["--proxy", "--threads", "2"]])
def test_straight_from_the_cdn(command, files, mirror, empty_cache, more):
    dist = mirror.host("1.20.1", files, api=False)
    done = command("run", "--cdn", mirror.url, "--ort", "1.20.1", "--steps", 8, "--json", *more)
    assert_the_leak(json.loads(done.stdout)["results"][0], "cdn")
    assert f"{dist}ort-wasm-simd-threaded.wasm" in mirror.requests
    assert not (empty_cache / "builds").exists()


def test_the_limit_of_an_old_build_on_a_cdn(measure, mirror):
    mirror.host("1.12.1", real_files("1.12.1", "ort.min.js", "ort-wasm-simd.wasm"))
    (result,) = measure(ort="1.12.1", cdn=f"{mirror.url}/npm/", steps=4)
    assert (result["verdict"], result["wasm_max"]) == ("clean", 2**31)


def test_a_tarball_and_a_folder(measure, files, empty_cache, tmp_path):
    (tmp_path / "my büild.tgz").write_bytes(pack("1.20.1", files))
    (tmp_path / "my dïst").mkdir()
    for name, content in files.items():
        (tmp_path / "my dïst" / name).write_bytes(content)
    results = measure(ort=[str(tmp_path / "my büild.tgz"), str(tmp_path / "my dïst")], steps=8)
    for result, source in zip(results, ["tarball", "folder"], strict=True):
        assert_the_leak(result, source)


def test_a_broken_build_is_an_error_and_not_clean(measure, files, tmp_path):
    for name, content in files.items():
        (tmp_path / name).write_bytes(content[: len(content) // 2] if name.endswith(".wasm") else content)
    (result,) = measure(ort=tmp_path, scenario="failed-create")
    assert result["verdict"] == "error"


@pytest.mark.parametrize("way", ["wheel", slow("git")])
def test_an_installed_copy_runs_outside_the_checkout(tmp_path, way):
    pip = [sys.executable, "-m", "pip", "--quiet"]
    source = f"git+{ROOT.as_uri()}"
    if way == "wheel":
        subprocess.run([*pip, "wheel", "--no-deps", "--wheel-dir", tmp_path, ROOT], check=True)
        (source,) = tmp_path.glob("*.whl")
    subprocess.run([*pip, "install", "--no-deps", "--target", tmp_path / "site", source], check=True)
    options = {"cwd": tmp_path, "env": {**os.environ, "PYTHONPATH": str(tmp_path / "site")}}
    where = "from ortmem.util.files import shipped; print(shipped('web'))"
    assert Path(subprocess.check_output([sys.executable, "-c", where], text=True, **options)).is_relative_to(tmp_path)
    assert (tmp_path / "site/ortmem/py.typed").is_file()
    done = cli("run", "--ort", "1.20.1", "--steps", 8, "--json", **options)
    assert_the_leak(json.loads(done.stdout)["results"][0], "npm")


def test_a_cdns_password_is_neither_printed_nor_stored(files, mirror, empty_cache, tmp_path, command):
    mirror.host("1.20.1", files)
    mirror.login = "me:secret"
    done = command("run", f"--cdn={mirror.url.replace('://', '://me:secret@')}", "--steps", 8, "--json", "--out", "out")
    assert_the_leak(json.loads(done.stdout)["results"][0], "cdn")
    stored = [path.read_text(encoding="utf-8") for path in (tmp_path / "out").rglob("*.*")]
    assert not any("me:secret" in text for text in (done.stdout, done.stderr, *stored))


@pytest.mark.own_browser
def test_the_page_reaches_a_cdn_through_a_proxy_with_a_password(measure, files, mirror, empty_cache, monkeypatch):
    mirror.host("1.20.1", files)
    mirror.proxy_login = "me:secret"
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("http_proxy", mirror.url.replace("://", "://me:secret@"))
    assert_the_leak(measure(ort="1.20.1", cdn="http://cdn.invalid/npm", steps=8)[0], "cdn")
    assert "http://cdn.invalid/npm/onnxruntime-web@1.20.1/dist/ort-wasm-simd-threaded.wasm" in mirror.targets
