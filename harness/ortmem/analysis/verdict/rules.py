"""What a verdict is judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from ortmem.schema.meter import UNEXPLAINED
from ortmem.schema.meters import METERS, leak_meters, meter_names
from ortmem.schema.model_trials import HandTrial
from ortmem.schema.trial import DEFAULT_WARMUP, Trial


@dataclass(frozen=True)
class Rules:
    meters: tuple[str, ...]
    judged: tuple[str, ...]
    warmup: int = DEFAULT_WARMUP
    fixed_steps: int | None = None
    budgets: Mapping[str, int] = field(default_factory=dict)
    strict: bool = True
    """Whether a memory whose live bytes cannot be read rules out `clean`.

    A user who names the meters turns this off.
    """
    unread_heaps: tuple[str, ...] = ()
    """The ids of the modules whose unreadable memory the user has accepted."""
    allowed: Mapping[str, int] = field(default_factory=dict)
    """Known leaks: the most per step, by meter."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """The meters that can never be read here, and why. They are outside the verdict."""
    is_watched: bool = False
    """Each step is a period of watching the page, so no step counts as idle."""
    uses_the_gpu: bool = False
    reloads: bool = False
    shares_its_browser: bool = False
    misses_the_compiler: bool = False
    """A dump that does not report the compiler's memory was taken while the compiler may have been at work."""

    @classmethod
    def for_trial(cls, trial: Trial, facts: Mapping[str, str]) -> Self:
        meters = meter_names(lambda _: True, trial.host)
        judged = tuple(meter for meter in trial.meters if meter in meters) or leak_meters(trial.host)
        remote = {UNEXPLAINED: "the browser is on another machine"} if "remote_browser" in facts else {}
        return cls(
            meters=meters,
            judged=judged,
            warmup=trial.warmup,
            fixed_steps=trial.steps,
            budgets=trial.budgets,
            strict=not trial.meters or isinstance(trial, HandTrial),
            unread_heaps=tuple(trial.expect.unread_heaps),
            allowed=trial.expect.at_most,
            unreadable=trial.unreadable | remote,
            is_watched=trial.steps_by_the_clock,
            uses_the_gpu=not facts.keys().isdisjoint(("gpu_device", "webnn_context")),
            reloads="reload" in trial.demands,
            shares_its_browser="attach" in trial.demands,
            misses_the_compiler="compiler_busy" in facts,
        )

    def floor(self, name: str) -> float | None:
        """The least growth per step that counts, towards a leak or a note. None if no growth does."""
        meter = METERS[name]
        return meter.leak_floor if meter.can_leak else meter.note_floor
