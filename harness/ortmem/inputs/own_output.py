"""Recognises what ortmem has written into a project, which is no part of the application."""

import os
import re
from contextlib import suppress
from pathlib import Path

_HISTORY_FOLDER = re.compile(r"[0-9a-f]{12}")
_START_OF_A_STATE = re.compile(rb'\s*\{\s*"format": \d+,\s*"checks": \{')
_RESULTS = re.compile(
    r"\.lock|trials|superseded|(run|summary)\.json|samples\.csv|report\.html|junit\.xml|(nightly|comparison)\.md"
)


def holds_results(folder: Path) -> bool:
    """Whether a folder has results or a nightly history.

    Both have a lock file from the start, unless an upload dropped it.
    """
    with suppress(OSError):
        if (folder / "run.json").is_file() and ((folder / ".lock").is_file() or (folder / "samples.csv").is_file()):
            return (folder / ".lock").is_file() or (folder / "summary.json").is_file()
        if (folder / "state.json").is_file():
            with (folder / "state.json").open("rb") as state:
                return bool(_START_OF_A_STATE.match(state.read(100)))
        return (folder / ".lock").is_file() and all(
            each.name == ".lock" or _HISTORY_FOLDER.fullmatch(each.name) for each in folder.iterdir()
        )
    return False


def is_own_output(path: Path) -> bool:
    """Results, a history, an export, or the file that this command's output is redirected to."""
    if _RESULTS.fullmatch(path.name) and holds_results(path.parent):  # after `--out .`
        return True
    with suppress(OSError):
        if path.is_dir():
            is_an_export = any((path / each / "ortmem/live/page.js").is_file() for each in (".", "1"))
            return is_an_export or holds_results(path)
        return any(os.path.samestat(path.stat(), os.fstat(stream)) for stream in (1, 2))
    return False
