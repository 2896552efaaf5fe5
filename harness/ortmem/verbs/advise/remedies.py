"""The table of remedies, and the trial that a set of them makes of the baseline."""

import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, cast

from ortmem.inputs.builds import wheels
from ortmem.inputs.models.load import is_ort_format, load, together_on_disk
from ortmem.inputs.settings import merged
from ortmem.schema.data import short_hash
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.refs import FileRef, ModelRef
from ortmem.schema.trial import Bundle, Provider
from ortmem.util import cache
from ortmem.util.errors import InputError, OrtmemError, UnavailableError, choose
from ortmem.util.files import sha256
from ortmem.util.system import run_program

BASELINE = "baseline"
PADDED = "padded-wasm"
OUTPUTS_UNREAD = "outputs-unread"
UNREAD = "unread"
"""The parameter of a trial that lists the outputs which the application does not read."""
Form = Literal["fewer-outputs", "external-data", "ort-format"]
_CONVERTER = Path(__file__).with_name("converter.py")
_CONVERTING_S = 1800


@dataclass(frozen=True)
class Remedy:
    setting: str
    """Remedies for the same setting exclude each other."""
    title: str
    options: Mapping[str, Any] = field(default_factory=dict)
    params: Mapping[str, Any] = field(default_factory=dict)
    form: Form | None = None
    bundle: Bundle | None = None
    provider: Provider | None = None
    fixes_dimensions: bool = False
    pads: bool = False
    cost: str | None = None
    """What it gives up, apart from speed."""

    @property
    def needs_other_code(self) -> bool:
        """Whether it takes more than another file and other options, so that ortmem cannot apply it to a page."""
        return bool(self.bundle or self.pads or self.params)


def _level(level: str) -> Remedy:
    return Remedy("optimization level", f'optimization level "{level}"', {"graphOptimizationLevel": level})


def _cache(mode: str) -> Remedy:
    options = {"executionProviders": [{"name": "webgpu", "storageBufferCacheMode": mode}]}
    return Remedy("buffer cache", f'the buffer cache mode "{mode}"', options, provider="webgpu")


REMEDIES = {
    OUTPUTS_UNREAD: Remedy("outputs", "the model without its unread outputs", form="fewer-outputs"),
    "bytes": Remedy("source", "loading from bytes", params={"from": "bytes"}),
    "external-data": Remedy("form", "external data", form="external-data"),
    "external-blob": Remedy("form", "external data as a Blob", params={"external": "blob"}, form="external-data"),
    "ort-format": Remedy("form", "ORT format", form="ort-format"),
    "no-prepacking": Remedy("prepacking", "no prepacking", {"extra": {"session": {"disable_prepacking": "1"}}}),
    "arena-off": Remedy("arena", "the arena off", {"enableCpuMemArena": False}),
    "arena-on": Remedy("arena", "the arena on", {"enableCpuMemArena": True}),
    "pattern-off": Remedy("memory pattern", "the memory pattern off", {"enableMemPattern": False}),
    "pattern-on": Remedy("memory pattern", "the memory pattern on", {"enableMemPattern": True}),
    **{f"optimization-{level}": _level(level) for level in ("disabled", "basic", "extended")},
    "wasm-bundle": Remedy(
        "bundle", "the wasm-only bundle", bundle="wasm", provider="wasm", cost="the WebGPU and WebNN providers"
    ),
    PADDED: Remedy("bundle", "the padded wasm file", pads=True),
    "fixed-dimensions": Remedy("dimensions", "fixed dimensions", fixes_dimensions=True, cost="every other input shape"),
    **{f"cache-{mode.lower()}": _cache(mode) for mode in ("disabled", "lazyRelease", "simple")},
}
"""In the order in which they are applied."""


