"""One build from start to end: copy, install, run the command, and take what it made."""

import os
import time
from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs import extension
from ortmem.inputs.hosting import INDEX
from ortmem.inputs.projects import (
    checkout,
    copied_files,
    environment,
    installing,
    managers,
    manifests,
    next_maps,
    stored,
)
from ortmem.inputs.projects.build_folder import BuildError, BuildFolder, CommandError
from ortmem.inputs.projects.git import GitState, Repository
from ortmem.inputs.projects.manifests import MANIFEST
from ortmem.inputs.projects.sources import Files, Sources
from ortmem.inputs.projects.stored import StoredBuild
from ortmem.schema.app_trial import EXTENSION_MANIFEST, AppServer, Built
from ortmem.schema.refs import ORT_WEB
from ortmem.util import reaper
from ortmem.util.errors import InputError
from ortmem.util.secrets import variables


@dataclass(frozen=True)
class Variant:
    """How a build differs from the unchanged project."""

    label: str = ""
    commit: str | None = None
    package: str | None = None
    wanted: str | None = None
    """What the package manager is asked for: the version, or a tarball."""


@dataclass(frozen=True)
class Recipe:
    """What all builds of a project have in common. The paths are the user's."""

    here: Path
    root: Path
    page: Path | None
    """The page that the build makes. None if the project's own server serves the application."""
    command: str | None
    """The build command with its placeholders filled in, so it may hold secrets.

    A development server needs no command.
    """
    runs_scripts: bool
    sources: Sources
    repository: Repository | None


class NoOutputError(BuildError):
    """The command worked, and the page is not where the user said."""


