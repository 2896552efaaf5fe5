"""A Chromium tab under observation, whoever drives it."""

import asyncio
import signal
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

from ortmem.measure.engines.chromium import snapshots
from ortmem.measure.engines.chromium.cdp import CdpError, Json
from ortmem.measure.engines.chromium.companions import Companions
from ortmem.measure.engines.chromium.launch import Browser, PageTarget
from ortmem.measure.engines.chromium.reading import Reader
from ortmem.measure.engines.chromium.realms import Realms
from ortmem.measure.engines.chromium.traffic import Traffic
from ortmem.measure.engines.engine import AskPage, Fetch
from ortmem.measure.engines.mortal import BROWSER_ENDED, MortalTab
from ortmem.measure.idle import wait_for_thread_pool
from ortmem.measure.server.channel import PageGoneError
from ortmem.measure.subject import EndedError, Tracer
from ortmem.schema.record import PAGE, Ending, Reading
from ortmem.util import system
from ortmem.util.units import GIB, format_size

_CRASH_NOTICE_S = 1
_CLOSE_TIMEOUT_S = 5
_COMPILER_S = 40
_SIGTRAP = 5
_REMOTE = "the browser is on another machine"


class ChromiumTab(MortalTab):
    """See `Tab`."""

    carried_cues = None
    _losses = (CdpError, PageGoneError)

    def __init__(self, browser: Browser, target: PageTarget, max_memory: int | None, cues: Sequence[str] = ()) -> None:
        super().__init__(max_memory)
        self._browser, self.target = browser, target
        self.realms = Realms(target.transport, cues, None if target.context_id else Traffic())
        self.reader = Reader(self.realms)
        self._companions: Companions | None = None
        browser.on_death = self._crashed
        if target.context_id:  # in a Playwright page, dialogs are the action's business
            target.transport.on("Page.javascriptDialogOpening", lambda _: self._spawn(self._dismiss_dialog()))

    async def attach(self) -> None:
        """Call before the page navigates."""
        await self.while_alive(asyncio.gather(self.realms.attach(self.target.target_id), self._find_companions()))
        if self._browser.is_remote:
            self.realms.facts["remote_browser"] = ""

    async def _find_companions(self) -> None:
        self._companions = Companions(await self._browser.own_session(), self.realms, self.target.target_id)
        await self._companions.watch()

    async def close(self) -> None:
        """Stop watching."""
        self._browser.on_death = None
        self.realms.close()
        self._stop_tasks()
        with suppress(TimeoutError, CdpError):
            async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                if self._companions:
                    await self._companions.close()
                if self.target.transport.detach and not self.target.context_id:  # the page lives on
                    await self.target.transport.detach()

    @property
    def facts(self) -> Mapping[str, str]:
        return self.realms.facts

    @property
    def sources(self) -> Mapping[str, str]:
        return self.realms.sources

    @property
    def environment(self) -> dict[str, Any]:
        return {"browser": self._browser.description, "peaks": self.processes.peaks}

    def ask_page_through(self, ask: AskPage) -> None:
        self.reader.ask_page = ask

    async def navigate(self, url: str | None) -> None:
        send = self.target.transport.send
        answer = await self.while_alive(send("Page.navigate", {"url": url}) if url else send("Page.reload"))
        if refused := answer.get("errorText"):
            raise EndedError(Ending(cause="error", text=f"The browser could not open the page: {refused}."))

    async def follow_processes(self) -> None:
        self.processes.follow("renderer_rss", await self.while_alive(self._browser.renderer_of(self.target)))
        self.processes.follow("gpu_process_rss", next(iter(await self.while_alive(self._browser.pids("GPU"))), None))

    async def read(self, *, collect: bool) -> Reading:
        reading = await self.while_alive(self.reader.read(collect=collect))
        out_of_reach = Reading(values={}, failed=dict.fromkeys(("renderer_rss", "gpu_process_rss"), _REMOTE))
        return reading.joined(out_of_reach if self._browser.is_remote else self.processes.read())

    async def read_allocators(self, most_compiler: float) -> Reading:
        if self._browser.is_remote:
            return Reading(values={}, failed={"unexplained": _REMOTE})

        allocators = await self.while_alive(self._dump(most_compiler))
        failed = {} if "renderer" in allocators else {"unexplained": "the tab's process cannot be found"}
        return Reading(values={}, failed=failed, allocators=allocators)

    async def _dump(self, most_compiler: float) -> dict[str, dict[str, int]]:
        pid = self.processes.main_pid
        # A dump waits for every JavaScript thread, and fails after 15 s if one blocks.
        if not any(realm.blocks for realm in self.realms.others.values()):
            with suppress(CdpError):
                dump = await self._browser.dumps.take(pid)
                if dump.get("renderer", {}).get("compiler", 0) <= most_compiler:
                    return dump
                await self._wait_for_the_compiler()
                return await self._browser.dumps.take(pid)
        await self._wait_for_the_compiler()  # a footprint does not tell its working memory apart
        pids = {kind: await self._browser.pids(kind) for kind in ("browser", "GPU")}
        pids["renderer"] = [pid] if pid else []
        sizes = {kind: sum(map(system.private_memory, some)) for kind, some in pids.items()}
        return {kind: {"footprint": size} for kind, size in sizes.items() if size}

    async def _wait_for_the_compiler(self) -> None:
        """A page that keeps its threads busy is waited for once."""
        pid, facts = self.processes.main_pid, self.realms.facts
        if pid and "compiler_busy" not in facts and not await wait_for_thread_pool(pid, _COMPILER_S):
            facts["compiler_busy"] = ""

    async def buffer_sizes(self, source: str) -> list[tuple[int, int]] | None:
        async def read() -> list[tuple[int, int]] | None:
            with suppress(CdpError, KeyError):  # it may have ended
                return await snapshots.buffer_sizes((self.realms.others | {PAGE: self.realms.page})[source].session)
            return None

        return await self.while_alive(read())

    def tracer(self, fetch: Fetch, folder: Path, wasm_modules: Collection[str]) -> Tracer:
        from ortmem.measure.engines.chromium.tracer import ChromiumTracer

        return ChromiumTracer(self.realms, self.while_alive, fetch, folder, wasm_modules)

    def reading_of(self, sample: Mapping[str, Any]) -> Reading:
        return self.reader.reading_of(sample)

    def read_from_outside(self) -> Reading:
        size = self.realms.wasm_size
        return Reading(values=({PAGE: {"wasm_size": size}} if size else {}) | self.processes.read().values)

    async def cue(self, name: str) -> None:
        await self.while_alive(self.reader.cue(name))

    async def details(self, names: Sequence[str]) -> list[Json]:
        return await self.while_alive(self.reader.details(names))

    async def explain(self, address: int) -> str | None:
        return await self.reader.explain(address)

    async def _why_lost(self, error: Exception) -> Ending:
        await self.death_within(_CRASH_NOTICE_S)
        return Ending(cause="error", text=f"The page navigated away or stopped answering: {error}")

    def _crashed(self, event: Json | None) -> None:
        if event is None:
            self._die(BROWSER_ENDED)
        elif event["targetId"] == self.target.target_id:
            self._die(describe_crash(event["status"], event["errorCode"], self.processes.highest))

    async def _dismiss_dialog(self) -> None:
        with suppress(CdpError):
            await self.target.transport.send("Page.handleJavaScriptDialog", {"accept": True})


def describe_crash(status: str, code: int, held: int) -> Ending:
    """The ending for a `Target.targetCrashed` event, given the most memory that the tab held."""
    # A wait status has the signal beside the core dump bit. Windows gives an exception's code, such as 0xC0000005.
    number = code & 0x7F if 0 < code < 256 else 0
    # V8 traps when its heap is full, and so does any failed internal check: the size tells them apart.
    if status == "oom" or (number == _SIGTRAP and held > GIB):
        text = f"The renderer ran out of memory and crashed, holding {format_size(held)}."
        return Ending(cause="out-of-memory", text=text)
    names = {member.value: member.name for member in signal.Signals}
    how = names.get(number, f"code {code}")
    if status == "killed":
        return Ending(cause="crash", text=f"The renderer was killed ({how}), perhaps by the system for its memory.")
    return Ending(cause="crash", text=f"The renderer crashed ({how}).")
