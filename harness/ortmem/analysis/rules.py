"""What a verdict is judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from ortmem.schema.meters import METERS, leak_meters, meter_names
from ortmem.schema.trial import DEFAULT_WARMUP, Trial


@dataclass(frozen=True)
class Rules:
    """The part of a trial that the analysis of growth needs."""

    meters: tuple[str, ...]
    """All that this kind of subject can have."""
    judged: tuple[str, ...]
    warmup: int = DEFAULT_WARMUP
    budgets: Mapping[str, int] = field(default_factory=dict)
    strict: bool = True
    """A memory whose live bytes cannot be read stands in the way of `clean`. Naming the meters waives that."""
    browser_grows: bool = False
    """The browser's processes are known to grow by themselves here, so that makes no leak."""
    unreadable: Mapping[str, str] = field(default_factory=dict)
    """See `Trial`."""
    inspectors: int = 1
    """How many Playwrights are connected. Each has the browser keep a copy of the page's traffic."""

    @classmethod
    def for_trial(cls, trial: Trial, facts: Mapping[str, str]) -> Self:
        """A trial's rules, given what its probes have noted."""
        meters = meter_names(lambda _: True, trial.host)
        judged = tuple(meter for meter in trial.meters if meter in meters) or leak_meters(trial.host)
        accelerated = trial.provider_used(facts) in ("webgpu", "webnn")
        browser_grows = accelerated or bool(trial.demands & {"reload", "attach"})
        return cls(
            meters,
            judged,
            trial.warmup,
            trial.budgets,
            not trial.chose_its_meters,
            browser_grows,
            trial.unreadable,
            2 if "second_playwright" in facts else 1,
        )

    @property
    def javascript_warmup(self) -> int:
        """V8 compiles tens of KiB a step into its heap at first, whatever warm-up a scenario asks for."""
        return max(self.warmup, DEFAULT_WARMUP)

    def floor(self, name: str) -> float | None:
        """The least growth per step that counts, towards a leak or a note. None if no growth does."""
        meter = METERS[name]
        return meter.leak_floor if meter.can_leak else meter.note_floor
