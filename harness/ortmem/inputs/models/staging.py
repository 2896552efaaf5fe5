"""Lays a model out as a library that reads it from a path wants it."""

import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from ortmem.inputs.models import ort_format
from ortmem.schema.refs import ModelRef
from ortmem.util.errors import UnavailableError


def is_ort_format(model: ModelRef) -> bool:
    """By its content, whatever it is called."""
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
        try:
            for location, file in {staged.name: path, **files}.items():
                _place(file.resolve(), staged.parent / location.replace("\\", "/"))
        except OSError as error:
            raise UnavailableError(f"Cannot copy {model.name} to {name}: {error.strerror}. Set TMPDIR.") from error
        yield staged


def _place(source: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    try:
        target.hardlink_to(source)
    except OSError:  # another file system
        shutil.copyfile(source, target)
