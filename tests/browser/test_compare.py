"""`compare`, `--baseline`, and the GitHub Action."""

import json
import os
import re
import shutil
import subprocess
import sys
from xml.etree import ElementTree

import pytest
import yaml

import ortmem
from bench.accuracy import cores
from support import PAGES, ROOT, posix_only

JUDGED = ["--click", "#go", "--steps", "4", "--meter", "array_buffers"]


def build(folder, **settings):
    shutil.copytree(PAGES / "levels", folder, dirs_exist_ok=True)
    (folder / "settings.json").write_text(json.dumps(settings))
    return folder


@pytest.mark.replayed
def test_peaks_that_grow_by_a_quarter_fail_with_their_meter_and_realm(command, tmp_path):
    command("app", build(tmp_path / "main", gpu=8), *JUDGED, "--out", "base")
    command("app", build(tmp_path / "pr", wasm=20, buffers=5, gpu=10), *JUDGED, "--out", "head")
    done = command("compare", "base", "head", "--json", "--out", "worse")
    found = {(change["meter"], change["source"]) for change in json.loads(done.stdout)["changes"]}
    assert (done.returncode, found) == (
        1,
        {("wasm_size", "worker-1"), ("array_buffers", "page"), ("gpu_buffers", "page")},
    )
    assert "rose from 16.0 MiB to 20.0 MiB, in worker-1" in (tmp_path / "worse" / "comparison.md").read_text()
    assert ElementTree.parse(tmp_path / "worse" / "junit.xml").getroot().get("failures") == "1"
    assert "Memory got worse: 3 regressions" in (tmp_path / "worse" / "report.html").read_text(encoding="utf-8")
    again = command("report", "worse")
    _, base, head, _, _, worst, *rest = again.stdout.splitlines()
    assert again.returncode == 1
    for line, side, folder in ((base, "Base", "main"), (head, "Head", "pr")):
        assert re.fullmatch(
            rf"{side}: the results in `{side.lower()}`, .* UTC, with `ortmem app \S+/{folder} .*`", line
        )
    assert ("from 16.0 MiB to 20.0 MiB" in worst, rest[2].startswith("Next: ")) == (True, True)
    better = command("compare", "head", "base", "--out", "better")
    assert (better.returncode, better.stdout.count("fell from")) == (0, 3)


EVENTS = {
    "push": {"github.ref_name": "main"},
    "pull_request": {"github.ref_name": "7/merge", "github.base_ref": "main"},
    "merge_group": {
        "github.ref_name": "gh-readonly-queue/main/pr-7-1f3a",
        "github.event.merge_group.base_ref": "refs/heads/main",
    },
}


@posix_only
def test_the_action_passes_a_known_leak_and_fails_a_new_one_beside_it(tmp_path):
    """Runs the action's own steps. A folder stands for GitHub's cache, and this environment for the one it installs."""
    steps = yaml.safe_load((ROOT / "action.yml").read_text())["runs"]["steps"]
    assert [step["id"] for step in steps if "run" in step] == ["install", "base", "measure", "conclude"]
    keys = []

    def job(name, event, selector="#go", system="Linux", **settings):
        temp = tmp_path / name
        build(temp / "my dist", **settings)
        python = temp / "ortmem-tool" / ("Scripts/python.exe" if system == "Windows" else "bin/python")
        python.parent.mkdir(parents=True)
        # The browser that the first job has set up is still there.
        skipped = "" if name == "push" else '[ "$3" = setup ] && exit\n'
        python.write_text(f'#!/bin/sh\n{skipped}exec "{sys.executable}" "$@"\n')
        python.chmod(0o755)
        values = {
            "runner.temp": str(temp),
            "github.sha": name,
            **EVENTS[event],
            "inputs.name": "memory",
            "inputs.command": "app 'my dist' " + " ".join(JUDGED).replace("#go", selector),
        }
        files = {f"GITHUB_{each}": str(temp / each) for each in ("OUTPUT", "STEP_SUMMARY")}
        github = {"RUNNER_TEMP": str(temp), "GITHUB_ACTION_PATH": str(ROOT), **files}
        github["RUNNER_OS"] = system

        def filled(text):
            def first_given(match):
                return next(filter(None, map(values.get, match[1].split(" || "))), "")

            return re.sub(r"\$\{\{ (.+?) \}\}", first_given, text)

        for step in steps:
            if step.get("id") == "measure" and event == "merge_group":  # from here on it goes as a pull request does
                return filled(step["env"]["PROPOSED_FOR"]), (temp / "ortmem/memory/base/run.json").is_file()
            if "run" in step:
                env = os.environ | github | {key: filled(text) for key, text in step["env"].items()}
                status = subprocess.run(["bash", "-eo", "pipefail", "-c", step["run"]], cwd=temp, env=env).returncode
            if step.get("id") in ("install", "base", "measure"):
                outputs = (line.split("=", 1) for line in (temp / "OUTPUT").read_text().splitlines())
                values |= {f"steps.{step['id']}.outputs.{key}": value for key, value in outputs}
            elif "cache/restore" in step.get("uses", ""):
                if any(key.startswith(filled(step["with"]["restore-keys"])) for key in keys):
                    shutil.copytree(tmp_path / "cache", filled(step["with"]["path"]))
            elif "cache/save" in step.get("uses", "") and values["steps.measure.outputs.is_a_baseline"] == "true":
                keys.append(filled(step["with"]["key"]))
                shutil.rmtree(tmp_path / "cache", ignore_errors=True)
                shutil.copytree(filled(step["with"]["path"]), tmp_path / "cache")
        return status, (temp / "STEP_SUMMARY").read_text()

    status, summary = job("push", "push", known=65536)
    assert (status, summary.startswith("The base branch has no stored results yet")) == (1, True)
    status, summary = job("pull", "pull_request", known=65536, added=2048)
    assert (status, "A new leak of ArrayBuffers, beside the known one: 2,048 B a step" in summary) == (1, True)
    assert "results.push(new ArrayBuffer(added));" in summary
    assert "history.push" not in summary
    assert (job("queue", "merge_group"), keys) == (("main", True), ["ortmem:memory:main:push"])
    same = ortmem.compare(tmp_path / "cache", tmp_path / "cache", out=tmp_path / "same")
    assert (same.exit_status, same.to_dict()["changes"], len(same.to_dict()["known_leaks"])) == (0, [], 1)
    # Nothing can be compared once the selector has changed, so that push has to become the base.
    assert job("renamed", "push", "button", "Windows")[0] == 125
    assert ortmem.load(tmp_path / "cache").to_dict()["results"][0]["environment"]["app"]["clicks"] == ["button"]


@pytest.mark.slow
def test_a_build_is_never_worse_than_itself(search, tmp_path):
    def measure(name, **more):
        return ortmem.app(search, click="#search", wait_for="#done", steps=12, out=tmp_path / name, **more)

    base = measure("base").folder
    for index in range(20):
        with cores(busy=index % 2):
            results = measure(str(index), baseline=base)
        assert (results.exit_status, results.to_dict()["changes"]) == (0, [])
