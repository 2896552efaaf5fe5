"""From what the user typed as MODEL to local files and a signature."""

import hashlib
import json
import mmap
import re
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import quote, unquote, urljoin, urlsplit

from ortmem import cache, net
from ortmem.errors import InputError, UnavailableError
from ortmem.models import generated, onnx_format, ort_format
from ortmem.models.signature import MalformedError, Signature
from ortmem.trial import FileRef
from ortmem.units import GIB

_MAX_FILE = 4 * GIB

Fetch = Callable[[str], Path]
"""Gets a file that lies beside the model."""


@dataclass(frozen=True)
class Model:
    """A model on the local disk."""

    name: str
    file: FileRef
    external_data: dict[str, FileRef]
    signature: Signature


def is_path(reference: str) -> bool:
    """Whether a model reference is a file's path."""
    return not (net.is_url(reference) or reference.lower().startswith(("hf:", generated.PREFIX)))


def load(reference: str) -> Model:
    """Get a model: a path, a URL, `hf:OWNER/REPO/PATH` or `generated:NAME`."""
    name = net.redact(reference) if net.is_url(reference) else reference
    path, beside = _locate(reference)
    signature = read_signature(path, name)
    external = {location: _external(name, location, size, beside) for location, size in signature.external_data.items()}
    return Model(name, FileRef.of(path), external, signature)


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
    return FileRef.of(path)


def _locate(reference: str) -> tuple[Path, Fetch]:
    if net.is_url(reference):
        return _download(reference), lambda name: _download(urljoin(reference, quote(name)))
    if reference.lower().startswith("hf:"):
        match = re.fullmatch(r"(?i)hf:(?://)?([^/]+/[^/@]+)(?:@([^/]+))?/(.+)", reference)
        if not match:
            raise InputError(f'"{reference}" names no file. Write hf:OWNER/REPO/PATH.onnx.')
        repo, revision, file = match.groups()
        folder = PurePosixPath(file).parent
        return _from_hub(repo, revision, file), lambda name: _from_hub(repo, revision, str(folder / name))
    if reference.lower().startswith(generated.PREFIX):
        path = generated.path(reference.partition(":")[2])
    else:
        path = Path(reference).expanduser()
    return path, lambda name: path.parent / name


def _download(url: str) -> Path:
    """A URL's file from the cache, unless the server says that it has changed."""
    stem = re.sub(r"[^\w.-]", "_", PurePosixPath(unquote(urlsplit(url).path)).name)[:60]
    entry = f"{stem}-{hashlib.sha256(url.encode()).hexdigest()[:12]}"

    def fill(staging: Path) -> None:
        with net.get(url) as response:
            net.save(response, staging / "file")
            (staging / "stamp.json").write_text(json.dumps(_stamp(response.getheader)))

    cached = cache.folder("models", entry)
    stale = cached.is_dir() and not _is_current(url, cached)
    try:
        return cache.ensure("models", entry, fill, lambda path: path.is_dir() and not stale) / "file"
    except net.HttpError as error:
        if error.status and error.status < 500:
            raise InputError(f"{error} Check the address.") from error
        raise


def _stamp(header: Callable[[str], str | None]) -> list[str | None]:
    return [header(name) for name in ("ETag", "Last-Modified", "Content-Length")]


def _is_current(url: str, folder: Path) -> bool:
    try:
        with net.get(url) as response:
            stamp = _stamp(response.getheader)
        return any(stamp[:2]) and stamp == json.loads((folder / "stamp.json").read_bytes())
    except net.HttpError as error:
        return error.status is None  # offline, the cached copy is the best there is
    except (OSError, ValueError):
        return False


def _from_hub(repo: str, revision: str | None, file: str) -> Path:
    from huggingface_hub import errors, hf_hub_download

    try:
        return Path(hf_hub_download(repo, file, revision=revision))
    except Exception as error:  # the client raises its HTTP library's errors too, which vary by version
        cause = error.__cause__ if isinstance(error, errors.LocalEntryNotFoundError) else error
        status = getattr(getattr(cause, "response", None), "status_code", None)
        if status in (401, 403, 404) or isinstance(error, errors.HFValidationError):
            raise InputError(
                f"Hugging Face has no {file} in {repo}. Check the names; for a private repository set HF_TOKEN."
            ) from error
        detail = str(error).strip().partition("\n")[0]
        raise UnavailableError(f"Cannot download {file} of {repo} from Hugging Face: {detail}") from error
