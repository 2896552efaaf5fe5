"""From what the user typed as MODEL to local files and a signature, laid out as a library wants them."""

import mmap
import re
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path, PurePosixPath

from ortmem.inputs.models import generated, onnx_format, ort_format
from ortmem.inputs.models.remote import HubFile, download, sibling_url
from ortmem.inputs.models.signature import MalformedError, Signature
from ortmem.schema.refs import FileRef, ModelRef
from ortmem.util import urls
from ortmem.util.errors import InputError, UnavailableError, explaining_os_errors
from ortmem.util.files import user_path
from ortmem.util.units import GIB

_MAX_FILE = 4 * GIB

Fetch = Callable[[str], Path]


@dataclass(frozen=True)
class Model:
    name: str
    file: FileRef
    external_data: dict[str, FileRef]
    signature: Signature


def is_path(reference: str) -> bool:
    return not (urls.is_url(reference) or reference.lower().startswith(("hf:", generated.PREFIX)))


def load(reference: str) -> Model:
    """Get a model: a path, a URL, `hf:OWNER/REPO/PATH` or `generated:NAME`."""
    name = urls.redact(reference) if urls.is_url(reference) else reference
    path, beside = _locate(reference)
    signature = read_signature(path, name)
    external = {location: _external(name, location, size, beside) for location, size in signature.external_data.items()}
    return Model(name, FileRef.from_path(path), external, signature)


def read_signature(path: Path, name: str) -> Signature:
    """A model file's signature. The file is mapped, so its weights are never read."""
    if path.is_dir():
        raise InputError(f"The model {name} is a folder. Name the .onnx or .ort file in it.")
    try:
        _check_content(path, f"The model {name}")
        if path.stat().st_size > _MAX_FILE:
            raise InputError(f"The model {name} is over 4 GiB, which no wasm memory holds. Save it with external data.")
        with path.open("rb") as file, mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as data:
            return ort_format.read(data) if data[4:8] == ort_format.IDENTIFIER else onnx_format.read(data)
    except FileNotFoundError as error:
        raise InputError(f"The model {name} does not exist. Check the path.") from error
    except OSError as error:
        raise InputError(f"Cannot read the model {name}: {error.strerror}.") from error
    except MalformedError as error:
        raise InputError(f"Cannot read the model {name}: {error}. Download or export it again.") from error


def _check_content(path: Path, subject: str) -> None:
    with path.open("rb") as file:
        head = file.read(200)
    if not head:
        raise InputError(f"{subject} is empty. Download or export it again.")
    if head.startswith(b"version https://git-lfs"):
        raise InputError(f"{subject} is a Git LFS pointer, not the file itself. Run `git lfs pull`.")
    if re.match(rb"\s*<(!doctype|html)", head, re.IGNORECASE):
        raise InputError(f"{subject} is a web page, not an ONNX model. Use the link to the raw file.")


def _external(model: str, location: str, least_size: int, beside: Fetch) -> FileRef:
    subject = f'The external data "{location}" of {model}'
    relative = PurePosixPath(location.replace("\\", "/"))
    if relative.is_absolute() or ".." in relative.parts or re.search(r"[:\0]", location):
        raise InputError(f"{subject} lies outside the model's folder. Save the model again with it inside.")
    try:
        path = beside(str(relative))
    except InputError as error:
        raise InputError(f"{subject} is missing. {error}") from error
    if not path.is_file():
        raise InputError(f"{subject} is missing. Put it at {path}.")
    _check_content(path, subject)
    if (size := path.stat().st_size) < least_size:
        raise InputError(f"{subject} is truncated: {size:,} of {least_size:,} bytes. Download it again.")
    return FileRef.from_path(path)


def _locate(reference: str) -> tuple[Path, Fetch]:
    if urls.is_url(reference):
        return download(reference), lambda name: download(sibling_url(reference, name))
    if reference.lower().startswith("hf:"):
        file = HubFile.parse(reference)
        return file.download(), lambda name: file.sibling(name).download()
    if reference.lower().startswith(generated.PREFIX):
        path = generated.path(reference.partition(":")[2])
    else:
        path = user_path(reference)
    return path, lambda name: user_path(path.parent / name)


def is_ort_format(model: ModelRef) -> bool:
    with Path(model.file.path).open("rb") as file:
        return file.read(8)[4:] == ort_format.IDENTIFIER


@contextmanager
def together_on_disk(model: ModelRef) -> Iterator[Path]:
    """The model's file with the ending of its format, and its external data beside it.

    A download has neither. onnxruntime refuses symbolic links to external data, so those are hard links or copies.
    """
    path, ending = Path(model.file.path), ".ort" if is_ort_format(model) else ".onnx"
    files = {location: Path(file.path) for location, file in model.external_data.items()}
    beside = all(file == path.parent / location and not file.is_symlink() for location, file in files.items())
    if path.suffix == ending and beside:
        yield path
        return
    with tempfile.TemporaryDirectory(prefix="ortmem-model-") as name:
        staged = Path(name) / f"{model.file.sha256[:16]}{ending}"
        with explaining_os_errors(f"Cannot copy {model.name} to {name}", "Set TMPDIR.", UnavailableError):
            for location, file in {staged.name: path, **files}.items():
                _place(file.resolve(), staged.parent / location.replace("\\", "/"))
        yield staged


def _place(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # another file system
        shutil.copyfile(source, target)
