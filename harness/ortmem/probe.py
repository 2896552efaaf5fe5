"""The probe as Python sees it, however it gets into a page: its source, and what to make of its answers."""

from collections.abc import Mapping
from functools import cache

from ortmem.meters import LEAK_METERS, METERS, PEAK_SUFFIX
from ortmem.paths import shipped
from ortmem.record import Reading

_HEAP_METERS = tuple(name for name in METERS if name.startswith("wasm_"))
WORKER_METERS = (*_HEAP_METERS, *(name for name in LEAK_METERS if name != "workers"))
"""Those that a worker which cannot be read leaves unknown."""

Values = Mapping[str, Mapping[str, int]]


@cache
def source() -> str:
    """The probe as one script, which does nothing where it has run before."""
    files = sorted((shipped("web") / "probe").glob("*.js"), key=lambda file: (file.name != "core.js", file))
    joined = "\n".join(file.read_text(encoding="utf-8") for file in files)
    on_error = 'ortmemProbe.note("unmetered", `the probe failed to start (${error})`);'
    return f"if (!globalThis.ortmemProbe) try {{\n{joined}\n}} catch (error) {{ {on_error} }}"


def whole(values: Values, failed: Mapping[str, str], facts: Mapping[str, str], *, created: bool) -> Reading:
    """The reading of a page and its workers. `created` says that the workload has had a session from `ctx`."""
    failed = _blind_spots(values, facts, created=created) | dict(failed)
    # A sum that lacks one of its parts would read as a smaller true value.
    kept = {
        name: {meter: value for meter, value in meters.items() if meter.removesuffix(PEAK_SUFFIX) not in failed}
        for name, meters in values.items()
    }
    return Reading(values=kept, failed=failed)


def take(facts: dict[str, str], prefix: str) -> list[str]:
    """Remove the facts that are members of one set, and return the members."""
    names = [name for name in facts if name.startswith(prefix)]
    for name in names:
        del facts[name]
    return [name.removeprefix(prefix) for name in names]


def _blind_spots(values: Values, facts: Mapping[str, str], *, created: bool) -> dict[str, str]:
    """The meters that found nothing where something is known to be."""
    if reason := facts.get("unmetered"):
        return dict.fromkeys(WORKER_METERS, reason)
    if not created:
        return {}
    found = {meter for meters in values.values() for meter in meters}
    if "session" not in facts:
        found.discard("sessions")
    reason = "a session was created, but the probe does not recognise this build"
    return {meter: reason for meter in (*_HEAP_METERS, "sessions") if meter not in found}
