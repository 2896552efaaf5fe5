"""An application that ortmem builds: unchanged, with each version of a package, or at each commit."""

import asyncio
import re
import shutil
from collections.abc import Callable, Sequence
from dataclasses import fields
from functools import cached_property
from pathlib import Path
from typing import TypeVar, TypeVarTuple

from semver import Version

from ortmem.inputs.application import on_build
from ortmem.inputs.builds import tarball, versions
from ortmem.inputs.builds.npm import Npm
from ortmem.inputs.builds.versions import Index
from ortmem.inputs.options import Building
from ortmem.inputs.projects.build import Variant
from ortmem.inputs.projects.project import Project
from ortmem.inputs.projects.server import refuse_a_stranger
from ortmem.inputs.projects.stored import LOG
from ortmem.jobs.batch import Batch
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.data import short_hash
from ortmem.util.background import in_thread, start_task
from ortmem.util.errors import InputError, UnavailableError, suggest
from ortmem.util.files import user_path
from ortmem.util.flags import listed

T = TypeVar("T")
Arguments = TypeVarTuple("Arguments")
_CLEAN_UP_S = 10
"""How long to wait for a cancelled build. The reaper removes whatever is left after that."""
_PACKAGE = re.compile(r"((?:@[\w.~-]+/)?\w[\w.~-]*)(?:@(.+))?")


class BuiltApplication:
    def __init__(
        self, trial: AppTrial, building: Building, here: Path, *, resumes: bool = False, is_nightly: bool = False
    ) -> None:
        """`trial` has no files yet, and its address is a server's URL or the folder that is built in `here`."""
        self.trial = trial
        self.project = Project(here, trial.app.address, building, resumes=resumes, is_nightly=is_nightly)
        self.package, self.specs = _parsed(listed(building.package))
        self._tarballs: dict[str, Path] = {}
        locked = self.project.locked_versions
        if self.package and not (self.project.root / "package.json").is_file():
            raise InputError(
                f"--package needs a package.json, and {self.project.root} has none. Run ortmem in the project."
            )
        if self.package and locked and self.package not in locked:
            raise InputError(f"The project's lock file has no {self.package}. {suggest(self.package, locked)}")

    @cached_property
    def index(self) -> Index:
        if not (program := shutil.which("npm")):
            raise UnavailableError("Listing a package's versions needs npm, which is not on the PATH. Install Node.js.")
        return Npm(program, self.project.root).index(str(self.package))

    def labels(self, *, dev: bool) -> list[str]:
        """The versions that were asked for, or a single empty label for the unchanged project."""
        if self.package and not self.specs:
            raise InputError(
                f"Name the versions too, as in --package {self.package}@latest or {self.package}@1.0.0..2.0.0."
            )
        return list(dict.fromkeys(label for spec in self.specs for label in self._resolved(spec, dev=dev))) or [""]

    def line(self, first: str, last: str, *, dev: bool) -> list[str]:
        """The versions or commits from one to another, both included, the oldest first."""
        if not self.package:
            repository = self.project.repository
            return repository.between(repository.commit(first), repository.commit(last))
        ends = [self._resolved(each, dev=dev) for each in (first, last)]
        if any(versions.is_range(each) for each in (first, last)) or self._tarballs or ends[0] == ends[1]:
            raise InputError(f'The ends must be two published versions, and "{first}" and "{last}" are not.')
        return sorted(versions.resolve(f"{ends[0][0]}..{ends[1][0]}", self.index, dev=dev), key=Version.parse)

    def label_of(self, end: str) -> str:
        return self._resolved(end, dev=True)[0] if self.package else self.project.repository.commit(end)

    async def built(self, batch: Batch, label: str, repeat: int = 0) -> AppTrial:
        """The trial of one build, whose log goes beside its results if it failed."""
        variant = Variant(label, commit=label or None)
        if self.package:
            wanted = f"file:{self._tarballs[label]}" if label in self._tarballs else label
            variant = Variant(label, package=self.package, wanted=wanted)
        app, tell = self.trial.app, batch.progress.tell
        if app.server and app.url:
            await refuse_a_stranger(app.url)
            batch.resources.callback(self.project.close)
            server, built, content = await self._in_thread(self.project.build_to_serve, variant, app.server, tell)
            app = app.replace(server=server, built=built, content=short_hash([content, app.address]))
            trial = self.trial.replace(app=app, repeat=repeat)
        else:
            folder, built = await self._in_thread(self.project.build, variant, tell)
            trial = on_build(self.trial, folder, built, repeat)
        batch.store.supersede_by([trial])
        if built.failure and built.log_path:
            batch.store.attach(f"trials/{trial.id}/{LOG}", Path(built.log_path).read_text("utf-8", "replace"))
        return trial

    async def _in_thread(self, build: Callable[[*Arguments], T], *arguments: *Arguments) -> T:
        """A build that is cancelled gets time to clean up."""
        building = start_task(in_thread(build, *arguments))
        try:
            return await asyncio.shield(building)
        except asyncio.CancelledError:
            self.project.stop()
            await asyncio.wait([building], timeout=_CLEAN_UP_S)
            raise

    def _resolved(self, spec: str, *, dev: bool) -> list[str]:
        if spec.endswith((".tgz", ".tar.gz")):
            path = user_path(spec, self.project.here).absolute()
            self._tarballs[version := tarball.version_of(path, str(self.package))] = path
            return [version]
        if "/" in spec:
            raise InputError(f'"{spec}" is no version and no tarball. For a folder, make one with `npm pack`.')
        return versions.resolve(versions.normalise(spec), self.index, dev=dev)


def check_building(building: Building) -> None:
    given = [each.metadata["flag"].name for each in fields(building) if getattr(building, each.name)]
    if not building.needs_a_copy and (given := [name for name in given if name != "--serve"]):
        raise InputError(f'{given[0]} is for an application that ortmem builds. Add --build "npm run build".')


def _parsed(given: Sequence[str]) -> tuple[str | None, list[str]]:
    found = [_PACKAGE.fullmatch(each.strip()) for each in given]
    if not all(found) or len({each[1] for each in found if each}) > 1:
        raise InputError(f"--package takes NAME@SPEC, and one package at a time, not {' and '.join(given)}.")
    return next((each[1] for each in found if each), None), [each[2] for each in found if each and each[2]]
