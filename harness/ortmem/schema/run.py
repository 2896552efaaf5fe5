"""What is known of a folder's trials as a whole."""

from collections.abc import Sequence
from typing import Literal, Self

from pydantic import JsonValue, model_validator

from ortmem.schema.advice import Advice
from ortmem.schema.bisection import Bisection
from ortmem.schema.comparison import Comparison
from ortmem.schema.data import FORMAT, Data
from ortmem.schema.fitting import Fitting
from ortmem.schema.nightly import NightSummary
from ortmem.schema.record import Record, exit_status_of
from ortmem.util.errors import Exit
from ortmem.util.units import counted

Workflow = Literal["run", "bisect", "profile", "advise", "app", "nightly", "report", "pytest", "compare", "fit"]
Conclusion = Bisection | Advice | NightSummary | Comparison | Fitting
_CONCLUSIONS: dict[Workflow, type[Conclusion]] = {
    "bisect": Bisection,
    "advise": Advice,
    "nightly": NightSummary,
    "compare": Comparison,
    "fit": Fitting,
}


class Shard(Data):
    """Which part of a run a folder holds."""

    index: int
    count: int
    of: str
    """Names all trials of the whole run."""


class Unfinished(Data):
    """Why a folder lacks trials that were asked for."""

    reason: str
    exit_status: int | None = None
    """What the command ended with. None where that depends on the trials that are there."""
    finished: int | None = None
    planned: int | None = None

    @property
    def sentence(self) -> str:
        """What every view says first."""
        missing = "Trials are missing"
        if self.planned is not None:
            missing = f"{self.finished} of {counted(self.planned, 'trial')} finished"
        return f"These results are incomplete. {missing}: {self.reason.rstrip('.')}."


INTERRUPTED = Unfinished(reason="the command was interrupted", exit_status=Exit.INTERRUPTED)


class Run(Data):
    """`run.json`."""

    format: int = FORMAT
    workflow: Workflow = "run"
    """What made the folder."""
    command: str | None = None
    shard: Shard | None = None
    conclusions: dict[str, JsonValue] = {}
    """Top-level keys of the summary, such as a bisect's `good` and `bad`."""
    unfinished: Unfinished | None = None
    """Set from the first record until the command has ended well, so that a kill leaves it too."""

    @property
    def conclusion(self) -> Conclusion | None:
        """What the workflow made of its trials together, if it makes more of them than a list, and got so far.

        It then decides the exit status.
        """
        kind = _CONCLUSIONS.get(self.workflow)
        return kind.model_validate(self.conclusions) if kind and self.conclusions else None

    @model_validator(mode="after")
    def _has_a_valid_conclusion(self) -> Self:
        _ = self.conclusion
        return self

    @property
    def is_whole(self) -> bool:
        """Whether no version can be missing between two others, so that they may be compared."""
        return self.shard is None and self.unfinished is None

    @property
    def summary_keys(self) -> dict[str, JsonValue]:
        """What it adds to the results in a summary."""
        return self.conclusions | ({"unfinished": self.unfinished.model_dump()} if self.unfinished else {})

    def exit_status(self, records: Sequence[Record]) -> int:
        """What the command exits with."""
        conclusion = self.conclusion
        status = conclusion.exit_status(records) if conclusion else exit_status_of(records)
        if self.unfinished:
            return int(self.unfinished.exit_status or status or Exit.UNMEASURED)
        return int(status)
