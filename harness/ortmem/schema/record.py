"""What is stored about one trial: what was asked, what was seen, and what it means."""

import math
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Annotated, Any, Literal, Self

from pydantic import AliasChoices, Discriminator, Field, JsonValue, Tag, computed_field, model_validator

from ortmem.schema.app_trial import AppTrial, Control, StepLog
from ortmem.schema.causes import TRACE, Cause, Trace
from ortmem.schema.data import FORMAT, Data
from ortmem.schema.findings import Finding
from ortmem.schema.inventory import AppSession, Breakdown, Inventory, Saving
from ortmem.schema.meters import METERS, PEAK_SUFFIX
from ortmem.schema.model_trials import HandTrial, NativeTrial, WorkloadTrial
from ortmem.schema.owners import HeapOwners
from ortmem.schema.profile import Profile
from ortmem.schema.refs import BuildRef
from ortmem.schema.trial import Verdict
from ortmem.util.errors import Exit
from ortmem.util.groups import grouped

RULES = 18
"""The version of the rules that measure and judge. Raise it when the same build could get another result."""

BEFORE_STEPS = -1

LOAD = "load"
SETUP = "setup"
STEP = "step"
TEARDOWN = "teardown"
FAILURE = "failure"
IDLE = "idle"
PAGE = "page"
PROCESS = "process"
SNAPSHOT = "snapshot"

Int64 = Annotated[int, Field(gt=-(2**63), lt=2**63)]
EndCause = Literal["thrown", "crash", "out-of-memory", "timeout", "over-budget", "unsupported", "error", "interrupted"]
_HEAP_MAP_KEYS = {"source", "size", "cell", "start", "top", "used"}


class MemoryReading(Data):
    source: str = PAGE
    number: int
    """The memory's number within its source, counted from 1."""
    module: str | None = None
    made_by: str | None = None
    """The script that instantiated the module, where the name of its file is not known."""
    limit: int | None = None
    belongs_to_ort: bool = Field(False, validation_alias=AliasChoices("belongs_to_ort", "is_orts"))
    values: dict[str, Int64]


class Reading(Data):
    values: dict[str, dict[str, Int64]]
    """By source, then by meter. A meter with nothing to read is left out."""
    failed: dict[str, str] = {}
    """Why a meter could not be read. It then has no value from any source."""
    memories: list[MemoryReading] = []
    allocators: dict[str, dict[str, Int64]] = {}
    """At a few steps: by process, its `footprint` and the live bytes of the browser's own allocators."""

    def joined(self, other: "Reading") -> Self:
        both = {name: getattr(self, name) | getattr(other, name) for name in ("values", "failed", "allocators")}
        return self.replace(**both)


class Sample(Reading):
    step: Int64
    phase: str
    time: float
    """Seconds since the trial began."""
    is_traced: bool = False
    """Whether the sample was taken after the traced steps. It then includes the tracer's memory, so peaks ignore it."""


class Ending(Data):
    cause: EndCause
    """`thrown` is an error out of the workload, which the analysis sorts further."""
    text: str
    during: str | None = None
    """`create` or `run`, when it was thrown by that member of `ctx`. `snapshot`, when a heap snapshot caused it."""


class Observed(Data):
    samples: list[Sample] = []
    heaps: list[HeapOwners] = []
    steps_done: int = 0
    """Warm-up included."""
    ending: Ending | None = None
    cut_short: Literal["time-limit", "memory-limit"] | None = None
    """Why it took fewer steps than it had planned, although the subject could have gone on."""
    is_ended_by_the_clock: bool = False
    """The steps were slow and showed no growth, so the trial took fewer than the default number."""
    step_log: StepLog | None = None
    control: Control | None = None
    inventory: Inventory | None = None
    expected_error: str | None = None
    """What the steps threw, in a scenario whose steps are meant to."""
    facts: dict[str, str] = {}
    """What the probes noted on the way, such as the proof that a provider ran."""
    sources: dict[str, str] = {}
    wasm_max: int | None = None
    details: list[dict[str, Any]] = []
    """What was read once, after the last step. Each has a `name` and a `source`, and `unread` if it failed."""

    @property
    def figures(self) -> dict[str, float]:
        found = {}
        for name, text in self.facts.items():
            with suppress(ValueError):
                if name.startswith("figure:") and math.isfinite(figure := float(text)):
                    found[name.removeprefix("figure:")] = figure
        return found

    @property
    def ort_versions(self) -> list[str]:
        return sorted(name.partition(":")[2] for name in self.facts if name.startswith("ort_version:"))

    @property
    def running_ort_version(self) -> str | None:
        """A bundle may bring a second ort-web along, which never runs. The wasm file says which does."""
        versions, in_wasm = self.ort_versions, self.facts.get("wasm_versions", "").split()
        running = versions if len(versions) == 1 else [each for each in versions if each.partition("-")[0] in in_wasm]
        return running[0] if len(running) == 1 else None

    @property
    def ort_versions_in_use(self) -> list[str]:
        """The version that runs, or all versions that were loaded if that cannot be told."""
        return [self.running_ort_version] if self.running_ort_version else self.ort_versions

    @property
    def trace(self) -> Trace | None:
        return next((Trace.model_validate(each) for each in self.detail(TRACE)), None)

    def detail(self, name: str) -> list[dict[str, Any]]:
        return [each for each in self.details if each["name"] == name and "unread" not in each]


