"""The one way to measure a trial: open its target, observe the subject, and judge what was seen."""

import hashlib
import platform
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from contextlib import AbstractAsyncContextManager, AsyncExitStack, aclosing, asynccontextmanager
from datetime import UTC, datetime
from functools import partial
from importlib.metadata import version
from typing import Self

from ortmem.analysis.verdict.judge import make_record
from ortmem.inputs.projects.server import ServerError, running
from ortmem.inputs.secrets import hiding_secrets_of
from ortmem.measure.early_answer import OnEarlyAnswer
from ortmem.measure.engines.chromium.engine import ChromiumEngine
from ortmem.measure.engines.engine import Engine
from ortmem.measure.engines.firefox import Firefox
from ortmem.measure.engines.launched import LaunchedEngine
from ortmem.measure.engines.remote import RemoteAccess, RemoteEngine
from ortmem.measure.engines.webkit import WebKit
from ortmem.measure.observer import Observer, OnStep
from ortmem.measure.replay import Opener, with_replays
from ortmem.measure.server.http import Server
from ortmem.measure.subject import EndedError, Subject
from ortmem.measure.targets.application.control import observe_with_control
from ortmem.measure.targets.application.relayed import open_relayed
from ortmem.measure.targets.application.target import AppTarget
from ortmem.measure.targets.native import open_native
from ortmem.measure.targets.workload import open_workload
from ortmem.schema.app_trial import AppTrial
from ortmem.schema.model_trials import NativeTrial, WorkloadTrial
from ortmem.schema.owners import NO_SNAPSHOTS
from ortmem.schema.record import RULES, SNAPSHOT, Ending, Observed, Record
from ortmem.schema.titles import title
from ortmem.schema.trial import EngineName, Trial
from ortmem.util import system
from ortmem.util.errors import InputError
from ortmem.util.files import shipped
from ortmem.util.log import get_logger
from ortmem.util.text import Json

_SAFE_SHARE = 0.75
_SYSTEM = f"{platform.system()} {platform.machine()}"
_log = get_logger(__name__)


def safe_memory() -> int:
    return int(system.available_memory() * _SAFE_SHARE)


def here_and_now() -> Json:
    return {"ortmem": version("ortmem"), "date": datetime.now(UTC).isoformat(timespec="seconds"), "system": _SYSTEM}


class Runner:
    """Measures trials one after another. A browser starts with the first trial that needs it."""

    def __init__(self, server: Server, chromium: ChromiumEngine) -> None:
        self.server, self.chromium = server, chromium
        self.engines: dict[EngineName, Engine] = {
            "chromium": chromium,
            "firefox": LaunchedEngine(Firefox),
            "webkit": LaunchedEngine(WebKit),
        }

    @classmethod
    @asynccontextmanager
    async def open(cls, browser: str | None = None, remote: RemoteAccess | None = None) -> AsyncIterator[Self]:
        async with Server().listening() as server, AsyncExitStack() as stack:
            runner = cls(server, await stack.enter_async_context(aclosing(ChromiumEngine(browser))))
            if remote:
                runner.engines["remote"] = await stack.enter_async_context(RemoteEngine.listening(remote))
            yield runner

    async def conditions(self, engines: Sequence[EngineName]) -> str:
        """All that could move a figure, apart from the trial: the browser, the system and ortmem itself."""
        scripts = sorted(file for part in ("probe", "runner") for file in (shipped("web") / part).glob("*.js"))
        page_code = hashlib.sha256(b"".join(script.read_bytes() for script in scripts)).hexdigest()[:7]
        browsers = " and ".join([await self._engine(name).describe() for name in engines])
        return f"{browsers} on {_SYSTEM}, ortmem {version('ortmem')} (rules {RULES}, {page_code})"

    async def measure(
        self,
        trial: Trial,
        on_step: OnStep | None = None,
        room: int | None = None,
        on_early_answer: OnEarlyAnswer | None = None,
    ) -> Record:
        """Measure a trial. A failure becomes the record's verdict, and raises only if the user's input is at fault.

        `room` is the memory limit for a trial that names none. By default it is a safe share of the free memory.
        """
        measure = partial(self._measure, trial, trial.max_memory or room or safe_memory(), on_step, on_early_answer)
        with hiding_secrets_of(trial):
            return await (_with_its_server(trial, measure) if isinstance(trial, AppTrial) else measure())

    async def _measure(
        self, trial: Trial, max_memory: int, on_step: OnStep | None, on_early_answer: OnEarlyAnswer | None
    ) -> Record:
        environment = here_and_now() | {"max_memory": max_memory}
        _log.debug("measuring %s as trial %s", title(trial), trial.id)

        async def observe(opener: Callable[[], AbstractAsyncContextManager[Subject]]) -> Record:
            record = await attempt(opener())
            if record.observed.ending and record.observed.ending.during == SNAPSHOT:
                _log.debug("measuring %s again, without heap snapshots", title(trial))
                return await attempt(opener(), takes_snapshots=False)
            return record

        async def attempt(opening: AbstractAsyncContextManager[Subject], *, takes_snapshots: bool = True) -> Record:
            try:
                async with opening as subject:
                    if not takes_snapshots:
                        subject.gauges.note(NO_SNAPSHOTS, "")
                    return await Observer(subject, trial, max_memory, on_step, on_early_answer).run(environment)
            except EndedError as ended:
                _log.debug("%s could not begin: %s", title(trial), ended)
                return make_record(trial, Observed(ending=ended.ending), environment)

        def on_traced_step(done: int, planned: int) -> None:
            if on_step:
                on_step(done, planned, True)

        async def replayed(first: Awaitable[Record], opener: Opener) -> Record:
            return await with_replays(await first, opener, on_traced_step)

        if isinstance(trial, AppTrial) and trial.engine != "chromium":
            return await observe(partial(open_relayed, trial, self._engine(trial.engine), self.server, max_memory))
        if isinstance(trial, AppTrial):
            target = AppTarget(trial, self.chromium, max_memory)
            judge = partial(make_record, trial, environment=environment)
            observing = observe_with_control(target, observe, judge)
            return await target.host(replayed(observing, lambda signals: target.open(more_signals=signals)))
        if isinstance(trial, NativeTrial):
            return await observe(partial(open_native, trial, max_memory))
        assert isinstance(trial, WorkloadTrial)
        opener = partial(open_workload, trial, self._engine(trial.engine), self.server, max_memory)
        return await replayed(observe(partial(opener, ())), opener)

    def _engine(self, name: EngineName) -> Engine:
        if name not in self.engines:
            raise InputError("A trial for a remote browser needs --engine remote on the command line.")
        return self.engines[name]


async def _with_its_server(trial: AppTrial, measure: Callable[[], Awaitable[Record]]) -> Record:
    """A server that fails, at its start or during the steps, makes the trial an error."""
    app = trial.app
    if not (app.server and app.url) or (app.built and app.built.failure):
        return await measure()
    try:
        async with running(app.server, app.url, trial.timeout) as server:
            record = await measure()
            if record.is_interrupted or not (problem := server.why_ended()):
                return record
            observed, environment = record.observed, record.environment
    except ServerError as error:
        problem, observed, environment = str(error), Observed(), here_and_now()
    return make_record(trial, observed.replace(ending=Ending(cause="error", text=problem), control=None), environment)
