"""A model and a workload as a target. The page takes the steps by itself: see `web/runner/headless.js`."""

from collections.abc import AsyncIterator, Collection, Mapping, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from ortmem.inputs.builds import quirks
from ortmem.inputs.builds.fetch import Build, fetch
from ortmem.inputs.script_loader import ScriptLoader
from ortmem.measure import probe
from ortmem.measure.collectors import Collecting
from ortmem.measure.engines.chromium.tracing.tracer import Tracer
from ortmem.measure.engines.engine import Engine, Tab, TabOptions
from ortmem.measure.server.http import Server
from ortmem.measure.server.site import Channel, Site
from ortmem.measure.subject import EndedError, Mark, Notes, Recorder, Stretch, Subject
from ortmem.schema.meters import METERS
from ortmem.schema.model_trials import WorkloadTrial
from ortmem.schema.record import LOAD, PAGE, SETUP, TEARDOWN, Ending, Reading
from ortmem.util.background import in_thread
from ortmem.util.errors import InputError, UnavailableError


@asynccontextmanager
async def open_workload(
    trial: WorkloadTrial, engine: Engine, server: Server, max_memory: int, more_signals: Sequence[str] = ()
) -> AsyncIterator[Subject]:
    refusals = [model.unsupported for model in (trial.model, *trial.models.values())]
    if reason := next(filter(None, refusals), None) or quirks.unsupported(trial):
        raise EndedError.by("unsupported", reason)
    await engine.check()  # before the download, which would be wasted without a browser
    try:
        build = await in_thread(fetch, trial.build, trial.bundle)
    except UnavailableError as error:
        raise EndedError.by("error", str(error)) from error
    if reason := quirks.lacks_bundle(trial, build.files):
        raise EndedError.by("unsupported", reason)
    options = TabOptions(trial.provider, max_memory, [*Collecting(trial).first_signals, *more_signals], trial.timeout)
    async with engine.open_tab(options) as tab:
        with (engine.own_server or server).site(trial, build, tab.relayed_signals) as site:
            yield WorkloadPage(tab, site, trial, build)


class WorkloadPage(Subject):
    """The page that runs a workload. With `reload`, the page is loaded again for each step."""

    grace = 0.25  # the page's longest stretch
    _channel: Channel

    def __init__(self, tab: Tab, site: Site, trial: WorkloadTrial, build: Build) -> None:
        self.gauges = self.tab = tab
        self._site, self._trial, self._build = site, trial, build
        self._uncollected: Mapping[str, int] = {}
        tab.ask_page = lambda method, argument: self._command(["probe", method, argument])

    @property
    def runs_ahead(self) -> bool:
        return not self._trial.reload and not self.tab.sources

    async def start(self, mark: Mark) -> None:
        await self._visit(self._site.url)
        await mark(LOAD)
        if not self._trial.reload:
            await self._perform("setup", mark)
            await mark(SETUP)

    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        if self._trial.reload:
            await self._visit(None)
            await self._perform("setup", recorder.mark if stretch.sampling == "wait" else None)
        answer = await self._command(["steps", asdict(stretch)], recorder.mark, recorder)
        self._uncollected = answer["uncollected"]
        await self._raise_failure(answer.get("failure"))

    async def finish(self, mark: Mark) -> None:
        await self._perform("teardown", mark)
        await mark(TEARDOWN)

    def tracer(self, folder: Path, wasm_modules: Collection[str]) -> Tracer | None:
        return None if self._trial.reload else self.tab.tracer(ScriptLoader(self._fetch), folder, wasm_modules)

    async def _fetch(self, url: str) -> bytes | None:
        """A workload's source maps are not served, but lie beside its files."""
        name, workload = unquote(url.removeprefix(f"{self._site.root}files/")), self._trial.workload
        root = Path(workload.files[workload.entry].path.removesuffix(str(Path(workload.entry))))
        with suppress(OSError, ValueError):
            return (root / name).read_bytes() if url.startswith(self._site.root) and name.endswith(".map") else None
        return None

    def was_lowered(self, collected: Reading) -> bool:
        after = collected.values[PAGE]
        steady = {name for name, meter in METERS.items() if meter.can_leak or meter.note_floor is not None}
        return any(after.get(name, 0) < value for name, value in self._uncollected.items() if name in steady)

    async def notes(self) -> Notes:
        noted, build = probe.Noted(self.tab.facts), self._build
        declared = filter(None, map(build.declared_maximum, noted.wasm_files))
        wasm_max = noted.wasm_max or await in_thread(lambda: max(declared, default=None))
        described = {
            "source": build.source,
            "integrity": build.integrity,
            "script": quirks.bundle_file(self._trial.bundle, "js", build.files),
            "wasm": ", ".join(noted.wasm_files) or None,
        }
        environment = {"build": described, **self.tab.environment, **noted.adapter}
        return Notes(noted.facts, dict(self.tab.sources), wasm_max, environment)

    async def _visit(self, url: str | None) -> None:
        await self.tab.navigate(url)
        self._channel = await self.tab.while_alive(self._site.channels.get())
        await self.tab.follow_processes()
        await self._perform("load", None)

    async def _perform(self, stage: str, mark: Mark | None) -> None:
        answer = await self._command(["perform", stage, mark is not None], mark)
        self.has_teardown = answer["hasTeardown"]
        await self._raise_failure(answer.get("failure"))

    async def _command(self, command: list[object], mark: Mark | None = None, recorder: Recorder | None = None) -> Any:
        await self._channel.send(*command)
        while True:
            message = await self.tab.while_alive(self._channel.receive())
            if recorder:
                self._keep(message["samples"], recorder)
                recorder.reach(message["step"])
            if "answer" in message:
                return message["answer"]
            if "mark" in message:
                if mark:
                    await mark(message["mark"])
                await self._channel.send("resume")
            self.tab.check_device()

    def _keep(self, samples: list[dict[str, Any]], recorder: Recorder) -> None:
        for sample in samples:
            reading = self.tab.reading_of(sample)
            if sample is samples[-1] and self.tab.processes.main_pid:  # the processes can be read only as they are now
                reading = reading.joined(self.tab.processes.read())
            recorder.keep(sample["step"], sample["phase"], reading, sample["seconds"])

    async def _raise_failure(self, failure: dict[str, Any] | None) -> None:
        self.tab.check_device()
        if not failure:
            return
        if self._site.refusal:
            raise EndedError(self._site.refusal)
        decoded = await self.tab.explain(failure["address"]) if "address" in failure else None
        text = (decoded or failure["text"]).strip().replace(self._site.root, "")
        if missing := [name.removeprefix("files/") for name in self._site.missing if name.startswith("files/")]:
            text += (
                f" (Not served: {', '.join(missing)}. Check that it exists; if the workload computes its name, "
                "list it under `files` in a scenario.)"
            )
        if failure.get("badInput"):
            raise InputError(text)
        raise EndedError(Ending(cause="thrown", text=text, during=failure.get("during")))
