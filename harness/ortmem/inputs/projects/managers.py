"""npm, pnpm, Yarn and bun: how each installs, overrides a version, and lists versions in its lock file."""

import json
import os
import re
import shutil
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from ortmem.inputs.projects import manifests
from ortmem.inputs.projects.manifests import DEPENDENCIES, MANIFEST, read_manifest, read_text, table
from ortmem.util.errors import UnavailableError
from ortmem.util.groups import grouped
from ortmem.util.text import Json

Release = tuple[int, ...]
"""A manager's major and minor version."""

_PNPM_ENTRY = re.compile(r"^  ['\"]?/?(@?[^@\s'\"]+)[@/](\d[^(_:'\"]*)", re.MULTILINE)
_YARN_ENTRY = re.compile(r'^"?(@?[^@\s"]+)@.*:\n  version:? "?([^"\s]+)', re.MULTILINE)
_BUN_ENTRY = re.compile(r'^    "[^"]+": \["(@?[^@"]+)@(\d[^"]*)"', re.MULTILINE)
_PNPM_WITH_A_SETTINGS_FILE = (10, 5)
"""Before that, a pnpm-workspace.yaml without `packages` is an error."""


@dataclass(frozen=True)
class Manager:
    name: str
    locks: tuple[str, ...]
    """The first that exists counts."""
    install: tuple[str, ...]
    without_scripts: str
    entries: Callable[[Path], Iterable[tuple[str, str | None]]]
    """The packages and versions in a lock file."""
    override: Callable[[Path, Json, str, str, Release], None]
    """Takes the project's root, its manifest, a package, a version and the manager's own version."""
    environment: Mapping[str, str] = field(default_factory=dict)
    """For the installation and the build."""
    own_scripts: tuple[str, ...] = ("postinstall", "prepare")
    """The project's own scripts that this manager runs after installing."""

    @property
    def program(self) -> str:
        if program := shutil.which(self.name):
            return program
        remedy = "Install Node.js." if self.name == "npm" else f"Install it: npm install --global {self.name}"
        remedy = "Run `corepack enable`." if self is YARN_BERRY else remedy
        raise UnavailableError(f"The project needs {self.name}, which is not on the PATH. {remedy}")

    def lock_in(self, root: Path) -> Path | None:
        return next((root / name for name in self.locks if (root / name).is_file()), None)

    def pin(self, root: Path, package: str, version: str, release: Release) -> None:
        """Change a copy of the project so that it installs this version of a package."""
        for folder in manifests.packages_of(root):
            manifest = read_manifest(folder / MANIFEST)
            kinds = [kind for kind in DEPENDENCIES if package in table(manifest, kind)]
            for kind in kinds:
                manifest[kind][package] = version
            if folder == root:
                self.override(root, manifest, package, version, release)
            if kinds or folder == root:
                (folder / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")

    def locked_versions(self, root: Path) -> dict[str, str]:
        """By package. Several are joined by commas."""
        pairs = self.entries(lock) if (lock := self.lock_in(root)) else []
        return {
            name: ", ".join(sorted({each for _, each in some if each}))
            for name, some in grouped(pairs, lambda pair: pair[0]).items()
        }


def _entries_of_npm(lock: Path) -> list[tuple[str, str | None]]:
    entries = table(read_manifest(lock), "packages").items()
    return [
        (path.rpartition("node_modules/")[2], each.get("version")) for path, each in entries if "node_modules/" in path
    ]


def _matching(entry: re.Pattern[str]) -> Callable[[Path], list[tuple[str, str | None]]]:
    return lambda lock: entry.findall(read_text(lock))


def _override_for_npm(root: Path, manifest: Json, package: str, version: str, _: Release) -> None:
    manifest.setdefault("overrides", {})[package] = version
    if lock := _NPM.lock_in(root):
        # npm applies no override to what is locked already.
        locked = read_manifest(lock)
        is_of_it = re.compile(rf"(^|/)node_modules/{re.escape(package)}(/|$)").search
        locked["packages"] = {path: each for path, each in table(locked, "packages").items() if not is_of_it(path)}
        lock.write_text(json.dumps(locked), encoding="utf-8")


def _override_for_pnpm(root: Path, manifest: Json, package: str, version: str, release: Release) -> None:
    settings = manifests.read_pnpm_workspace(root)
    overrides = table(settings, "overrides") | table(table(manifest, "pnpm"), "overrides") | {package: version}
    manifest.setdefault("pnpm", {})["overrides"] = overrides
    if release >= _PNPM_WITH_A_SETTINGS_FILE:
        (root / manifests.PNPM_WORKSPACE).write_text(yaml.safe_dump(settings | {"overrides": overrides}), "utf-8")


def _override_for_yarn(_: Path, manifest: Json, package: str, version: str, __: Release) -> None:
    manifest.setdefault("resolutions", {})[package] = version


def _override_for_bun(_: Path, manifest: Json, package: str, version: str, __: Release) -> None:
    """bun reads `resolutions` only if there are no `overrides`."""
    is_like_yarn = "resolutions" in manifest and "overrides" not in manifest
    manifest.setdefault("resolutions" if is_like_yarn else "overrides", {})[package] = version


# Each installs development packages too, whatever NODE_ENV says, and may change the copy's lock file in CI too.
_NPM = Manager(
    "npm",
    ("npm-shrinkwrap.json", "package-lock.json"),
    ("install", "--include=dev", "--no-audit", "--no-fund"),
    "--ignore-scripts",
    _entries_of_npm,
    _override_for_npm,
)
_PNPM = Manager(
    "pnpm",
    ("pnpm-lock.yaml",),
    ("install", "--no-frozen-lockfile", "--prod=false"),
    "--ignore-scripts",
    _matching(_PNPM_ENTRY),
    _override_for_pnpm,
)
YARN = Manager(
    "yarn",
    ("yarn.lock",),
    ("install", "--production=false", "--non-interactive"),
    "--ignore-scripts",
    _matching(_YARN_ENTRY),
    _override_for_yarn,
)
YARN_BERRY = Manager(
    "yarn",
    ("yarn.lock",),
    ("install", "--no-immutable"),
    "--mode=skip-build",
    _matching(_YARN_ENTRY),
    _override_for_yarn,
    # Plug'n'Play keeps packages in archives, where neither their versions nor ort-web's files could be checked.
    {"YARN_NODE_LINKER": "node-modules"},
    ("postinstall",),
)
_BUN = Manager(
    "bun", ("bun.lock", "bun.lockb"), ("install",), "--ignore-scripts", _matching(_BUN_ENTRY), _override_for_bun
)
_MANAGERS = (_PNPM, YARN, _BUN, _NPM)


def manager_of(root: Path) -> Manager:
    """The manager whose lock file exists. With several lock files or none, the manifest's `packageManager` decides."""
    found = [each for each in _MANAGERS if each.lock_in(root)]
    named = str(read_manifest(root / MANIFEST).get("packageManager", "")).partition("@")[0]
    usual = found[0] if found else _PNPM if (root / manifests.PNPM_WORKSPACE).is_file() else _NPM
    manager = next((each for each in found or _MANAGERS if each.name == named), usual)
    lock = manager.lock_in(root)
    return YARN_BERRY if manager is YARN and lock and "\n__metadata:" in f"\n{read_text(lock)}" else manager


def root_of(here: Path) -> Path:
    """The folder to install in. In a workspace, it lies above the package."""
    for folder in (here, *here.parents):
        patterns = [] if folder == here else manifests.workspace_patterns(folder)
        has_lock = any(each.lock_in(folder) for each in _MANAGERS)
        if (has_lock and (patterns or folder == here)) or manifests.is_member(here, folder, patterns):
            return folder
        if (folder / ".git").exists():
            break
    return here


def installed(root: Path, package: str) -> list[Path]:
    """The folder of each copy of a package, however deeply it is nested."""
    found = set()
    for folder, inner, _ in os.walk(root):
        if Path(folder).name == "node_modules" and (Path(folder, package) / MANIFEST).is_file():
            found.add(Path(folder, package).resolve())
        inner[:] = [name for name in inner if name != ".git"]
    return sorted(found)


def versions_in(copies: Iterable[Path]) -> list[str]:
    return sorted({str(read_manifest(each / MANIFEST).get("version")) for each in copies})
