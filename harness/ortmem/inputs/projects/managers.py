"""npm, pnpm and yarn: how each installs, overrides a version, and lists versions in its lock file."""

import json
import os
import re
import shutil
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from pathlib import Path

import yaml

from ortmem.util.errors import InputError, UnavailableError
from ortmem.util.files import read_typed_text
from ortmem.util.groups import grouped
from ortmem.util.system import run_program
from ortmem.util.text import Json

MANIFEST = "package.json"
_DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies")
_PNPM_ENTRY = re.compile(r"^  ['\"]?/?(@?[^@\s'\"]+)@(\d[^(:'\"]*)", re.MULTILINE)
_YARN_ENTRY = re.compile(r'^"?(@?[^@\s"]+)@.*:\n  version:? "?([^"\s]+)', re.MULTILINE)
_PNPM_WITH_A_SETTINGS_FILE = 10


@dataclass(frozen=True)
class Manager:
    name: str
    lock: str
    install: tuple[str, ...]
    without_scripts: str
    override: Callable[[Path, Json, str, str], None]
    """Takes the project's root, its manifest, a package and a version."""
    environment: Mapping[str, str] = field(default_factory=dict)

    def command(self, *, runs_scripts: bool) -> list[str]:
        return [_program(self.name), *self.install, *([] if runs_scripts else [self.without_scripts])]

    def pin(self, root: Path, package: str, version: str) -> None:
        """In a copy of the project."""
        manifest = read_manifest(root / MANIFEST)
        for kind in (kind for kind in _DEPENDENCIES if package in manifest.get(kind, ())):
            manifest[kind][package] = version
        self.override(root, manifest, package, version)
        (root / MANIFEST).write_text(json.dumps(manifest, indent=2), encoding="utf-8")

    def locked_versions(self, root: Path) -> dict[str, str]:
        """By package. Several are joined by commas."""
        if not (root / self.lock).is_file():
            return {}
        if self.name == "npm":
            entries = read_manifest(root / self.lock).get("packages", {}).items()
            pairs = [
                (path.rpartition("node_modules/")[2], each.get("version"))
                for path, each in entries
                if "node_modules/" in path
            ]
        else:
            pairs = (_PNPM_ENTRY if self.name == "pnpm" else _YARN_ENTRY).findall(
                read_typed_text(root / self.lock).replace("\r", "")
            )
        return {
            name: ", ".join(sorted({each for _, each in some if each}))
            for name, some in grouped(pairs, lambda pair: pair[0]).items()
        }


def read_manifest(path: Path) -> Json:
    try:
        found = json.loads(read_typed_text(path))
    except ValueError as error:
        raise InputError(f"{path.name} is not valid JSON: {error}. Mend it.") from error
    return found if isinstance(found, dict) else {}


def _program(name: str) -> str:
    if program := shutil.which(name):
        return program
    remedy = "Install Node.js." if name == "npm" else f"Install it: npm install --global {name}"
    raise UnavailableError(f"The project needs {name}, which is not on the PATH. {remedy}")


def _override_for_npm(root: Path, manifest: Json, package: str, version: str) -> None:
    manifest.setdefault("overrides", {})[package] = version
    for lock in (root / name for name in ("package-lock.json", "npm-shrinkwrap.json") if (root / name).is_file()):
        # npm applies no override to what is locked already.
        locked = read_manifest(lock)
        is_of_it = re.compile(rf"(^|/)node_modules/{re.escape(package)}(/|$)").search
        locked["packages"] = {path: each for path, each in locked.get("packages", {}).items() if not is_of_it(path)}
        lock.write_text(json.dumps(locked), encoding="utf-8")


def _override_for_pnpm(root: Path, manifest: Json, package: str, version: str) -> None:
    manifest.setdefault("pnpm", {}).setdefault("overrides", {})[package] = version
    major = run_program([_program("pnpm"), "--version"], 120, "pnpm failed", cwd=root).stdout.partition(".")[0]
    if major.isdecimal() and int(major) >= _PNPM_WITH_A_SETTINGS_FILE:
        path = root / "pnpm-workspace.yaml"
        settings = (yaml.safe_load(read_typed_text(path)) if path.is_file() else None) or {}
        settings["overrides"] = (settings.get("overrides") or {}) | manifest["pnpm"]["overrides"]
        path.write_text(yaml.safe_dump(settings), encoding="utf-8")


def _override_for_yarn(_: Path, manifest: Json, package: str, version: str) -> None:
    manifest.setdefault("resolutions", {})[package] = version


# Each installs development packages too, whatever NODE_ENV says, and may change the copy's lock file in CI too.
_NPM = Manager(
    "npm",
    "package-lock.json",
    ("install", "--include=dev", "--no-audit", "--no-fund"),
    "--ignore-scripts",
    _override_for_npm,
)
_PNPM = Manager(
    "pnpm",
    "pnpm-lock.yaml",
    ("install", "--no-frozen-lockfile", "--prod=false"),
    "--ignore-scripts",
    _override_for_pnpm,
)
_YARN = Manager(
    "yarn", "yarn.lock", ("install", "--production=false", "--non-interactive"), "--ignore-scripts", _override_for_yarn
)
_YARN_2 = Manager(
    "yarn",
    "yarn.lock",
    ("install", "--no-immutable"),
    "--mode=skip-build",
    _override_for_yarn,
    {"YARN_NODE_LINKER": "node-modules"},
)
LOCKS = tuple(each.lock for each in (_NPM, _PNPM, _YARN))


def manager_of(root: Path) -> Manager:
    """The one whose lock file is there. Among several, the manifest's `packageManager` decides."""
    found = [each for each in (_PNPM, _YARN, _NPM) if (root / each.lock).is_file()]
    named = str(read_manifest(root / MANIFEST).get("packageManager", "")).partition("@")[0]
    manager = next((each for each in found if each.name == named), found[0] if found else _NPM)
    return _YARN_2 if manager is _YARN and "__metadata:" in read_typed_text(root / manager.lock) else manager


def installed(root: Path, package: str) -> list[Path]:
    """The folder of each copy of a package, however deeply it is nested."""
    found = set()
    for folder, inner, _ in os.walk(root):
        if Path(folder).name == "node_modules" and (Path(folder, package) / MANIFEST).is_file():
            found.add(Path(folder, package).resolve())
        inner[:] = [name for name in inner if name != ".git"]
    return sorted(found)
