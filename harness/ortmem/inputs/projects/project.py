"""A project to build: decides whether a cached build may stand for a new one. The user's own tree is only ever read."""

import os
import shutil
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack
from functools import cached_property
from importlib.metadata import version
from pathlib import Path
from typing import NamedTuple

from ortmem.inputs.hosting import INDEX
from ortmem.inputs.options import Building
from ortmem.inputs.projects import environment, installing, managers, manifests, stored
from ortmem.inputs.projects.build import Build, NoOutputError, Recipe, Variant
from ortmem.inputs.projects.build_folder import BuildFolder
from ortmem.inputs.projects.git import GitState, Repository
from ortmem.inputs.projects.manifests import MANIFEST
from ortmem.inputs.projects.sources import Files, Sources
from ortmem.inputs.projects.stored import StoredBuild
from ortmem.schema.app_trial import AppServer, Built
from ortmem.util import cache
from ortmem.util.errors import InputError
from ortmem.util.files import sha256, user_path
from ortmem.util.flags import listed
from ortmem.util.secrets import masking, variables
from ortmem.util.secrets.fingerprint import fingerprint

_MAX_NAMED = 3
_PAGES = (".html", ".htm")


class _Inputs(NamedTuple):
    """What one build is made from."""

    files: Files
    git: GitState | None
    shared: str
    """A fingerprint of what the builds of one sweep or bisect have in common."""
    key: str
    """A fingerprint of all inputs, which is the build's key in the cache."""


