"""An application in Firefox, WebKit or a remote browser. `web/relay/application.js` makes its steps."""

import asyncio
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote, urlsplit

from aiohttp import web

from ortmem.analysis.verdict import failures
from ortmem.inputs.served_scripts import ServedScripts, as_v8_writes
from ortmem.measure import probe
from ortmem.measure.collectors import Collecting
from ortmem.measure.engines.carried import CarriedTab
from ortmem.measure.engines.engine import Engine, TabOptions
from ortmem.measure.server import application_site
from ortmem.measure.server.http import Server
from ortmem.measure.server.site import Channel, Site
from ortmem.measure.server.static_folder import why_private
from ortmem.measure.subject import EndedError, Mark, Notes, Recorder, Stretch, Subject
from ortmem.measure.targets.application import inventory
from ortmem.measure.targets.application.actions import ticking
from ortmem.measure.targets.application.exceptions import Exceptions, Thrown
from ortmem.measure.targets.application.inventory import Downloads, SessionLog
from ortmem.measure.targets.application.journal import Journal
from ortmem.measure.targets.application.page import FOLLOW_WORK
from ortmem.measure.targets.application.requests import Requests
from ortmem.measure.targets.application.waiting import WorkWaiter
from ortmem.schema.app_trial import CONTROLS, AppTrial, StepLog, as_flag, controls_in_words
from ortmem.schema.inventory import Inventory
from ortmem.schema.record import PAGE, SETUP, Ending
from ortmem.schema.trial import DEFAULT_WARMUP, ENGINE_TITLES
from ortmem.util.errors import InputError
from ortmem.util.text import Json

_POLL_S = 0.02


@asynccontextmanager
async def open_carried(trial: AppTrial, engine: Engine, server: Server, max_memory: int) -> AsyncIterator[Subject]:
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
    cues = [*Collecting(trial).first_cues, FOLLOW_WORK, inventory.CUE]
    async with engine.open_tab(TabOptions("wasm", max_memory, cues, patience=trial.timeout)) as tab:
        assert isinstance(tab, CarriedTab)
        subject, server = CarriedApplication(tab, trial), engine.own_server or server

        def handler_for(site: Site) -> Any:
            application_site.add_probe(
                site, {"cues": cues, "dialog": app.dialog, "lobby": server.prefix and f"{server.prefix}/"}
            )
            return application_site.handler(page, site, subject.answered, isolate=app.isolated)

        with server.application(
            "/" if page.name == "index.html" else f"/{quote(page.name)}", handler_for
        ) as subject.site:
            yield subject


