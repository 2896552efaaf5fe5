"""Splits each leak into its causes, by what the traced steps kept."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from ortmem.analysis.causes import ids, releases
from ortmem.analysis.causes.blame import APPLICATION, Leak
from ortmem.analysis.causes.remedies import Remedies, is_the_applications
from ortmem.analysis.verdict.evidence import Evidence, tidy
from ortmem.schema.causes import Cause, Origin, Retained, Trace, is_own
from ortmem.schema.meter import (
    ARRAY_BUFFERS,
    DOM_NODES,
    FAILED_CALLS,
    FRAMES,
    JS_HEAP,
    LISTENERS,
    POPUPS,
    SESSIONS,
    UNDISPOSED_OUTPUTS,
    WASM_LIVE,
    WASM_MEMORIES,
    WASM_OPAQUE,
    WASM_SIZE,
    WASM_STACK,
)
from ortmem.schema.meters import IN_THE_WASM_HEAP, METERS, REALM_COUNTS
from ortmem.schema.trial import Trial
from ortmem.util.groups import grouped

UNTRACED = ("runtime", "patterns", "inputs")
"""The reasons for a leak that no line of the application is to blame for."""

_PILES = (SESSIONS, UNDISPOSED_OUTPUTS, *REALM_COUNTS, WASM_MEMORIES)
_MIN_BYTES_PER_STEP = {JS_HEAP: 256}
"""By meter, the bytes a step below which a cause is dropped, unless it is endless or a large share of the leak."""
_NEGLIGIBLE_SHARE = 0.05
"""An untraced remainder of a leak below this share is not reported as a cause."""
_MIN_RARE_SHARE = 0.3
"""Something that does not recur in the traced steps must explain this share of the leak to count as a cause."""
_MAX_RENDERED_STEPS = 2
"""Rendered nodes worth up to this many steps of a leak are charged to the leak's other holders.

