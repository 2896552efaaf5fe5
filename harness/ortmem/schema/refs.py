"""The files, builds, models and workloads that a trial names."""

from pathlib import Path
from typing import Literal, Self

from pydantic import Field, JsonValue

from ortmem.schema.data import Data
from ortmem.util.files import sha256

ORT_WEB = "onnxruntime-web"


class FileRef(Data):
    """A file, named by its content. Only the hash is part of a trial's id."""

    path: str
    sha256: str
    size: int

    @classmethod
    def from_path(cls, path: Path) -> Self:
        return cls(path=str(path.absolute()), sha256=sha256(path), size=path.stat().st_size)


class BuildRef(Data):
    """An onnxruntime-web package, a `wheel` of onnxruntime, or what an application was built with or at."""

    version: str
    kind: Literal["published", "cdn", "tarball", "folder", "wheel", "commit"]
    path: str | None = None
    """The tarball or the `dist` folder."""
    sha256: str | None = None
    cdn: str | None = None
    """The CDN's base address, when the page loads ort from there."""
    cdn_login: str | None = Field(default=None, exclude=True, repr=False)
    """`USER:PASSWORD` for that CDN. It is never stored, and is no part of an id."""

    @classmethod
    def none(cls) -> Self:
        """A placeholder for a trial whose build is still to be chosen, or does not matter."""
        return cls(version="", kind="published")

    @property
    def label(self) -> str:
        if self.kind == "commit":
            return self.version[:7]
        return f"{self.version}+{self.sha256[:7]}" if self.sha256 else self.version


class Feed(Data):
    name: str
    type: str
    dims: list[int]
    symbols: list[str | None]
    """The model's name for each dimension that `ctx.feeds(dims)` may override."""
    fill: Literal["random", "constant", "range", "values", "file"]
    value: JsonValue = None
    """The upper bound, the constant or the list of values, as `fill` says."""
    file: FileRef | None = None
    offset: int = 0
    """Where the elements start in `file`."""
    guessed_shape: bool = False
    guessed_value: bool = False
    guessed_axes: list[int] = []


class ModelRef(Data):
    name: str
    file: FileRef
    external_data: dict[str, FileRef] = {}
    feeds: list[Feed] = []
    fetches: list[str] = []
    """The outputs that are tensors."""
    feedback: dict[str, str] = {}
    unsupported: str | None = None
    """Why no build of ort-web can run this model."""

    @property
    def named_sizes(self) -> dict[str, int]:
        return {name: size for feed in self.feeds for name, size in zip(feed.symbols, feed.dims, strict=False) if name}


class Workload(Data):
    """An ES module and the files that it names, by their address relative to a common folder."""

    entry: str
    files: dict[str, FileRef]
