"""From the fields of a request to settings, builds and trials."""

from dataclasses import fields

from ortmem.inputs.builds.catalog import Catalog
from ortmem.inputs.builds.cdn import default_base
from ortmem.inputs.plan import Plan
from ortmem.inputs.settings import Settings
from ortmem.measure.progress import Progress
from ortmem.workflows.flags import Request, listed
from ortmem.workflows.requests import BisectRequest, ProfileRequest, RunRequest, ServeRequest


def settings_of(request: Request) -> Settings:
    """Those of a request's fields that are settings, checked."""
    given = {each.name: getattr(request, each.name) for each in fields(request) if each.name in Settings.model_fields}
    return Settings.parse({name: value for name, value in given.items() if value is not None})


def plan_of(request: RunRequest | BisectRequest | ProfileRequest | ServeRequest, *, counted: bool = False) -> Plan:
    """Its scenarios, on no build yet."""
    scenarios, providers, bundles = map(listed, (request.scenario, request.provider, request.bundle))
    return Plan(request.model, scenarios, providers, bundles, settings_of(request), counted=counted)


def open_catalog(cdn: bool | str, progress: Progress) -> Catalog:
    """The builds that `--cdn` asks for."""
    return Catalog(default_base() if cdn is True else cdn or None, progress.warn)
