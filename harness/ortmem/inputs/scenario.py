"""Scenarios: built in, a TOML file, or a bare workload."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from ortmem.inputs import workload
from ortmem.inputs.models.feeds import names_a_file
from ortmem.inputs.models.load import is_path
from ortmem.inputs.settings import Checked, Settings, one_of
from ortmem.schema.meters import leak_meters
from ortmem.schema.refs import Workload
from ortmem.schema.trial import Bundle, Provider, Verdict
from ortmem.util.errors import InputError, choose
from ortmem.util.files import read_toml, shipped, user_path

DEFAULT_MODEL = "generated:matmul"
ABOUT_THE_MODEL = {"dims", "shapes", "inputs", "feedback"}

_LeakMeter = Annotated[str, BeforeValidator(lambda name: choose("leak meter", str(name), leak_meters()))]


class _Expect(Checked):
    verdict: Annotated[Verdict, one_of("verdict", Verdict)] = "clean"
    leaks: list[_LeakMeter] = []
    step_fails: bool = False


class AllocationRemedy(Settings):
    """Options and parameters that may spare allocations. It is a `Settings` only for their validation."""

    @model_validator(mode="after")
    def _only_options_and_params(self) -> Self:
        if others := self.model_fields_set - {"options", "params"}:
            raise ValueError(f"A remedy has only options and params, not {', '.join(sorted(others))}")
        return self


class FurtherModel(Settings):
    """A model that a workload finds in `ctx.models`, with its own inputs.

    It subclasses `Settings` only for validation.
    """

    model: str

    @model_validator(mode="after")
    def _only_its_inputs(self) -> Self:
        if others := self.model_fields_set - {"model", *ABOUT_THE_MODEL}:
            raise ValueError(f"A model has only dims, shapes, inputs and feedback, not {', '.join(sorted(others))}")
        return self


class ScenarioFile(Settings):
    """The keys of a scenario's TOML. docs/reference/scenarios.md describes each."""

    description: str = ""
    a_step: str = ""
    """What a step does, worded to follow "A step". It is shown only for a built-in scenario."""
    workload: str | None = None
    files: list[str] = []
    model: str | None = None
    models: dict[str, FurtherModel] = {}
    provider: Annotated[Provider, one_of("provider", Provider)] = "wasm"
    bundle: Annotated[Bundle, one_of("bundle", Bundle)] | None = None
    meters: list[_LeakMeter] = []
    expect: _Expect = _Expect()
    remedies: dict[str, AllocationRemedy] = {}


@dataclass(frozen=True)
class Scenario:
    name: str
    file: ScenarioFile
    workload: Workload
    is_built_in: bool = False


def built_in() -> list[str]:
    return sorted(path.stem for path in shipped("scenarios").glob("*.toml"))


def load(reference: str | Path) -> Scenario:
    path = user_path(reference)
    ending = path.suffix.lower()
    if ending in workload.SCRIPT_ENDINGS:
        return Scenario(path.stem, ScenarioFile(), workload.collect(path))
    if ending == ".toml":
        return _from_toml(path)
    if ending or len(path.parts) > 1:
        raise InputError(f"The scenario {reference} must be a .toml file, an .mjs workload or a built-in name.")
    name = choose("scenario", str(reference).replace("_", "-"), built_in())
    return replace(_from_toml(shipped("scenarios") / f"{name}.toml"), is_built_in=True)


def paths_beside(folder: Path, model: str | None, inputs: Mapping[str, Any]) -> dict[str, Any]:
    """A settings file's `model` and `inputs`, with their paths read from that file's folder."""

    def beside(name: str) -> str:
        return str(user_path(name, folder))

    return {
        "model": beside(model) if model and is_path(model) else model,
        "inputs": {name: beside(value) if names_a_file(value) else value for name, value in inputs.items()},
    }


def _from_toml(path: Path) -> Scenario:
    file = ScenarioFile.parse(read_toml(path), f"{path}: ")
    folder = path.parent
    resolved = paths_beside(folder, file.model, file.inputs)
    resolved["models"] = {
        name: each.model_copy(update=paths_beside(folder, each.model, each.inputs))
        for name, each in file.models.items()
    }
    try:
        files = workload.collect(_entry(path, file.workload), _listed(folder, file.files))
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    return Scenario(path.stem, file.model_copy(update=resolved), files)


def _entry(path: Path, named: str | None) -> Path:
    if named is None:
        if not path.with_suffix(".mjs").is_file():
            raise InputError(f'The key "workload" is missing, and there is no {path.stem}.mjs beside the file.')
        return path.with_suffix(".mjs")
    if Path(named).suffix:
        return user_path(named, path.parent)
    names = [file.stem for file in sorted(shipped("scenarios").glob("*.mjs"))]
    return shipped("scenarios") / f"{choose('built-in workload', named, names)}.mjs"


def _listed(folder: Path, patterns: list[str]) -> list[Path]:
    files = []
    for pattern in patterns:
        try:
            matches = [path for path in folder.glob(pattern) if path.is_file()]
        except (ValueError, NotImplementedError):
            matches = []
        if not matches:
            raise InputError(f'files: "{pattern}" matches no file. It is relative to the scenario.')
        files += matches
    return files
