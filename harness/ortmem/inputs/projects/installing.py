"""Installs a copy's packages as its lock file says, or with another version of one."""

import re
from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.projects import environment, managers, manifests
from ortmem.inputs.projects.build_folder import BuildError, BuildFolder, CommandError
from ortmem.inputs.projects.managers import YARN, YARN_BERRY, Manager, Release
from ortmem.inputs.projects.manifests import DEPENDENCIES, MANIFEST, read_manifest, table
from ortmem.util.errors import UnavailableError
from ortmem.util.secrets import masking
from ortmem.util.system import run_program

_VERSION_TIMEOUT_S = 120
_YARN_BERRY_SINCE = (2,)
_YARN_MODES_SINCE = (3,)
"""Yarn 2 has `--skip-builds` in place of `--mode=skip-build`."""


@dataclass(frozen=True)
class Installation:
    manager: Manager
    is_locked: bool
    """Whether the lock file settled every version, apart from what the pinned package brings."""
    has_new_dependencies: bool
    """Whether the pinned package brought versions that the lock file lacks."""


def install(root: Path, place: BuildFolder, *, runs_scripts: bool, pin: tuple[str, str] | None = None) -> Installation:
    """`pin` is a package and what to install in its place."""
    manager = managers.manager_of(root)
    release = _release(manager, root) if manager.name == "yarn" or (pin and manager.name == "pnpm") else ()
    if manager is YARN_BERRY and release < _YARN_BERRY_SINCE:  # it would drop the lock file without a word
        raise UnavailableError(
            "The project's yarn.lock is of Yarn 2 or later, and the yarn on the PATH is Yarn 1. "
            'Run `corepack enable`, and name the version under "packageManager" in package.json.'
        )
    manager = YARN_BERRY if manager is YARN and release >= _YARN_BERRY_SINCE else manager
    lock, before = manager.lock_in(root), manager.locked_versions(root)
    text = lock and lock.read_bytes()
    if pin:
        manager.pin(root, *pin, release)
    skipping = "--skip-builds" if manager is YARN_BERRY and release < _YARN_MODES_SINCE else manager.without_scripts
    command = [manager.program, *manager.install, *([] if runs_scripts else [skipping])]
    place.run(f"`{manager.name} install`", command, root, **manager.environment)
    after = manager.locked_versions(root)
    added = {
        name for name, versions in after.items() if _split_versions(versions) - _split_versions(before.get(name, ""))
    }
    if not lock:
        return Installation(manager, not _has_dependencies(root), False)
    if not before:  # it is empty, or of a format whose versions cannot be read
        return Installation(
            manager, not _has_dependencies(root) or (lock.is_file() and lock.read_bytes() == text), False
        )
    return Installation(manager, bool(pin) or not added, bool(pin and added - {pin[0]}))


def run_own_scripts(root: Path, manager: Manager, place: BuildFolder) -> None:
    """Run the project's own install scripts, which may copy or patch files in node_modules.

    Installing without the packages' scripts skips the project's scripts too.
    """
    for folder in () if environment.forbids_scripts(root) else manifests.packages_of(root):
        for name in (
            name for name in manager.own_scripts if name in table(read_manifest(folder / MANIFEST), "scripts")
        ):
            try:
                place.run(f"The project's {name} script", [manager.program, "run", name], folder, **manager.environment)
            except CommandError as error:
                raise BuildError(
                    f"{error}\nIf it needs the scripts of packages, add --install-scripts. "
                    "To skip it, set npm_config_ignore_scripts=true."
                ) from error


def version_of(program: str, folder: Path) -> str:
    """A program's output for `--version`, which depends on the folder if Corepack or a version manager is in use."""
    variables = environment.for_a_build() | {"COREPACK_ENABLE_AUTO_PIN": "0"}  # or it writes to package.json
    done = run_program([program, "--version"], _VERSION_TIMEOUT_S, f"{program} failed", cwd=folder, env=variables)
    return done.stdout + (done.stderr if done.returncode else "")


def _release(manager: Manager, root: Path) -> Release:
    said = version_of(manager.program, root)
    if not (found := re.search(r"^(\d+)\.(\d+)\.\d+", said, re.MULTILINE)):
        lines = [line for line in masking.mask(said).splitlines() if line.strip() and not line.startswith("    at ")]
        raise BuildError("\n".join([f"`{manager.name} --version` failed.", *lines[:6]]))
    return int(found[1]), int(found[2])


def _split_versions(versions: str) -> set[str]:
    return set(filter(None, versions.split(", ")))


def _has_dependencies(root: Path) -> bool:
    found = (read_manifest(folder / MANIFEST) for folder in manifests.packages_of(root))
    return any(table(manifest, kind) for manifest in found for kind in DEPENDENCIES)
