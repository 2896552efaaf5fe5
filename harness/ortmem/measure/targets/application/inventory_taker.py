"""Takes the inventory of a tab when its steps have ended, or when the tab has died."""

import base64
import time
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

from ortmem.inputs.script_loader import ScriptLoader
from ortmem.inputs.served_scripts import ServedScripts
from ortmem.measure.engines.chromium.tab import ChromiumTab
from ortmem.measure.subject import EndedError
from ortmem.measure.targets.application.inventory import Downloads, SessionLog
from ortmem.schema.inventory import AppSession, Inventory, ModelCopy
from ortmem.schema.meter import ARRAY_BUFFERS
from ortmem.schema.owners import NO_SNAPSHOTS
from ortmem.schema.record import PAGE, Reading
from ortmem.util import system
from ortmem.util.errors import UnavailableError, explaining_os_errors
from ortmem.util.units import KIB, MIB

_MIN_COPY_BYTES = 256 * KIB
_CHUNK_BYTES = 6 * MIB


class InventoryTaker:
    def __init__(self, tab: ChromiumTab, loader: ScriptLoader, downloads: Downloads, sessions: SessionLog) -> None:
        self._tab, self._loader, self._scripts = tab, loader, ServedScripts(loader)
        self._downloads, self.sessions = downloads, sessions
        self._origin = time.time()
        self._empty = self._program = 0
        self.save_to: Path | None = None
        self.may_take_snapshots = False
        """A snapshot takes memory, so it is not allowed if a peak is checked later."""

    def begin(self, *, is_empty: bool) -> None:
        self._origin, processes = time.time(), self._tab.processes
        if is_empty and processes.main_pid:
            self._empty = system.private_memory(processes.main_pid)
            self._program = max(0, (processes.resident() or 0) - self._empty)

    async def take(self, last: Reading | None) -> Inventory:
        """`last` is the newest reading with a collection before it."""
        tab, origin = self._tab, self._origin
        sessions = await self.sessions.sessions(self._downloads, self._scripts, origin, {PAGE, *tab.realms.others})
        machine_code = system.machine_code(tab.processes.main_pid) if tab.processes.main_pid else 0
        resident = [(round(at - origin, 3), size) for at, size in tab.processes.history if at >= origin]
        copies: list[ModelCopy] = []
        if not tab.is_suspect:
            with suppress(EndedError):
                copies = await self._copies(sessions, last) if last and self.may_take_snapshots else []
                sessions = [await self._saved(each) for each in sessions]
        return Inventory(
            sessions=sessions,
            downloads=self._downloads.listed({size for each in sessions for size in each.file_sizes}, origin),
            copies=copies,
            empty=self._empty,
            program=self._program,
            machine_code=machine_code,
            resident=resident,
            problem=self.sessions.problem,
        )

    async def _copies(self, sessions: Sequence[AppSession], last: Reading) -> list[ModelCopy]:
        """Find the copies of model files that the page keeps.

        Only heaps with enough ArrayBuffer bytes get a snapshot.
        """
        sizes = {size for each in sessions for size in each.file_sizes if size >= _MIN_COPY_BYTES}
        sources = [name for name, read in last.values.items() if sizes and read.get(ARRAY_BUFFERS, 0) >= min(sizes)]
        if not sources or NO_SNAPSHOTS in self._tab.facts:
            return []
        tracer = self._tab.tracer(self._loader, Path(), ())
        with self._tab.processes.in_a_snapshot():
            found = await tracer.buffers_of(sizes, sources)
            await tracer.close()
        return [
            each.replace(at=await self.sessions.read_at(each.source, each.bytes, self._scripts) or each.at)
            for each in found
        ]

    async def _saved(self, session: AppSession) -> AppSession:
        if not self.save_to or session.url:
            return session
        path = self.save_to / f"model-{session.crc32}.onnx"
        with explaining_os_errors(f"Cannot write {path}", "Make room.", UnavailableError):
            if not path.exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                with path.open("wb") as file:
                    for start in range(0, session.model_bytes, _CHUNK_BYTES):
                        parts = await self._tab.reader.ask_scripted(
                            "modelPart", [session.crc32, start, start + _CHUNK_BYTES]
                        )
                        file.write(base64.b64decode(parts.get(session.source) or ""))
            if path.stat().st_size != session.model_bytes:  # its worker has ended
                path.unlink()
        return session.replace(saved_as=path.name if path.exists() else None)