AssessedState = Literal["grows", "level", "unknown", "failed"]
Reason = Literal[
    "unreadable",
    "unclear",
    "too-short",
    "unattributed",
    "warm-up-only",
    "time-limit",
    "memory-limit",
    "incident",
    "idle",
    "no-model",
]

STEPS = "steps"
"""The subject of the assessment of the steps themselves. No other subject can have the state `failed`."""


class Assessment(Data):
    subject: str
    """A meter, or `STEPS`."""
    state: AssessedState
    floor: float | None = None
    """If it is level: the most per step by which it could still be growing."""
    reason: Reason | None = None
    is_accepted: bool = False


class Survivors(Data):
    """The wasm blocks that a leak left behind."""

    sizes: list[tuple[int, float]]
    """A size of block, and how many more there are of it each step."""
    strings: list[str]


class ModelRuns(Data):
    """How often the measured steps ran a model."""

    model: str
    source: str | None
    """None for realms that each served one step."""
    per_step: int | float
    failed_per_step: int | float
    """The failed runs, which are included in `per_step`."""


class Result(Data):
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
    """The steps until the leak reaches a limit."""
    leaks_per_minute: dict[str, int | float] | None = None
    seconds_left: int | None = None
    """`leaks_per_minute` and `seconds_left` are set only for a page that was watched without an action."""
    assessments: list[Assessment] = []
    unmeasured: dict[str, str] = {}
    finding_data: list[Finding] = []
    causes: list[Cause] = []
    model_runs: list[ModelRuns] | None = None
    """The model runs of an application. None if they were not counted."""
    floor: int | None = None
    """For `clean`: the most bytes a step by which any meter could still be growing."""
    account: dict[str, dict[str, int]] = {}
    """By process, what its memory was after the last step."""
    sessions: list[AppSession] = []
    breakdown: Breakdown | None = None
    savings: list[Saving] = []
    survivors: Survivors | None = None
    allocations_per_step: int | float | None = None
    frees_per_step: int | float | None = None
    allocated_bytes_per_step: int | float | None = None
    residual: int | None = None
    """The most blocks by which allocations less frees ever differed from the heap walk."""
    profile: Profile | None = None
    figures: dict[str, float] = {}

    @computed_field  # type: ignore[prop-decorator]
    @property
    def findings(self) -> list[str]:
        return [each.sentence for each in self.finding_data]

    @model_validator(mode="before")
    @classmethod
    def _attach_sentences(cls, fields: Any) -> Any:
        """Give each stored finding the sentence that it was stored with.

        The first release stored only the sentences.
        """
        if not isinstance(fields, dict) or not isinstance(fields.get("findings"), list):
            return fields
        found = []
        for index, text in enumerate(map(str, fields["findings"])):
            data = Finding(code="text", figures={"text": text})
            with suppress(LookupError, TypeError, ValueError):
                data = Finding.model_validate(fields["finding_data"][index])
            found.append(data.replace(sentence=text))
        return fields | {"finding_data": found}

    def with_findings(self, before: Sequence[Finding] = (), after: Sequence[Finding] = ()) -> Self:
        return self.replace(finding_data=[*before, *self.finding_data, *after])

    def sentences_of(self, *codes: str) -> list[str]:
        return [each.sentence for each in self.finding_data if each.code in codes]


