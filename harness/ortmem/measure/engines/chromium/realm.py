"""One page, frame or worker of a tab, and what is known about it."""

import asyncio
from dataclasses import dataclass, field

from ortmem.measure.engines.chromium.network import NetworkRecords
from ortmem.measure.engines.chromium.peaks import BufferPeaks
from ortmem.measure.engines.protocol import Session
from ortmem.schema.record import PAGE, Reading
from ortmem.util.text import Json

WORKER = "worker"
FRAME = "frame"
POPUP = "popup"
SHARED_WORKER = "shared_worker"
SERVICE_WORKER = "service_worker"
OFFSCREEN = "offscreen"
CONTENT_SCRIPT = "content_script"
DOCUMENTS = (PAGE, FRAME, POPUP, OFFSCREEN, CONTENT_SCRIPT)

RESUME = "Runtime.runIfWaitingForDebugger"
PROBED = "probed"
PROBED_LATE = "probed_late"


@dataclass
class Realm:
    source: str
    kind: str
    session: Session
    context: int | None = None
    """The execution context of a frame or content script that shares another realm's session and JavaScript heap."""
    url: str = ""
    target_id: str = ""
    records: NetworkRecords | None = None
    facts: dict[str, str] = field(default_factory=dict)
    starting: asyncio.Task[None] | None = None
    is_thread: asyncio.Event = field(default_factory=asyncio.Event)
    """Set once a worker has joined another's wasm memory. It may then block in wasm and run no script."""
    is_loaded: bool = False
    unmetered: str | None = None
    isolate: str | None = None
    """The id of its JavaScript heap, once that has been asked for. A new document may be in another heap."""
    dom_counts: dict[str, int] = field(default_factory=dict)
    """Its nodes and listeners after the last collection."""
    peaks: BufferPeaks | None = None
    stalled: asyncio.Task[Reading] | None = None
    ping: asyncio.Task[object] | None = None
    usage: asyncio.Task[Json] | None = None
    """The last request for its heap's size that was sent while the realm was blocked."""

    @property
    def is_probed_late(self) -> bool:
        """Whether the current document ran a script before the probe was installed. The next document will not."""
        return PROBED_LATE in self.facts

    @property
    def has_run(self) -> bool:
        """Whether a worker has run the probe or its own script."""
        return self.is_loaded or PROBED in self.facts

    def note_script_loaded(self, why: str) -> None:
        self.is_loaded = True
        if PROBED not in self.facts:
            self.unmetered = why

    @property
    def is_busy(self) -> bool:
        return self.stalled is not None and not self.stalled.done()

    @property
    def blocks(self) -> bool:
        """Whether it does not get back to its event loop."""
        return self.is_busy or (self.ping is not None and not self.ping.done())
