"""A `[[check]]` of `ortmem.toml` or of the nightly job: a model or an application, and how to judge it."""

import re
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from ortmem.inputs import scenario
from ortmem.inputs.application import app_trial, in_engine
from ortmem.inputs.options import Actions, Building, ModelSettings
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Checked, Settings, Whole, allowances, one_of
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.refs import BuildRef
from ortmem.schema.trial import EngineName
from ortmem.util import urls
from ortmem.util.errors import InputError, suggest
from ortmem.util.files import read_toml, read_typed_text, user_path

PROJECT_FILE = "ortmem.toml"
Several = Annotated[list[str], BeforeValidator(lambda given: [given] if isinstance(given, str) else given)]

_OF_A_MODEL = {"scenario", "model", "provider", "bundle", "ort", *(each.name for each in fields(ModelSettings))} - {
    "idle"
}
_OF_AN_APPLICATION = {"meter", *(each.name for group in (Actions, Building) for each in fields(group))}


class Check(Settings):
    name: str | None = None
    engine: Annotated[EngineName, one_of("engine", EngineName)] | None = None
    accept: Several = []
    allow: dict[str, int | str] = {}
    explain: bool = True

    scenario: str = "cycle"
    model: str | None = None
    provider: str | None = None
    bundle: str | None = None
    ort: str | None = None

    app: str | None = None
    build: str | None = None
    package: Several = []
    install_scripts: bool = False
    build_input: Several = []
    rebuild: bool = False
    serve: str | None = None
    meter: Several = []
    click: Several = []
    fill: dict[str, str] = {}
    upload: dict[str, str] = {}
    do: list[dict[str, str]] = []
    wait_for: str | None = None
    action: str | None = None
    duration: float | None = None
    dialog: str | None = None
    ignore_error: Several = []
    page: str | None = None
    base: str | None = None
    isolate: bool = False
    microphone: str | None = None
    camera: bool | str = False
    storage_state: str | None = None
    browser_arg: Several = []
    attach: str | None = None

    @property
    def building(self) -> Building:
        return Building(self.build, self.package, self.install_scripts, self.build_input, self.rebuild, self.serve)

    def trial(self, folder: Path) -> ModelTrial | AppTrial:
        """Make the check's trial, with paths relative to `folder`.

        A model's trial has no ort-web build yet, and an application with `build` has no files yet.
        """
        if foreign := sorted(self.model_fields_set & (_OF_A_MODEL if self.app else _OF_AN_APPLICATION)):
            raise InputError(f'"{foreign[0]}" is for a check {"without" if self.app else "with"} app = "FOLDER".')
        trial = self._of_an_application(folder) if self.app else self._of_a_model(folder)
        if self.allow or self.accept or self.app:
            trial = trial.excusing(allowances(self.allow), self.accept, explains=self.explain)
        return (
            in_engine(trial, self.engine or "chromium")
            if isinstance(trial, AppTrial)
            else trial.replace(engine=self.engine or trial.engine)
        )

    def actions(self, folder: Path) -> Actions:
        return Actions(**{each.name: getattr(self, each.name) for each in fields(Actions)}).with_paths_from(folder)

    def _of_an_application(self, folder: Path) -> AppTrial:
        address, is_built = str(self.app), self.build is not None
        place = address if is_built or urls.is_url(address) else str(user_path(address, folder))
        trial = app_trial(place, self._settings({}), self.actions(folder), self.meter, self.building, folder)
        trial = trial.replace(scenario=self.name or trial.scenario)
        return trial if urls.is_url(address) else trial.replace(app=trial.app.replace(address=address))

    def _of_a_model(self, folder: Path) -> ModelTrial:
        paths = scenario.paths_beside(folder, self.model, self.inputs)
        reference = user_path(self.scenario, folder) if Path(self.scenario).suffix else self.scenario
        providers, bundles = ([name] if name else [] for name in (self.provider, self.bundle))
        (trial,) = Plan(paths["model"], [reference], providers, bundles, self._settings(paths)).trials(
            [BuildRef.none()]
        )
        return trial

    def _settings(self, changed: dict[str, Any]) -> Settings:
        given = self.model_fields_set & Settings.model_fields.keys()
        return Settings.model_construct(**{name: changed.get(name, getattr(self, name)) for name in given})


class CheckFile(Checked):
    """The keys other than `check` are for the nightly job. `ort` is also the default version for a model's check."""

    ort: str | None = None
    last: Annotated[Whole, Field(ge=2)] | None = None
    dev: bool = False
    history: str = "history"
    check: Annotated[list[Check], Field(min_length=1, max_length=200)]


def read_checks(path: Path) -> CheckFile:
    document = read_toml(path)
    if isinstance(document.get("check"), dict):
        raise InputError(f"{path}: write [[check]], with two brackets, above each check.")
    try:
        return CheckFile.parse(document)
    except InputError as error:
        raise InputError(f"{path}{_line_of(str(error), read_typed_text(path).splitlines())}: {error}") from error


def find_project_file(start: Path) -> Path:
    """Find the project's file in a folder or above it, up to the top of its repository."""
    for folder in (start.absolute(), *start.absolute().parents):
        if (folder / PROJECT_FILE).is_file():
            return folder / PROJECT_FILE
        if (folder / ".git").exists():
            break
    raise InputError(f'There is no {PROJECT_FILE} here or above. Write one: ortmem init --click "#go"')


def named_checks(file: CheckFile, names: Sequence[str], path: Path) -> list[Check]:
    """The checks with these names, or all checks if no name is given."""
    known = [check.name for check in file.check if check.name]
    if twice := next((name for name in known if known.count(name) > 1), None):
        raise InputError(f'{path}: two checks are called "{twice}". Give each a name of its own.')
    if unknown := next((name for name in names if name not in known), None):
        raise InputError(
            f'{path} has no check "{unknown}". {suggest(unknown, known) if known else "Give each a name."}'
        )
    return [check for check in file.check if not names or check.name in names]


def _line_of(problem: str, lines: Sequence[str]) -> str:
    """The line number, as `:12`, of the key that an error message begins with. Empty if it is not found."""
    about = re.match(r'(?:check (\d+)[,:] )?(?:Unknown key "([^"]+)"|([\w-]+))', problem)
    if not about:
        return ""
    heads = [index for index, line in enumerate(lines) if re.match(r"\s*\[\[\s*check\s*\]\]", line, re.IGNORECASE)]
    start = heads[int(about[1]) - 1] if about[1] and int(about[1]) <= len(heads) else 0
    key = re.escape(about[2] or about[3]).replace("_", "[_-]")
    is_it = re.compile(rf"""(^|[\s.\[{{,"']){key}["']?\s*[=.\]]""", re.IGNORECASE).search
    return next((f":{index + 1}" for index in range(start, len(lines)) if is_it(lines[index].partition("#")[0])), "")
