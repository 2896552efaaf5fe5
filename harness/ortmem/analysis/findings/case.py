"""All that a rule for findings may look at."""

from collections.abc import Sequence
from dataclasses import dataclass

from ortmem.analysis.causes.blame import Leak
from ortmem.analysis.verdict.evidence import Evidence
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

    @property
    def steps(self) -> int:
        """Measured ones. It is negative during warm-up."""
        return self.observed.steps_done - self.trial.warmup
