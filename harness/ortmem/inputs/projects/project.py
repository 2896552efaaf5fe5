"""Builds a project in the cache, so that the user's own tree is only ever read."""

import os
import shutil
import subprocess
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, BinaryIO

from ortmem.inputs.application import holds_results
from ortmem.inputs.projects import managers
from ortmem.inputs.projects.git import Repository, without_git_variables
from ortmem.inputs.projects.managers import LOCKS, MANIFEST
from ortmem.schema.app_trial import Built
from ortmem.schema.data import short_hash
from ortmem.schema.refs import ORT_WEB
from ortmem.util import cache, system
from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.files import sha256
from ortmem.util.text import Json
from ortmem.util.units import GIB, format_size

LOG = "build.log"
_NOT_COPIED = ("node_modules", ".git", ".venv", ".next", ".svelte-kit", ".turbo", "__pycache__")
_MOST_FILES, _MOST_BYTES = 100_000, 8 * GIB
_TIMEOUT_S = 1800
_LAST_LINES = 4


@dataclass(frozen=True)
class Variant:
    """How a build differs from the project as it lies."""

    label: str = ""
    commit: str | None = None
    package: str | None = None
    wanted: str | None = None
    """What the package manager is asked for: the version, or a tarball."""


class _BuildError(Exception):
    pass


