"""When a tab was at its largest, and what its sessions were doing then."""

from collections.abc import Iterator
from typing import NamedTuple

from ortmem.analysis import frames
from ortmem.schema.inventory import HeapState, Inventory, Moment, Peak
from ortmem.schema.meter import RENDERER_RSS, WASM_SIZE
from ortmem.schema.meters import PEAK_SUFFIX
from ortmem.schema.record import IDLE, SETUP, Observed

_NEARLY = 0.97
"""A tab often creeps up a little long after the work that made it large. To name that work, the moment reported is
the first at which the tab had this share of its peak."""
_POLLING_S = 0.1
"""The renderer is polled, so a rise may be seen this long after the call that caused it."""


class _Activity(NamedTuple):
    during: Moment
    session: int
    before: HeapState
    after: HeapState | None


def peaks_of(observed: Observed, peak: dict[str, int]) -> Iterator[Peak]:
    """For the renderer and for linear memory, the moment at which it first came near its peak, and its size then."""
    inventory = observed.inventory
    if not inventory:
        return
    activities = list(_activities(inventory))
    if inventory.resident:
        highest = max(size for _, size in inventory.resident)
        at, reached = next((at, size) for at, size in inventory.resident if size >= _NEARLY * highest)
        under_way = [each for each in activities if each.before.at <= at <= _end(each) + _POLLING_S]
        found = Peak(meter=RENDERER_RSS, bytes=reached, at=at, during=_between(at, observed))
        yield _during(found, under_way[-1]) if under_way else found
    if size := peak.get(WASM_SIZE):
        sizes: dict[str, int] = {}
        for activity in activities:
            sizes[inventory.sessions[activity.session - 1].source] = activity.after.size if activity.after else size
            if (reached := min(size, sum(sizes.values()))) >= _NEARLY * size:
                at = (activity.after or activity.before).at
                yield _during(Peak(meter=WASM_SIZE, bytes=reached, at=at, during=activity.during), activity)
                return
        for sample in observed.samples:
            total = frames.total(sample)
            if size in (total.get(WASM_SIZE), total.get(WASM_SIZE + PEAK_SUFFIX)):
                yield Peak(meter=WASM_SIZE, bytes=size, at=sample.time, during=_between(sample.time, observed))
                return


def highest_of(meter: str, observed: Observed, peak: dict[str, int]) -> int:
    """A meter's highest value. The renderer is also polled between the samples."""
    polled = observed.inventory.resident if observed.inventory and meter == RENDERER_RSS else []
    return max([peak.get(meter, 0), *(size for _, size in polled)])


def _activities(inventory: Inventory) -> list[_Activity]:
    found = []
    for number, session in enumerate(inventory.sessions, 1):
        found.append(_Activity("create", number, session.before, session.after))
        found += [
            _Activity("later step" if index else "first run", number, run.before, run.after)
            for index, run in enumerate(session.runs)
        ]
    return sorted(found, key=lambda each: each.before.at)


def _end(activity: _Activity) -> float:
    return activity.after.at if activity.after else float("inf")


def _during(peak: Peak, activity: _Activity) -> Peak:
    return peak.replace(during=activity.during, session=activity.session, heap=activity.after)


def _between(at: float, observed: Observed) -> Moment:
    """What the page was doing at a time when no create() or recorded run() was under way."""
    downloads = observed.inventory.downloads if observed.inventory else []
    if any(each.began <= at <= each.ended + _POLLING_S and not each.is_wasm for each in downloads):
        return "download"
    phases = [each.phase for each in observed.samples if each.time >= at]
    if phases[:1] == [IDLE]:
        return "idle phase"
    return "later step" if any(each.phase == SETUP and each.time < at for each in observed.samples) else "loading"
