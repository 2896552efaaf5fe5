"""All that a rule for findings may look at."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property

from ortmem.analysis.causes.blame import Leak
from ortmem.analysis.causes.remedies import Remedies
from ortmem.analysis.verdict.evidence import Evidence
from ortmem.analysis.verdict.work import Work
from ortmem.schema.app_trial import StepLog
from ortmem.schema.causes import Cause
from ortmem.schema.inventory import Breakdown, Saving
from ortmem.schema.record import Observed
from ortmem.schema.trial import Trial, Verdict


@dataclass(frozen=True)
class Case:
    trial: Trial
    evidence: Evidence
    verdict: Verdict
    leaks: Sequence[Leak]
    causes: Sequence[Cause]
    breakdown: Breakdown | None
    savings: Sequence[Saving]

    @property
    def observed(self) -> Observed:
        return self.evidence.observed

    @cached_property
    def remedies(self) -> Remedies:
        return Remedies.for_trial(self.trial, self.evidence)

    @cached_property
    def work(self) -> Work:
        return Work(self.observed.step_log or StepLog(), self.evidence.rules.warmup, self.trial.steps_by_the_clock)

    @property
    def counted_steps(self) -> int:
        """The number of measured steps, without those that the page ignored."""
        return max(0, self.steps - self.work.ignored)

    @property
    def steps(self) -> int:
        """The number of steps after warm-up. It is negative if the trial ended during warm-up."""
        return self.observed.steps_done - self.evidence.rules.warmup
