"""A subject: a target while it is open. It can be stepped and read, and `observer.py` decides when."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal, Protocol

from ortmem.analysis.tracing import TracePlan
from ortmem.measure.kept import RealmTrace
from ortmem.schema.causes import SourceLine
from ortmem.schema.record import Ending, Reading
from ortmem.schema.steps import StepLog

Mark = Callable[[str], Awaitable[None]]
"""Takes a sample under the name of a phase. The subject stands still meanwhile."""


Sampling = Literal["wait", "grid", "ends", "none"]
"""At each phase: wait for `Recorder.mark`; take a sample alone, if the step is on the grid; do that only at the step's
end; or do nothing."""


class EndedError(Exception):
    """The subject cannot go on."""

    def __init__(self, ending: Ending) -> None:
        super().__init__(ending.text)
        self.ending = ending


@dataclass(frozen=True)
class Stretch:
    """Steps that a subject may take without being asked again. `web/types.d.ts` has the same."""

    first: int
    last: int
    sampling: Sampling
    step_fails: bool


class Recorder(Protocol):
    """Takes what a subject has to tell of a stretch."""

    async def mark(self, phase: str) -> None:
        """See `Mark`."""

    def keep(self, step: int, phase: str, reading: Reading, seconds: float) -> None:
        """A sample that the subject took by itself, so many seconds into the stretch."""

    def reach(self, step: int) -> None:
        """The subject has begun this step, so those before it have ended."""


@dataclass(frozen=True)
class Notes:
    """What is known of a subject once it has ended. All but the environment goes into `Observed`."""

    facts: dict[str, str] = field(default_factory=dict)
    sources: dict[str, str] = field(default_factory=dict)
    wasm_max: int | None = None
    environment: dict[str, Any] = field(default_factory=dict)
    step_log: StepLog | None = None


class Tracer(Protocol):
    """Finds where things are made and what holds them, over the steps between `start` and `finish`."""

    async def start(self, plan: TracePlan) -> None: ...

    async def mark_step(self) -> None:
        """Another is about to begin."""

    async def finish(self) -> list[RealmTrace]: ...

    async def source_lines(self, stack_lines: Collection[str]) -> dict[str, SourceLine]:
        """What lines of V8's stack traces are in the source. It needs no `start`."""

    async def save_heaps(self) -> None:
        """Take a snapshot of each heap that has none yet."""

    async def close(self) -> None:
        """Leave the subject as fast as it was."""


class Subject(ABC):
    """Whatever is measured. Any method but `notes` may raise `EndedError`."""

    grace: float = 0
    """Seconds that it needs beyond the trial's timeout."""

    brings_its_own_files = False
    """Whether its scripts come from somebody else's server, and not from files that the trial names."""
    has_teardown = True
    """Whether `finish` runs any of the user's code."""

    @property
    def runs_ahead(self) -> bool:
        """Whether it takes a stretch of several steps. Otherwise each has one."""
        return False

    @property
    def facts(self) -> Mapping[str, str]:
        """What its probes have noted so far."""
        return {}

    @property
    def step_log(self) -> StepLog | None:
        """What its steps have done so far, if they can fail without ending it."""
        return None

    @property
    def pid(self) -> int | None:
        """That of the process which does its work, if that can be read."""
        return None

    @abstractmethod
    async def start(self, mark: Mark) -> None:
        """Get ready for the first step."""

    @abstractmethod
    async def run_steps(self, stretch: Stretch, recorder: Recorder) -> None:
        """Take the first step, and perhaps more. The sample at the end of the last one is the caller's to take."""

    @abstractmethod
    async def finish(self, mark: Mark) -> None:
        """Clean up after the last step."""

    @abstractmethod
    async def read(self, *, collect: bool = True) -> Reading:
        """Read every meter. Without `collect`, those that need a garbage collection may be left out."""

    @abstractmethod
    def read_from_outside(self) -> Reading:
        """What can be read of a subject that does not answer."""

    @abstractmethod
    async def notes(self) -> Notes:
        """See `Notes`."""

    async def read_allocators(self, most_compiler: float) -> Reading:
        """A reading with nothing but `allocators`, if it has a browser. It waits for a compiler that holds more."""
        return Reading(values={})

    async def buffer_sizes(self, source: str) -> list[tuple[int, int]] | None:
        """Each size of a realm's ArrayBuffers, and how many have it. It takes a second or more."""
        return None

    def tracer(self, folder: Path, wasm_modules: Collection[str]) -> Tracer | None:
        """None if it cannot be traced. Snapshots go to `folder`."""
        return None

    def was_lowered(self, collected: Reading) -> bool:
        """Whether the collection after a stretch lowered a meter that the subject reads by itself."""
        return False

    async def cue(self, name: str) -> None:
        """Pass a collector's cue to the probes, if it has any."""
        return

    async def details(self, names: Sequence[str]) -> list[dict[str, Any]]:
        """Read what is too costly for every sample. See `Observed.details`."""
        return []
