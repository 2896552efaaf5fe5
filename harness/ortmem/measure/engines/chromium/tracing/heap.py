"""A JavaScript heap under the tracer, with the realms that share it."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from ortmem.analysis.causes.heap.census import Cleared
from ortmem.analysis.causes.heap.holders import Holder
from ortmem.analysis.causes.heap.ways import Hop
from ortmem.inputs.scripts import Script
from ortmem.measure.engines.chromium.realm import Realm
from ortmem.measure.engines.chromium.tracing.handles import Handles
from ortmem.measure.engines.chromium.tracing.scripts import Scripts
from ortmem.measure.engines.chromium.tracing.wasm_calls import CallSearch
from ortmem.measure.engines.protocol import Session
from ortmem.measure.retained.traces import RealmTrace
from ortmem.schema.causes import ScriptPosition


@dataclass(frozen=True)
class Inspector:
    """What one session sees. A snapshot has the whole heap, but scripts and handles are those of its own page."""

    session: Session
    scripts: Scripts
    handles: Handles


@dataclass
class TracedHeap:
    """A page shares its heap with its frames and popups of the same site, and an extension's pages share theirs."""

    realms: list[Realm] = field(default_factory=list)
    """The first realm gives the heap its name."""
    inspectors: dict[Session, Inspector] = field(default_factory=dict)
    probe_scripts: set[str] = field(default_factory=set)
    is_tracked: bool = False
    cleared: Cleared = field(default_factory=Cleared)
    search: CallSearch | None = None
    trace: RealmTrace | None = None
    watched: dict[str, tuple[Holder, ScriptPosition | None]] = field(default_factory=dict)
    """By the name of each watch: its holder, and the position of the watched assignment, if any."""

    @property
    def session(self) -> Session:
        return self.realms[0].session

    @property
    def source(self) -> str:
        return self.realms[0].source

    @property
    def handled_ids(self) -> set[int]:
        return {number for each in self.inspectors.values() for number in each.handles.by_id}

    async def open_debuggers(self) -> None:
        for each in self.inspectors.values():
            if each.session is self.session or not each.session.closed:
                await each.scripts.open()

    async def get(self, script_id: str) -> Script | None:
        """This and `has_word` make it the heap's `PageCode`."""
        return await self.inspector_of(script_id=script_id).scripts.get(script_id)

    async def has_word(self, word: str) -> bool:
        return any([await each.scripts.has_word(word) for each in self.inspectors.values()])

    def inspector_of(self, way: Sequence[Hop] = (), script_id: str = "") -> Inspector:
        """The inspector that has a handle for the start of this path, or that knows this script."""
        found = (
            each
            for each in self.inspectors.values()
            if each.scripts.has(script_id) or (way and way[0].id in each.handles.by_id)
        )
        return next(found, self.inspectors[self.session])
