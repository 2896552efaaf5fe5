"""The files that a trial's page needs, wherever they are served from."""

import asyncio
import json
import posixpath
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any
from urllib.parse import quote

from ortmem.inputs.builds import quirks
from ortmem.inputs.builds.fetch import Build
from ortmem.inputs.models import dimensions, guess
from ortmem.inputs.workload import is_built_in
from ortmem.measure import probe
from ortmem.measure.engines.protocol import GoneError
from ortmem.schema.model_trials import ModelTrial
from ortmem.schema.record import Ending
from ortmem.schema.refs import ModelRef
from ortmem.util.files import shipped


class Channel:
    def __init__(self, send_text: Callable[[str], Awaitable[None]], hang_up: Callable[[], object]) -> None:
        self._send_text, self.hang_up = send_text, hang_up
        self._inbox: asyncio.Queue[str | None] = asyncio.Queue()

    def deliver(self, text: str | None) -> None:
        """Take a message from the page; None once it has gone."""
        self._inbox.put_nowait(text)

    async def send(self, *command: object) -> None:
        """Send a command and its arguments. If the page has gone, `receive` says so."""
        with suppress(ConnectionError):
            await self._send_text(json.dumps(command))

    async def receive(self) -> dict[str, Any]:
        text = await self._inbox.get()
        if text is None:
            self.deliver(None)
            raise GoneError("its connection closed")
        return dict(json.loads(text))


@dataclass
class Site:
    root: str
    page: str = ""
    texts: dict[str, str] = field(default_factory=dict)
    files: dict[str, Path] = field(default_factory=dict)
    missing: list[str] = field(default_factory=list)
    """The files that the page asked for and that the site does not have."""
    rewrites: bool = False
    """Serves the build's wasm files with their allocator wrapped."""
    refusal: Ending | None = None
    channels: asyncio.Queue[Channel] = field(default_factory=asyncio.Queue)
    connections: list[Channel] = field(default_factory=list)
    pads: bool = False
    leads_to: str | None = None
    """The address of an application's page."""

    @property
    def url(self) -> str:
        return self.address(self.page)

    def address(self, name: str) -> str:
        return self.root + quote(name)

    def add(self, name: str, path: str | Path) -> str:
        self.files[name] = Path(path)
        return self.address(name)

    def add_shipped(self, *folders: str) -> None:
        for folder in folders:
            for file in (shipped("web") / folder).iterdir():
                if not file.name.endswith(".d.ts"):
                    self.add(f"ortmem/{folder}/{file.name}", file)

    def add_probe(self) -> None:
        """Serve the probe, for a page that has to load it itself and pass it on to its workers."""
        self.add_shipped("relay")
        self.texts["ortmem/probe.js"] = probe.source(probe.AGENT)


def workload_folder(trial: ModelTrial) -> str:
    """The folder to serve the page from, so that `fetch("./x")` and `new Worker("./x")` find the workload's files."""
    return posixpath.join("files", posixpath.dirname(trial.workload.entry), "")


def publish(trial: ModelTrial, build: Build, site: Site) -> dict[str, Any]:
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
    sizes = model.named_sizes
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
