"""A project to build: decides whether a cached build may stand for a new one. The user's own tree is only ever read."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from functools import cached_property
from importlib.metadata import version
from pathlib import Path

from ortmem.inputs.options import Building
from ortmem.inputs.projects import environment, installing, managers, manifests, stored
from ortmem.inputs.projects.build import Build, NoOutputError, Recipe, Variant
from ortmem.inputs.projects.build_folder import BuildFolder
from ortmem.inputs.projects.git import GitState, Repository
from ortmem.inputs.projects.manifests import MANIFEST
from ortmem.inputs.projects.sources import Files, Sources
from ortmem.inputs.projects.stored import StoredBuild
from ortmem.schema.app_trial import Built
from ortmem.util import cache
from ortmem.util.errors import InputError
from ortmem.util.files import sha256, user_path
from ortmem.util.flags import listed
from ortmem.util.secrets import masking, variables
from ortmem.util.secrets.fingerprint import fingerprint

_MOST_NAMED = 3


class Project:
    def __init__(
        self, here: Path, folder: str, building: Building, *, resumes: bool = False, is_nightly: bool = False
    ) -> None:
        """The command runs in a copy of `here`, and makes `folder`.

        With `resumes`, a failed build is not tried again. With `is_nightly`, a version of a package keeps the
        dependencies that it was first built with, since the job follows that package alone.
        """
        self.here, self._building, self._resumes, self._is_nightly = here.resolve(), building, resumes, is_nightly
        self.root = managers.root_of(self.here)
        self._output = Path(os.path.normpath(self.here / folder))
        self._page = self._output if self._output.suffix in (".html", ".htm") else self._output / "index.html"
        if not (building.build or "").strip():
            raise InputError('--build needs a command, such as "npm run build".')
        if "://" in folder or Path(folder).is_absolute() or not self._page.parent.is_relative_to(self.root):
            raise InputError(
                f'With --build, name the folder that the build makes, relative to the project. "{folder}" is not one.'
            )
        self._command = variables.expand(str(building.build), "--build")
        self._inputs = [Path(os.path.normpath(user_path(each, self.here))) for each in listed(building.build_input)]
        if lacking := next((each for each in self._inputs if not each.exists()), None):
            raise InputError(f"There is no {lacking} for --build-input. Check the path.")
        masking.hide_variables(variables.in_command(self._command).items())
        environment.hide_secrets([self.root, self.here])
        self._began, self._stopping, self._has_built = time.time(), threading.Event(), False

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.here)

    @cached_property
    def locked_versions(self) -> dict[str, str]:
        return managers.manager_of(self.root).locked_versions(self.root) if (self.root / MANIFEST).is_file() else {}

    def build(self, variant: Variant, tell: Callable[[str], None]) -> tuple[Path, Built]:
        """The folder or page to serve, and what is known of it. Blocks."""
        sources, repository = self._recipe.sources, self._recipe.repository
        files = (
            sources.beside_a_commit
            if variant.commit
            else sources.without_outputs
            if variant.package
            else sources.as_they_are
        )
        git = repository.state(variant.commit) if repository else None
        environment.hide_secrets({file.parent for file in files.hashes if file.name.startswith((".env", ".npmrc"))})
        if files.left_out:
            tell(
                "Not copied, since git ignores them and they look like a build's output: "
                f"{_named(files.left_out, self.here)}. Have --build make them, or name an input with --build-input."
            )
        if variant.commit and files.hashes:
            tell(f"Each commit gets these files as they are now: {_named(list(files.hashes), self.here)}.")
        names = {file.relative_to(sources.top).as_posix(): content for file, content in files.hashes.items()}
        inputs = fingerprint([names, self._conditions, None if variant.commit else self._links])
        tarball = sha256(Path(variant.wanted[5:])) if variant.wanted and variant.wanted.startswith("file:") else None
        key = fingerprint([inputs, git, variant.package, variant.label, tarball])
        title = Built(label=variant.label, package=variant.package, is_a_commit=bool(variant.commit)).title
        title = title and f" {title}"
        found = stored.find(key)
        if not (found and found.began_after(self._began)):  # or this very command has made it
            reason = found and self._reason_to_build_again(found)
            if found and not reason:
                when = time.strftime("%Y-%m-%d %H:%M", time.localtime(found.began))
                tell(f"Using the cached build{title} of {when}. --rebuild builds it again.")
            else:
                tell(f"Building{title}" + (f" again, since {reason}" if reason else ""))
                found = self._build(key, variant, files, git)
        self._has_built |= not found.built.failure
        site, log = stored.places(key, found)
        return site / self._output.relative_to(self._page.parent), found.built.replace(log_path=str(log), inputs=inputs)

    def stop(self) -> None:
        """From another thread. `build` then cleans up and raises."""
        self._stopping.set()

    def _reason_to_build_again(self, found: StoredBuild) -> str | None:
        if self._building.rebuild:
            return "--rebuild asks for it"
        if found.built.failure and not self._resumes:
            return "it failed the last time"
        if found.has_new_dependencies and not self._is_nightly:
            return "that version brings packages that the lock file lacks"
        return found.doubt

    def _build(self, key: str, variant: Variant, files: Files, git: GitState | None) -> StoredBuild:
        with cache.writing(), BuildFolder.open(self._stopping) as place:
            build = Build(self._recipe, variant, files, git, place)
            result = build.run()
        if isinstance(build.error, NoOutputError) and not self._has_built:
            raise InputError(f"{build.error} Name the folder that it writes.")
        stored.keep(key, result, place.log.text())
        return result

    @cached_property
    def _recipe(self) -> Recipe:
        repository, folder = Repository.around(self.here), self._page.parent
        sources = Sources(self.root, None if self.here.is_relative_to(folder) else folder, repository, self._inputs)
        runs_scripts = self._building.install_scripts
        return Recipe(self.here, self.root, self._page, self._command, runs_scripts, sources, repository)

    @cached_property
    def _conditions(self) -> list[object]:
        """All that decides a build, apart from the files, git and the variant. It holds secrets."""
        tools = ["node", managers.manager_of(self.root).name] if (self.root / MANIFEST).is_file() else ["node"]
        versions = [installing.version_of(program, self.root) for program in filter(None, map(shutil.which, tools))]
        places = [each.relative_to(self._recipe.sources.top).as_posix() for each in (self.here, self._page)]
        machine = environment.state(self._command, self.root)
        return [version("ortmem"), places, self._command, self._building.install_scripts, versions, machine]

    @cached_property
    def _links(self) -> list[str]:
        return sorted(str(link) for link in manifests.linked_packages(self.root))


def _named(paths: Sequence[Path], here: Path) -> str:
    more = f" and {len(paths) - _MOST_NAMED} more" if len(paths) > _MOST_NAMED else ""
    return ", ".join(os.path.relpath(each, here) for each in paths[:_MOST_NAMED]) + more
