"""A trial: everything that decides one measurement, as plain data.

This is what trials of every target have in common, and what analysis and reports may ask of any of them.
"""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar, Literal, Self

from ortmem.schema.data import Data, short_hash
from ortmem.schema.meter import Host
from ortmem.schema.meters import COLLECTED_METERS, PROCESS_METERS, meter_names
from ortmem.schema.refs import BuildRef
from ortmem.util.errors import InputError

EngineName = Literal["chromium", "firefox", "webkit", "remote"]

ENGINE_TITLES: dict[EngineName, str] = {
    "chromium": "Chromium",
    "firefox": "Firefox",
    "webkit": "WebKit",
    "remote": "a remote browser",
}
WebProvider = Literal["wasm", "webgpu", "webnn"]
Provider = Literal[WebProvider, "native"]
Bundle = Literal["default", "wasm", "webgpu", "all", "jspi"]
Instrument = Literal["count", "trace", "nodes", "time"]
"""`count` serves a rewritten wasm file that counts allocations, and `trace` also takes their stacks.

`nodes` attributes the blocks to the graph's nodes. `time` times the original file.
"""
Verdict = Literal[
    "clean",
    "leak",
    "over-budget",
    "out-of-memory",
    "crash",
    "timeout",
    "error",
    "unsupported",
    "inconclusive",
]

DEFAULT_WARMUP = 10
DEFAULT_TIMEOUT_S = 120.0
DEFAULT_TIME_LIMIT_S = 900.0
DEFAULT_IDLE_S = 60.0
MAX_STEPS = 10_000_000
MAX_THREADS = 64
UNREAD_HEAP = "#unread-heap"
"""The suffix of the id of a wasm module whose heap cannot be read."""


class Expectation(Data):
    verdict: Verdict = "clean"
    leaks: list[str] = []
    """The meters that may leak. Empty: any."""
    step_fails: bool = False
    """Every step throws, and that is the point of it."""
    at_most: dict[str, int] = {}
    """A known leak: the most per step that each of these meters may grow by."""
    accepted: list[str] = []
    """The ids of causes that are left out of the verdict."""
    unread_heaps: list[str] = []
    """The ids of wasm modules that are judged by their size alone."""


class Trial(Data):
    """How long to step a target, and how to judge it. Each kind of target has a subclass."""

    host: ClassVar[Host] = "browser"
    keeps_time: ClassVar[bool] = True
    """Whether the time between its samples means anything."""
    _locations: ClassVar[dict[str, Any]] = {}

    scenario: str
    warmup: int = DEFAULT_WARMUP
    steps: int | None = None
    meters: list[str] = []
    """The meters that decide the verdict. Empty: all that can."""
    budgets: dict[str, int] = {}
    expect: Expectation = Expectation()
    timeout: float = DEFAULT_TIMEOUT_S
    time_limit: float | None = None
    """As the user gave it. `seconds_allowed` has the default."""
    max_memory: int | None = None
    engine: EngineName = "chromium"
    idle: float = 0
    """The longest to wait, after the work, for its process to stop using the CPU."""
    repeat: int = 0
    """Tells the tries of a noisy measurement apart."""
    explains: bool = False
    """A leak is followed to its lines and holders, in further steps."""
    snapshots: str | None = None
    heap_text: bool = False
    """The text in leaked wasm blocks is read and stored."""

    @property
    def id(self) -> str:
        """A hash that stays the same wherever the files lie, and when a release adds a field with a default."""
        left_out = self._locations | {"explains": True, "snapshots": True, "time_limit": True}
        return short_hash(self.model_dump(mode="json", exclude_defaults=True, exclude=left_out))

    @property
    def seconds_allowed(self) -> float | None:
        """The time limit for all steps. A trial with a fixed number of steps has none, unless the user gave one."""
        return self.time_limit or (None if self.steps else DEFAULT_TIME_LIMIT_S)

    def excusing(self, at_most: Mapping[str, int], accepted: Sequence[str], *, explains: bool) -> Self:
        ids = {each.strip() for each in accepted}
        heaps = {each for each in ids if each.endswith(UNREAD_HEAP)}
        if ids - heaps and not explains:
            raise InputError("Only tracing tells one cause from another, so --accept cannot go with --no-explain.")
        expect = self.expect.replace(at_most=dict(at_most), accepted=sorted(ids - heaps), unread_heaps=sorted(heaps))
        return self.replace(expect=expect, explains=explains)

    @property
    def series_id(self) -> str:
        """An id that trials share if they differ in nothing but their build."""
        return self.id

    @property
    def purpose(self) -> object:
        """What the trial does. Trials with the same purpose can be compared, even if their files differ."""
        return self.scenario

    @property
    def pairing_keys(self) -> list[object]:
        """The keys by which to pair trials that have the same purpose, the most significant first."""
        return []

    @property
    def is_fully_identified(self) -> bool:
        """Whether its id covers all that it measures, so that a stored record can stand for a new one."""
        return True

    def is_outdated_by(self, present: Sequence["Trial"]) -> bool:
        """Whether these current trials show that what this trial measured has changed since."""
        return False

    @property
    def measured_build(self) -> BuildRef:
        """The build that ortmem chose; `BuildRef.none()` if the target brings its own."""
        return BuildRef.none()

    @property
    def subject(self) -> str:
        return self.measured_build.label

    @property
    def runtime(self) -> str | None:
        return None

    @property
    def demands(self) -> set[str]:
        """What it asks of its run: a provider, an instrument, `threads`, `proxy`, `reload` or `outputs`."""
        return set()

    @property
    def unreadable(self) -> dict[str, str]:
        needs_the_machine = (*COLLECTED_METERS, *PROCESS_METERS) if self.engine == "remote" else ()
        lacking = () if self.engine == "chromium" else meter_names(lambda meter: meter.needs_chromium)
        return dict.fromkeys((*lacking, *needs_the_machine), f"ortmem cannot read it in {ENGINE_TITLES[self.engine]}")

    def provider_used(self, facts: Mapping[str, str]) -> Provider:
        raise NotImplementedError

    def columns(self, facts: Mapping[str, str]) -> dict[str, str | None]:
        """What names it in a summary and in a table of samples."""
        return {"scenario": self.scenario, "ort": None, "provider": self.provider_used(facts), "bundle": None}

    def labels(self) -> dict[str, str | None]:
        """Further keys of its result in a summary."""
        return {"engine": self.engine if self.host == "browser" else None}

    def environment(self) -> dict[str, Any]:
        return self.model_dump(include={"warmup", "budgets"})

    def qualifiers(self) -> list[str]:
        """What its title always says beside the scenario."""
        return []

    def choices(self) -> dict[str, str]:
        """By setting, the text that its title adds if another trial would have the same title."""
        described = {f"budget {meter}": f"budget {meter}={size}" for meter, size in self.budgets.items()}
        return described | {"steps": f"steps {self.steps}" if self.steps else "", "warmup": f"warmup {self.warmup}"}

    def contents(self) -> list[str]:
        """Further texts for its title, which are tried in turn if `choices` does not tell two trials apart."""
        return []

    @property
    def steps_by_the_clock(self) -> bool:
        return False
