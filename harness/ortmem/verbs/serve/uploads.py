"""Takes in the model that was picked in a page, to read its signature and serve it back."""

import shutil
import tempfile
from pathlib import Path
from urllib.parse import unquote

from aiohttp import BodyPartReader, web

from ortmem.inputs.models.load import load
from ortmem.schema.data import short_hash
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError
from ortmem.util.units import GIB, MIB, format_size

MAX_BYTES = 8 * GIB
MAX_FILES = 1000


async def receive(request: web.Request, parent: Path) -> tuple[str, Path]:
    """Store a form's files in a new folder. Returns a name for the model, from its content, and its path."""
    if request.content_type != "multipart/form-data" or request.content_length is None:
        raise InputError("A model comes as a form with files, from a page's file picker.")
    if request.content_length > MAX_BYTES:
        raise InputError(f"The files are over {format_size(MAX_BYTES)}, which no wasm memory holds.")
    folder = Path(tempfile.mkdtemp(dir=parent))
    try:
        path = _model_among(await _store(request, folder))
        model = await in_thread(lambda: load(str(path)))
    except BaseException as error:
        shutil.rmtree(folder, ignore_errors=True)
        if isinstance(error, OSError):
            raise InputError(f"Cannot keep the files: {error.strerror}. Name the model to `ortmem serve`.") from error
        if isinstance(error, ValueError):
            text = str(error).replace(f"Put it at {folder}/", "Pick it together with the model: ")
            raise InputError(text.replace(f"{folder}/", "")) from error
        raise
    hashes = " ".join(file.sha256 for file in (model.file, *model.external_data.values()))
    return short_hash(f"{path.name} {hashes}"), path


async def _store(request: web.Request, folder: Path) -> list[Path]:
    paths: list[Path] = []
    async for part in await request.multipart():
        name = unquote(part.filename or "") if isinstance(part, BodyPartReader) else ""
        if not isinstance(part, BodyPartReader) or name in ("", ".", "..") or Path(name).name != name:
            raise InputError(f'"{name}" is not the name of a file.')
        if len(paths) == MAX_FILES:
            raise InputError(f"These are over {MAX_FILES:,} files. Name the model to `ortmem serve`.")
        paths.append(folder / name)
        with paths[-1].open("xb") as file:
            while chunk := await part.read_chunk(MIB):
                file.write(chunk)
    return paths


def _model_among(paths: list[Path]) -> Path:
    models = paths if len(paths) == 1 else [path for path in paths if path.suffix.lower() in (".onnx", ".ort")]
    if len(models) != 1:
        raise InputError(f"{len(models)} of these files end in .onnx or .ort. Pick one model, with its external data.")
    return models[0]
