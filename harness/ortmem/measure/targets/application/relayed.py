"""An application in Firefox, WebKit or a remote browser. `web/relay/application.js` uses its controls."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from aiohttp import web

from ortmem.inputs.script_loader import ScriptLoader
from ortmem.inputs.served_scripts import ServedScripts, as_v8_writes
from ortmem.measure import probe
from ortmem.measure.collectors import Collecting
from ortmem.measure.engines.engine import Engine, TabOptions
from ortmem.measure.engines.relayed import RelayedTab
from ortmem.measure.server import application_site, static_folder
from ortmem.measure.server.http import Server
from ortmem.measure.server.site import Channel, Site
from ortmem.measure.subject import EndedError, Notes, Subject
from ortmem.measure.targets.application import inventory
from ortmem.measure.targets.application.actions import ticking
from ortmem.measure.targets.application.dialogs import unanswered_error
from ortmem.measure.targets.application.exceptions import Thrown
from ortmem.measure.targets.application.gestures import ControlState, Gestures
from ortmem.measure.targets.application.stepper import FOLLOW_WORK, Script, Stepper
from ortmem.schema.app_trial import AppTrial, Gesture
from ortmem.schema.inventory import Inventory
from ortmem.schema.trial import ENGINE_TITLES
from ortmem.util.errors import InputError
from ortmem.util.text import Json

_POLL_S = 0.02


@asynccontextmanager
async def open_relayed(trial: AppTrial, engine: Engine, server: Server, max_memory: int) -> AsyncIterator[Subject]:
    app = trial.app
    if app.built and app.built.failure:
        raise EndedError.by("error", app.built.failure)
    page = Path(str(app.entry_path))
    if application_site.has_a_policy(page):
        text = (
            f"{page.name} has a Content-Security-Policy, which keeps ortmem's script out in "
            f"{ENGINE_TITLES[trial.engine]}."
        )
        raise EndedError.by("unsupported", f"{text} Build it without one, or use Chromium.")
    signals = [*Collecting(trial).first_signals, FOLLOW_WORK, inventory.SIGNAL]
    async with engine.open_tab(TabOptions("wasm", max_memory, signals, patience=trial.timeout)) as tab:
        assert isinstance(tab, RelayedTab)
        subject, server = RelayedApplication(tab, trial), engine.own_server or server

        def handler_for(site: Site) -> Any:
            application_site.add_probe(
                site, {"signals": signals, "dialog": app.dialog, "lobby": server.prefix and f"{server.prefix}/"}
            )
            return application_site.handler(app, site, subject.answered)

        with server.application(static_folder.first_path(app), handler_for) as subject.site:
            yield subject


class RelayedApplication(Stepper):
    """An application in a browser without CDP. It also implements `Controls` for its own gestures."""

    site: Site
    _channel: Channel

    def __init__(self, tab: RelayedTab, trial: AppTrial) -> None:
        super().__init__(tab, tab.ask_all)
        self.tab, self._trial, self._origin = tab, trial, time.time()
        self._unanswered: str | None = None
        tab.ask_page, tab.on_event = self._command, self._heard
        app = trial.app
        self._gestures = Gestures(self, self, app.step, app.wait_for, trial.timeout)
        step = ticking(app.interval) if app.interval else self._gestures.step
        self.follow(Script(app, step, self._load, timeout=trial.timeout))

    async def find(self, kind: str, selector: str) -> ControlState:
        state: ControlState | None = await self._command("find", [kind, selector])
        if state is None:
            raise InputError(
                f'--{kind} "{selector}" is no selector in {ENGINE_TITLES[self._trial.engine]}. Use CSS, '
                ':has-text("...") or text=...'
            )
        return state

    async def perform(self, gesture: Gesture, step: int, timeout: float) -> bool:
        given: object = gesture.text_in(step)
        if gesture.path:
            name = Path(gesture.path).name
            given = {"url": self.site.add(f"upload/{gesture.content}/{name}", gesture.path), "name": name}
        return bool(await self._command("perform", [gesture.kind, gesture.selector, given]))

    def refuse_unanswered(self) -> None:
        if self._unanswered:
            raise unanswered_error(self._unanswered, self.script.how_to_answer)

    async def _load(self) -> None:
        await self.tab.navigate(self.site.url)
        self._channel = await self.site.channels.get()
        await self.tab.follow_processes()
        while not await self._command("loaded", None):
            await asyncio.sleep(_POLL_S)
        if not self._trial.app.step:
            await self._gestures.step(0)

    async def notes(self) -> Notes:
        if not self.tab.is_suspect:
            with suppress(EndedError):
                await self._journal.catch_up(is_last=True)
        tab, noted = self.tab, probe.Noted(self.tab.facts)
        scripts = ServedScripts(ScriptLoader(self._fetch, self._trial.app.base))
        sessions = await self._sessions.sessions(self._downloads, scripts, self._origin, tab.alive)
        found = Inventory(
            sessions=sessions,
            downloads=self._downloads.listed({size for each in sessions for size in each.file_sizes}, self._origin),
            resident=[(round(at - self._origin, 3), size) for at, size in tab.processes.history],
            problem=self._sessions.problem,
        )
        facts = noted.facts | {"folder_host": urlsplit(self.site.root).netloc}
        environment = tab.environment | {"wasm": ", ".join(noted.wasm_files) or None} | noted.adapter
        return Notes(facts, dict(tab.sources), noted.wasm_max, environment, self.step_log, found)

    def answered(self, request: web.Request, file: Path | None) -> None:
        url = str(request.url.with_query(None))
        is_script = request.headers.get("Sec-Fetch-Dest") in ("script", "worker")
        self._requests.add(url, None if file else "answered 404", is_script=is_script)
        if file:
            self._downloads.add({"url": url, "bytes": file.stat().st_size, "began": time.time()})

    def _heard(self, source: str, event: Json) -> None:
        if event["kind"] == "thrown":
            self._exceptions.add(Thrown(source, event["text"], event["address"], as_v8_writes(event["stack"])))
        elif event["kind"] == "unloaded":
            self._requests.add(event["url"], event.get("problem", "failed to load"), is_script=False)
        elif event["kind"] == "dialog":
            self._journal.add_dialog(event["text"])
            self._unanswered = None if event["type"] == "alert" or self._trial.app.dialog else event["text"]
        else:
            self.hear(source, event)

    async def _command(self, command: str, argument: object) -> Any:
        await self._channel.send(command, argument)
        return (await self.tab.while_alive(self._channel.receive())).get("answer")

    async def _fetch(self, url: str) -> bytes | None:
        is_own = urlsplit(url).netloc == urlsplit(self.site.root).netloc
        return static_folder.read(self._trial.app, url) if is_own else None
