"""Trials of a model: with a workload in a page, in a Python process, or driven by hand."""

import json
from collections.abc import Callable, Mapping
from pathlib import PurePath
from typing import Any, ClassVar, Self

from pydantic import JsonValue

from ortmem.schema.meter import Host
from ortmem.schema.refs import BuildRef, FileRef, ModelRef, Workload
from ortmem.schema.trial import Bundle, Instrument, Provider, Trial

_MODEL_LOCATIONS = {
    "name": True,
    "file": {"path"},
    "external_data": {"__all__": {"path"}},
    "feeds": {"__all__": {"file": {"path"}, "guessed_axes": True}},
}


class ModelTrial(Trial):
    package: ClassVar[str] = "ort-web"
    _locations = {
        "build": {"path"},
        "workload": {"files": {"__all__": {"path"}}},
        "model": _MODEL_LOCATIONS,
        "models": {"__all__": _MODEL_LOCATIONS},
    }

    workload: Workload
    model: ModelRef
    models: dict[str, ModelRef] = {}
    """Further models, by the name under which the workload knows them."""
    build: BuildRef
    provider: Provider = "wasm"
    bundle: Bundle = "default"
    threads: int = 1
    proxy: bool = False
    reload: bool = False
    options: dict[str, JsonValue] = {}
    params: dict[str, JsonValue] = {}
    seed: int = 0
    instrument: Instrument | None = None
    padded: bool = False
    """Its wasm file is served with the large functions made too large for WebKit's optimising compiler."""
    variant: str | None = None
    """Its name among those that `advise` tries."""
    sized: str | None = None
    """The size that `fit` tries with it, as `seq=128`."""

    def on_build(self, build: BuildRef, repeat: int = 0) -> Self:
        return self.replace(build=build, repeat=repeat)

    @property
    def is_rewritten(self) -> bool:
        return self.instrument in ("count", "trace", "nodes")

    def files(self) -> list[FileRef]:
        files = list(self.workload.files.values())
        for model in (self.model, *self.models.values()):
            files += [model.file, *model.external_data.values(), *(feed.file for feed in model.feeds if feed.file)]
        return files

    def relocated(self, place: Callable[[str], str], build_path: str | None) -> Self:
        """A copy for another machine, where `place` gives the path of the file with a hash."""
        fields = self.model_dump()
        fields["build"]["path"], files = build_path, list(fields["workload"]["files"].values())
        for model in (fields["model"], *fields["models"].values()):
            files += [model["file"], *model["external_data"].values(), *(feed["file"] for feed in model["feeds"])]
        for file in filter(None, files):
            file["path"] = place(file["sha256"])
        return self.model_validate(fields)

    @property
    def series_id(self) -> str:
        return self.on_build(BuildRef.none()).id

    @property
    def purpose(self) -> object:
        settings = self.model_dump(
            include={"provider", "threads", "proxy", "reload", "params", "instrument", "variant"}
        )
        return [type(self).__name__, super().purpose, settings, {feed.name: feed.dims for feed in self.model.feeds}]

    @property
    def pairing_keys(self) -> list[object]:
        return [self.engine, self.build.label, self.bundle, PurePath(self.model.name).name, self.options, self.seed]

    @property
    def measured_build(self) -> BuildRef:
        return self.build

    @property
    def runtime(self) -> str:
        return f"{self.package} {self.build.label}"

    @property
    def demands(self) -> set[str]:
        asked = {self.provider: True, "threads": self.threads > 1, "proxy": self.proxy, "reload": self.reload}
        asked |= {str(self.instrument): bool(self.instrument), "outputs": self.variant is not None}
        return {name for name, is_asked in asked.items() if is_asked}

    def provider_used(self, facts: Mapping[str, str]) -> Provider:
        return self.provider

    def columns(self, facts: Mapping[str, str]) -> dict[str, str | None]:
        return super().columns(facts) | {"ort": self.build.version}

    def labels(self) -> dict[str, str | None]:
        return super().labels() | ({"variant": self.variant} if self.variant else {})

    def environment(self) -> dict[str, Any]:
        return {
            **self.model_dump(include={"threads", "proxy", "reload", "options", "params", "seed", "warmup", "budgets"}),
            "model": {"name": self.model.name, "sha256": self.model.file.sha256, "size": self.model.file.size},
            "inputs": {feed.name: {"type": feed.type, "dims": feed.dims} for feed in self.model.feeds},
            **({"models": {name: model.name for name, model in self.models.items()}} if self.models else {}),
        }

    def qualifiers(self) -> list[str]:
        applies = {
            self.variant or self.sized or "": bool(self.variant or self.sized),
            self.engine: self.engine != "chromium",
            self.provider: self.provider != "wasm",
            f"{self.bundle} bundle": self.bundle not in ("default", self.provider) or self.bundle == "wasm",
            f"{self.threads} threads": self.threads > 1,
            "proxy": self.proxy,
            "reload": self.reload,
            "stacks": self.instrument == "trace",
            "nodes": self.instrument == "nodes",
            "latency": self.instrument == "time",
        }
        return [text for text, is_said in applies.items() if is_said]

    def choices(self) -> dict[str, str]:
        described = {"model": PurePath(self.model.name).name}
        for key, value in (self.options | self.params).items():
            described[f"setting {key}"] = f"{key}={json.dumps(value, ensure_ascii=False)}"
        return described | {"seed": f"seed {self.seed}"} | super().choices()

    def contents(self) -> list[str]:
        shapes = " ".join(f"{feed.name} {feed.dims}" for feed in self.model.feeds)
        return [self.model.name, f"model {self.model.file.sha256[:7]}", shapes]


class WorkloadTrial(ModelTrial):
    def columns(self, facts: Mapping[str, str]) -> dict[str, str | None]:
        return super().columns(facts) | {"bundle": self.bundle}


class NativeTrial(ModelTrial):
    host: ClassVar[Host] = "python"
    package = "onnxruntime"


class HandTrial(WorkloadTrial):
    """A person drove the page, in a browser of their own."""

    keeps_time = False

    by_hand: str

    def labels(self) -> dict[str, str | None]:
        return {"engine": None}

    def qualifiers(self) -> list[str]:
        return [*super().qualifiers(), "by hand"]
