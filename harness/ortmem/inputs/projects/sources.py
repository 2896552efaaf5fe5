"""Which of the user's files a build gets."""

import os
import re
import shutil
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path

from ortmem.inputs.own_output import is_own_output
from ortmem.inputs.projects import manifests
from ortmem.inputs.projects.git import Repository
from ortmem.util import cache
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.files import sha256
from ortmem.util.units import GIB, format_size

# A larger project is too much to copy for each build.
_MAX_FILES = 100_000
_MAX_BYTES = 8 * GIB
_NEVER_COPIED = re.compile(
    r"node_modules|\.git|\.venv|\.next|\.svelte-kit|\.turbo|\.nx|\.parcel-cache|\.wireit|__pycache__|\.DS_Store"
    r"|\.pnp\..*|install-state\.gz|.*\.tsbuildinfo"
)
"""Installed packages, and the caches with which a tool would skip work whose output the copy lacks."""
_OUTPUT_FOLDER = re.compile(
    r"_?(dist|build|out|output)([-_.].*)?|\.(output|nuxt|astro|angular|vite|cache|vercel)|target|pkg|lib|esm?|cjs"
    r"|_*generated_*|coverage"
)
_CODE = re.compile(r"\.([cm]?[jt]sx?|wasm|map|css|html?|vue|svelte|o|a)$")


class _TooMuchError(InputError):
    pass


@dataclass
class Files:
    """Files with their hashes, and the folders around them."""

    hashes: dict[Path, str] = field(default_factory=dict)
    folders: list[Path] = field(default_factory=list)
    left_out: list[Path] = field(default_factory=list)
    """Ignored files and folders that a build of the working tree may have made."""

    def copy(self, place_of: Callable[[Path], Path], check_stopped: Callable[[], None]) -> bool:
        """What is there already stays. Gives whether each file was still as it had been hashed.

        The times are kept, so a tool such as make sees that a commit's sources are newer than any ignored file.
        """
        is_same = True
        for folder in self.folders:
            with suppress(FileExistsError, NotADirectoryError):  # a commit has a file of that name
                place_of(folder).mkdir(parents=True, exist_ok=True)
        for file, expected in self.hashes.items():
            check_stopped()
            target = place_of(file)
            # Through a commit's link, the copy could land in the user's own folders.
            if not os.path.lexists(target) and target.parent.resolve() == target.parent:
                try:
                    target.parent.mkdir(parents=True, exist_ok=True)
                    is_same &= sha256(Path(shutil.copy2(file, target))) == expected
                except (FileNotFoundError, FileExistsError, NotADirectoryError):
                    is_same = False
        return is_same