class Project:
    def __init__(self, here: Path, folder: str, command: str, *, runs_scripts: bool, resumes: bool = False) -> None:
        """`command` runs in a copy of `here`, and makes `folder`. With `resumes`, a failed build is not tried again."""
        self.here, self.command, self._runs_scripts, self._resumes = here.resolve(), command, runs_scripts, resumes
        self.root = _root_of(self.here)
        self._output = Path(os.path.normpath(self.here / folder))
        self._folder = self._output.parent if self._output.suffix in (".html", ".htm") else self._output
        if not command.strip():
            raise InputError('--build needs a command, such as "npm run build".')
        if "://" in folder or Path(folder).is_absolute() or not self._folder.is_relative_to(self.root):
            raise InputError(
                f'With --build, name the folder that the build makes, relative to the project. "{folder}" is not one.'
            )
        self._running: subprocess.Popen[Any] | None = None
        self._has_built = self._is_stopped = False

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.here)

    @cached_property
    def locked_versions(self) -> dict[str, str]:
        return managers.manager_of(self.root).locked_versions(self.root) if (self.root / MANIFEST).is_file() else {}

    def build(self, variant: Variant, tell: Callable[[str], None]) -> tuple[Path, Built]:
        """The folder or page to serve, and what is known of it. Blocks."""
        top = self.repository.root if variant.commit else self.root
        files = self._ignored_files if variant.commit else self._files
        tarball = sha256(Path(variant.wanted[5:])) if variant.wanted and variant.wanted.startswith("file:") else None
        places = [each.relative_to(top).as_posix() for each in (self.here, self._output)]
        key = short_hash(
            [files, places, self.command, self._runs_scripts, variant.commit, variant.package, variant.label, tarball]
        )

        def is_valid(entry: Path) -> bool:
            return (entry / "built.json").is_file() and (self._resumes or not _read(entry).failure)

        def fill(staging: Path) -> None:
            built = Built(label=variant.label, package=variant.package, is_a_commit=bool(variant.commit))
            tell(f"Building {built.title}".strip())
            self._fill(staging, variant, built, top, files)

        entry = cache.ensure("applications", key, fill, is_valid)
        built = _read(entry).replace(log_path=str(entry / LOG))
        self._has_built |= not built.failure
        return entry / "site" / self._output.relative_to(self._folder), built

    def stop(self) -> None:
        """From another thread."""
        self._is_stopped = True
        self._end_processes()

    def _end_processes(self) -> None:
        if running := self._running:
            running.kill()
            system.kill_group(running.pid)

    def _fill(self, staging: Path, variant: Variant, built: Built, top: Path, files: dict[str, str]) -> None:
        copy = staging / "project"
        if variant.commit:
            self.repository.check_out(variant.commit, copy)
        for name in (name for name in files if not os.path.lexists(copy / name)):
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(top / name, copy / name)
        root, here, folder = (copy / each.relative_to(top) for each in (self.root, self.here, self._folder))
        with (staging / LOG).open("wb") as log:
            try:
                built = self._install(root, variant, built, log) if (root / MANIFEST).is_file() else built
                self._run(self.command, here, root, log, "The build")
                self._take(folder, staging / "site")
            except _BuildError as error:
                log.flush()
                last = [line for line in (staging / LOG).read_text("utf-8", "replace").splitlines() if line.strip()]
                last = [line for line in last if not line.startswith("    at ")]  # Node's stack would hide its error
                said = "\n".join(line.replace(f"{copy}{os.sep}", "")[:200] for line in last[-_LAST_LINES:])
                built = built.replace(failure=f"{error}\n{said}".strip())
        shutil.rmtree(copy, ignore_errors=True)
        (staging / "built.json").write_text(built.model_dump_json(), encoding="utf-8")

    def _install(self, root: Path, variant: Variant, built: Built, log: BinaryIO) -> Built:
        manager = managers.manager_of(root)
        if variant.package and variant.wanted:
            manager.pin(root, variant.package, variant.wanted)
        command = manager.command(runs_scripts=self._runs_scripts)
        self._run(command, root, root, log, f"`{manager.name} install`", **manager.environment)
        if variant.package:
            found = _versions(managers.installed(root, variant.package))
            if not found:
                raise InputError(
                    f"The project does not depend on {variant.package}, directly or through another package."
                )
            if found != [variant.label]:
                raise _BuildError(
                    f"{manager.name} installed {variant.package} {', '.join(found)}, and not {variant.label}."
                )
        copies = managers.installed(root, ORT_WEB)
        sizes = {file.stat().st_size for each in copies for file in each.glob("dist/*.wasm")}
        return built.replace(
            ort_versions=_versions(copies), wasm_sizes=sorted(sizes), locked=manager.locked_versions(root)
        )

    def _take(self, folder: Path, site: Path) -> None:
        page = folder / (self._output.name if self._output != self._folder else "index.html")
        if not page.is_file():
            shown = os.path.relpath(self._folder, self.here)
            text = f"`{self.command}` made no {f'{page.name} in' if folder.is_dir() else 'folder'} {shown}."
            raise _BuildError(text) if self._has_built else InputError(f"{text} Name the folder that it writes.")
        shutil.copytree(folder, site, ignore=shutil.ignore_patterns(".git"), ignore_dangling_symlinks=True)

    def _run(
        self, command: str | Sequence[str], here: Path, root: Path, log: BinaryIO, title: str, **more: str
    ) -> None:
        environment = without_git_variables() | more
        programs = [str(each / "node_modules" / ".bin") for each in (here, root)]
        # A git command of the build must not find a repository that the cache lies in.
        environment |= {
            "PATH": os.pathsep.join([*programs, environment.get("PATH", "")]),
            "GIT_CEILING_DIRECTORIES": str(cache.cache_root()),
        }
        if not here.is_dir():
            raise _BuildError(f"It has no folder {self.here.name}.")
        streams: Json = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
        self._running = running = subprocess.Popen(
            command, shell=isinstance(command, str), cwd=here, env=environment, start_new_session=True, **streams
        )
        try:
            if status := running.wait(_TIMEOUT_S):
                if self._is_stopped:  # which says nothing about this build, so it is not kept
                    raise UnavailableError("The build was interrupted.")
                raise _BuildError(f"{title} failed with status {status}.")
        except subprocess.TimeoutExpired:
            raise _BuildError(
                f"{title} had not ended after {_TIMEOUT_S // 60} minutes. It must not watch or serve."
            ) from None
        finally:
            self._end_processes()
            self._running = None

    @cached_property
    def _files(self) -> dict[str, str]:
        return self._hashed([self.root], self.root)

    @cached_property
    def _ignored_files(self) -> dict[str, str]:
        return self._hashed(self.repository.ignored(), self.repository.root)

    def _hashed(self, paths: Sequence[Path], top: Path) -> dict[str, str]:
        """By its name under `top`, the hash of each file that a build may need."""
        files, size = [], 0
        for file in (file for path in paths for file in self._under(path)):
            files.append(file)
            size += file.stat().st_size
            if len(files) > _MOST_FILES or size > _MOST_BYTES:
                raise InputError(
                    f"{top} has over {_MOST_FILES:,} files or {format_size(_MOST_BYTES)}, which is too much "
                    "to copy for each build. Run ortmem in the application's own folder."
                )
        return {file.relative_to(top).as_posix(): sha256(file) for file in files}

    def _under(self, path: Path) -> Iterator[Path]:
        is_output = path == self._folder and not self.here.is_relative_to(path)
        if path.name in _NOT_COPIED or is_output or path == cache.cache_root() or holds_results(path):
            return
        if path.is_file() and os.access(path, os.R_OK):
            yield path
        elif path.is_dir() and not (path.is_symlink() and path.parent.resolve().is_relative_to(path.resolve())):
            yield from (file for inner in sorted(path.iterdir()) for file in self._under(inner))


def _root_of(here: Path) -> Path:
    """In a workspace, the lock file lies above the package."""
    for folder in (here, *here.parents):
        is_own = folder == here or (folder / "pnpm-workspace.yaml").is_file() or _has_workspaces(folder)
        if is_own and any((folder / name).is_file() for name in LOCKS):
            return folder
        if (folder / ".git").exists():
            break
    return here


def _has_workspaces(folder: Path) -> bool:
    return (folder / MANIFEST).is_file() and "workspaces" in managers.read_manifest(folder / MANIFEST)


def _versions(copies: Sequence[Path]) -> list[str]:
    return sorted({str(managers.read_manifest(each / MANIFEST).get("version")) for each in copies})


def _read(entry: Path) -> Built:
    return Built.model_validate_json((entry / "built.json").read_bytes())
