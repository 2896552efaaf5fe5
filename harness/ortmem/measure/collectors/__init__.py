"""The collectors. Each subclass of `Collector` in a module here is one."""

import pkgutil
from importlib import import_module

from ortmem.measure.collectors.collector import Collector
from ortmem.schema.trial import Trial

for _module in pkgutil.iter_modules(__path__):
    import_module(f"{__name__}.{_module.name}")


def collectors_for(trial: Trial) -> list[Collector]:
    """New ones, of each kind that a trial wants."""
    return [kind() for kind in Collector.__subclasses__() if kind.applies_to(trial)]
