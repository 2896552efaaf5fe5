"""Findings about the ort-web that an application brings."""

from collections.abc import Iterator

from ortmem.analysis import blame, releases
from ortmem.analysis.evidence import Evidence
from ortmem.schema.findings import Finding, finding
from ortmem.schema.trial import Trial


def about_the_version(trial: Trial, evidence: Evidence) -> Iterator[Finding]:
    """Nothing where ortmem chose the version. A known leak goes by the name of the scenario that has it."""
    observed = evidence.observed
    if trial.runtime:
        return
    if "session" in observed.facts and not observed.ort_versions:
        yield finding("ort-version-unknown")
    own = [
        releases.KnownLeak.from_leak(each) for each in blame.find_leaks(trial, evidence) if each.owner == blame.RUNTIME
    ]
    for version in observed.ort_versions:
        is_measured = releases.is_measured(version)
        known = list(releases.known_leaks(version)) if is_measured else []
        shown = {each.scenario: None for each in known if any(each.leak.resembles(leak) for leak in own)}
        others = {each.scenario: None for each in known if each.scenario not in shown}
        yield finding(
            "ort-version",
            version=version,
            shown=[f"that of `{name}`" for name in shown] or None,
            others=[f"`{name}`" for name in others] or None,
            is_clean=is_measured and not known,
            is_unknown=not is_measured,
        )
