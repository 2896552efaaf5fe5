"""Models at an address: secrets, busy servers, proxies and the hub."""

import json
import os

import huggingface_hub
import numpy as np
import pytest
from onnx import TensorProto, helper, numpy_helper

from ortmem import InputError, UnavailableError
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.fetch import fetch
from ortmem.inputs.models.load import load
from support import TINY_FILES, cli, save_model


@pytest.fixture
def hosted(mirror, empty_cache, tmp_path):
    """A model with external data, at /m/m.onnx."""
    weights = numpy_helper.from_array(np.ones(512, np.float32), "w")
    values = ([(name, TensorProto.FLOAT, [512])] for name in "xy")
    node = helper.make_node("Add", ["x", "w"], ["y"])
    save_model(tmp_path / "m.onnx", [node], *values, [weights], save_as_external_data=True, location="m.data")
    mirror.files |= {f"/m/{name}": (tmp_path / name).read_bytes() for name in ("m.onnx", "m.data")}
    return mirror


def with_login(url, login):
    return url.replace("://", f"://{login}@")


def test_credentials_and_a_signature_reach_the_server_and_nothing_else(hosted, empty_cache):
    hosted.login = "me:p@ss"
    model = load(with_login(hosted.url, "me:p%40ss") + "/m/m.onnx?sig=abc%2F")
    assert hosted.targets == ["/m/m.onnx?sig=abc%2F", "/m/m.data?sig=abc%2F"]
    assert (model.name, model.external_data["m.data"].size) == (f"{hosted.url}/m/m.onnx", 2048)
    with pytest.raises(InputError, match="HTTP 401") as refused:
        load(with_login(hosted.url, "me:wrong") + "/m/m.onnx?sig=abc")
    assert "wrong" not in str(refused.value)
    assert "sig" not in str(refused.value)


def test_a_busy_server_is_asked_again_but_not_for_ever(hosted):
    hosted.refusals = [429, 503]
    assert load(f"{hosted.url}/m/m.onnx").external_data
    hosted.refusals = [429] * 10
    with pytest.raises(UnavailableError, match="HTTP 429"):
        load(f"{hosted.url}/m/m.onnx?other")
    assert len(hosted.refusals) == 6


@pytest.mark.parametrize("status", [403, 429, 500, 503])
def test_the_cached_copy_serves_when_revalidation_fails(hosted, status):
    first = load(f"{hosted.url}/m/m.onnx")
    hosted.refusals = [status] * 100
    assert load(f"{hosted.url}/m/m.onnx") == first


def test_a_proxy_gets_its_password(hosted, monkeypatch):
    hosted.proxy_login = "me:secret"
    monkeypatch.setenv("no_proxy", "")
    monkeypatch.setenv("http_proxy", with_login(hosted.url, "me:secret"))
    assert load("http://models.invalid/m/m.onnx").external_data
    assert hosted.targets[0] == "http://models.invalid/m/m.onnx"


def test_a_cdn_with_a_password_is_downloaded_from_and_the_password_is_not_kept(mirror, empty_cache):
    mirror.host("1.20.1")
    mirror.login = "me:secret"
    (ref,) = Catalog(with_login(mirror.url, "me:secret")).resolve("latest")
    build = fetch(ref, "default")
    assert (sorted(build.files), build.url, ref.cdn) == (sorted(TINY_FILES), None, mirror.url)
    stored = b"".join(path.read_bytes() for path in empty_cache.rglob("*") if path.is_file())
    assert "secret" not in f"{ref!r} {ref.model_dump_json()} {build} {stored}"


@pytest.mark.parametrize(
    ("reference", "revision"),
    [
        ("hf:me/repo/onnx/m.onnx", None),
        ("hf://me/repo@v1/onnx/m.onnx", "v1"),
        ("hf:me/repo@refs/pr/3/onnx/m.onnx", "refs/pr/3"),
        ("hf:me/repo@refs%2Fpr%2F3/onnx/m.onnx", "refs/pr/3"),
    ],
)
def test_a_revision_on_the_hub(hosted, tmp_path, monkeypatch, reference, revision):
    asked = []

    def download(repo, file, *, revision, **_):
        asked.append((repo, revision, file))
        return tmp_path / file.removeprefix("onnx/")

    monkeypatch.setattr(huggingface_hub, "hf_hub_download", download)
    load(reference)
    assert asked == [("me/repo", revision, "onnx/m.onnx"), ("me/repo", revision, "onnx/m.data")]


@pytest.mark.starts_programs
def test_npm_in_a_project_of_another_package_manager_keeps_that_projects_registry(registry, tmp_path, monkeypatch):
    registry.publish("1.20.1")
    engines = {"packageManager": {"name": "pnpm", "version": "^11", "onFail": "download"}}
    (tmp_path / "package.json").write_text(json.dumps({"name": "app", "devEngines": engines}))
    (tmp_path / ".npmrc").write_text(f"registry={registry.url}\n")
    monkeypatch.delenv("npm_config_registry")
    monkeypatch.chdir(tmp_path)
    (ref,) = Catalog().resolve("latest")
    assert (ref.version, sorted(fetch(ref, "default").files)) == ("1.20.1", sorted(TINY_FILES))


@pytest.mark.parametrize(
    ("status", "words"), [(403, "accept its terms at https://huggingface.co/me/repo"), (404, "has no")]
)
@pytest.mark.starts_programs
def test_a_gated_repository_is_not_said_to_be_missing(mirror, tmp_path, status, words):
    mirror.refusals += [status] * 9
    variables = os.environ | {"HF_ENDPOINT": mirror.url, "HF_HOME": str(tmp_path), "no_proxy": "127.0.0.1"}
    done = cli("run", "hf:me/repo/m.onnx", env=variables, cwd=tmp_path)
    assert (done.returncode, words in done.stderr) == (2, True)
