"""Measures every release, and writes reports/releases.md and the table that ortmem knows their leaks from.

python -m bench.releases FOLDER    # keeps the results there, and continues them
"""

import json
import subprocess
import sys
from pathlib import Path

from ortmem.analysis.causes import blame, releases
from ortmem.analysis.compare import changes, symptoms
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.render import markdown
from ortmem.render.blocks import Headline
from ortmem.schema.record import Record
from ortmem.storage import store
from ortmem.verbs.dispatch import view_of

SCENARIOS = "cycle overlapping-runs failed-run failed-create never-released second-session dynamic-shapes gpu-outputs"


def main(folder: str) -> None:
    """Measure what the folder lacks, and write both."""
    flags = ["--ort", "all", "--steps", "20", "--no-explain", "--jobs", "2", "--resume", "--out", folder, "--exit-zero"]
    scenarios = [word for name in SCENARIOS.split() for word in ("--scenario", name)]
    subprocess.run([sys.executable, "-m", "ortmem", "run", *scenarios, *flags], check=True)
    contents = store.read(Path(folder))
    _, *sections = view_of(contents)
    summary = [each for each in sections if getattr(each, "title", "").partition(" (")[0] not in SCENARIOS.split()]
    (Path(__file__).parents[1] / "reports" / "releases.md").write_text(
        markdown.render([Headline("onnxruntime-web's memory, by version"), *summary]), encoding="utf-8"
    )
    table = {
        row[0].trial.scenario: {record.build.version: _known(record) for record in row if symptoms.is_usable(record)}
        for row in changes.series(contents.records)
    }
    blocks = [
        f' "{name}": {{\n'
        + ",\n".join(f'  "{version}": {json.dumps(leaks)}' for version, leaks in row.items())
        + "\n }"
        for name, row in table.items()
        if any(row.values())
    ]
    Path(releases.__file__).with_name(releases.TABLE).write_text(
        "{\n" + ",\n".join(blocks) + "\n}\n", encoding="utf-8", newline=""
    )


def _known(record: Record) -> list[dict[str, object]]:
    """Its leaks that are the runtime's. A scenario that expects an application's leak says nothing of the version."""
    if record.trial.expect.verdict == "leak" and not record.trial.expect.step_fails:
        return []
    evidence = Evidence.for_trial(record.trial, record.observed)
    leaks = [leak for leak in blame.find_leaks(record.trial, evidence) if leak.owner == blame.RUNTIME]
    return [releases.KnownLeak.from_leak(leak).model_dump(exclude_none=True) for leak in leaks]


if __name__ == "__main__":
    main(*sys.argv[1:])
