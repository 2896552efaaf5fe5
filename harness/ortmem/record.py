"""What is stored about one trial: what was asked, what was seen, and what it means."""

import math
from contextlib import suppress
from typing import Any, Literal

from pydantic import JsonValue

from ortmem.trial import Data, Trial, Verdict

FORMAT = 1
"""Raise it when a stored field changes meaning, and migrate the old one in `store.py`."""

BEFORE_STEPS = -1
"""The step of the samples taken before the first step."""

LOAD, SETUP, STEP, TEARDOWN, FAILURE = "load", "setup", "step", "teardown", "failure"
OWN_PHASES = (LOAD, SETUP, STEP, TEARDOWN, FAILURE)
PAGE, PROCESS = "page", "process"


class Reading(Data):
    """Every meter at one moment."""

    values: dict[str, dict[str, int]]
    """By source, then by meter. A meter with nothing to read is left out."""
    failed: dict[str, str] = {}
    """Why a meter could not be read. It then has no value from any source."""


class Sample(Reading):
    """A reading, placed in its trial."""

    step: int
    phase: str
    time: float
    """Seconds since the trial began."""


class Ending(Data):
    """Why a trial stopped early."""

    cause: Literal["thrown", "crash", "out-of-memory", "timeout", "over-budget", "unsupported", "error"]
    """`thrown` is an error out of the workload, which the analysis sorts further."""
    text: str
    during: str | None = None
    """`create` or `run`, when it was thrown by that member of `ctx`."""


class Observed(Data):
    """Everything that measuring a subject gave."""

    samples: list[Sample] = []
    steps_done: int = 0
    """Warm-up included."""
    ending: Ending | None = None
    expected_error: str | None = None
    """What the steps threw, in a scenario whose steps are meant to."""
    facts: dict[str, str] = {}
    """What the probes noted on the way, such as the proof that a provider ran."""
    sources: dict[str, str] = {}
    """The script of each worker."""
    wasm_max: int | None = None
    details: list[dict[str, Any]] = []
    """What was read once, after the last step. Each has a `name` and a `source`, and `unread` if it failed."""

    @property
    def figures(self) -> dict[str, float]:
        """What the workload reported."""
        found = {}
        for name, text in self.facts.items():
            with suppress(ValueError):
                if name.startswith("figure:") and math.isfinite(figure := float(text)):
                    found[name.removeprefix("figure:")] = figure
        return found

    def detail(self, name: str) -> list[dict[str, Any]]:
        """The details of one kind that could be read."""
        return [each for each in self.details if each["name"] == name and "unread" not in each]


class Survivors(Data):
    """The wasm blocks that a leak left behind."""

    sizes: list[tuple[int, float]]
    """A size of block, and how many more there are of it each step."""
    strings: list[str]


class Latency(Data):
    """How long a run takes, in milliseconds."""

    median: float
    p99: float
    max: float
    runs: int


class Profile(Data):
    """A profile's figures. Its stacks are an attachment."""

    latency_ms: Latency | None = None
    named_share: float | None = None
    """Of the allocations, those with a named ORT function on their stack."""
    sizes: list[tuple[int, float]] = []
    """A size that malloc is asked for, and how often each step."""
    peak_live: dict[str, int] = {}
    """The most that was live inside a `create` and inside a `run`."""
    remedies: dict[str, float | None] = {}
    """Allocations per step with each of the scenario's remedies."""
    unmeasured: dict[str, str] = {}


class Result(Data):
    """A trial's verdict with its evidence."""

    verdict: Verdict
    leaks: dict[str, int | float]
    peak: dict[str, int]
    final: dict[str, int]
    wasm_max: int | None
    steps: int
    error: str | None
    expected: bool
    """Clean, or just what the scenario expects."""
    steps_left: int | None = None
    """Until the leak reaches a limit."""
    unmeasured: dict[str, str] = {}
    findings: list[str] = []
    survivors: Survivors | None = None
    allocations_per_step: int | float | None = None
    frees_per_step: int | float | None = None
    allocated_bytes_per_step: int | float | None = None
    residual: int | None = None
    """The most blocks by which allocations less frees ever differed from the heap walk."""
    profile: Profile | None = None
    figures: dict[str, float] = {}


class Record(Data):
    """One trial's file in the store."""

    format: int = FORMAT
    id: str
    trial: Trial
    environment: dict[str, JsonValue]
    observed: Observed
    result: Result
    order: int = 0
    """Its place among the trials that were asked for."""

    @property
    def is_lasting(self) -> bool:
        """False if the trial never began, as when a download failed: another try may do better."""
        return self.result.verdict != "error" or bool(self.observed.samples)
