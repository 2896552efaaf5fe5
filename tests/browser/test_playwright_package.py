"""The package for Playwright Test, in a project outside the checkout."""

import json
import os
import shutil
import subprocess
import sysconfig
from pathlib import Path

import pytest

from applications import line_of
from support import PAGES, ROOT, slow, static


@pytest.mark.parametrize(
    ("options", "others"),
    [("{ steps: 12 }", ["steps"]), slow("{ steps: 40 }", ["steps", "work"]), slow("{}", ["steps", "work"])],
    ids=["12", "40", "default"],
)
def test_the_documented_test_finds_the_line_and_passes_once_it_is_fixed(
    search, steps_site, work_folder, browser_type_launch_args, tmp_path, options, others
):
    example = ROOT / "examples" / "memory.spec.ts"
    assert example.read_text() in (ROOT / "docs" / "ci" / "comparing.md").read_text()
    (tmp_path / example.name).write_text(example.read_text().replace("{ steps: 40 }", options))
    for name in others:
        shutil.copy(PAGES / name / f"{name}.spec.js", tmp_path)
    (tmp_path / "package.json").write_text("{}")
    packages = [
        f"@playwright/test@{json.loads((ROOT / 'package.json').read_text())['devDependencies']['@playwright/test']}"
    ]
    install = ["npm", "install", "--silent", "--prefer-offline", "--no-audit", "--install-links"]
    subprocess.run([*install, *packages, ROOT / "packages" / "playwright"], cwd=tmp_path, check=True)
    launch = {"executablePath": browser_type_launch_args["executable_path"], "args": browser_type_launch_args["args"]}
    with static(search) as url, static(work_folder) as work:
        addresses = {"fixed": f"{url}?fixed", "dispose": f"{url}?dispose"}
        addresses |= {name: {"steps": steps_site, "work": work}[name] for name in others}
        projects = [
            {"name": name, "use": {"baseURL": address}, "testMatch": example.name if "?" in address else f"{name}.*"}
            for name, address in addresses.items()
        ]
        config = {"workers": 2, "timeout": 120_000, "use": {"launchOptions": launch}, "projects": projects}
        (tmp_path / "playwright.config.js").write_text(f"module.exports = {json.dumps(config)};")
        program = {"ORTMEM": str(Path(sysconfig.get_path("scripts"), "ortmem"))}
        command = ["npx", "playwright", "test", "--reporter", "json"]
        done = subprocess.run(command, cwd=tmp_path, env=os.environ | program, capture_output=True, check=False)
    specs = [spec for suite in json.loads(done.stdout)["suites"] for spec in suite["specs"]]
    results = {test["projectName"]: test["results"][0] for spec in specs for test in spec["tests"]}
    assert [results[name]["status"] for name in addresses] == ["passed", "failed", *["passed"] * len(others)], [
        each.get("error", {}).get("message") for each in results.values()
    ]
    line = line_of(PAGES / "search" / "src" / "worker.js", "await pipeline(")
    assert f"The InferenceSession is made at src/worker.js:{line}, in load()" in results["dispose"]["error"]["message"]
    attached = [each for each in results["dispose"]["attachments"] if each["name"] == "ortmem report"]
    assert f"src/worker.js:{line}" in Path(attached[0]["path"]).read_text(encoding="utf-8")
    assert results["dispose"]["workerIndex"] != results["fixed"]["workerIndex"]
