"""`--from`: fills in a request from a session that `ortmem app` has recorded. Flags that were given take priority."""

import zlib
from pathlib import Path
from typing import TypeVar
from urllib.parse import urlsplit

from ortmem.inputs.models.load import Model, load
from ortmem.schema import ort_features
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.inventory import AppSession
from ortmem.schema.record import Record
from ortmem.storage import store
from ortmem.util.errors import InputError
from ortmem.util.files import user_path
from ortmem.util.flags import Request
from ortmem.util.text import Json

AnyRequest = TypeVar("AnyRequest", bound=Request)

_ORTS_DEFAULTS = {"graphOptimizationLevel": "all", "enableCpuMemArena": False, "enableMemPattern": False}
_BUNDLES = {".jsep.": "default", ".asyncify.": "webgpu", ".jspi.": "jspi"}


def with_the_recorded_session(request: AnyRequest, *, needs_a_model: bool = False) -> AnyRequest:
    values, given = request.values, request.given()
    if not values["from_results"]:
        if values["session"] is not None:
            raise InputError("--session picks one of the sessions of --from. Add that, or drop it.")
        if needs_a_model and not values["model"]:
            raise InputError(
                f"ortmem {request.verb} needs a model. Name one, or give --from with the results of `app`."
            )
        return request
    folder = user_path(values["from_results"])
    record, session = recorded_session(request)
    reference = str(values["model"] or _location(record, session, folder))
    model = load(reference)
    if not values["model"] and _crc32(Path(model.file.path)) != session.crc32:
        raise InputError(f"{model.name} has changed since it was recorded. Run `ortmem app` again, or name the model.")
    found: Json = {"provider": session.provider, "ort": record.observed.running_ort_version, "bundle": _bundle(record)}
    if not found["ort"] and "ort" not in given:
        raise InputError(f"The application in {folder} did not say which ort-web it runs. Add --ort.")
    found = {name: value for name, value in found.items() if name not in given}
    found["options"] = _options(session) | dict(values["options"] or {})
    shapes, dims = _inputs(session, model, {*(values["dims"] or ()), values.get("grow")})
    found["shapes"] = {name: shape for name, shape in shapes.items() if name not in (values["inputs"] or {})}
    found["shapes"] |= values["shapes"] or {}
    return request.changed(**found, model=reference, dims=dims | dict(values["dims"] or {}))


def recorded_session(request: Request) -> tuple[Record, AppSession]:
    folder = user_path(request.values["from_results"])
    number: int | None = request.values["session"]
    sessions = [(record, session) for record in store.read(folder).records for session in record.result.sessions]
    if not sessions:
        raise InputError(
            f"{folder} has no session of an application. Run `ortmem app` with a step that loads the model."
        )
    if number is None:
        return max(sessions, key=lambda each: (bool(each[1].runs), sum(each[1].file_sizes)))
    if not 1 <= number <= len(sessions):
        listed = "; ".join(f"{index}: {each.model}" for index, (_, each) in enumerate(sessions, 1))
        raise InputError(f"There is no session {number}. Choose from {listed}.")
    return sessions[number - 1]


def _location(record: Record, session: AppSession, folder: Path) -> str | Path:
    if session.saved_as:
        return folder / "trials" / record.id / Path(session.saved_as).name
    if not session.url:
        raise InputError(f"No URL served {session.model}. Name its file, or run `ortmem app` again with --save-models.")
    is_from_its_folder = urlsplit(session.url).netloc == record.observed.facts.get("folder_host")
    if isinstance(record.trial, AppTrial) and record.trial.app.entry_path and is_from_its_folder:
        return record.trial.app.file_at(session.url)
    return session.url


def _crc32(path: Path) -> str:
    crc = 0
    with path.open("rb") as file:
        while part := file.read(2**20):
            crc = zlib.crc32(part, crc)
    return f"{crc:08x}"


def _bundle(record: Record) -> str:
    files = " ".join(each.url for each in record.observed.inventory.downloads) if record.observed.inventory else ""
    is_old = ort_features.lacks(record.observed.running_ort_version, ort_features.WASM_IMPORT)
    plain = "wasm" if "ort-wasm" in files and not is_old else "default"
    return next((bundle for mark, bundle in _BUNDLES.items() if mark in files), plain)


def _options(session: AppSession) -> Json:
    found: Json = {name: value for name, value in session.options.items() if _ORTS_DEFAULTS.get(name) != value}
    extra = found.pop("extra", {})
    return found | {f"extra.{key}": value for key, value in extra.items()}


def _inputs(session: AppSession, model: Model, changing: set[str | None]) -> tuple[Json, dict[str, int]]:
    """Return the recorded shapes. For an input with a dimension that is to vary, return its other dimensions' sizes."""
    shapes: Json = {}
    dims: dict[str, int] = {}
    for value in (each for each in model.signature.inputs if each.name in session.shapes):
        shape = session.shapes[value.name]
        if changing.isdisjoint(dim for dim in value.dims or () if dim) and "tokens" not in changing:
            shapes[value.name] = shape
        elif "tokens" not in changing:
            dims |= {
                dim: size
                for dim, size in zip(value.dims or (), shape, strict=False)
                if isinstance(dim, str) and dim not in changing
            }
    return shapes, dims