class CarriedApplication(Subject):
    has_teardown = False
    site: Site
    _channel: Channel

    def __init__(self, tab: CarriedTab, trial: AppTrial) -> None:
        self.gauges = self._tab = tab
        self._trial, self._app, self.grace = trial, trial.app, trial.timeout + 2
        self._exceptions, self._requests = Exceptions(), Requests()
        self._downloads, self._sessions, self._origin = Downloads(), SessionLog(), time.time()
        self._journal = Journal(self._exceptions, self._requests, self._sessions, tab.explain)
        self._journal.restart(trial.app.ignored_errors)
        self._waiter = WorkWaiter(tab.ask_all, self._requests)
        self._tick = ticking(trial.app.interval or 0)
        self._unanswered: str | None = None
        tab.ask_page, tab.on_event = self._command, self._heard

    @property
    def step_log(self) -> StepLog:
        return self._journal.log

    async def start(self, mark: Mark) -> None:
        await self._tab.navigate(self.site.url)
        self._channel = await self._tab.while_alive(self.site.channels.get())
        await self._tab.follow_processes()
        while not await self._command("loaded", None):
            await asyncio.sleep(_POLL_S)
        if self._app.wait_for and not self._app.step:
            await self._perform("wait-for", self._app.wait_for, None, 0)
        await self._settle(is_step=False)
        await mark(SETUP)
        if self._app.interval:
            self._tab.facts[CONTROLS] = "\n".join(await self._controls())

    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        step, app = stretch.first, self._app
        if step == DEFAULT_WARMUP:
            self._journal.refuse_idle_steps(app)
        self._journal.step = step
        await self._tab.ask_all("beginStep", None)
        if app.interval:
            await self._tick(step)
            await self._waiter.pause(app.interval / 2)
            await self._catch_up()
        for number, gesture in enumerate(app.step):
            file = gesture.path and {
                "url": self.site.add(f"upload/{number}/{Path(gesture.path).name}", gesture.path),
                "name": Path(gesture.path).name,
            }
            await self._perform(gesture.kind, gesture.selector, file or gesture.text_in(step), step)
            await self._settle(is_step=True)
        if app.wait_for and app.step and not self._journal.has_this_step_failed:
            await self._perform("wait-for", app.wait_for, None, step)
            await self._settle(is_step=True)
        self._journal.end_step(
            [each or {"code_ran": True} for each in (await self._tab.ask_all("endStep", None)).values()]
        )

    async def finish(self, mark: Mark) -> None:
        self._journal.refuse_idle_steps(self._app)
        self._tab.check_device()

    async def notes(self) -> Notes:
        if not self._tab.is_suspect:
            with suppress(EndedError):
                await self._journal.catch_up(is_last=True)
        tab, noted = self._tab, probe.Noted(self._tab.facts)
        sessions = await self._sessions.sessions(self._downloads, ServedScripts(self._fetch), self._origin, tab.alive)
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
            self._unanswered = None if event["type"] == "alert" or self._app.dialog else event["text"]
        else:
            self._sessions.add(source, event)

    async def _perform(self, kind: str, selector: str, given: object, step: int) -> None:
        deadline, shown = time.monotonic() + self._trial.timeout, f'--{kind} "{selector}"'
        while (state := await self._command("gesture", [kind, selector, given])) != "done":
            if state == "invalid":
                raise InputError(
                    f'{shown} is no selector in {ENGINE_TITLES[self._trial.engine]}. Use CSS, :has-text("...") or '
                    "text=..."
                )
            if state == "unfit":
                raise InputError(f"{shown} matches no field.{controls_in_words(await self._controls())}")
            is_quiet, is_dormant = await self._waiter.look()
            if is_quiet:
                await self._catch_up()
            if time.monotonic() > deadline or (is_dormant and self.step_log.failures):
                text = f"{shown} {'stayed disabled' if state == 'disabled' else 'matched nothing visible'}."
                if step or self.step_log.failures:
                    raise EndedError.by("error" if self.step_log.failures else "timeout", f"In step {step}, {text}")
                raise InputError(
                    f"{text} Check the selector, or raise --timeout.{controls_in_words(await self._controls())}"
                )
            await asyncio.sleep(_POLL_S)

    async def _settle(self, *, is_step: bool) -> None:
        kinds, seconds = await self._waiter.wait_until_idle(self._trial.timeout, is_step=is_step)
        if kinds:
            self._journal.add_pending(seconds, kinds)
        await self._catch_up()

    async def _catch_up(self) -> None:
        if self._unanswered:
            raise InputError(
                f"The page asks a question that nobody answers: {self._unanswered}. Add --dialog accept or "
                "--dialog dismiss."
            )
        for text in await self._journal.catch_up():
            if failures.is_out_of_memory(text, is_full=False):
                raise EndedError(
                    Ending(cause="thrown", text=text, during=None if "run" in self._tab.facts else "create")
                )

    async def _controls(self) -> list[str]:
        return [as_flag(each) for each in (await self._tab.ask_all("controls", None))[PAGE] or ()]

    async def _command(self, command: str, argument: object) -> Any:
        await self._channel.send(command, argument)
        return (await self._tab.while_alive(self._channel.receive())).get("answer")

    async def _fetch(self, url: str) -> bytes | None:
        folder = Path(str(self._app.entry_path)).parent
        path = folder / (unquote(urlsplit(url).path).lstrip("/") or "index.html")
        with suppress(OSError, ValueError):
            return (
                path.read_bytes()
                if urlsplit(url).netloc == urlsplit(self.site.root).netloc and not why_private(folder, path)
                else None
            )
        return None
