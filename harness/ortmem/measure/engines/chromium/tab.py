"""A Chromium tab under observation, whoever drives it."""

import asyncio
import signal
from collections.abc import Collection, Mapping, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from ortmem.analysis.causes.heap.census import Census, take_census
from ortmem.analysis.causes.heap.parser import TooLargeError
from ortmem.inputs.script_loader import ScriptLoader
from ortmem.measure.engines.chromium import snapshots
from ortmem.measure.engines.chromium.browser import Browser, PageTarget
from ortmem.measure.engines.chromium.cdp import evaluate
from ortmem.measure.engines.chromium.dumps import take_dump
from ortmem.measure.engines.chromium.reading import Reader
from ortmem.measure.engines.chromium.realms import Realms, probe_call
from ortmem.measure.engines.chromium.related_targets import BLANK_EXTENSION_PAGE, RelatedTargets
from ortmem.measure.engines.chromium.tracing.tracer import Tracer
from ortmem.measure.engines.engine import BROWSER_ENDED, Tab
from ortmem.measure.engines.protocol import ProtocolError
from ortmem.measure.processes import wait_for_thread_pool
from ortmem.measure.subject import EndedError
from ortmem.schema.meter import GPU_PROCESS_RSS, RENDERER_RSS, UNEXPLAINED
from ortmem.schema.owners import NO_SNAPSHOTS
from ortmem.schema.record import Ending, Reading
from ortmem.util import system
from ortmem.util.background import in_thread, start_task
from ortmem.util.text import Json
from ortmem.util.units import GIB, format_size

_CRASH_NOTICE_S = 1
_CLOSE_TIMEOUT_S = 5
_COMPILER_S = 40
_SIGTRAP = 5
_REMOTE = "the browser is on another machine"