def _kind_of_trial(trial: Any) -> str:
    """A stored trial says its kind by the fields that it has."""
    if not isinstance(trial, dict):
        return type(trial).__name__
    if trial.get("app"):
        return "AppTrial"
    if trial.get("by_hand"):
        return "HandTrial"
    return "NativeTrial" if trial.get("provider") == "native" else "WorkloadTrial"


AnyTrial = Annotated[
    Annotated[WorkloadTrial, Tag("WorkloadTrial")]
    | Annotated[NativeTrial, Tag("NativeTrial")]
    | Annotated[HandTrial, Tag("HandTrial")]
    | Annotated[AppTrial, Tag("AppTrial")],
    Discriminator(_kind_of_trial),
]


class Record(Data):
    format: int = FORMAT
    id: Annotated[str, Field(pattern=r"^\w+$")]
    trial: AnyTrial
    environment: dict[str, JsonValue]
    observed: Observed
    result: Result
    rules: int = 1
    order: int = 0
    """Its place among the trials that were asked for."""
    merged_from: str | None = None
    """The folder that a merge took it from."""

    @model_validator(mode="after")
    def _check_consistency(self) -> Self:
        """Check what the views rely on, since editing a record by hand can break it."""
        result, samples = self.result, self.observed.samples
        sampled = {name for sample in samples for values in sample.values.values() for name in values}
        for name in (*sampled, *result.leaks, *result.peak, *result.final, *self.trial.budgets, *self.trial.meters):
            if name.removesuffix(PEAK_SUFFIX) not in METERS:
                raise ValueError(f'"{name}" is no meter that this version of ortmem knows')
        ends = [sample for sample in samples if sample.phase == STEP]
        for meter in result.leaks:
            if not METERS[meter].is_derived and not any(
                meter in values for end in ends for values in end.values.values()
            ):
                raise ValueError(f"no step has {meter}, which is said to leak")
        if result.verdict not in ("clean", "leak") and not result.finding_data:
            raise ValueError("the verdict has no finding")
        for detail in self.observed.details:
            needed = _HEAP_MAP_KEYS if detail.get("name") == "heap_map" and "unread" not in detail else {"name"}
            if not needed <= detail.keys():
                raise ValueError(f"a detail lacks {', '.join(sorted(needed - detail.keys()))}")
        return self

    @property
    def build(self) -> BuildRef:
        return self.trial.measured_build

    @property
    def is_interrupted(self) -> bool:
        return self.observed.ending is not None and self.observed.ending.cause == "interrupted"

    @property
    def has_failed_steps(self) -> bool:
        """Whether its steps failed, or did too little for a verdict."""
        is_error = isinstance(self.trial, AppTrial) and self.result.verdict == "error"
        is_short = self.has_idle_steps and self.result.verdict == "inconclusive"
        return is_error or is_short or any(each.state == "failed" for each in self.result.assessments)

    @property
    def has_idle_steps(self) -> bool:
        """Whether most of its steps were ignored, or did not run the model that others did."""
        return any(each.reason in ("idle", "no-model") for each in self.result.assessments)

    @property
    def is_lasting(self) -> bool:
        """False if the trial should be tried again: it was interrupted, ran out of time, or never began."""
        if self.is_interrupted or (self.observed.cut_short, self.result.verdict) == ("time-limit", "inconclusive"):
            return False
        return self.result.verdict != "error" or bool(self.observed.samples)


def exit_status_of(records: Sequence[Record]) -> Exit:
    unexpected = [record.result.verdict for record in records if not record.result.expected]
    unjudged = {"unsupported", "inconclusive"}
    if len(unexpected) == len(records):  # beside trials that worked, an error is a finding
        unjudged.add("error")
    return Exit.OK if not unexpected else Exit.UNMEASURED if unjudged.issuperset(unexpected) else Exit.FINDING


def later_life(source: str, number: int) -> str:
    """The source of a service worker that the browser has started again, such as `service-worker-1.2`."""
    return f"{source}.{number}"


def restarted(sources: Iterable[str]) -> list[list[str]]:
    """For each service worker among these that has had several lives, the sources of its lives."""
    lives = grouped(dict.fromkeys(sources), lambda source: source.partition(".")[0])
    return [some for some in lives.values() if len(some) > 1]
