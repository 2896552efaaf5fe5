"""Whether an application that ortmem built ran the ort-web that was installed for it."""

from ortmem.schema.app_trial import AppTrial
from ortmem.schema.findings import Finding, finding
from ortmem.schema.record import Observed
from ortmem.schema.trial import Trial


def mixed_versions(trial: Trial, observed: Observed) -> Finding | None:
    """A wasm file is identified by its size, which is different in every release."""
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
    if ran:
        other = f"the script of {', '.join(ran)}"
    elif foreign:
        other = f"the wasm file {foreign}, which is of another version"
    else:
        other = "a wasm file of another version"
    sentence = (
        f"The build has ort-web {', '.join(built.ort_versions)}, but the page ran {other}. Have the build take "
        "ort-web's files from node_modules, and not from a CDN or from a copy in a public folder."
    )
    file = None if ran else foreign
    return finding("mixed-versions", sentence, installed=built.ort_versions, ran=ran or None, file=file)
