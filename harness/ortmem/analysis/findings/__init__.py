"""What should the user be told? Each rule yields findings, and has their words beside it."""

from collections.abc import Iterator

from ortmem.analysis.findings import (
    causes,
    cpu_nodes,
    deaths,
    doubts,
    endings,
    idle_memory,
    inputs,
    leaks,
    levels,
    steps,
    tab,
    work,
)
from ortmem.analysis.findings.case import Case
from ortmem.schema.findings import Finding

_ABOUT_A_WHOLE_TRIAL = (
    doubts.about_the_verdict,
    work.about_model_runs,
    causes.about_the_accepted,
    steps.about_what_did_not_count,
    levels.idle_phase,
    causes.about_the_trace,
    cpu_nodes.about_cpu_nodes,
    leaks.about_the_version,
    inputs.about_guesses,
    levels.generation,
    levels.sampled_peaks,
    levels.allocations,
    levels.high_water,
    levels.footprint,
    levels.given_back,
    levels.reported,
    doubts.about_other_growth,
    steps.about_the_controls,
)


def find_all(case: Case, error: str | None) -> Iterator[Finding]:
    failures = list(steps.about_failures(case.observed))
    yield from failures if case.verdict == "error" else ()
    if case.observed.ending or case.verdict == "unsupported":
        yield from endings.about_the_end(case, error or "")
    if case.verdict == "unsupported":
        return
    yield from levels.passed_budgets(case)
    yield from cpu_nodes.about_cpu_nodes(case) if case.observed.ending else ()
    is_about_size = case.verdict in ("over-budget", "out-of-memory", "crash") and not deaths.has_died_of_a_leak(case)
    yield from tab.about_the_size(case) if is_about_size else ()
    yield from leaks.about_leaks(case)
    yield from failures if case.verdict in ("leak", "over-budget", "timeout", "inconclusive") else ()
    yield from () if case.observed.ending or case.verdict == "error" else work.about_missing_work(case)
    for rule in () if case.observed.ending else _ABOUT_A_WHOLE_TRIAL:
        yield from rule(case)
    yield from () if is_about_size or case.observed.ending else tab.about_the_size(case)
    yield from () if case.observed.ending else idle_memory.about_idle_memory(case)
