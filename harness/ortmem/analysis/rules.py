"""What a verdict is judged by."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Self

from ortmem.meters import (
    BROWSER_METERS,
    JS_FLOOR_ACCELERATED,
    JS_METERS,
    LEAK_METERS,
    METERS,
    NATIVE_LEAK_METERS,
    NATIVE_METERS,
)
from ortmem.trial import DEFAULT_WARMUP, Trial


@dataclass(frozen=True)
class Rules:
    """The part of a trial that the analysis of growth needs."""

    warmup: int = DEFAULT_WARMUP
    judged: tuple[str, ...] = LEAK_METERS
    accelerated: bool = False
    budgets: Mapping[str, int] = field(default_factory=dict)
    strict: bool = True
    """A memory whose live bytes cannot be read stands in the way of `clean`. Naming the meters waives that."""
    meters: tuple[str, ...] = BROWSER_METERS
    """All that this kind of subject can have."""

    @classmethod
    def of(cls, trial: Trial) -> Self:
        """A trial's rules."""
        if trial.is_native:
            judged = tuple(meter for meter in trial.meters if meter in NATIVE_METERS) or NATIVE_LEAK_METERS
            return cls(trial.warmup, judged, budgets=trial.budgets, meters=NATIVE_METERS)
        strict = not trial.meters or trial.by_hand is not None
        return cls(trial.warmup, tuple(trial.meters) or LEAK_METERS, trial.provider != "wasm", trial.budgets, strict)

    def floor(self, meter: str) -> float:
        """The least growth per step that counts."""
        if self.accelerated and meter in JS_METERS:
            return JS_FLOOR_ACCELERATED
        return METERS[meter].leak_floor or 0
