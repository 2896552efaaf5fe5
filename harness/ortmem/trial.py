"""A trial: everything that decides one measurement, as plain data."""

import hashlib
import json
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, JsonValue

from ortmem.files import sha256

WebProvider = Literal["wasm", "webgpu", "webnn"]
Provider = Literal[WebProvider, "native"]
Bundle = Literal["default", "wasm", "webgpu", "all", "jspi"]
Instrument = Literal["count", "trace", "time"]
"""`count` serves a rewritten wasm file, and `trace` takes stacks in it too. `time` times the untouched one."""
Verdict = Literal[
    "clean",
    "leak",
    "over-budget",
    "out-of-memory",
    "crash",
    "timeout",
    "error",
    "unsupported",
    "inconclusive",
]

DEFAULT_WARMUP = 10
DEFAULT_TIMEOUT_S = 120.0
MAX_STEPS = 10_000_000
MAX_THREADS = 64


class Data(BaseModel):
    """An immutable value that can be stored as JSON."""

    model_config = ConfigDict(frozen=True, allow_inf_nan=False)


class FileRef(Data):
    """A file, named by its content. Only the hash is part of a trial's id."""

    path: str
    sha256: str
    size: int

    @classmethod
    def of(cls, path: Path) -> Self:
        """Hash a file."""
        return cls(path=str(path.absolute()), sha256=sha256(path), size=path.stat().st_size)


class BuildRef(Data):
    """An onnxruntime-web package, or a `wheel` of onnxruntime. It need not have been fetched yet."""

    version: str
    kind: Literal["published", "cdn", "tarball", "folder", "wheel"]
    path: str | None = None
    """The tarball or the `dist` folder."""
    sha256: str | None = None
    cdn: str | None = None
    """The CDN's base address, when the page loads ort from there."""
    cdn_login: str | None = Field(default=None, exclude=True, repr=False)
    """`USER:PASSWORD` for that CDN. It is never stored, and is no part of an id."""

    @classmethod
    def none(cls) -> Self:
        """Stands in a trial whose build is still to be chosen, or does not matter."""
        return cls(version="", kind="published")

    @property
    def label(self) -> str:
        """The version, told apart from the published one when the build is local."""
        return f"{self.version}+{self.sha256[:7]}" if self.sha256 else self.version


class Feed(Data):
    """How the page makes one input tensor."""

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


class ModelRef(Data):
    """A model with the inputs to run it on."""

    name: str
    file: FileRef
    external_data: dict[str, FileRef] = {}
    feeds: list[Feed] = []
    fetches: list[str] = []
    """The outputs that are tensors."""
    feedback: dict[str, str] = {}
    unsupported: str | None = None
    """Why no build of ort-web can run this model."""


class Workload(Data):
    """An ES module and the files that it names, by their address relative to a common folder."""

    entry: str
    files: dict[str, FileRef]


class Expectation(Data):
    """What a scenario is meant to show; seeing just that is no finding."""

    verdict: Verdict = "clean"
    leaks: list[str] = []
    """The meters that may leak. Empty: any."""
    step_fails: bool = False
    """Every step throws, and that is the point of it."""
    at_most: dict[str, int] = {}
    """A known leak: the most per step that each of these meters may grow by."""


class App(Data):
    """The user's application, and what is done to it in a step."""

    address: str
    clicks: list[str] = []
    wait_for: str | None = None
    action: str | None = None
    """The hash of the Python file."""
    interval: float | None = None
    """The seconds of a step, when the page is only watched."""
    isolated: bool = False


class Trial(Data):
    """One scenario on one build, provider and set of options."""

    scenario: str
    workload: Workload
    model: ModelRef
    build: BuildRef
    provider: Provider = "wasm"
    bundle: Bundle = "default"
    threads: int = 1
    proxy: bool = False
    reload: bool = False
    options: dict[str, JsonValue] = {}
    params: dict[str, JsonValue] = {}
    seed: int = 0
    warmup: int = DEFAULT_WARMUP
    steps: int | None = None
    meters: list[str] = []
    """The meters that decide the verdict. Empty: all that can."""
    budgets: dict[str, int] = {}
    expect: Expectation = Expectation()
    timeout: float = DEFAULT_TIMEOUT_S
    max_memory: int | None = None
    repeat: int = 0
    """Tells the tries of a noisy measurement apart."""
    instrument: Instrument | None = None
    variant: str | None = None
    """Its name among those that `advise` tries."""
    by_hand: str | None = None
    """When the page was opened, if a person drove it in a browser of their own."""
    app: App | None = None
    """With this, the application brings its own code, model and build, and those fields are empty."""

    @classmethod
    def of_app(cls, name: str, app: App, **fields: Any) -> Self:
        """A trial of an application."""
        nothing = ModelRef(name="", file=FileRef(path="", sha256="", size=0))
        workload = Workload(entry="", files={})
        return cls(scenario=name, app=app, workload=workload, model=nothing, build=BuildRef.none(), **fields)

    @property
    def is_native(self) -> bool:
        """Whether it runs in a Python process, and not in a browser."""
        return self.provider == "native"

    @property
    def runtime(self) -> str:
        """The package and its version, in words."""
        return f"{'onnxruntime' if self.is_native else 'ort-web'} {self.build.label}"

    @property
    def is_rewritten(self) -> bool:
        """Whether its wasm file is served with the allocator wrapped."""
        return self.instrument in ("count", "trace")

    @property
    def id(self) -> str:
        """The same wherever the files lie, and in a release that adds a field with a default."""
        fields = self.model_dump(mode="json", exclude_defaults=True, exclude=_LOCATIONS)
        return hashlib.sha256(json.dumps(fields, sort_keys=True).encode()).hexdigest()[:16]

    @staticmethod
    def id_of_all(trials: Sequence["Trial"]) -> str:
        """Names a list of trials."""
        return hashlib.sha256(" ".join(trial.id for trial in trials).encode()).hexdigest()[:16]

    def files(self) -> list[FileRef]:
        """The files of the workload, the model and its inputs."""
        inputs = [feed.file for feed in self.model.feeds if feed.file]
        return [*self.workload.files.values(), self.model.file, *self.model.external_data.values(), *inputs]

    def relocated(self, place: Callable[[str], str], build_path: str | None) -> "Trial":
        """The same trial on another machine, where `place` gives the path of the file with a hash."""
        moved = self.model_copy(update={"build": self.build.model_copy(update={"path": build_path})})
        fields = moved.model_dump()
        model = fields["model"]
        inputs = [feed["file"] for feed in model["feeds"] if feed["file"]]
        for file in (*fields["workload"]["files"].values(), model["file"], *model["external_data"].values(), *inputs):
            file["path"] = place(file["sha256"])
        return Trial.model_validate(fields)


_LOCATIONS: dict[str, Any] = {
    "build": {"path"},
    "workload": {"files": {"__all__": {"path"}}},
    "model": {
        "name": True,
        "file": {"path"},
        "external_data": {"__all__": {"path"}},
        "feeds": {"__all__": {"file": {"path"}}},
    },
}
