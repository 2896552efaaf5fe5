"""A workload's page, as a subject."""

import asyncio
import signal
from collections.abc import Awaitable, Coroutine
from contextlib import suppress
from typing import Any, TypeVar

from ortmem import record
from ortmem.browser.cdp import CdpError, Json, value_of
from ortmem.browser.launch import Browser, Tab
from ortmem.browser.processes import Processes
from ortmem.browser.realms import Realms
from ortmem.errors import InputError
from ortmem.record import Ending, Reading
from ortmem.site import Site
from ortmem.subject import EndedError, Mark
from ortmem.trial import Trial
from ortmem.units import GIB, format_size

T = TypeVar("T")

_CRASH_NOTICE_S = 1
_SIGTRAP = 5


class WorkloadPage:
    """Drives `web/runner/headless.js` in one tab. With `reload`, each step is a visit of its own."""

    def __init__(self, browser: Browser, tab: Tab, site: Site, trial: Trial, max_memory: int) -> None:
        self._browser, self._tab, self._site = browser, tab, site
        self._reload, self._max_memory = trial.reload, max_memory
        self.realms = Realms(tab.transport, ["trace"] * (trial.instrument == "trace"))
        self.processes = Processes()
        self._death: asyncio.Future[Ending] = asyncio.get_running_loop().create_future()
        self._loaded = asyncio.Event()
        self._driver = ""
        self._tasks: set[asyncio.Task[Any]] = set()
        browser.on_death = self._crashed
        tab.transport.on("Page.loadEventFired", lambda _: self._loaded.set())
        tab.transport.on("Page.javascriptDialogOpening", lambda _: self._spawn(self._dismiss_dialog()))
        self._spawn(self.processes.guard(max_memory, self._over_budget))

    def close(self) -> None:
        """Stop watching."""
        self._browser.on_death = None
        self.realms.close()
        for task in self._tasks:
            task.cancel()

    async def start(self, mark: Mark) -> None:
        """See `Subject`."""
        await self._alive(self._tab.transport.send("Page.enable"))
        await self._alive(self.realms.attach())
        await self._visit("Page.navigate", {"url": self._site.url})
        await mark(record.LOAD)
        if not self._reload:
            await self._perform("setup", 0, mark)
            await mark(record.SETUP)

    async def step(self, index: int, mark: Mark | None) -> None:
        """See `Subject`."""
        if self._reload:
            await self._visit("Page.reload", {})
            await self._perform("setup", 0, mark)
        await self._perform("step", index, mark)

    async def finish(self, mark: Mark) -> None:
        """See `Subject`."""
        await self._perform("teardown", 0, mark)
        await mark(record.TEARDOWN)

    async def sample(self) -> Reading:
        """See `Subject`."""
        inside, outside = await self._alive(self.realms.read()), self.processes.read()
        return Reading(values=inside.values | outside.values, failed=inside.failed | outside.failed)

    async def cue(self, name: str) -> None:
        """See `Subject`."""
        if not self._reload:  # no document lives to compare one step with another
            await self._alive(self.realms.cue(name))

    async def details(self) -> list[Json]:
        """See `Subject`."""
        return await self._alive(self.realms.details())

    async def last_sample(self, *, responsive: bool) -> Reading | None:
        """See `Subject`."""
        if responsive and not self._death.done():
            return await self.sample()
        values = self.processes.read().values
        if size := self.realms.wasm_size:
            values = {record.PAGE: {"wasm_size": size}, **values}
        return Reading(values=values) if any(values.values()) else None

    async def _visit(self, method: str, params: Json) -> None:
        await self._alive(self._navigate(method, params))
        await self._perform("load", 0, None)

    async def _navigate(self, method: str, params: Json) -> None:
        send = self._tab.transport.send
        self._loaded.clear()
        if refused := (await send(method, params)).get("errorText"):
            raise EndedError(Ending(cause="error", text=f"The browser could not open the page: {refused}."))
        await self._loaded.wait()
        await self.realms.page_loaded()
        driver = await send("Runtime.evaluate", {"expression": "ortmemDriver"})
        value_of(driver)
        self._driver = driver["result"]["objectId"]
        self.processes.follow("renderer_rss", await self._browser.renderer_of(self._tab))
        self.processes.follow("gpu_process_rss", next(iter(await self._browser.pids("GPU")), None))

    async def _perform(self, stage: str, index: int, mark: Mark | None) -> None:
        report = await self._call("start", stage, index, mark is not None)
        while "mark" in report:
            if mark:
                phase = report["mark"][:80]
                await mark(f"{phase} (marked)" if phase in record.OWN_PHASES else phase)
            report = await self._call("next")
        if failure := report["failure"]:
            decoded = await self.realms.explain(failure["address"]) if "address" in failure else None
            text = (decoded or failure["text"]).strip().replace(self._site.root, "") + self._missing_files()
            if failure.get("badInput"):
                raise InputError(text)
            raise EndedError(Ending(cause="thrown", text=text, during=failure.get("during")))

    def _missing_files(self) -> str:
        names = [name.removeprefix("files/") for name in self._site.missing if name.startswith("files/")]
        if not names:
            return ""
        return (
            f" (Not served: {', '.join(names)}. Check that it exists; if the workload computes its name, "
            "list it under `files` in a scenario.)"
        )

    async def _call(self, method: str, *arguments: object) -> Json:
        params = {
            "objectId": self._driver,
            "functionDeclaration": f"function (...args) {{ return this.{method}(...args); }}",
            "arguments": [{"value": argument} for argument in arguments],
            "awaitPromise": True,
            "returnByValue": True,
        }
        return dict(value_of(await self._alive(self._tab.transport.send("Runtime.callFunctionOn", params))))

    async def _alive(self, work: Awaitable[T]) -> T:
        """Wait for a CDP call, which would wait for ever on a page that has died."""
        task = asyncio.ensure_future(work)
        either: list[asyncio.Future[Any]] = [task, self._death]
        try:
            await asyncio.wait(either, return_when=asyncio.FIRST_COMPLETED)
            if task.done():
                return task.result()
        except CdpError as error:
            # The call can fail a moment before the browser says why.
            await asyncio.wait([self._death], timeout=_CRASH_NOTICE_S)
            self._die(Ending(cause="error", text=f"The page navigated away or stopped answering: {error}"))
        finally:
            task.cancel()
        raise EndedError(self._death.result())

    def _die(self, ending: Ending) -> None:
        if not self._death.done():
            self._death.set_result(ending)

    def _crashed(self, event: Json | None) -> None:
        if event is None:
            self._die(Ending(cause="crash", text="The whole browser ended, killed or crashed."))
        elif event["targetId"] == self._tab.target_id:
            self._die(describe_crash(event["status"], event["errorCode"], self.processes.highest))

    def _over_budget(self, held: int) -> None:
        text = f"The tab was stopped at {format_size(held)}, past --max-memory {format_size(self._max_memory)}."
        self._die(Ending(cause="over-budget", text=text))

    async def _dismiss_dialog(self) -> None:
        with suppress(CdpError):
            await self._tab.transport.send("Page.handleJavaScriptDialog", {"accept": True})

    def _spawn(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)


def describe_crash(status: str, code: int, held: int) -> Ending:
    """The ending for a `Target.targetCrashed` event, given the most memory that the tab held."""
    number = code & 0x7F  # a wait status, with the core dump bit
    # V8 traps when its heap is full, and so does any failed internal check: the size tells them apart.
    if status == "oom" or (number == _SIGTRAP and held > GIB):
        text = f"The renderer ran out of memory and crashed, holding {format_size(held)}."
        return Ending(cause="out-of-memory", text=text)
    names = {member.value: member.name for member in signal.Signals}
    how = names.get(number, f"code {code}") if 0 < code < 256 else f"code {code}"
    if status == "killed":
        return Ending(cause="crash", text=f"The renderer was killed ({how}), perhaps by the system for its memory.")
    return Ending(cause="crash", text=f"The renderer crashed ({how}).")
