"""The recipe for a meter in docs/architecture.md, followed in a copy of the source."""

import json
import os
import re
import shutil

from support import ROOT, cli

# Only on 1.14.0 does it leave a mark behind.
WORKLOAD = """let leaks;
export async function setup(ctx) {
  leaks = (await (await fetch(ctx.build.script)).text()).includes("v1.14.0");
}
export function step() {
  if (leaks) performance.mark("step");
}"""


def test_a_script_and_a_line_reach_the_verdict_the_report_a_budget_and_a_bisect(tmp_path):
    for folder in ("harness", "web", "scenarios"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    recipe = (ROOT / "docs" / "architecture.md").read_text().partition("## Adding a meter")[2].partition("\n## ")[0]
    files = re.findall(r"```\w+\n(?://|#) (\S+)\n(.*?)```", recipe, re.DOTALL)
    assert sorted(name.rpartition(".")[2] for name, _ in files) == ["js", "py"]
    for name, content in files:
        path = tmp_path / name
        path.write_text(path.read_text().replace("\n]\n", f"\n{content},]\n") if path.exists() else content)
    (tmp_path / "w.mjs").write_text(WORKLOAD)

    def ortmem(*arguments):
        options = {"cwd": tmp_path, "env": os.environ | {"PYTHONPATH": str(tmp_path / "harness")}}
        return json.loads(cli(*arguments, "--scenario", "w.mjs", "--steps", 4, "--json", **options).stdout)

    found = ortmem("bisect", "--good", "1.12.1", "--bad", "1.14.0", "--out", "bisect")
    assert (found["good"], found["bad"], found["symptom"]) == ("1.13.1", "1.14.0", "a leak of marks")
    leaking = next(result for result in found["results"] if result["ort"] == "1.14.0")
    assert (leaking["verdict"], leaking["leaks"]) == ("leak", {"marks": 1})
    report = (tmp_path / "bisect" / "report.html").read_text()
    assert re.search(r"<th[^>]*>performance marks</th>", report)
    assert '"meter":"marks"' in report
    (result,) = ortmem("run", "--ort", "1.14.0", "--budget", "marks=5")["results"]
    assert (result["verdict"], result["peak"]["marks"]) == ("over-budget", 14)
