"""A subject: a target while it is open. It can be stepped and read, and `observer.py` decides when."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Self

from ortmem.analysis.causes.heap.census import Census
from ortmem.measure.engines.chromium.tracing.tracer import Tracer
from ortmem.measure.processes import Processes
from ortmem.schema.app_trial import StepLog
from ortmem.schema.inventory import Inventory
from ortmem.schema.record import EndCause, Ending, Reading
from ortmem.util.text import Json

Mark = Callable[[str], Awaitable[None]]
"""Takes a sample under the name of a phase. The subject stands still meanwhile."""


Sampling = Literal["wait", "grid", "ends", "none"]
"""At each phase: wait for `Recorder.mark`; take a sample alone, if the step is on the grid; do that only at the step's
end; or do nothing."""


class EndedError(Exception):
    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.text)
        self.ending = ending

    @classmethod
    def by(cls, cause: EndCause, text: str) -> Self:
        return cls(Ending(cause=cause, text=text))


@dataclass(frozen=True)
class Stretch:
    """Steps that a subject may take without being asked again. `web/types.d.ts` has the same."""

    first: int
    last: int
    sampling: Sampling
    step_fails: bool


class Recorder:
    """Takes what a subject has to tell of a stretch. This one drops it."""

    async def mark(self, phase: str) -> None:
        """A `Mark`."""

    def keep(self, step: int, phase: str, reading: Reading, seconds: float) -> None:
        """A sample that the subject took by itself, so many seconds into the stretch."""

    def reach(self, step: int) -> None:
        """The subject has begun this step, so those before it have ended."""

    def keep_alive(self) -> None:
        """The subject answers, and it is ortmem that takes its time. The step's timeout starts again."""


@dataclass(frozen=True)
class Notes:
    """What is known of a subject once it has ended. All but the environment goes into `Observed`."""

    facts: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    wasm_max: int | None = None
    environment: dict[str, Any] = field(default_factory=dict)
    step_log: StepLog | None = None
    inventory: Inventory | None = None


class Gauges(ABC):
    """Reads a subject: a browser's tab, or a process. Any method may raise `EndedError`."""

    processes: Processes
    facts: Mapping[str, str] = {}
    """What its probes have noted, the ended ones included."""

    sources: Mapping[str, str] = {}
    """The script of each worker and frame."""

    @abstractmethod
    async def read(self, *, collect: bool = True) -> Reading:
        """Every meter. Without `collect`, those that need a garbage collection may be left out."""

    def read_from_outside(self) -> Reading:
        return Reading(values=self.processes.read().values)

    async def read_allocators(self) -> Reading:
        """A reading with nothing but `allocators`, if it has a browser."""
        return Reading(values={})

    async def census(self, source: str) -> Census | None:
        """What a realm's JavaScript heap holds, by owner. It takes from a tenth of a second to a minute."""
        return None

    async def signal(self, name: str) -> None:
        """Tell every probe, and those of workers to come. One that misses it lacks the details that follow."""
        return

    async def details(self, names: Sequence[str]) -> list[Json]:
        return []


class Subject(ABC):
    """Whatever is measured. Any method but `notes` may raise `EndedError`."""

    gauges: Gauges
    grace: float = 0
    """Seconds that it needs beyond the trial's timeout."""
    has_teardown = True
    is_sampled_next = True
    """A sample follows the stretch that it is to take, so it must come to rest."""
    is_hurried = False
    """Its steps serve an early answer, which does not wait for what only a verdict needs."""

    @property
    def runs_ahead(self) -> bool:
        """Whether it takes a stretch of several steps. Otherwise each has one."""
        return False

    @property
    def step_log(self) -> StepLog | None:
        """What its steps have done so far, if they can fail without ending it."""
        return None

    @abstractmethod
    async def start(self, mark: Mark) -> None: ...

    @abstractmethod
    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        """Take the first step, and perhaps more. The sample at the end of the last one is the caller's to take."""

    @abstractmethod
    async def finish(self, mark: Mark) -> None: ...

    @abstractmethod
    async def notes(self) -> Notes: ...

    async def read(self, *, collect: bool = True) -> Reading:
        return await self.gauges.read(collect=collect)

    def tracer(self, folder: Path, wasm_modules: Collection[str]) -> Tracer | None:
        """None if it cannot be traced. Snapshots go to `folder`."""
        return None

    def was_lowered(self, collected: Reading) -> bool:
        """Whether the collection after a stretch lowered a meter that the subject reads by itself."""
        return False
