"""Finds the files that a workload needs. Only these are served, and their hashes name the workload."""

import os
import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from ortmem.schema.refs import FileRef, Workload
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.files import refuse_utf16, sha256, shipped, user_path
from ortmem.util.units import MIB

SCRIPT_ENDINGS = (".mjs", ".js")
_MAX_FILES = 10_000
_MAX_SCANNED_BYTES = 32 * MIB
# A quoted string that could be a relative file name. The lookahead lets a closing quote open the next.
_QUOTED_NAME = re.compile(r"""["'`](?=([^"'`\n:?#*<>|\0]{1,200}\.\w{1,8})(?:[?#][^"'`\n]{0,200})?["'`])""")


def collect(entry: Path, extra: Iterable[Path] = ()) -> Workload:
    """A module, `extra`, and every existing file that any of their scripts names in quotes."""
    entry = _plain(user_path(entry))
    if not entry.is_file():
        raise InputError(f"The workload {entry} does not exist. Check the path.")
    found: dict[Path, FileRef] = {}
    waiting = [entry, *map(_plain, extra)]
    while waiting:
        path = waiting.pop()
        if path in found:
            continue
        if len(found) == _MAX_FILES:
            raise InputError(f"The workload {entry} needs over {_MAX_FILES:,} files. Bundle it first.")
        with explaining_os_errors(f"Cannot read {path}"):
            found[path] = FileRef.from_path(path)
            if path == entry or path.suffix.lower() == ".mjs":
                refuse_utf16(path)
            if path.suffix.lower() in SCRIPT_ENDINGS and found[path].size <= _MAX_SCANNED_BYTES:
                waiting += _named_files(path, entry.parent)
    root = os.path.commonpath([path.parent for path in found])
    files = {path.relative_to(root).as_posix(): found[path] for path in sorted(found)}
    return Workload(entry=entry.relative_to(root).as_posix(), files=files)


def _named_files(script: Path, page_folder: Path) -> list[Path]:
    """An import resolves against its script; `fetch` and `new Worker` resolve against the page."""
    names = {unquote(name) for name in _QUOTED_NAME.findall(script.read_text("utf-8", errors="replace"))}
    candidates = {
        _plain(folder / name) for name in names if not name.startswith("/") for folder in (script.parent, page_folder)
    }
    return [path for path in candidates if os.path.isfile(path)]  # noqa: PTH113 (Path's raises on a long name)


def _plain(path: Path) -> Path:
    """Absolute and without `..`, as a browser reads an address: links are not followed."""
    return Path(os.path.normpath(path.absolute()))


def is_built_in(workload: Workload) -> bool:
    """Whether it is one of ortmem's own, wherever its file lies. Those use nothing but ort's public interface."""
    return workload.files[workload.entry].sha256 in _built_in_hashes()


@cache
def _built_in_hashes() -> set[str]:
    return {sha256(file) for file in shipped("scenarios").glob("*.mjs")}
