"""docs/tutorial.md, block by block."""

import re
import shlex
import subprocess

import pytest

from support import ROOT, posix_only


def portable(text):
    """Without the date, and the size of the tab, which depends on the browser."""
    return re.sub(r"\d{4}-\d\d-\d\d at \d\d:\d\d|(?<=The tab takes )\d+", "", text)


@posix_only
@pytest.mark.replayed
def test_the_tutorial_prints_what_it_shows(command, tmp_path, monkeypatch):
    (tmp_path / "examples").symlink_to(ROOT / "examples")
    blocks = re.findall(r"```(\w+)\n(.*?)```", (ROOT / "docs" / "tutorial.md").read_text(), re.DOTALL)
    project, statuses, printed = tmp_path / "search", [], ""
    for kind, text in blocks:
        if kind == "text":
            assert portable(text) in portable(printed)
        elif kind == "diff":
            added, kept = (line[1:] for line in text.splitlines(keepends=True))
            script = project / "src" / "main.js"
            script.write_text(script.read_text().replace(kept, added + kept))
        elif text.startswith("ortmem "):
            monkeypatch.chdir(project)
            done = command(*shlex.split(text)[1:])
            statuses.append(done.returncode)
            printed = done.stdout
            assert len(printed.splitlines()) <= 15
        else:
            subprocess.run(["bash", "-ec", text], cwd=tmp_path, check=True, capture_output=True)
    assert statuses == [0, 1, 0, 1]
    assert printed.count("A new leak") == 1  # although it shows in the count of sessions too
    assert next(text for kind, text in blocks if kind == "text") in (ROOT / "README.md").read_text()
