"""The files that a trial's page needs, wherever they are served from."""

import asyncio
import posixpath
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ortmem.inputs.builds import quirks
from ortmem.inputs.builds.fetch import Build
from ortmem.inputs.models import dimensions, guess
from ortmem.inputs.workload import is_built_in
from ortmem.measure import probe
from ortmem.measure.server.channel import Channel
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Ending
from ortmem.schema.refs import ModelRef
from ortmem.util.paths import shipped


@dataclass
class Site:
    """One trial's page and files, under one address."""

    root: str
    page: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    """Files that are on no disk, such as the page."""
    files: dict[str, Path] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    """What the page asked for in vain."""
    rewrites: bool = False
    """Serves the build's wasm files with their allocator wrapped."""
    refusal: Ending | None = None
    """Why it could not."""
    channels: asyncio.Queue[Channel] = field(default_factory=asyncio.Queue)
    """Each connection that its page has made."""
    connections: list[Channel] = field(default_factory=list)
    """Those that are open."""
    pads: bool = False
    """See `ModelTrial.padded`."""

    @property
    def url(self) -> str:
        """The page's address."""
        return self.address(self.page)

    def address(self, name: str) -> str:
        """Where a file or a folder of the site is."""
        return self.root + quote(name)

    def add(self, name: str, path: str | Path) -> str:
        """Serve a file, and get its address."""
        self.files[name] = Path(path)
        return self.address(name)

    def add_shipped(self, *folders: str) -> None:
        """Serve folders of `web/`, under `ortmem/`."""
        for folder in folders:
            for file in (shipped("web") / folder).iterdir():
                if not file.name.endswith(".d.ts"):
                    self.add(f"ortmem/{folder}/{file.name}", file)

    def add_probe(self) -> None:
        """For a page that has to bring it along, and pass it on to its workers."""
        self.add_shipped("relay")
        agent = (shipped("web") / "relay" / "agent.js").read_text(encoding="utf-8")
        self.texts["ortmem/probe.js"] = f"{probe.source()}\n{agent}"


def workload_folder(trial: ModelTrial) -> str:
    """Where a page has to seem to lie, for `fetch("./x")` and `new Worker("./x")` to find the workload's files."""
    return posixpath.join("files", posixpath.dirname(trial.workload.entry), "")


def publish(trial: ModelTrial, build: Build, site: Site) -> dict[str, Any]:
    """Add a trial's files to its site. Returns the page's `TrialConfig`."""
    if build.folder:
        for name in build.files:
            site.add(f"ort/{name}", build.folder / name)
    base = build.url or f"{site.root}ort/"
    script, module = (quirks.bundle_file(trial.bundle, ending, build.files) for ending in ("js", "mjs"))
    workload = {name: site.add(f"files/{name}", file.path) for name, file in trial.workload.files.items()}
    return {
        "build": {"base": base, "script": f"{base}{script}", "module": module and f"{base}{module}"},
        "workload": workload[trial.workload.entry],
        "isBuiltIn": is_built_in(trial.workload),
        "model": _publish_model(trial.model, "model", site, may_retry=not trial.expect.step_fails),
        "models": {
            name: _publish_model(model, f"model-{number}", site, may_retry=True)
            for number, (name, model) in enumerate(trial.models.items(), 2)
        },
        **trial.model_dump(include={"provider", "threads", "proxy", "options", "params", "seed", "instrument"}),
    }


def _publish_model(model: ModelRef, folder: str, site: Site, *, may_retry: bool) -> dict[str, Any]:
    """Returns its `ModelPlan`."""
    ending = ".ort" if model.name.lower().endswith(".ort") else ".onnx"
    sizes = {name: size for feed in model.feeds for name, size in zip(feed.symbols, feed.dims, strict=False) if name}
    return {
        "url": site.add(f"{folder}/model{ending}", model.file.path),
        "externalData": [
            {"path": location, "data": site.add(f"{folder}/external-{index}", file.path)}
            for index, (location, file) in enumerate(model.external_data.items())
        ],
        "feeds": [
            feed.model_dump(exclude={"file"})
            | {"url": feed.file and site.add(f"{folder}/input-{index}", feed.file.path)}
            for index, feed in enumerate(model.feeds)
        ],
        "fetches": model.fetches,
        "feedback": model.feedback,
        "sizes": dimensions.with_parts(sizes),
        "formulas": {name: formula._asdict() for name, formula in dimensions.formulas(sizes).items()},
        "alternatives": guess.alternatives(model.feeds) if may_retry else [],
    }
