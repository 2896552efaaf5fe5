"""Findings about a leak: its size, its place, whose fault it is, and how long it can go on."""

from collections.abc import Iterator

from ortmem.analysis.evidence import Evidence
from ortmem.analysis.limits import nearest_limit
from ortmem.analysis.survivors import survivor_findings
from ortmem.schema.findings import Finding, finding
from ortmem.schema.meters import COLLECTED_METERS, METERS
from ortmem.schema.record import PAGE, STEP
from ortmem.schema.trial import Trial

_IN_THE_WASM_HEAP = {"wasm_live", "wasm_blocks"}


def about_leaks(trial: Trial, evidence: Evidence) -> Iterator[Finding]:
    """Nothing when no meter leaks."""
    leaks, observed = evidence.leaks, evidence.observed
    if not leaks or (trial.expect.verdict == "out-of-memory" and observed.ending):
        return
    piles = list(_piles(evidence))
    yield from piles
    # What the application still holds explains what grows with it; anything else is ort's.
    by_runtime = (not piles and "session" in observed.facts) or trial.expect.step_fails
    counts = {METERS[meter].count_of: rate for meter, rate in leaks.items() if METERS[meter].count_of in leaks}
    for meter, rate in leaks.items():
        code = METERS[meter].leak_finding
        if code is None or METERS[meter].count_of in leaks:
            continue
        source = _place(evidence, meter)
        yield finding(
            code,
            meter,
            source,
            rate=rate,
            blocks=counts.get(meter),
            script=observed.sources.get(source, "unnamed") if source else None,
            who=trial.runtime if by_runtime and trial.runtime else "The page",
            runtime=trial.runtime,
            failing=trial.expect.step_fails,
            is_unexplained=not piles,
        )
        if meter in _IN_THE_WASM_HEAP:
            yield from survivor_findings(evidence, can_profile=trial.runtime is not None)
    if by_runtime and leaks.keys() & {*_IN_THE_WASM_HEAP, "gpu_buffers"}:
        yield finding("runtime-at-fault", own_code=trial.own_code, has_flag=trial.runtime is not None)
    if not observed.ending and (limit := nearest_limit(evidence)):
        yield finding("limit", event=limit.event, steps=limit.steps)
    if observed.expected_error:
        yield finding("expected-error", error=observed.expected_error)


def _piles(evidence: Evidence) -> Iterator[Finding]:
    """What the application piles up."""
    for meter, growth in evidence.trends.items():
        if (words := METERS[meter].pile_up) and growth.kind == "steady":
            count = int(evidence.window[meter][-1])
            plurality = {"is_one": count == 1, "are_several": count != 1}
            yield finding("pile-up", meter, count=count, rate=growth.rate, **plurality, **words._asdict())


def _place(evidence: Evidence, meter: str) -> str | None:
    """Which worker or frame holds the growth, when one does."""
    window = evidence.window
    steps = window.steps[window.collected] if meter in COLLECTED_METERS else window.steps
    ends = {sample.step: sample for sample in evidence.observed.samples if sample.phase == STEP}
    first, last = (ends[int(step)].values for step in steps[[0, -1]])
    rises = {source: values.get(meter, 0) - first.get(source, {}).get(meter, 0) for source, values in last.items()}
    source = max(rises, key=lambda name: rises[name])
    is_elsewhere = source != PAGE and source in first and rises[source] >= sum(rises.values()) / 2
    return source if is_elsewhere else None
