"""The nightly job over a loopback registry that gains a leaking release."""

import json
import shutil
import subprocess
from xml.etree import ElementTree

import pytest

from support import COMMAND, STORED, first_news, real_files


@pytest.fixture(scope="module")
def builds():
    return {name: real_files(name, "ort.min.js", "ort-wasm-simd.wasm") for name in ("1.12.1", "1.13.1", "1.14.0")}


@pytest.mark.replayed
def test_a_new_leaking_version_is_reported_once(builds, registry, command, tmp_path):
    (tmp_path / "reports").mkdir()
    (tmp_path / "reports" / "nightly.toml").write_text('[[check]]\nscenario = "cycle"\nsteps = 4\n')

    def night(name):
        done = command("nightly", "--json", "--out", name)
        return done.returncode, json.loads(done.stdout)

    for version in ("1.12.1", "1.13.1"):
        registry.publish(version, builds[version])
    with subprocess.Popen([*COMMAND, "nightly"], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as killed:
        assert "1.12.1: clean" in first_news(killed.stderr)
        killed.kill()
    status, first = night("first")
    assert (status, first["regressions"], [result["ort"] for result in first["results"]]) == (0, [], ["1.13.1"])

    registry.publish("1.14.0", builds["1.14.0"])
    status, second = night("second")
    assert (status, second["measured"]) == (1, 1)
    assert [(event["before"], event["after"]) for event in second["regressions"]] == [("1.13.1", "1.14.0")]
    assert (tmp_path / "second" / "nightly.md").read_text().startswith("# 1 new regression in onnxruntime-web 1.14.0")
    junit = ElementTree.parse(tmp_path / "second" / "junit.xml")
    assert [case.get("name") for case in junit.findall(".//testcase[failure]")] == ["1.14.0"]

    status, third = night("third")
    assert (status, third["measured"], third["results"], third["regressions"]) == (0, 0, [], [])
    assert [event["after"] for event in third["known"]] == ["1.14.0"]


@pytest.mark.replayed
def test_a_history_of_the_first_release_reports_no_regression_under_todays_rules(builds, registry, command, tmp_path):
    shutil.copytree(STORED / "first-release" / "history", tmp_path / "history")
    shutil.copy(STORED / "first-release" / "nightly.toml", tmp_path)
    for version in ("1.13.1", "1.14.0"):
        registry.publish(version, builds[version])
    done = command("nightly", "--config", "nightly.toml", "--history", "history", "--json")
    night = json.loads(done.stdout)
    assert (done.returncode, night["measured"], night["regressions"]) == (0, 2, [])
    assert [event["after"] for event in night["known"]] == ["1.14.0"]
