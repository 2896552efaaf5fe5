"""The probe as Python sees it, however it gets into a page: its source, and what to make of its answers."""

from collections.abc import Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any, Self
from urllib.parse import urlsplit

from ortmem.schema.meters import COLLECTED_METERS, PEAK_SUFFIX, meter_names
from ortmem.schema.meters.wasm import MODULE_METERS, OPAQUE, WALK_METERS
from ortmem.schema.record import MemoryReading, Reading
from ortmem.util.paths import shipped

WORKER_METERS = meter_names(
    lambda meter: meter.name in MODULE_METERS or (meter.can_leak and meter.scope == "realm"), "browser"
)
"""Those that a worker which cannot be read leaves unknown."""

Values = Mapping[str, Mapping[str, int]]


@cache
def source() -> str:
    """The probe as one script, which does nothing where it has run before."""
    files = sorted((shipped("web") / "probe").glob("*.js"), key=lambda file: (file.name != "core.js", file))
    joined = "\n".join(file.read_text(encoding="utf-8") for file in files)
    on_error = 'ortmemProbe.note("unmetered", `the probe failed to start (${error})`);'
    return f"if (!globalThis.ortmemProbe) try {{\n{joined}\n}} catch (error) {{ {on_error} }}"


def whole(reading: Reading, facts: Mapping[str, str], *, created: bool) -> Reading:
    """The reading of a page and its workers. `created` says that the workload has had a session from `ctx`."""
    values = reading.values
    failed = _blind_spots(values, facts, created=created) | reading.failed
    found = {meter for meters in values.values() for meter in meters}
    if "wasm_opaque" in found and "wasm_live" not in found:
        failed = dict.fromkeys(WALK_METERS, OPAQUE) | failed
    # A sum that lacks one of its parts would read as a smaller true value.
    kept = {
        name: {meter: value for meter, value in meters.items() if meter.removesuffix(PEAK_SUFFIX) not in failed}
        for name, meters in values.items()
    }
    return Reading(values=kept, failed=failed, memories=reading.memories)


@dataclass(frozen=True)
class Noted:
    """The probes' facts, with those that are members of a set taken out."""

    facts: dict[str, str]
    wasm_files: list[str]
    wasm_max: int | None
    """The highest limit of the memories that JavaScript made. One that a module defines is only in its file."""

    @classmethod
    def from_facts(cls, facts: Mapping[str, str]) -> Self:
        """Sort them."""

        def members(prefix: str) -> list[str]:
            return [name.removeprefix(prefix) for name in facts if name.startswith(prefix)]

        return cls(
            {name: value for name, value in facts.items() if not name.startswith(("wasm:", "wasm_max:"))},
            sorted({urlsplit(url).path.rpartition("/")[2] for url in members("wasm:") if url.startswith("http")}),
            max((int(limit) for limit in members("wasm_max:") if limit.isdecimal()), default=None),
        )

    @property
    def adapter(self) -> dict[str, str]:
        """The part of an environment that names the GPU, if one was used."""
        return {"gpu_adapter": self.facts["gpu_device"]} if "gpu_device" in self.facts else {}


def _blind_spots(values: Values, facts: Mapping[str, str], *, created: bool) -> dict[str, str]:
    """The meters that found nothing where something is known to be."""
    if reason := facts.get("unmetered"):
        return dict.fromkeys(WORKER_METERS, reason)
    if "shared_worker" in facts and "shared_worker_found" not in facts:
        return dict.fromkeys(WORKER_METERS, "a SharedWorker could not be reached")
    if not created:
        return {}
    found = {meter for meters in values.values() for meter in meters}
    if "session" not in facts:
        found.discard("sessions")
    reason = "a session was created, but the probe does not recognise this build"
    return {meter: reason for meter in (*MODULE_METERS, "sessions") if meter not in found}


def reading_of(source: str, sample: Mapping[str, Any], more: Mapping[str, int], *, is_collected: bool) -> Reading:
    """A probe's sample. Without a collection before it, what the probe holds weakly may be garbage."""
    values = {name: value for name, value in sample["values"].items() if is_collected or name not in COLLECTED_METERS}
    memories = [MemoryReading(source=source, **memory) for memory in sample["memories"]]
    values |= {name: value + values.get(name, 0) for name, value in more.items()}
    return Reading(values={source: values}, failed=sample["failed"], memories=memories)


def unread(source: str, why: str) -> Reading:
    """That of a realm whose probe gave nothing."""
    return Reading(values={source: {}}, failed=dict.fromkeys(WORKER_METERS, f"{source} {why}"))
