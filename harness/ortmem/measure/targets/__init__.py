"""What can be measured. Each subclass of `Target` in a module here is one kind."""

import pkgutil
from importlib import import_module
from typing import Any

from ortmem.measure.targets.target import Resources, Target
from ortmem.schema.trial import Trial


def target_for(trial: Trial, resources: Resources) -> Target[Any]:
    """The target that opens a trial."""
    for module in pkgutil.iter_modules(__path__):
        if not module.name.endswith("_child"):  # a script for another process
            import_module(f"{__name__}.{module.name}")
    kinds: dict[type[Trial], type[Target[Any]]] = {kind.trial_type: kind for kind in Target.__subclasses__()}
    return kinds[type(trial)](trial, resources)
