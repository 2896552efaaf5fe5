"""The meters. Each module here that has a list `METERS` adds to them, and nothing else needs to know their names."""

import pkgutil
from collections.abc import Callable, Mapping
from importlib import import_module

from ortmem.schema.meters.meter import Host, Meter
from ortmem.util.units import format_count, format_size

PEAK_SUFFIX = "_peak"
"""`NAME_peak` is the highest value of `NAME` since the previous sample."""


def _discover() -> dict[str, Meter]:
    modules = [import_module(f"{__name__}.{module.name}") for module in pkgutil.iter_modules(__path__)]
    found = [meter for module in modules for meter in getattr(module, "METERS", ())]
    return {meter.name: meter for meter in sorted(found, key=lambda meter: meter.order)}


METERS = _discover()


def meter_names(wanted: Callable[[Meter], object], host: Host | None = None) -> tuple[str, ...]:
    """The names of some meters, in order."""
    return tuple(name for name, meter in METERS.items() if wanted(meter) and host in (None, *meter.hosts))


def leak_meters(host: Host | None = None) -> tuple[str, ...]:
    """Those that can make a leak."""
    return meter_names(lambda meter: meter.can_leak, host)


FLOW_METERS = meter_names(lambda meter: meter.is_flow)
COUNTED_METERS = meter_names(lambda meter: meter.needs_counting)
COLLECTED_METERS = meter_names(lambda meter: meter.needs_collection)
PROCESS_METERS = meter_names(lambda meter: meter.scope == "process" and not meter.is_derived)


def format_value(meter: str, value: float) -> str:
    """A meter's value in its own unit."""
    return format_count(value) if METERS[meter].counts else format_size(value)


def largest_first(leaks: Mapping[str, float]) -> list[str]:
    """The meters of some leaks. Bytes come before counts, which cannot tell a large leak from a small one."""
    return sorted(leaks, key=lambda name: (METERS[name].counts, -leaks[name]))