class Project:
    def __init__(
        self, here: Path, folder: str, building: Building, *, resumes: bool = False, is_nightly: bool = False
    ) -> None:
        """The command runs in a copy of `here`, and makes `folder`. A project that has a server needs no folder.

        With `resumes`, a failed build is not tried again. With `is_nightly`, a version of a package keeps the
        dependencies that it was first built with, since the job follows that package alone.
        """
        self.here, self._building, self._resumes, self._is_nightly = here.resolve(), building, resumes, is_nightly
        self.root = managers.root_of(self.here)
        self._output = None if building.serve else _output_of(folder, self.here, self.root)
        self._page = self._output and (self._output if self._output.suffix in _PAGES else self._output / INDEX)
        if not (building.serve if building.build is None else building.build.strip()):
            raise InputError('--build needs a command, such as "npm run build".')
        self._command = variables.expand(building.build or "", "--build")
        self._inputs = [Path(os.path.normpath(user_path(each, self.here))) for each in listed(building.build_input)]
        if lacking := next((each for each in self._inputs if not each.exists()), None):
            raise InputError(f"There is no {lacking} for --build-input. Check the path.")
        masking.hide_variables(variables.in_command(self._command).items())
        environment.hide_secrets([self.root, self.here])
        self._began, self._stopping, self._has_built = time.time(), threading.Event(), False
        self._copies = ExitStack()
        self._served: dict[Variant, tuple[AppServer, Built, str]] = {}

    @cached_property
    def repository(self) -> Repository:
        return Repository(self.here)

    @cached_property
    def locked_versions(self) -> dict[str, str]:
        return managers.manager_of(self.root).locked_versions(self.root) if (self.root / MANIFEST).is_file() else {}

    def build(self, variant: Variant, tell: Callable[[str], None]) -> tuple[Path, Built]:
        """The folder or page to serve, and what is known of it. Blocks."""
        assert self._output
        inputs = self._inputs_of(variant, tell)
        found = stored.find(inputs.key)
        if not (found and found.began_after(self._began)):  # a build that this very command made is always used
            reason = found and self._reason_to_build_again(found)
            if found and not reason:
                when = time.strftime("%Y-%m-%d %H:%M", time.localtime(found.began))
                tell(f"Using the cached build{_title_of(variant)} of {when}. --rebuild builds it again.")
            else:
                tell(f"Building{_title_of(variant)}" + (f" again, since {reason}" if reason else ""))
                found = self._build(variant, inputs)
        self._has_built |= not found.built.failure
        site, log = stored.places(inputs.key, found)
        built = found.built.replace(log_path=str(log), inputs=inputs.shared)
        return site / (self._output.name if self._output == self._page else ""), built

    def build_to_serve(
        self, variant: Variant, server: AppServer, tell: Callable[[str], None]
    ) -> tuple[AppServer, Built, str]:
        """The server in a built copy, what is known of that, and a name for its content. Blocks.

        The copy lasts until `close`. It is never cached, since it has the `.env` files and its server may write there.
        """
        if variant not in self._served:
            inputs = self._inputs_of(variant, tell)
            tell(f"{'Building' if self._command else 'Installing'}{_title_of(variant)}")
            with cache.writing():
                place = self._copies.enter_context(BuildFolder.open(self._stopping))
                build = Build(self._recipe, variant, inputs.files, inputs.git, place)
                result = build.run()
                (log := place.folder / stored.LOG).write_text(place.log.text(), encoding="utf-8")
            content = fingerprint([inputs.key, result.began]) if self._reason_to_build_again(result) else inputs.key
            built = result.built.replace(log_path=str(log), inputs=inputs.shared)
            self._served[variant] = build.server_in_the_copy(server), built, content
        return self._served[variant]

    def close(self) -> None:
        self._served.clear()
        self._copies.close()

    def _inputs_of(self, variant: Variant, tell: Callable[[str], None]) -> _Inputs:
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
        return _Inputs(files, git, inputs, fingerprint([inputs, git, variant.package, variant.label, tarball]))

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

    def _build(self, variant: Variant, inputs: _Inputs) -> StoredBuild:
        with cache.writing(), BuildFolder.open(self._stopping) as place:
            build = Build(self._recipe, variant, inputs.files, inputs.git, place)
            result = build.run()
        if isinstance(build.error, NoOutputError) and not self._has_built:
            raise InputError(f"{build.error} Name the folder that it writes.")
        stored.keep(inputs.key, result, place.log.text())
        return result

    @cached_property
    def _recipe(self) -> Recipe:
        repository, folder = Repository.around(self.here), self._page.parent if self._page else self.here
        sources = Sources(self.root, None if self.here.is_relative_to(folder) else folder, repository, self._inputs)
        runs_scripts = self._building.install_scripts
        return Recipe(self.here, self.root, self._page, self._command, runs_scripts, sources, repository)

    @cached_property
    def _conditions(self) -> list[object]:
        """All that decides a build, apart from the files, git and the variant. It holds secrets."""
        tools = ["node", managers.manager_of(self.root).name] if (self.root / MANIFEST).is_file() else ["node"]
        versions = [installing.version_of(program, self.root) for program in filter(None, map(shutil.which, tools))]
        places = [each.relative_to(self._recipe.sources.top).as_posix() for each in (self.here, self._page) if each]
        machine = environment.state(self._command, self.root)
        return [version("ortmem"), places, self._command, self._building.install_scripts, versions, machine]

    @cached_property
    def _links(self) -> list[str]:
        return sorted(str(link) for link in manifests.linked_packages(self.root))


def _output_of(folder: str, here: Path, root: Path) -> Path:
    output = Path(os.path.normpath(here / folder))
    if "://" in folder:
        raise InputError('With --build, a URL needs the command that serves it. Add one, such as --serve "npm start".')
    if Path(folder).is_absolute() or not output.is_relative_to(root):
        raise InputError(
            f'With --build, name the folder that the build makes, relative to the project. "{folder}" is not one.'
        )
    return output


def _title_of(variant: Variant) -> str:
    """The variant's title with a leading space, or nothing for the unchanged project."""
    title = Built(label=variant.label, package=variant.package, is_a_commit=bool(variant.commit)).title
    return title and f" {title}"


def _named(paths: Sequence[Path], here: Path) -> str:
    more = f" and {len(paths) - _MAX_NAMED} more" if len(paths) > _MAX_NAMED else ""
    return ", ".join(os.path.relpath(each, here) for each in paths[:_MAX_NAMED]) + more