class Sources:
    def __init__(self, root: Path, output: Path | None, repository: Repository | None, inputs: Sequence[Path]) -> None:
        """`output` is the folder that the build makes. `inputs` are copied whatever they look like."""
        self._root, self._output, self._repository, self._inputs = root, output, repository, inputs
        self._cache = cache.cache_root().resolve()
        self.local = manifests.local_dependencies(root)
        self._own = [root, *(path for path, is_relative in self.local.items() if is_relative)]
        self.top = Path(os.path.commonpath([*self._own, *inputs, *([repository.root] if repository else [])]))
        """The user's folder that the copy mirrors. It is high enough that every relative path works in the copy."""

    @cached_property
    def as_they_are(self) -> Files:
        """The project and its local dependencies, and the rest of the repository without what git ignores."""
        return self._hashed(self._tree)

    @cached_property
    def without_outputs(self) -> Files:
        """The project's files without earlier build outputs, for a build with another version of a package."""
        return self._hashed(self._tree, leaves_outputs=True)

    @cached_property
    def beside_a_commit(self) -> Files:
        """What no commit has: ignored inputs such as a model or `.env`, and packages outside the repository."""
        assert self._repository
        outside = [path for path in self._own if not path.is_relative_to(self._repository.root)]
        paths = self._listed([*self._ignored, *outside, *self._inputs], leaves_outputs=True)
        return self._hashed(paths, leaves_outputs=True)

    @cached_property
    def _tree(self) -> list[Path]:
        own = [*self._own, *self._inputs]
        # A repository that tracks nothing of the project, such as that of a home folder, is not the project's.
        if self._repository and self._repository.root != self._root and self._repository.tracks(self._root):
            rest = self._repository.files("--cached", "--others", "--exclude-standard")
            rest += [path for path in self._ignored if path.name.startswith(".env")]
            with suppress(_TooMuchError):  # then the project has to do without the rest
                return self._listed([*own, *(path for path in rest if not path.is_relative_to(self._root))])
        return self._listed(own)

    @cached_property
    def _ignored(self) -> set[Path]:
        """The paths that git ignores, except any folder that contains the whole project."""
        ignored = self._repository.ignored() if self._repository else []
        return {path for path in ignored if not self._root.is_relative_to(path)}

    def _output_among(self, path: Path) -> Path | None:
        """If an ignored path looks like a build's output, return its output folder, or else a code file itself."""
        top = next((each for each in (path, *path.parents) if each in self._ignored), None)
        if not top or any(path.is_relative_to(each) for each in self._inputs):
            return None
        folders = [each for each in (path, *path.parents) if each.is_relative_to(top) and each.is_dir()]
        named = next((each for each in reversed(folders) if _OUTPUT_FOLDER.fullmatch(each.name)), None)
        return named or (path if _CODE.search(path.name) and path.is_file() and ".yarn" not in path.parts else None)

    def _hashed(self, paths: Sequence[Path], *, leaves_outputs: bool = False) -> Files:
        files, left_out = Files(), set()
        for path in paths:
            if leaves_outputs and (output := self._output_among(path)):
                left_out.add(output)
            elif path.is_dir():
                files.folders.append(path)
            else:
                with explaining_os_errors(f"Cannot read {path}"), suppress(FileNotFoundError):
                    files.hashes[path] = sha256(path)
        files.left_out = sorted(left_out)
        return files

    def _listed(self, starts: Iterable[Path], *, leaves_outputs: bool = False) -> list[Path]:
        found: dict[Path, None] = {}
        skipped: dict[Path, bool] = {}
        size = 0

        def is_skipped(folder: Path) -> bool:
            if folder not in skipped:
                is_above = self._root.is_relative_to(folder) or folder in self._own
                skipped[folder] = not is_above and (is_skipped(folder.parent) or self._is_skipped(folder))
            return skipped[folder]

        for start in (each for each in sorted(starts) if not is_skipped(each.parent) or each in self._inputs):
            for path in (each for each in self._under(start, leaves_outputs) if each not in found):
                found[path] = None
                with suppress(OSError):
                    size += path.stat().st_size
                if len(found) > _MAX_FILES or size > _MAX_BYTES:
                    raise _TooMuchError(
                        f"{self._root} has over {_MAX_FILES:,} files or {format_size(_MAX_BYTES)}, which is too much "
                        "to copy for each build. Run ortmem in the application's own folder."
                    )
        return list(found)

    def _under(self, path: Path, leaves_outputs: bool, around: tuple[Path, ...] = ()) -> Iterator[Path]:
        """Links are followed, so that no build can write through one."""
        if (path not in (*self._own, *self._inputs) and self._is_skipped(path)) or not os.access(path, os.R_OK):
            return
        if path.is_file():
            yield path
        elif path.is_dir():
            real = path.resolve()
            if path.is_symlink() and any(each.is_relative_to(real) for each in (*around, path.parent.resolve())):
                return
            yield path
            holds_an_input = any(each.is_relative_to(path) for each in self._inputs)
            if holds_an_input or not (leaves_outputs and self._output_among(path)):
                for inner in sorted(path.iterdir()):
                    yield from self._under(inner, leaves_outputs, (*around, real))

    def _is_skipped(self, path: Path) -> bool:
        if _NEVER_COPIED.fullmatch(path.name) or path in (self._output, self._cache) or is_own_output(path):
            return True
        return os.path.isfile(path / "CACHEDIR.TAG") or os.path.isfile(path / "pyvenv.cfg")  # noqa: PTH113
