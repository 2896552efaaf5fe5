"""A model in another form, kept in the cache. The original is only read."""

import hashlib
import sys
from pathlib import Path
from typing import Literal

from ortmem.inputs.builds import wheels
from ortmem.inputs.models.load import is_ort_format, load, together_on_disk
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.refs import ModelRef
from ortmem.util import cache
from ortmem.util.errors import OrtmemError, UnavailableError
from ortmem.util.system import run_program

Form = Literal["external-data", "ort-format"]
_CONVERTER = Path(__file__).with_name("converter.py")
_CONVERTING_S = 1800


def converted(trial: ModelTrial, form: Form) -> ModelRef:
    """A trial's model in a form; or as it is, with `unsupported` saying why that cannot be had. Blocks."""
    model = trial.model
    try:
        _check(model, form)
        # The level above these lays weights out for this machine's processor. Their fusions are for CPU kernels.
        path = _cached(model, form, "ORT_ENABLE_EXTENDED" if trial.provider == "wasm" else "ORT_ENABLE_BASIC")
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


def _cached(model: ModelRef, form: Form, level: str) -> Path:
    file, maker = ("model.ort", f"{wheels.installed()} {level}") if form == "ort-format" else ("model.onnx", "")
    key = " ".join([maker, model.file.sha256, *(each.sha256 for each in model.external_data.values())])

    def fill(staging: Path) -> None:
        with together_on_disk(model) as source:
            command = [sys.executable, "-P", str(_CONVERTER), form, str(source), str(staging / file), level]
            done = run_program(command, _CONVERTING_S, "The conversion failed", cwd=staging)
        if done.returncode:
            said = done.stderr.strip().rpartition("\n")[2]
            raise UnavailableError(f"The conversion failed: {said[:500] or f'status {done.returncode}'}")

    return cache.ensure("models", f"{form}-{hashlib.sha256(key.encode()).hexdigest()[:16]}", fill) / file
