"""`nightly.toml`."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field

from ortmem.inputs import scenario
from ortmem.inputs.builds import versions
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Checked, Settings, Whole, one_of
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.refs import BuildRef
from ortmem.schema.titles import series_title
from ortmem.schema.trial import EngineName
from ortmem.util.errors import InputError
from ortmem.util.files import read_toml, user_path


class _Check(Settings):
    name: str | None = None
    scenario: str = "cycle"
    model: str | None = None
    provider: str | None = None
    bundle: str | None = None
    engine: Annotated[EngineName, one_of("engine", EngineName)] | None = None


class _File(Checked):
    ort: str = "all"
    last: Annotated[Whole, Field(ge=2)] | None = None
    dev: bool = False
    history: str = "history"
    check: Annotated[list[_Check], Field(min_length=1, max_length=200)]


@dataclass(frozen=True)
class Config:
    spec: str
    last: int | None
    dev: bool
    history: Path
    checks: dict[str, ModelTrial]
    """By the name that the history knows each under, on no build yet."""


def load(path: Path, engines: Sequence[EngineName] = ()) -> Config:
    """Read and check the file. Paths in it are relative to it. `engines` are for the checks that name none."""
    path = user_path(path)
    if not path.is_file():
        raise InputError(f'There is no {path}. Write one; the least is two lines: [[check]] and scenario = "cycle".')
    file = _File.parse(read_toml(path), f"{path}: ")
    spec = versions.normalise(file.ort)
    checks: dict[str, ModelTrial] = {}
    try:
        versions.check(spec)
        if not versions.is_range(spec):
            raise InputError(f'ort: "{file.ort}" is one version, with none to compare. Write "{file.ort}..latest".')
        for check in file.check:
            for engine in [check.engine] if check.engine else engines or ["chromium"]:
                trial = _trial(check, path.parent).replace(engine=engine)
                name = check.name or series_title(trial)
                name += f" ({engine})" if check.name and not check.engine and engine != "chromium" else ""
                if checks.setdefault(name, trial) is not trial:
                    raise InputError(f'Two checks are called "{name}". Give one a name of its own.')
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return Config(spec, file.last, file.dev, user_path(file.history, path.parent), checks)


def _trial(check: _Check, folder: Path) -> ModelTrial:
    check = check.model_copy(update=scenario.paths_beside(folder, check.model, check.inputs))
    settings = Settings.model_construct(**{name: getattr(check, name) for name in Settings.model_fields})
    reference = user_path(check.scenario, folder) if Path(check.scenario).suffix else check.scenario
    providers, bundles = ([name] if name else [] for name in (check.provider, check.bundle))
    (trial,) = Plan(check.model, [reference], providers, bundles, settings).trials([BuildRef.none()])
    if trial.host != "browser":
        raise InputError("The nightly job follows ort-web. For native versions: ortmem run --provider native --ort all")
    return trial
