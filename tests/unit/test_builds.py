"""Fetching and caching, against a loopback registry and CDN."""

import io
import json
import os
import shutil
import subprocess
import sys
import tarfile

import pytest

from ortmem import InputError, UnavailableError
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.fetch import fetch
from ortmem.inputs.wasm import binary as wasm
from ortmem.util import cache
from support import TINY_FILES, TINY_WASM, pack


def get(spec):
    (ref,) = Catalog().resolve(spec)
    return fetch(ref, "default")


@pytest.fixture
def cdn(mirror, empty_cache, monkeypatch):
    """A machine without npm."""
    monkeypatch.setattr(shutil, "which", lambda _: None)
    monkeypatch.setenv("ORTMEM_CDN", mirror.url)
    return mirror


@pytest.mark.starts_programs
def test_npm_keeps_only_what_is_served_and_then_works_offline(registry, empty_cache):
    unserved = dict.fromkeys(["ort.js", "ort.min.js.map", "ort.webgl.min.js", "ort.node.min.js"], b"x")
    registry.publish("1.20.1", TINY_FILES | unserved)
    build = get("latest")
    assert (sorted(build.files), build.source, build.integrity[:7]) == (sorted(TINY_FILES), "npm", "sha512-")
    registry.stop()
    shutil.rmtree(empty_cache / "index")
    shutil.rmtree(os.environ["npm_config_cache"])  # noqa: SIM112 (npm's own spelling)
    warnings = []
    catalog = Catalog(warn=warnings.append)
    assert [ref.version for spec in ("1.20.1", "latest") for ref in catalog.resolve(spec)] == ["1.20.1"] * 2
    assert 'Taking "latest" from the cache' in warnings[0]
    assert get("1.20.1") == build
    with pytest.raises(UnavailableError, match="npm view"):
        get("1.21.0")


@pytest.mark.starts_programs
def test_a_version_published_a_moment_ago_is_found(registry):
    registry.publish("1.20.1")
    with pytest.raises(InputError, match=r"Nearest: 1\.20\.1"):
        Catalog().resolve("1.21.0")
    registry.publish("1.21.0")
    assert Catalog().resolve("1.21.0")[0].version == "1.21.0"


@pytest.mark.starts_programs
def test_a_tampered_tarball_is_refused(registry):
    registry.files[registry.publish("1.20.1")] = pack("1.20.1", TINY_FILES | {"ort.min.js": b"evil"})
    with pytest.raises(UnavailableError, match="integrity"):
        get("1.20.1")
    assert cache.entries() == []


def test_a_tampered_cdn_file_is_refused(cdn):
    cdn.files[cdn.host("1.20.1") + "ort.min.js"] = b"evil"
    with pytest.raises(UnavailableError, match="integrity"):
        get("1.20.1")
    assert cache.entries() == []


def test_an_interrupted_download_leaves_nothing_and_the_next_succeeds(cdn):
    cdn.cut.add(cdn.host("1.20.1", api=False) + "ort.min.js")
    with pytest.raises(UnavailableError, match="broke off"):
        get("latest")
    assert cache.entries() == []
    cdn.cut.clear()
    assert sorted(get("latest").files) == sorted(TINY_FILES)


def test_a_damaged_entry_and_the_remains_of_a_kill_are_replaced(cdn, empty_cache):
    cdn.host("1.20.1")
    file = get("1.20.1").folder / "ort-wasm-simd.wasm"
    file.write_bytes(b"")
    (empty_cache / "staging" / "builds-1.20.1").mkdir()
    (empty_cache / "staging" / "builds-1.20.1" / "ort-wasm.wasm").write_bytes(b"half")
    assert sorted(get("1.20.1").files) == sorted(TINY_FILES)
    assert file.read_bytes() == TINY_WASM


def test_a_version_that_the_cdn_lacks(cdn):
    cdn.host("1.20.1", api=False)
    with pytest.raises(InputError, match="Check the version"):
        get("1.21.0")


@pytest.mark.starts_programs
def test_processes_at_once_download_once(registry):
    tarball = registry.publish("1.20.1")
    script = (
        "from ortmem.inputs.builds.fetch import fetch; from ortmem.schema.refs import BuildRef;"
        "assert len(fetch(BuildRef(version='1.20.1', kind='published'), 'default').files) == 2"
    )
    processes = [subprocess.Popen([sys.executable, "-c", script]) for _ in range(3)]
    assert [process.wait() for process in processes] == [0, 0, 0]
    assert registry.requests.count(tarball) == 1


def test_nothing_escapes_a_tarball(tmp_path, empty_cache):
    link = tarfile.TarInfo("package/dist/ort.all.min.js")
    link.type, link.linkname = tarfile.SYMTYPE, str(tmp_path / "secret")
    members = [link, tarfile.TarInfo("package/dist/../../../ort.wasm.min.js"), tarfile.TarInfo(f"{tmp_path}/escaped")]
    (tmp_path / "ort.tgz").write_bytes(pack("1.2.3", members=members))
    assert sorted(get(tmp_path / "ort.tgz").files) == sorted(TINY_FILES)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["cache", "ort.tgz"]


@pytest.mark.parametrize(
    ("content", "words"),
    [
        (b"not a tarball", "not a whole npm tarball"),
        (pack("1.0.0", name="left-pad"), "not a package of onnxruntime-web"),
        (pack("1.0.0", {"ort.min.js": b""}), "no .wasm file"),
        (pack("1.0.0", {"ort-wasm.wasm": TINY_WASM[:-1]}), "cut short"),
    ],
    ids=["garbage", "another-package", "no-wasm", "short-wasm"],
)
def test_bad_tarballs(tmp_path, empty_cache, content, words):
    (tmp_path / "ort.tgz").write_bytes(content)
    with pytest.raises(InputError, match=words):
        get(str(tmp_path / "ort.tgz"))


def test_a_folder_is_named_by_its_content(tmp_path):
    with pytest.raises(InputError, match="not an ort-web dist folder"):
        Catalog().resolve(tmp_path)
    for name, content in TINY_FILES.items():
        (tmp_path / name).write_bytes(content)
    (before,) = Catalog().resolve(tmp_path)
    (tmp_path / "ort-wasm-simd.wasm").write_bytes(TINY_WASM + b"\0\1\0")
    (after,) = Catalog().resolve(tmp_path)
    assert (before.version, before.sha256 != after.sha256) == ("9.9.9", True)


def test_the_declared_maximum_and_truncation():
    assert wasm.declared_maximum(io.BytesIO(TINY_WASM)) == 2**31
    for length in range(len(TINY_WASM)):
        with pytest.raises(wasm.WasmError):
            wasm.check_whole(io.BytesIO(TINY_WASM[:length]))


def test_listing_and_pruning(command, cdn):
    for version in ("1.20.1", "1.21.0"):
        cdn.host(version)
        folder = get(version).folder
    os.utime(folder, (0, 0))
    assert "1.21.0" in command("cache").stdout
    assert "Removed 1 item," in command("cache", "prune").stdout
    assert [entry["name"] for entry in json.loads(command("cache", "list", "--json").stdout)["entries"]] == ["1.20.1"]
    command("cache", "prune", "--all")
    assert cache.entries() == []
