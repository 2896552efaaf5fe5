"""Writes what users ship: a variant's model, the JavaScript that loads it, and the module for isolated sessions."""

import gzip
import json
import shutil
from collections.abc import Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from string import Template
from typing import Any, NamedTuple

from ortmem.inputs.builds.fetch import fetch
from ortmem.inputs.builds.quirks import BUNDLE_STEMS
from ortmem.inputs.models.load import is_ort_format
from ortmem.inputs.wasm.padding import padded
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Record
from ortmem.util.errors import InputError, explaining_os_errors
from ortmem.util.files import replacing, shipped, write_text

FOLDER = "advice"
LOADER = "load.mjs"
ISOLATED_LOADER = "load-isolated.mjs"
PADDED_LOADER = "padded-wasm.mjs"


class WasmFile(NamedTuple):
    name: str
    path: Path
    version: str
    sizes: tuple[int, int]


def wasm_file(trial: ModelTrial, record: Record) -> WasmFile:
    described: Any = record.environment["build"]
    name, folder = str(described["wasm"]), fetch(trial.build, trial.bundle).folder
    assert folder
    path = padded(folder / name) if trial.padded else folder / name
    content = path.read_bytes()
    return WasmFile(name, path, trial.build.label, (len(content), len(gzip.compress(content, 6))))


def write_padded(results: Path, file: WasmFile) -> list[Path]:
    folder, values = results / FOLDER, {"name": json.dumps(file.name), "version": file.version}
    with _writing(folder):
        write_text(folder / PADDED_LOADER, _template(PADDED_LOADER).substitute(values))
        return [*_copy({file.name: file.path}, folder), folder / PADDED_LOADER]


def _template(name: str) -> Template:
    return Template((shipped("web") / "templates" / "advice" / f"{name}.txt").read_text(encoding="utf-8"))


def check_free(results: Path) -> None:
    """Refuse a results folder in which the handover would replace something, which might be the model."""
    if (results / FOLDER).exists():
        raise InputError(f"{results / FOLDER} exists already. Choose another --out.")


def model_name(trial: ModelTrial) -> str:
    return "model.ort" if is_ort_format(trial.model) else "model.onnx"


def write(results: Path, trial: ModelTrial) -> list[Path]:
    """A folder that loads a variant wherever it is served."""
    folder, model = results / FOLDER, trial.model
    name = model_name(trial)
    external = {location: location.replace("\\", "/") for location in model.external_data}
    sources = {name: model.file.path} | {
        external[location]: file.path for location, file in model.external_data.items()
    }
    values = {
        "variant": trial.variant,
        "version": trial.build.label,
        "bundle": f"{BUNDLE_STEMS[trial.bundle]}.min",
        "model": name,
        "externalData": list(external.items()),
        "options": {"executionProviders": [trial.provider], **trial.options},
        "threads": trial.threads,
        "asBlobs": trial.params.get("external") == "blob",
        "fromBytes": trial.params.get("from") == "bytes",
    }
    texts = {key: json.dumps(value) for key, value in values.items()}
    texts["padding"] = f'\n  (await import("./{PADDED_LOADER}")).usePaddedWasm(ort);' if trial.padded else ""
    with _writing(folder):
        written = _copy(sources, folder)
        write_text(folder / LOADER, _template(LOADER).substitute(texts))
        loader = shipped("web") / "templates" / "advice" / f"{ISOLATED_LOADER}.txt"
        return [*written, folder / LOADER, *_copy({ISOLATED_LOADER: loader}, folder), *write_isolated(folder)]


def write_isolated(folder: Path) -> list[Path]:
    """The module for isolated sessions, its worker and its types. A file with other content is not replaced."""
    sources = {file.name: file for file in sorted((shipped("web") / "isolated").iterdir())}
    with _writing(folder):
        for name, source in sources.items():
            if (folder / name).exists() and (folder / name).read_bytes() != source.read_bytes():
                raise InputError(f"{folder / name} exists, and differs. Remove it, or choose another folder.")
        return _copy(sources, folder)


def _copy(sources: Mapping[str, str | Path], folder: Path) -> list[Path]:
    for name, source in sources.items():
        with Path(source).open("rb") as content, replacing(folder / name) as target:
            shutil.copyfileobj(content, target)
    return [folder / name for name in sources]


def _writing(folder: Path) -> AbstractContextManager[None]:
    return explaining_os_errors(f"Cannot write to {folder}", "Choose another folder.")
