"""The step of `action.yml` that measures, writes the job summary, and makes a branch's results its next baseline."""

import os
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

from ortmem.storage import store
from ortmem.util.errors import InputError

_ORTMEM = [sys.executable, "-m", "ortmem"]
_NO_BASE = "The base branch has no stored results yet, so nothing was compared and any finding fails.\n\n"


def main() -> None:
    """It always ends well, so that the results are kept. The action's last step fails."""
    folder = Path(os.environ["FOLDER"])
    base, results = folder / "base", folder / "results"
    has_base = (base / "run.json").is_file()
    flags = ["--out", str(results), *(["--baseline", str(base)] if has_base else [])]
    words = shlex.split(os.environ.pop("COMMAND"))  # or ortmem would mask its own flags, as a value of the environment
    status = subprocess.run([*_ORTMEM, *words, *flags], check=False).returncode
    report = subprocess.run([*_ORTMEM, "report", str(results), "--markdown"], capture_output=True, check=False).stdout
    summary = (
        report.decode(errors="replace")
        or f"## Memory was not measured\n\nortmem exited with {status}. The log says why.\n"
    )
    _append("GITHUB_STEP_SUMMARY", summary if has_base or not report else _NO_BASE + summary)
    is_a_baseline = _can_be_a_baseline(results) and not os.environ["PROPOSED_FOR"]
    if is_a_baseline:
        shutil.rmtree(base, ignore_errors=True)
        shutil.copytree(results, base)
    _append("GITHUB_OUTPUT", f"results={results}\nstatus={status}\nis_a_baseline={str(is_a_baseline).lower()}\n")


def _can_be_a_baseline(results: Path) -> bool:
    """By the results themselves. The status is 125 too when the base has other steps, and then has to be replaced."""
    try:
        contents = store.read(results)
    except InputError:
        return False
    records = contents.records
    is_whole = bool(records) and not contents.run.unfinished
    return is_whole and all(record.is_lasting and not record.has_failed_steps for record in records)


def _append(variable: str, text: str) -> None:
    with Path(os.environ[variable]).open("a", encoding="utf-8", newline="") as file:
        file.write(text)


if __name__ == "__main__":
    main()