class Build:
    def __init__(
        self, recipe: Recipe, variant: Variant, files: Files, git: GitState | None, place: BuildFolder
    ) -> None:
        self._recipe, self._variant, self._files, self._git, self._place = recipe, variant, files, git, place
        self._root, self._here = self._in_copy(recipe.root), self._in_copy(recipe.here)
        self._variables: dict[str, str] = {}
        self._built = Built(label=variant.label, package=variant.package, is_a_commit=bool(variant.commit))
        self._doubt = environment.outside_input(recipe.command or "")
        self._has_new_dependencies = False
        self._stale = copied_files.StaleCopies([], set(), set())
        self.error: BuildError | None = None

    def run(self) -> StoredBuild:
        began, site = time.time(), None
        try:
            self._copy()
            self._variables = self._install()
            self._build()
            site = self._take()
        except BuildError as error:
            self.error = error
        return StoredBuild(
            built=self._built.replace(failure=self.error and str(self.error)),
            began=began,
            site=site,
            doubt=self._doubt,
            has_new_dependencies=self._has_new_dependencies,
        )

    def server_in_the_copy(self, server: AppServer) -> AppServer:
        variables = environment.in_folder(self._place.variables, self._here, self._place.copy) | self._variables
        return server.replace(folder=str(self._here), variables=variables)

    def _in_copy(self, path: Path) -> Path:
        return self._place.copy / path.relative_to(self._recipe.sources.top)

    def _copy(self) -> None:
        repository, place = self._recipe.repository, self._place
        if repository and self._git:
            prepare = checkout.check_out if self._variant.commit else checkout.attach
            prepare(repository, self._git, self._in_copy(repository.root), place)
        if any(not Path(os.path.realpath(each)).is_relative_to(place.copy) for each in self._links()):
            self._doubt = "the commit has a link that leads out of the repository"
        if not self._files.copy(self._in_copy, place.check_stopped):
            self._doubt = "a file changed while it was being built"
        if not self._here.is_dir():
            raise BuildError(f"It has no folder {self._recipe.here.name}.")
        environment.hide_secrets([self._root, self._here])  # a commit may have other values than the working tree

    def _links(self) -> list[Path]:
        return [each for each in self._place.copy.rglob("*") if each.is_symlink()] if self._variant.commit else []

    def _install(self) -> dict[str, str]:
        """Gives the variables that the package manager needs in the build."""
        recipe, variant, root = self._recipe, self._variant, self._root
        if not (root / MANIFEST).is_file():
            return {}
        doubt, self._doubt = self._doubt, "its installation failed"  # perhaps only for lack of a network
        pin = (variant.package, variant.wanted) if variant.package and variant.wanted else None
        done = [self._install_in(each, pin) for each in self._local_projects()]
        done.append(last := installing.install(root, self._place, runs_scripts=recipe.runs_scripts, pin=pin))
        self._doubt = doubt if all(each.is_locked for each in done) else "no lock file settles all of its versions"
        if not all(recipe.sources.local.values()):
            self._doubt = "a dependency is named by an absolute path"
        self._has_new_dependencies = any(each.has_new_dependencies for each in done)
        self._link_packages()
        if variant.package:
            self._check_version(variant.package)
        if not recipe.runs_scripts:
            installing.run_own_scripts(root, last.manager, self._place)
        copies = managers.installed(self._place.copy, ORT_WEB)
        self._built = self._built.replace(
            ort_versions=managers.versions_in(copies),
            wasm_sizes=sorted({file.stat().st_size for each in copies for file in each.glob("dist/*.wasm")}),
            locked=last.manager.locked_versions(root),
        )
        return dict(last.manager.environment)

    def _local_projects(self) -> list[Path]:
        """Local dependencies that have their own node_modules.

        They need their own install, since the project only links to them.
        """
        recipe = self._recipe
        outside = [
            path
            for path, is_relative in recipe.sources.local.items()
            if is_relative and not path.is_relative_to(recipe.root)
        ]
        copies = [self._in_copy(path) for path in outside if (path / "node_modules").is_dir()]
        return [each for each in copies if (each / MANIFEST).is_file()]

    def _install_in(self, folder: Path, pin: tuple[str, str] | None) -> installing.Installation:
        done = installing.install(folder, self._place, runs_scripts=self._recipe.runs_scripts, pin=pin)
        if not self._recipe.runs_scripts:
            installing.run_own_scripts(folder, done.manager, self._place)
        return done

    def _link_packages(self) -> None:
        """Recreate the `npm link`s of the user's node_modules. A commit is built only from its lock file."""
        linked = {} if self._variant.commit else manifests.linked_packages(self._recipe.root)
        for link, target in linked.items():
            if not link.as_posix().endswith(f"/node_modules/{self._variant.package}"):
                if (own := self._in_copy(link)).is_symlink():
                    own.unlink()
                reaper.remove_tree(own)
                own.parent.mkdir(parents=True, exist_ok=True)
                own.symlink_to(target, target_is_directory=True)
                self._doubt = f"{link.name} is a linked package"

    def _check_version(self, package: str) -> None:
        found = managers.versions_in(managers.installed(self._place.copy, package))
        if not found:
            raise InputError(f"The project does not depend on {package}, directly or through another package.")
        if found != [self._variant.label]:
            name = managers.manager_of(self._root).name
            raise BuildError(f"{name} installed {package} {', '.join(found)}, and not {self._variant.label}.")
        old, new = (copied_files.hashes_of(root, {package, ORT_WEB}) for root in (self._recipe.root, self._root))
        local = self._recipe.sources.local
        copies = [
            file
            for file, content in self._files.hashes.items()
            if content in old and file.is_relative_to(self._recipe.root)
        ]
        candidates = [self._in_copy(file) for file in copies if not any(map(file.is_relative_to, local))]
        self._stale = copied_files.StaleCopies(candidates, old, new)

    def _build(self) -> None:
        if not self._recipe.command:
            return
        next_maps.turn_on(self._here)
        try:
            self._place.run("The build", self._recipe.command, self._here, **self._variables)
        except CommandError as error:
            self._stale.check_replaced(self._output, self._root)
            raise BuildError(
                f"{error}\nIt ran in a copy of the project. For a file that the copy lacks, add --build-input PATH."
            ) from error

    @property
    def _output(self) -> Path:
        return self._in_copy(self._recipe.page.parent) if self._recipe.page else self._here

    def _take(self) -> str | None:
        """Store the built files, and return the name of their cache entry. A server uses the whole copy instead."""
        page = self._recipe.page and self._in_copy(self._recipe.page)
        if page and not (page.is_file() or extension.is_in(page.parent)):
            lacking = f"{page.name} in" if page.parent.is_dir() else "folder"
            command = variables.command_with_placeholders(str(self._recipe.command))
            raise NoOutputError(
                f"`{command}` made no {lacking} {os.path.relpath(page.parent, self._here)}.{self._other_outputs()}"
            )
        self._stale.check_replaced(self._output, self._root)
        return stored.keep_site(page.parent, self._place.folder) if page else None

    def _other_outputs(self) -> str:
        """Names the folders in which the command has written a page or an extension."""
        copied, found = {self._in_copy(file) for file in self._files.hashes}, []
        for folder, inner, _ in os.walk(self._root):
            inner[:] = sorted(name for name in inner if name not in ("node_modules", ".git"))
            entry = Path(folder, EXTENSION_MANIFEST if extension.is_in(Path(folder)) else INDEX)
            if entry.is_file() and entry not in copied and not self._variant.commit:
                found.append(os.path.relpath(folder, self._here))
                inner.clear()
        return f" It wrote {' and '.join(found[:3])}." if found else ""