While they are in the page, elements have extra nodes that they will not keep, such as list markers.
"""


def find_causes(trial: Trial, evidence: Evidence, leaks: Sequence[Leak]) -> list[Cause]:
    """List the causes, with those that would free most first.

    The causes of a leak add up to its rate, because the untraced remainder becomes a cause too.
    """
    trace = evidence.observed.trace or Trace(steps=0)
    found = [cause for leak in leaks for cause in _split(leak, trial, evidence, trace)]
    found = [cause.replace(accepted=cause.id in trial.expect.accepted) for cause in found]
    freed = {name: sum(each.bytes_per_step or 0 for each in some) for name, some in grouped(found, fault_of).items()}
    return sorted(
        found, key=lambda each: (each.accepted, -freed[fault_of(each)], -(each.bytes_per_step or 0), -each.rate)
    )


def across_realms(causes: Sequence[Cause], scripts: Mapping[str, str]) -> list[Cause]:
    """Merge causes that leak at the same line in several realms of one script. The merged cause has no source."""

    def kind_of(cause: Cause) -> object:
        return cause.group, cause.meter, cause.what, scripts.get(cause.source or "")

    alike = grouped(causes, kind_of)
    found = []
    for cause in causes:
        some = alike[kind_of(cause)]
        if cause.group is None or len({each.source for each in some}) == 1:
            found.append(cause)
        elif cause is some[0]:
            found.append(_summed(some))
    return found


def _summed(causes: Sequence[Cause]) -> Cause:
    size, count = sum(each.bytes_per_step or 0 for each in causes), sum(each.count_per_step or 0 for each in causes)
    return causes[0].replace(source=None, bytes_per_step=tidy(size) or None, count_per_step=tidy(count) or None)


def fault_of(cause: Cause) -> object:
    return (cause.meter, cause.source, cause.owner) if cause.group is None else cause.group


def lead_of(group: int | None, trace: Trace) -> Retained | None:
    """The main object of a group, such as a listener or a session, if the probe saw it being made."""
    exact = [
        retained for retained in trace.kept if retained.group == group and retained.is_exact and not retained.selector
    ]
    return min(
        exact,
        key=lambda each: (not is_own(each), _is_carried_along(each), each.meter == DOM_NODES, len(each.held_by)),
        default=None,
    )


def _is_carried_along(retained: Retained) -> bool:
    """A listener that another statement keeps has only come with its element."""
    added = retained.kept_at
    return retained.meter == LISTENERS and bool(added and is_own(retained) and added.place != retained.made_at[0].place)


def _split(leak: Leak, trial: Trial, evidence: Evidence, trace: Trace) -> Iterator[Cause]:
    meter, left = METERS[leak.meter], 1.0
    traced, remedies = traced_meter(leak, evidence), Remedies.for_trial(trial, evidence)
    rate = leak.rate if traced == leak.meter or not evidence.grows(traced) else evidence.trends[traced].rate
    shares = _shares(_candidates(traced, leak, trace), rate, trace.steps, is_sized=_is_sized(traced, leak))
    for retained, share in shares:
        left -= share
        count: float | None = share * rate
        if _is_sized(traced, leak):  # for a rare object only the total size was measured, not the count
            count = trace.pace * retained.count / trace.steps if len(retained.steps) >= trace.steps else None
            # A page that runs by itself also allocates between the traced steps, so derive the count from the measured
            # rate. The JavaScript heap needs no such correction, since its count comes from watching the holder.
            if count and trial.steps_by_the_clock and traced != JS_HEAP:
                count = share * rate * retained.count / retained.size
        origin: dict[str, Any] = {name: getattr(retained, name) for name in Origin.model_fields}
        lead = lead_of(retained.group, trace) or retained
        if not is_own(retained) and is_own(lead):
            origin |= {"made_at": lead.made_at, "is_exact": True}
        origin["remedy"] = retained.remedy or remedies.for_things(lead, [each for each, _ in shares])
        library = (
            retained.package if leak.reason == "module" else None
        )  # names a wasm module whose file is not recognised
        keeper = remedies.hiding_package(lead) or retained.keeper
        yield Cause(
            **origin | {"held_by": retained.held_by or ([leak.held_by] if leak.held_by else [])},
            meter=leak.meter,
            source=leak.place.source,
            owner=keeper or leak.owner or library or (APPLICATION if is_the_applications(lead) else None),
            bytes_per_step=None if meter.counts else tidy(share * leak.rate),
            count_per_step=tidy(share * leak.rate) if meter.counts else tidy(count) if count else None,
        )
    if left > _NEGLIGIBLE_SHARE:
        history = releases.history_of(leak, trial, evidence)
        count_left = leak.rate if meter.counts else leak.count
        advice = remedies.for_meter(traced)
        is_session = leak.holder == "unreleased"
        yield Cause(
            id=ids.of_meter(None if leak.owner == APPLICATION else leak.owner, leak.meter),
            what="InferenceSession" if is_session else meter.title,
            meter=leak.meter,
            source=leak.place.source,
            owner=leak.owner,
            bytes_per_step=None if meter.counts else tidy(left * leak.rate),
            count_per_step=count_left and tidy(left * count_left),
            held_by=[leak.held_by] if leak.held_by else [],
            fixed_in=history and history.fixed_in,
            remedy=f"Upgrade to ort-web {history.fixed_in}." if history and history.fixed_in else advice,
        )


def traced_meter(leak: Leak, evidence: Evidence) -> str:
    """The meter that counts the things whose origin explains this leak."""
    meter = METERS[leak.meter]
    if leak.reason == "failures":
        return FAILED_CALLS
    if leak.meter in (*IN_THE_WASM_HEAP, WASM_SIZE, WASM_OPAQUE, WASM_MEMORIES):
        piles = [name for name in _PILES if evidence.grows(name)] if leak.reason == "pile" else []
        fitting = [name for name in piles if leak.meter in IN_THE_WASM_HEAP or name not in _PILES[:2]]
        return fitting[0] if fitting else meter.count_of or leak.meter
    comes_with_realms = leak.place.source is None or comes_with_documents(leak, evidence)
    realms = [name for name in REALM_COUNTS if evidence.grows(name)] if comes_with_realms else []
    return realms[0] if realms else meter.count_of or leak.meter


def comes_with_documents(leak: Leak, evidence: Evidence) -> bool:
    """Each frame or popup that piles up brings a JavaScript heap and nodes along, and a copy of the probe."""
    return leak.meter in (JS_HEAP, DOM_NODES, LISTENERS) and any(map(evidence.grows, (FRAMES, POPUPS)))


def _is_sized(traced: str, leak: Leak) -> bool:
    return traced == leak.meter and not METERS[traced].counts


def _candidates(meter: str, leak: Leak, trace: Trace) -> list[Retained]:
    found = [retained for retained in trace.kept if retained.meter == meter and leak.reason not in UNTRACED]
    here = [retained for retained in found if leak.place.source in (None, retained.source)]
    # A worker is counted in the page wherever it was started, and a frame's nodes with those of its process.
    found = here or ([] if meter in (JS_HEAP, ARRAY_BUFFERS, WASM_LIVE, WASM_STACK) else found)
    # Prefer the probe's records, which have the exact statement. A snapshot has the same nodes again, plus those made
    # by innerHTML.
    exact = [retained for retained in found if retained.is_exact]
    if sum(retained.count for retained in exact) >= (1 - 2 * _NEGLIGIBLE_SHARE) * leak.rate * trace.steps:
        return exact
    return [retained for retained in found if retained.is_exact or retained.group not in {each.group for each in exact}]


def _shares(found: Sequence[Retained], rate: float, steps: int, *, is_sized: bool) -> list[tuple[Retained, float]]:
    """Share out a leak. What recurs gets its measured rate, and the remainder goes to the large rare objects."""

    def share(retained: Retained) -> float:
        return (retained.size if is_sized else retained.count) / steps / rate

    found = [
        retained
        for retained in found
        if retained.is_endless
        or share(retained) > _MIN_RARE_SHARE
        or share(retained) * rate > _MIN_BYTES_PER_STEP.get(retained.meter, 0)
    ]
    # New nodes in the page, where no list grew, have only replaced older nodes. Charge the holders of those older
    # nodes.
    shown = [retained for retained in found if retained.is_rendered and retained.meter == DOM_NODES]
    held = [retained for retained in found if retained not in shown]
    if shown and held and sum(map(share, shown)) * steps <= _MAX_RENDERED_STEPS:
        return [
            (retained, min(1, sum(map(share, found))) * share(retained) / sum(map(share, held))) for retained in held
        ]
    regular = [(retained, share(retained)) for retained in found if retained.recurs(steps)]
    # A snapshot counts the text that the browser shares with scripts among the buffers, and the meter may not.
    large = [
        (retained, each) for retained, each in regular if each >= _NEGLIGIBLE_SHARE or retained.meter != ARRAY_BUFFERS
    ]
    regular = large if math.isclose(sum(each for _, each in large), 1) else regular
    total = sum(each for _, each in regular)
    if total >= 1 - _NEGLIGIBLE_SHARE:
        return [(retained, each / total) for retained, each in regular]
    rare = [
        retained
        for retained in found
        if not retained.recurs(steps) and share(retained) >= _MIN_RARE_SHARE * (1 - total)
    ]
    return regular + [(retained, (1 - total) * share(retained) / sum(map(share, rare))) for retained in rare]