def selected(names: Sequence[str], base: ModelTrial) -> list[str]:
    """The remedies that were asked for, in the table's order; by default, all that the provider can use."""
    asked = {choose("remedy", name, list(REMEDIES)) for name in names}
    if OUTPUTS_UNREAD in asked and UNREAD not in base.params:
        raise InputError(
            f"{OUTPUTS_UNREAD} needs --from, with results in which `app` saw outputs that the page does not read."
        )
    usable = {
        name
        for name, remedy in REMEDIES.items()
        if remedy.provider in (None, base.provider) and (not remedy.fixes_dimensions or base.model.named_sizes)
    }
    usable -= set() if UNREAD in base.params else {OUTPUTS_UNREAD}
    # A variant takes two minutes in WebKit, where these two are what differs from other browsers.
    usable = usable & {"wasm-bundle", PADDED} if base.engine == "webkit" else usable - {PADDED}
    return [name for name in REMEDIES if name in (asked or usable)]


def name_of(remedies: Sequence[str]) -> str:
    return "+".join(name for name in REMEDIES if name in remedies) or BASELINE


def go_together(remedies: Sequence[str]) -> bool:
    return len({REMEDIES[name].setting for name in remedies}) == len(remedies)


def applied(base: ModelTrial, remedies: Sequence[str]) -> ModelTrial:
    """A variant's trial. Blocks while a model is converted."""
    trial = base.replace(variant=name_of(remedies))
    for remedy in (remedy for name, remedy in REMEDIES.items() if name in remedies):
        fixed = {"freeDimensionOverrides": base.model.named_sizes} if remedy.fixes_dimensions else {}
        has_its_form = "external" in remedy.params and base.model.external_data
        changed = {
            "options": merged(trial.options, {**remedy.options, **fixed}),
            "params": {**trial.params, **remedy.params},
            "padded": remedy.pads or trial.padded,
            "bundle": remedy.bundle or trial.bundle,
            "model": trial.model if has_its_form or not remedy.form else converted(trial, remedy.form),
        }
        trial = trial.replace(**changed)
    return trial


def converted(trial: ModelTrial, form: Form) -> ModelRef:
    """A trial's model in a form; or as it is, with `unsupported` saying why that cannot be had. Blocks."""
    model = trial.model
    # The level above these lays weights out for this machine's processor. Their fusions are for CPU kernels.
    level = "ORT_ENABLE_EXTENDED" if trial.provider == "wasm" else "ORT_ENABLE_BASIC"
    unread = cast(list[str], trial.params.get(UNREAD, []))
    try:
        _check(model, form)
        path = _cached(model, form, {"ort-format": [level], "fewer-outputs": unread}.get(form, []))
        if form == "fewer-outputs":
            fewer = {"file": FileRef.from_path(path), "fetches": [each for each in model.fetches if each not in unread]}
            return model.replace(name=f"{model.name} with fewer outputs", **fewer)
        made = load(str(path))
        if form == "external-data" and not made.external_data:
            raise UnavailableError("The model has no weights to move out: no tensor of it takes a KiB.")
    except OrtmemError as error:
        return model.replace(unsupported=str(error))
    name = f"{model.name} as {path.name}"
    return model.replace(name=name, file=made.file, external_data=made.external_data)


def _check(model: ModelRef, form: Form) -> None:
    if is_ort_format(model):
        raise UnavailableError("The model is in ORT format, which nothing converts. Give its .onnx file.")
    if form == "external-data" and model.external_data:
        raise UnavailableError("The model has external data already.")
    if form == "ort-format" and not wheels.installed():
        raise UnavailableError(f"Converting to ORT format needs the onnxruntime package. {wheels.EXTRA}")


def _cached(model: ModelRef, form: Form, arguments: Sequence[str]) -> Path:
    file, package = ("model.ort", wheels.installed()) if form == "ort-format" else ("model.onnx", None)
    hashes = [each.sha256 for each in (model.file, *model.external_data.values())]
    key = [sha256(_CONVERTER), package, *arguments, *hashes]

    def fill(staging: Path) -> None:
        with together_on_disk(model) as source:
            command = [sys.executable, "-P", str(_CONVERTER), form, str(source), str(staging / file), *arguments]
            done = run_program(command, _CONVERTING_S, "The conversion failed", cwd=staging)
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2]
            raise UnavailableError(f"The conversion failed: {said[:500] or f'status {done.returncode}'}")

    return cache.ensure("models", f"{form}-{short_hash(key)}", fill) / file
