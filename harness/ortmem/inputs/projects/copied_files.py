"""Files that were copied out of a package into the project, and would stay at their version under `--package`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortmem.inputs.projects import managers
from ortmem.inputs.projects.build_folder import BuildError
from ortmem.util.files import sha256

_CODE = (".js", ".mjs", ".cjs", ".wasm")
_LEAST_BYTES = 32
"""Smaller files, such as `export {};`, are alike by chance."""


def hashes_of(root: Path, packages: Iterable[str]) -> set[str]:
    """Of the code of these packages, as they are installed under `root`."""
    return {sha256(file) for name in packages for each in managers.installed(root, name) for file in _code_in(each)}


class StaleCopies:
    """They are removed before the project's scripts run, which have to copy the new version's files in their place."""

    def __init__(self, candidates: Iterable[Path], old: set[str], new: set[str]) -> None:
        self._new = new
        self._files = [file for file in candidates if file.is_file() and sha256(file) in old - new]
        for file in self._files:
            file.unlink()

    def check_replaced(self, site: Path, root: Path) -> None:
        """The new version's files may have other names."""
        if not self._files or any(file.is_file() for file in self._files):
            return
        if not any(sha256(file) in self._new for file in _code_in(site)):
            raise BuildError(
                f"{os.path.relpath(self._files[0], root)} was copied from the version in your node_modules, and "
                "nothing replaced it, so the page would mix two versions. Copy it in --build or in the project's "
                "postinstall script, or add --install-scripts."
            )


def _code_in(folder: Path) -> Iterator[Path]:
    for file in folder.rglob("*"):
        if file.suffix in _CODE and file.is_file() and file.stat().st_size >= _LEAST_BYTES:
            yield file
