"""Whether an application that ortmem built ran the ort-web that was installed for it."""

from ortmem.schema.app_trial import AppTrial
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Observed
from ortmem.schema.trial import Trial


def mixed_versions(trial: Trial, observed: Observed) -> Finding | None:
    """A wasm file is told by its size, in which no two releases agree."""
    built = trial.app.built if isinstance(trial, AppTrial) else None
    if not (built and built.label and built.ort_versions and observed.inventory):
        return None
    files = [
        each for each in observed.inventory.downloads if each.is_wasm and "/ort" in each.url[each.url.rfind("/") :]
    ]
    foreign = next((each.url for each in files if each.bytes not in built.wasm_sizes), None)
    in_wasm, releases = (
        observed.facts.get("wasm_versions", "").split(),
        {each.partition("-")[0] for each in built.ort_versions},
    )
    ran = observed.ort_versions if set(observed.ort_versions).isdisjoint(built.ort_versions) else []
    if not (foreign or ran or (in_wasm and not files and releases.isdisjoint(in_wasm))):
        return None
    return finding(
        "mixed-versions",
        "The build has ort-web {installed:list}, but the page ran [the script of {ran:list}]"
        "[the wasm file {file}, which is of another version]"
        "[{is_unnamed:if}a wasm file of another version]. Have the build take "
        "ort-web's files from node_modules, and not from a CDN or from a copy in a public folder.",
        installed=built.ort_versions,
        ran=ran or None,
        file=None if ran else foreign,
        is_unnamed=not (ran or foreign),
    )
