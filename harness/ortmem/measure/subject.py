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
"""When a subject samples during a stretch.

`wait`: stop at each phase for `Recorder.mark`. `grid`: sample each phase by itself, in the steps that the schedule
samples. `ends`: the same, but only at the end of a step. `none`: take no samples.
"""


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
    """Receives what a subject reports during a stretch. This base class drops it all."""

    async def mark(self, phase: str) -> None:
        """Take a sample under the name of a phase, while the subject waits."""

    def keep(self, step: int, phase: str, reading: Reading, seconds: float) -> None:
        """A sample that the subject took by itself, so many seconds into the stretch."""

    def reach(self, step: int) -> None:
        """The subject has begun this step, so those before it have ended."""

    def keep_alive(self) -> None:
        """Restart the step's timeout, because the subject is responsive and it is ortmem that is taking time."""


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
    """The facts that the probes have noted, including the probes of realms that have ended."""

    sources: Mapping[str, str] = {}
    """The script of each worker and frame."""

    @abstractmethod
    async def read(self, *, collect: bool = True) -> Reading:
        """Every meter. Without `collect`, those that need a garbage collection may be left out."""

    def read_from_outside(self) -> Reading:
        return Reading(values=self.processes.read().values)

    def note(self, fact: str, value: str) -> None:
        """Add a fact that comes from ortmem itself, and not from a probe."""
        self.facts = {**self.facts, fact: value}

    async def read_allocators(self) -> Reading:
        """A reading with nothing but `allocators`, if it has a browser."""
        return Reading(values={})

    async def census(self, source: str) -> Census | None:
        """What a realm's JavaScript heap holds, by owner. It takes from a tenth of a second to a minute."""
        return None

    async def signal(self, name: str) -> None:
        """Send a signal to every probe, including future workers.

        A probe that misses it cannot give the related details.
        """
        return

    async def details(self, names: Sequence[str]) -> list[Json]:
        return []


class Subject(ABC):
    """Whatever is measured. Any method but `notes` may raise `EndedError`."""

    gauges: Gauges
    grace: float = 0
    """The seconds that the subject needs on top of the trial's timeout."""
    has_teardown = True
    is_sampled_next = True
    """A sample follows the next stretch, so the subject must be idle at the end of that stretch."""
    is_hurried = False
    """The steps are for an early answer, so they skip the waiting that only a verdict needs."""

    @property
    def runs_ahead(self) -> bool:
        """Whether the subject can take several steps in one stretch. Otherwise every stretch is a single step."""
        return False

    @property
    def step_log(self) -> StepLog | None:
        """What its steps have done so far, if they can fail without ending it."""
        return None

    @abstractmethod
    async def start(self, mark: Mark) -> None: ...

    @abstractmethod
    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        """Take the stretch's first step, and perhaps more. The caller takes the sample after the last step."""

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
