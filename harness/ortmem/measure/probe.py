"""The Python side of the probe: builds its script, and converts its samples into readings."""

import re
from collections.abc import Collection, Mapping
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from ortmem.inputs.scripts import SERVED
from ortmem.schema.meter import SESSIONS, WASM_LIVE, WASM_OPAQUE
from ortmem.schema.meters import COLLECTED_METERS, MODULE_METERS, OPAQUE, PEAK_SUFFIX, WALK_METERS, meter_names
from ortmem.schema.record import MemoryReading, Reading
from ortmem.util.files import shipped

WORKER_METERS = meter_names(
    lambda meter: meter.name in MODULE_METERS or (meter.can_leak and meter.scope == "realm"), "browser"
)
"""The meters that are unknown if any worker cannot be read."""

_SETS = ("wasm:", "wasm_max:")
Values = Mapping[str, Mapping[str, int]]

AGENT = "relay/agent.js"
"""The script that is appended to the probe in browsers without CDP."""
_SHARED = ("builtins.js", "safe.js", "weak-table.js", "core.js", "dom.js")
"""In this order, the files whose top-level names all the others use."""
_FIRST = ("wrappers.js", "arguments.js", "scope.js")
"""In this order, the files that add to `ortmemProbe` what the others call while they are installed."""
_SCRIPT = """if (!globalThis.ortmemProbe) ((realm) => {
"use strict";
try {
FILES
safe.pageStarts();
} catch (error) {
realm.ortmemProbe?.note("unmetered", `the probe failed to start (${error})`);
}
})(globalThis);"""


@cache
def source(*more: str) -> str:
    """The files of `web/probe/` as one script, and after them `more`, which are paths in `web/`.

    All but the shared files are installed one by one, so that the rest go on if one of them throws.
    """
    web = shipped("web")
    rest = sorted(file.name for file in (web / "probe").glob("*.js") if file.name not in (*_SHARED, *_FIRST))
    paths = [*(web / "probe" / name for name in (*_FIRST, *rest)), *(web / path for path in more)]
    shared = "".join((web / "probe" / name).read_text(encoding="utf-8") for name in _SHARED)
    parts = [f'ortmemProbe.install("{path.name}", () => {{\n{path.read_text(encoding="utf-8")}}});\n' for path in paths]
    body = re.sub(r"^export ", "", shared, flags=re.MULTILINE) + "".join(parts)
    return _SCRIPT.replace("FILES", body)


def whole(readings: Collection[Reading], facts: Mapping[str, str], *, created: bool) -> Reading:
    """Join the readings of a page and its workers. `created` says that the workload got a session from `ctx`."""
    values = {source: meters for each in readings for source, meters in each.values.items()}
    failed = _blind_spots(values, facts, created=created)
    failed |= {meter: why for each in readings for meter, why in each.failed.items()}
    found = {meter for meters in values.values() for meter in meters}
    if WASM_OPAQUE in found and WASM_LIVE not in found:
        failed = dict.fromkeys(WALK_METERS, OPAQUE) | failed
    # A sum that lacks one of its parts would read as a smaller true value.
    kept = {
        name: {meter: value for meter, value in meters.items() if meter.removesuffix(PEAK_SUFFIX) not in failed}
        for name, meters in values.items()
    }
    return Reading(values=kept, failed=failed, memories=[memory for each in readings for memory in each.memories])


class Noted:
    def __init__(self, facts: Mapping[str, str]) -> None:
        urls, limits = ([name.removeprefix(kind) for name in facts if name.startswith(kind)] for kind in _SETS)
        self.facts = {name: value for name, value in facts.items() if not name.startswith(_SETS)}
        self.wasm_files = sorted({urlsplit(url).path.rpartition("/")[2] for url in urls if url.startswith(SERVED)})
        self.wasm_max = max((int(limit) for limit in limits if limit.isdecimal()), default=None)
        """The highest limit among the memories that JavaScript made.

        A module's own memory has its limit only in its file.
        """
        self.adapter = {"gpu_adapter": facts["gpu_device"]} if "gpu_device" in facts else {}


def _blind_spots(values: Values, facts: Mapping[str, str], *, created: bool) -> dict[str, str]:
    if reason := facts.get("unmetered"):
        return dict.fromkeys(WORKER_METERS, reason)
    if "shared_worker" in facts and "shared_worker_found" not in facts:
        return dict.fromkeys(WORKER_METERS, "a SharedWorker could not be reached")
    if not created:
        return {}
    found = {meter for meters in values.values() for meter in meters}
    if "session" not in facts:
        found.discard(SESSIONS)
    reason = "a session was created, but the probe does not recognise this build"
    return {meter: reason for meter in (*MODULE_METERS, SESSIONS) if meter not in found}


def reading_of(source: str, sample: Mapping[str, Any], more: Mapping[str, int], *, is_collected: bool) -> Reading:
    """Convert a probe's sample. Weakly held objects may be garbage, so they count only after a collection."""
    values = {name: value for name, value in sample["values"].items() if is_collected or name not in COLLECTED_METERS}
    memories = [MemoryReading(source=source, **memory) for memory in sample["memories"]]
    values |= {name: value + values.get(name, 0) for name, value in more.items()}
    return Reading(values={source: values}, failed=sample["failed"], memories=memories)


def unread(source: str, why: str) -> Reading:
    return Reading(values={source: {}}, failed=dict.fromkeys(WORKER_METERS, f"{source} {why}"))
