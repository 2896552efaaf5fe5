"""From what was asked for to trials. Bad input is refused here, before a browser starts."""

from collections.abc import Mapping, Sequence
from functools import cache
from itertools import zip_longest
from pathlib import Path
from typing import Any, get_args

from ortmem.inputs import scenario as scenarios
from ortmem.inputs.builds import quirks
from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.wheels import WheelCatalog
from ortmem.inputs.models import feeds
from ortmem.inputs.models.load import load as load_model
from ortmem.inputs.scenario import ABOUT_THE_MODEL
from ortmem.inputs.settings import Settings, merged
from ortmem.schema.meter import IDLE_CPU
from ortmem.schema.meters import COUNTED_METERS, METERS
from ortmem.schema.model_trials import ModelTrial, NativeTrial, WorkloadTrial
from ortmem.schema.refs import BuildRef, ModelRef
from ortmem.schema.trial import DEFAULT_IDLE_S, Bundle, EngineName, Provider
from ortmem.util.errors import InputError, choose, suggest

_USE_FURTHER_MODELS = ("generate", "pipeline")


class Plan:
    def __init__(
        self,
        model: str | Path | None,
        references: Sequence[str | Path],
        providers: Sequence[str],
        bundles: Sequence[str],
        settings: Settings,
        *,
        counted: bool = False,
        models: Mapping[str, str | Path] | None = None,
        engines: Sequence[EngineName] = (),
    ) -> None:
        """With `counted`, allocations are counted, as they are with a budget on them.

        `models` are further models, by name.
        """
        self._counted, self._models = counted, models or {}
        self._remedies: dict[str, dict[str, scenarios.AllocationRemedy]] = {}
        chosen_providers = [choose("provider", name, get_args(Provider)) for name in providers]
        chosen_bundles = [choose("bundle", name, get_args(Bundle)) for name in bundles]
        loaded = [scenarios.load(reference) for reference in references or ["cycle"]]
        _check_params(settings, loaded)
        self._load_model = cache(load_model)
        self._variants: list[list[ModelTrial]] = []
        for scenario in loaded:
            fields = self._fields(scenario, model, settings)
            self._remedies[scenario.name] = scenario.file.remedies
            self._variants.append(
                [
                    (NativeTrial if provider == "native" else WorkloadTrial)(
                        **fields, provider=provider, bundle=bundle, engine=engine, meters=_meters(scenario, provider)
                    )
                    for provider in chosen_providers or [scenario.file.provider]
                    for bundle in _bundles(scenario, provider, chosen_bundles)
                    for engine in (engines if engines and provider != "native" else ("chromium",))
                ]
            )

    def resolved(self, catalog: Catalog, specs: Sequence[str | Path], *, dev: bool = False) -> list[ModelTrial]:
        """By scenario, then build, provider, bundle and engine, each in the order given. None comes twice.

        With no specs, the build is the latest. For `native`, a spec names versions of another package.
        """
        providers = {variant.package: variant.provider for variants in self._variants for variant in variants}
        catalogs = {package: catalog_for(provider, catalog) for package, provider in providers.items()}
        rows = [
            dict(zip(catalogs, builds, strict=True))
            for spec in specs or ["latest"]
            for builds in zip_longest(*(each.resolve(spec, dev=dev) for each in catalogs.values()))
        ]
        return self._on(rows)

    def trials(self, builds: Sequence[BuildRef]) -> list[ModelTrial]:
        return self._on([{variant.package: build for row in self._variants for variant in row} for build in builds])

    def _on(self, rows: Sequence[Mapping[str, BuildRef | None]]) -> list[ModelTrial]:
        """Each row has a build for each package."""
        trials = [
            variant.on_build(build)
            for variants in self._variants
            for row in rows
            for variant in variants
            if (build := row[variant.package])
        ]
        for trial in trials:
            check_countable(trial)
        return list({trial.id: trial for trial in trials}.values())

    def remedies(self, trial: ModelTrial) -> dict[str, ModelTrial]:
        return {
            name: trial.replace(options=merged(trial.options, remedy.options), params=trial.params | remedy.params)
            for name, remedy in self._remedies[trial.scenario].items()
        }

    def _fields(self, scenario: scenarios.Scenario, model: str | Path | None, settings: Settings) -> dict[str, Any]:
        file = scenario.file
        # What a scenario says about its own model's inputs does not hold for another model.
        dropped = ABOUT_THE_MODEL if model is not None and file.model else set()
        own = {name: getattr(file, name) for name in Settings.model_fields.keys() - dropped}
        given = {name: value for name, value in settings if value is not None}
        fields: dict[str, Any] = {name: value for name, value in merged(own, given).items() if value is not None}
        inputs = feeds.Given(**{name: fields.pop(name) for name in ABOUT_THE_MODEL})
        if IDLE_CPU in fields["budgets"]:
            fields.setdefault("idle", DEFAULT_IDLE_S)
        reference = str(model) if model is not None else file.model or scenarios.DEFAULT_MODEL
        return dict(
            scenario=scenario.name,
            workload=scenario.workload,
            model=feeds.bind(self._load_model(reference), inputs),
            build=BuildRef.none(),
            models=self._further_models(scenario),
            expect=file.expect.model_dump(),
            instrument="count" if self._counted or fields["budgets"].keys() & COUNTED_METERS else None,
            **fields,
        )

    def _further_models(self, scenario: scenarios.Scenario) -> dict[str, ModelRef]:
        if self._models and scenario.is_built_in and scenario.name not in _USE_FURTHER_MODELS:
            raise InputError(f"`{scenario.name}` runs one model. For several, use --scenario pipeline or generate.")
        named = scenario.file.models | {
            name: scenarios.FurtherModel(model=str(each)) for name, each in self._models.items()
        }
        return {
            name: feeds.bind(
                self._load_model(each.model), feeds.Given(**{key: getattr(each, key) for key in ABOUT_THE_MODEL})
            )
            for name, each in named.items()
        }


