"""What `ortmem serve` offers, and the trial that an address chooses from it. An address can name no file."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, get_args

from ortmem.inputs import scenario as scenarios
from ortmem.inputs.builds import versions
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.models.feeds import names_a_file
from ortmem.inputs.plan import Plan
from ortmem.inputs.scenario import ABOUT_THE_MODEL
from ortmem.inputs.settings import Settings, merged
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.refs import BuildRef
from ortmem.schema.trial import Bundle, WebProvider
from ortmem.util import cache
from ortmem.util.errors import InputError, UnavailableError, choose, suggest
from ortmem.util.text import shape_of, typed

Menus = dict[str, tuple[str, dict[str, str]]]
"""By key of the address: a title, and the text of each value."""

_KEYS = ("scenario", "ort", "provider", "bundle", "threads", "proxy", "model", "steps")
_TABLES: dict[str, tuple[str, Any]] = {
    "shape": ("shapes", shape_of),
    "input": ("inputs", str),
    "param": ("params", typed),
}


class Offer:
    """The built-in scenarios and published builds, with those that the command line gave first."""

    def __init__(
        self,
        model: str | None,
        references: Sequence[str],
        given: Sequence[ModelTrial],
        settings: Settings,
        catalog: Catalog,
    ) -> None:
        """`given` are the trials that the command line names; the first is what an address with no choices gets."""
        self._model, self._settings, self._catalog = model, settings, catalog
        self._references: dict[str, str] = {}
        self.descriptions: dict[str, str] = {}
        for reference in (*references, *scenarios.built_in()):
            scenario = scenarios.load(reference)
            self._references.setdefault(scenario.name, reference)
            self.descriptions.setdefault(scenario.name, scenario.file.description)
        self._given = {trial.scenario for trial in given}
        self._builds = {trial.build.label: trial.build for trial in given}
        self.defaults = {"scenario": given[0].scenario, "ort": given[0].build.label}
        self.uploads: dict[str, Path] = {}
        """The models that were picked in a page, by their name in an address."""
        self.warning: str | None = None
        try:
            self._published = catalog.index().ordered(dev=False)
        except UnavailableError as error:
            self.warning = f"{error} Only the versions at hand are listed."
            self._published = versions.Index(cache.names("builds")).ordered(dev=True)

    def menus(self, chosen: Mapping[str, str]) -> Menus:

        def named(*values: str | None) -> dict[str, str]:
            return {value: value for value in values if value}

        auto = {"": "as it comes"}
        return {
            "scenario": ("Scenario", named(*self._references)),
            "ort": ("ort-web", named(*self._builds, chosen.get("ort"), *reversed(self._published))),
            "provider": ("Provider", auto | named(*get_args(WebProvider))),
            "bundle": ("Bundle", auto | named(*get_args(Bundle))),
            "threads": ("Threads", auto | named("1", "2", "4", "8", chosen.get("threads"))),
            "proxy": ("Proxy worker", auto | {"true": "yes", "false": "no"}),
        }

    def choose(self, query: Mapping[str, str]) -> tuple[ModelTrial, dict[str, str]]:
        chosen = self.defaults | {key: value for key, value in query.items() if value}
        chosen["scenario"] = choose("scenario", chosen["scenario"], self._references)
        model = self._model
        if "model" in chosen:
            if chosen["model"] not in self.uploads:
                raise InputError("This address names a model that was picked for another server. Pick it again.")
            model = str(self.uploads[chosen["model"]])
        listed = [[chosen[key]] if key in chosen else [] for key in ("provider", "bundle")]
        plan = Plan(model, [self._references[chosen["scenario"]]], listed[0], listed[1], self._settings_of(chosen))
        return plan.trials([self._build(chosen["ort"])])[0], chosen

    def fitting(self, query: Mapping[str, str], earlier_scenario: str) -> dict[str, str]:
        """Some choices, less those for inputs that the model of another scenario does not have. Blocks."""
        if query.get("scenario", earlier_scenario) == earlier_scenario:
            return dict(query)
        general = {key: value for key, value in query.items() if not key.startswith(("shape.", "input."))}
        inputs = {feed.name for feed in self.choose(general)[0].model.feeds}
        return {key: value for key, value in query.items() if key in general or key.partition(".")[2] in inputs}

    def _build(self, spec: str) -> BuildRef:
        if spec in self._builds:
            return self._builds[spec]
        version = versions.normalise(spec)
        try:
            versions.check(version)
        except InputError as error:
            raise InputError(f'"{spec}" is not a version of ort-web. Give a local build to `serve --ort`.') from error
        if versions.is_range(version):
            raise InputError(f'A page shows one version, and "{spec}" is a range. Choose one.')
        return self._catalog.resolve(version)[0]

    def _settings_of(self, chosen: Mapping[str, str]) -> Settings:
        # What the command line said of its own scenarios and models does not hold for others.
        other_scenario = chosen["scenario"] not in self._given
        other_model = "model" in chosen or (other_scenario and not self._model)
        dropped = {*(["params"] if other_scenario else []), *(ABOUT_THE_MODEL if other_model else [])}
        fields: dict[str, Any] = {key: chosen[key] for key in ("threads", "proxy") if key in chosen}
        for key, text in chosen.items():
            kind, dot, name = key.partition(".")
            if dot and kind in _TABLES:
                if kind == "input" and names_a_file(text):
                    raise InputError("An address cannot name a .npy file. Give it to `ortmem serve --input`.")
                table, convert = _TABLES[kind]
                fields.setdefault(table, {})[name] = convert(text)
            elif key not in _KEYS:
                raise InputError(f'The address has the unknown key "{key}". {suggest(key, _KEYS)}')
        return Settings.parse(merged(self._settings.model_dump(exclude=dropped, exclude_none=True), fields))