class ChromiumTab(Tab):
    def __init__(
        self, browser: Browser, target: PageTarget, max_memory: int | None, signals: Sequence[str] = ()
    ) -> None:
        super().__init__(max_memory)
        self.browser, self.target = browser, target
        self.realms = Realms(browser, target, signals)
        self.facts, self.sources = self.realms.facts, self.realms.sources
        self.ask_page = lambda method, argument: evaluate(target.transport, probe_call(method, argument))
        self.reader = Reader(self.realms, lambda method, argument: self.ask_page(method, argument))
        self._related_targets: RelatedTargets | None = None
        browser.on_death = self._crashed
        if target.context_id:  # in a Playwright page, the action handles dialogs
            accept = partial(target.transport.send, "Page.handleJavaScriptDialog", {"accept": True})
            target.transport.on("Page.javascriptDialogOpening", lambda _: start_task(accept(), self._tasks))

    async def attach(self) -> None:
        await self.while_alive(asyncio.gather(self.realms.attach(), self._find_related_targets()))
        if self.browser.is_remote:
            self.realms.facts["remote_browser"] = ""

    async def _find_related_targets(self) -> None:
        self._related_targets = RelatedTargets(await self.browser.own_session(), self.realms, self.target.target_id)
        await self._related_targets.watch(has_extension=self.browser.loads_extensions)

    async def guard_extension(self, origin: str) -> None:
        """Open an empty page of the extension, to learn which process the extension runs in and to notice its death."""
        page = await self.while_alive(self.browser.open_in_the_background(f"{origin}/{BLANK_EXTENSION_PAGE}"))
        self.processes.guard_too(await self.while_alive(self.browser.renderer_of(page)))

    async def close(self) -> None:
        self.browser.on_death = None
        self.realms.close()
        await super().close()
        with suppress(TimeoutError, ProtocolError):
            async with asyncio.timeout(_CLOSE_TIMEOUT_S):
                if self._related_targets:
                    await self._related_targets.close()
                if self.target.transport.detach and not self.target.context_id:  # the page lives on
                    await self.target.transport.detach()

    @property
    def spoils_its_browser(self) -> bool:
        """Whether the browser must be replaced.

        The GPU process outlives a tab, and a dead tab may leave anything behind.
        """
        return self.is_suspect or not self.facts.keys().isdisjoint(("gpu_device", "webnn_context"))

    @property
    def environment(self) -> dict[str, Any]:
        return {"browser": self.browser.description, "peaks": self.processes.peaks}

    async def navigate(self, url: str | None) -> None:
        send = self.target.transport.send
        answer = await self.while_alive(send("Page.navigate", {"url": url}) if url else send("Page.reload"))
        if refused := answer.get("errorText"):
            raise EndedError.by("error", f"The browser could not open the page: {refused}.")

    async def follow_processes(self) -> None:
        self.processes.follow(RENDERER_RSS, await self.while_alive(self.browser.renderer_of(self.target)))
        self.processes.follow(GPU_PROCESS_RSS, next(iter(await self.while_alive(self.browser.pids("GPU"))), None))

    async def read(self, *, collect: bool = True) -> Reading:
        reading = await self.while_alive(self.reader.read(collect=collect))
        out_of_reach = Reading(values={}, failed=dict.fromkeys((RENDERER_RSS, GPU_PROCESS_RSS), _REMOTE))
        return reading.joined(out_of_reach if self.browser.is_remote else self.processes.read())

    async def read_allocators(self) -> Reading:
        if self.browser.is_remote:
            return Reading(values={}, failed={UNEXPLAINED: _REMOTE})

        allocators = await self.while_alive(self._dump())
        failed = {} if "renderer" in allocators else {UNEXPLAINED: "the tab's process cannot be found"}
        return Reading(values={}, failed=failed, allocators=allocators)

    async def _dump(self) -> dict[str, dict[str, int]]:
        pid = self.processes.main_pid
        # A dump waits for every JavaScript thread, and fails after 15 s if one blocks.
        if not any(realm.blocks for realm in self.realms.others.values()):
            with suppress(ProtocolError):
                return await take_dump(self.browser.tracing, pid)
        # A footprint includes the compiler's working memory, with no way to subtract it.
        await self._wait_for_the_compiler()
        pids = {kind: await self.browser.pids(kind) for kind in ("browser", "GPU")}
        pids["renderer"] = [pid] if pid else []
        sizes = {kind: sum(map(system.private_memory, some)) for kind, some in pids.items()}
        return {kind: {"footprint": size} for kind, size in sizes.items() if size}

    async def _wait_for_the_compiler(self) -> None:
        """Wait until V8 has finished compiling. After one timeout, as on a page with busy threads, never wait again."""
        pid, facts = self.processes.main_pid, self.realms.facts
        if pid and "compiler_busy" not in facts and not await wait_for_thread_pool(pid, _COMPILER_S):
            facts["compiler_busy"] = ""

    async def census(self, source: str) -> Census | None:
        realm = next((each for each in self.realms.scriptable() if each.source == source), None)
        # A thread may block for good at any time.
        if realm is None or realm.is_thread.is_set() or NO_SNAPSHOTS in self.facts:
            return None

        async def take() -> Census | None:
            with suppress(ProtocolError, TooLargeError):  # it may have ended
                return await in_thread(take_census, await snapshots.take(realm.session))
            return None

        with self.processes.in_a_snapshot():
            return await self.while_alive(take())

    def tracer(self, loader: ScriptLoader, folder: Path, wasm_modules: Collection[str]) -> Tracer:
        return Tracer(self.realms, self.processes, self.while_alive, loader, folder, wasm_modules)

    def reading_of(self, sample: Mapping[str, Any]) -> Reading:
        return self.reader.reading_of(sample)

    def note(self, fact: str, value: str) -> None:
        self.realms.facts[fact] = value

    def _last_wasm_size(self) -> int:
        return self.realms.wasm_size

    async def signal(self, name: str) -> None:
        if name not in self.realms.signals:
            self.realms.signals.append(name)
        await super().signal(name)

    async def ask_all(self, method: str, argument: object) -> Json:
        return await self.while_alive(self.reader.ask_all(method, argument))

    async def explain(self, address: int) -> str | None:
        return await self.reader.explain(address)

    async def _why_lost(self, error: Exception) -> Ending:
        await self.death_within(_CRASH_NOTICE_S)
        return Ending(cause="error", text=f"The page navigated away or stopped answering: {error}")

    def _crashed(self, event: Json | None) -> None:
        if event is None:
            self._die(BROWSER_ENDED)
        elif event["targetId"] == self.target.target_id or self.browser.loads_extensions:
            self._die(describe_crash(event["status"], event["errorCode"], self.processes.highest))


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
