"""The one way to measure a trial: open its target, observe the subject, and judge what was seen."""

import hashlib
import platform
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime
from functools import cache
from importlib.metadata import version
from typing import TYPE_CHECKING, Any

from ortmem.analysis.verdict import make_record
from ortmem.measure.engines.chromium.engine import ChromiumEngine
from ortmem.measure.engines.engine import Engine
from ortmem.measure.engines.others import opened
from ortmem.measure.engines.remote.access import RemoteAccess
from ortmem.measure.observer import OnStep, observe
from ortmem.measure.subject import EndedError
from ortmem.measure.targets import target_for
from ortmem.measure.targets.target import Resources, Target
from ortmem.schema.engines import EngineName
from ortmem.schema.record import RULES, Observed, Record
from ortmem.schema.trial import Trial
from ortmem.util import system
from ortmem.util.background import importing
from ortmem.util.paths import shipped

if TYPE_CHECKING:
    from ortmem.measure.server.http import Server

_SAFE_SHARE = 0.75


def safe_memory() -> int:
    """What trials may take together without hurting the machine."""
    return int(system.available_memory() * _SAFE_SHARE)


def here_and_now() -> dict[str, Any]:
    """What every record's environment starts with."""
    return {"ortmem": _own_version(), "date": datetime.now(UTC).isoformat(timespec="seconds"), "system": _system()}


class Runner:
    """Measures trials one after another. Its browser and its server start with the first trial that needs them."""

    def __init__(self, engine: ChromiumEngine, stack: AsyncExitStack, remote: RemoteAccess | None) -> None:
        self.engine, self._stack, self._remote = engine, stack, remote
        self._others: dict[EngineName, Engine] = {}
        self._server: Server | None = None

    @classmethod
    @asynccontextmanager
    async def open(cls, browser: str | None = None, remote: RemoteAccess | None = None) -> AsyncIterator["Runner"]:
        """`browser` is the executable, if the user named one."""
        # It takes as long to import as Playwright and a browser take to start, in processes of their own.
        async with (
            importing("ortmem.measure.server.http"),
            AsyncExitStack() as stack,
            ChromiumEngine(browser) as engine,
        ):
            yield cls(engine, stack, remote)

    async def server(self) -> "Server":
        """The server of its trials."""
        from ortmem.measure.server.http import Server

        self._server = self._server or await self._stack.enter_async_context(Server().listening())
        return self._server

    async def engine_named(self, name: EngineName) -> Engine:
        """The same one each time."""
        if name == "chromium":
            return self.engine
        if name not in self._others:
            self._others[name] = await self._stack.enter_async_context(opened(name, self._remote))
        return self._others[name]

    async def conditions(self, engines: Sequence[EngineName] = ("chromium",)) -> str:
        """All that could move a figure, apart from the trial: the browser, the system and ortmem itself."""
        scripts = sorted(file for part in ("probe", "runner") for file in (shipped("web") / part).glob("*.js"))
        page_code = hashlib.sha256(b"".join(script.read_bytes() for script in scripts)).hexdigest()[:7]
        browsers = " and ".join([await (await self.engine_named(name)).describe() for name in engines])
        return f"{browsers} on {_system()}, ortmem {_own_version()} (rules {RULES}, {page_code})"

    async def measure(self, trial: Trial, on_step: OnStep | None = None, room: int | None = None) -> Record:
        """Run a trial. Whatever goes wrong in it is its verdict, unless the user's input is at fault.

        `room` is the memory that it may take if it names no limit; by default, a safe share of what is free.
        """
        started, max_memory = here_and_now(), trial.max_memory or room or safe_memory()
        target = target_for(
            trial, Resources(self.engine, await self.engine_named(trial.engine), self.server, max_memory)
        )
        observed, environment = await target.host(_observe(target, on_step))
        return make_record(trial, observed, started | environment | {"max_memory": max_memory})


async def _observe(target: Target[Any], on_step: OnStep | None) -> tuple[Observed, dict[str, Any]]:
    try:
        async with target.open() as subject:
            return await observe(subject, target.trial, on_step, target.resources.max_memory)
    except EndedError as ended:
        return Observed(ending=ended.ending), {}


@cache
def _own_version() -> str:
    return version("ortmem")


def _system() -> str:
    return f"{platform.system()} {platform.machine()}"
