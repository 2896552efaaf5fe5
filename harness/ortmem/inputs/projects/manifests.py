"""What a project's package.json files say of its shape: its workspace, and the packages that lie on this disk."""

import json
import os
import re
from collections.abc import Iterator
from contextlib import suppress
from graphlib import CycleError, TopologicalSorter
from pathlib import Path

import yaml

from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.text import Json

MANIFEST = "package.json"
PNPM_WORKSPACE = "pnpm-workspace.yaml"
DEPENDENCIES = ("dependencies", "devDependencies", "optionalDependencies")
_LOCAL = re.compile(r"(?:file:|link:|portal:|(?=\.\.?/|/|~/))(.+)")


def read_text(path: Path) -> str:
    """Of any size, since a lock file may have many MiB."""
    with explaining_os_errors(f"Cannot read {path}"):
        return path.read_text("utf-8", "replace").removeprefix("\ufeff")


def read_manifest(path: Path) -> Json:
    try:
        found = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise InputError(f"{path.name} is not valid JSON: {error}. Mend it.") from error
    return found if isinstance(found, dict) else {}


def read_pnpm_workspace(root: Path) -> Json:
    try:
        found = yaml.safe_load(read_text(root / PNPM_WORKSPACE)) if (root / PNPM_WORKSPACE).is_file() else None
    except yaml.YAMLError as error:
        raise InputError(f"{PNPM_WORKSPACE} is not valid YAML: {' '.join(str(error).split())}. Mend it.") from error
    return found if isinstance(found, dict) else {}


def table(manifest: Json, name: str) -> Json:
    return found if isinstance(found := manifest.get(name), dict) else {}


def has_dependency(manifest: Json, package: str) -> bool:
    return any(package in table(manifest, kind) for kind in DEPENDENCIES)


def workspace_patterns(root: Path) -> list[str]:
    own = read_manifest(root / MANIFEST).get("workspaces") if (root / MANIFEST).is_file() else None
    found = read_pnpm_workspace(root).get("packages") or (own.get("packages") if isinstance(own, dict) else own)
    return [str(each) for each in found] if isinstance(found, list) else []


def packages_of(root: Path) -> list[Path]:
    """The folders of a workspace's packages, each after those that it depends on, and then the root."""
    patterns = workspace_patterns(root)
    folders = [each for each in _folders_with_manifests(root) if is_member(each, root, patterns)] if patterns else []
    manifests = {each: read_manifest(each / MANIFEST) for each in folders if each != root}
    by_name = {str(manifest.get("name")): folder for folder, manifest in manifests.items()}
    needs = {
        folder: [by_name[name] for kind in DEPENDENCIES for name in table(manifest, kind) if name in by_name]
        for folder, manifest in manifests.items()
    }
    ordered = list(manifests)
    with suppress(CycleError):
        ordered = list(TopologicalSorter(needs).static_order())
    return [*ordered, *([root] if (root / MANIFEST).is_file() else [])]


def is_member(folder: Path, root: Path, patterns: list[str]) -> bool:
    def matches(pattern: str) -> bool:
        text = re.escape(pattern.removeprefix("!").removeprefix("./").rstrip("/") + "/")
        text = text.replace(r"\*\*/", "(.+/)?").replace(r"\*", "[^/]*")
        text = re.sub(r"\\\{(.*?)\\\}", lambda group: f"({group[1].replace(',', '|')})", text)
        return bool(re.fullmatch(text, f"{folder.relative_to(root).as_posix()}/"))

    found = [pattern.startswith("!") for pattern in patterns if matches(pattern)]
    return bool(found) and not any(found)


def local_dependencies(root: Path) -> dict[Path, bool]:
    """The folders and tarballs that `file:` and `link:` name, at any depth, and whether by a relative path."""
    found: dict[Path, bool] = {}
    waiting = packages_of(root)
    while waiting:
        manifest = read_manifest((folder := waiting.pop()) / MANIFEST)
        tables = [table(manifest, kind) for kind in (*DEPENDENCIES, "overrides", "resolutions")]
        tables += [table(each, "overrides") for each in (table(manifest, "pnpm"), read_pnpm_workspace(folder))]
        for named in (local[1] for each in tables for spec in each.values() if (local := _LOCAL.fullmatch(str(spec)))):
            given = Path(os.path.expanduser(named))  # noqa: PTH111
            if (path := Path(os.path.normpath(folder / given))) not in found and path.exists():
                found[path] = not given.is_absolute()
                waiting += [path] if (path / MANIFEST).is_file() else []
    return found


def linked_packages(root: Path) -> dict[Path, Path]:
    """What `npm link` and its like have put into node_modules, and the folder that each leads to."""
    declared, found = {each.resolve() for each in local_dependencies(root)}, {}
    for modules in (each / "node_modules" for each in packages_of(root)):
        for link in (each for pattern in ("[!.@]*", "@*/*") for each in modules.glob(pattern) if each.is_symlink()):
            target = Path(os.path.realpath(link))
            is_installed = "node_modules" in target.parts or target.is_relative_to(root) or target in declared
            if target.is_dir() and not is_installed:
                found[link] = target
    return found


def _folders_with_manifests(root: Path) -> Iterator[Path]:
    for folder, inner, files in os.walk(root):
        inner[:] = sorted(name for name in inner if name != "node_modules" and not name.startswith("."))
        if MANIFEST in files:
            yield Path(folder)
