"""Files that were copied out of a package into the project, and would stay at their version under `--package`."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from ortmem.inputs.projects import managers
from ortmem.inputs.projects.build_folder import BuildError
from ortmem.util.files import sha256

_CODE = (".js", ".mjs", ".cjs", ".wasm")
_MIN_BYTES = 32
"""Smaller files, such as `export {};`, can be identical by chance."""


def hashes_of(root: Path, packages: Iterable[str]) -> set[str]:
    """The hashes of these packages' code files, as they are installed under `root`."""
    return {sha256(file) for name in packages for each in managers.installed(root, name) for file in _code_in(each)}


class StaleCopies:
    """Removes the copied files of the old version. The project's scripts then have to copy those of the new version."""

    def __init__(self, candidates: Iterable[Path], old: set[str], new: set[str]) -> None:
        self._new = new
        self._files = [file for file in candidates if file.is_file() and sha256(file) in old - new]
        for file in self._files:
            file.unlink()

    def check_replaced(self, site: Path, root: Path) -> None:
        """Raise if nothing replaced the removed files.

        The new version's files may have other names, so compare hashes.
        """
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
        if file.suffix in _CODE and file.is_file() and file.stat().st_size >= _MIN_BYTES:
            yield file
