"""What the nightly job watches: for each check, a row of versions and the trial of each."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.builds import versions
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.versions import Index
from ortmem.inputs.checks import Check, read_checks
from ortmem.jobs.batch import TrialOf, on_versions
from ortmem.jobs.building import BuiltApplication, check_building
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.refs import ORT_WEB
from ortmem.schema.titles import series_title
from ortmem.schema.trial import EngineName, Trial
from ortmem.util.errors import InputError
from ortmem.util.files import user_path


@dataclass(frozen=True)
class Watched:
    trial: Trial
    """The trial to measure, before a build has been chosen for it."""
    spec: str
    index: Callable[[], Index]
    trial_of: TrialOf
    package: str = ORT_WEB


@dataclass(frozen=True)
class Config:
    last: int | None
    dev: bool
    history: Path
    checks: dict[str, Watched]
    """By the name that the history knows each under."""


def load(path: Path, catalog: Catalog, engines: Sequence[EngineName] = (), *, rebuild: bool = False) -> Config:
    """Read and check the file. Paths in it are relative to it. `engines` are for the checks that name none."""
    path = user_path(path)
    if not path.is_file():
        raise InputError(f'There is no {path}. Write one; the least is two lines: [[check]] and scenario = "cycle".')
    file = read_checks(path)
    checks: dict[str, Watched] = {}
    try:
        for check in (each for each in file.check if each.package or not each.app):
            for engine in [check.engine] if check.engine else engines or ["chromium"]:
                asked = {"engine": engine} | ({"rebuild": True} if rebuild and check.app else {})
                watched = _watched(check.model_copy(update=asked), path.parent, file.ort, catalog)
                name = check.name or (
                    f"{check.app} with {watched.package}" if check.app else series_title(watched.trial)
                )
                name += (
                    f" ({engine})" if (check.name or check.app) and not check.engine and engine != "chromium" else ""
                )
                if checks.setdefault(name, watched) is not watched:
                    raise InputError(f'Two checks are called "{name}". Give one a name of its own.')
        if not checks:
            raise InputError('No check has versions to follow. Give an application package = "NAME" and build.')
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return Config(file.last, file.dev, user_path(file.history, path.parent), checks)


def _watched(check: Check, folder: Path, ort: str | None, catalog: Catalog) -> Watched:
    trial = check.trial(folder)
    if not isinstance(trial, AppTrial):
        if trial.host != "browser":
            raise InputError(
                "The nightly job follows ort-web. For native versions: ortmem run --provider native --ort all"
            )
        return Watched(trial, _range(check.ort or ort or "all", ORT_WEB), catalog.index, on_versions(trial, catalog))
    check_building(check.building)
    application = BuiltApplication(trial, check.building, folder, is_nightly=True)
    package = str(application.package)
    locked = application.project.locked_versions.get(package, "").partition(",")[0]
    spec = application.specs[0] if application.specs else f"{locked}..latest" if locked else None
    if not spec:
        raise InputError(f'No lock file says which {package} to begin with. Write package = "{package}@1.0.0..latest".')
    return Watched(trial, _range(spec, package), lambda: application.index, application.built, package)


def _range(given: str, package: str) -> str:
    versions.check(spec := versions.normalise(given), package)
    if not versions.is_range(spec):
        key = "ort" if package == ORT_WEB else "package"
        raise InputError(f'{key}: "{given}" is one version, with none to compare. Write "{given}..latest".')
    return spec