def _meters(scenario: scenarios.Scenario, provider: str) -> list[str]:
    """The meters to judge.

    A scenario that judges only the GPU would judge nothing on wasm, so there all meters count.
    """
    is_for_the_gpu = all("gpu" in METERS[meter].lies_in for meter in scenario.file.meters)
    return [] if is_for_the_gpu and scenario.file.provider == "webgpu" and provider == "wasm" else scenario.file.meters


def catalog_for(provider: Provider, catalog: Catalog) -> Catalog:
    if provider != "native":
        return catalog
    if catalog.is_direct:
        raise InputError("--cdn is for a page, and the native provider has none. Drop one of them.")
    return WheelCatalog(catalog.warn)


def _bundles(scenario: scenarios.Scenario, provider: Any, chosen: Sequence[str]) -> Sequence[str]:
    if provider == "native":
        return ["default"]
    file = scenario.file
    # A scenario's wasm-only bundle cannot serve another provider that the user asked for.
    fits = provider in (file.provider, "wasm")
    return chosen or [file.bundle if file.bundle and fits else quirks.DEFAULT_BUNDLES[provider]]


def check_countable(trial: ModelTrial) -> None:
    if trial.is_rewritten and trial.threads > 1:
        raise InputError(
            "Allocations cannot be counted with threads, each of which has its own counters. Use --threads 1."
        )
    if trial.is_rewritten and trial.build.cdn:
        raise InputError("Counting allocations rewrites the wasm file, which a CDN serves untouched. Drop --cdn.")


def _check_params(settings: Settings, loaded: list[scenarios.Scenario]) -> None:
    """A built-in scenario declares all of its parameters. A user's workload may read any."""
    if not all(scenario.is_built_in for scenario in loaded):
        return
    known = [name for scenario in loaded for name in scenario.file.params]
    for name in settings.params:
        if name not in known:
            raise InputError(f'The scenario has no parameter "{name}". {suggest(name, known)}')
