"""What is known of a folder's trials as a whole."""

from pydantic import JsonValue

from ortmem.schema.data import FORMAT, Data
from ortmem.util.errors import Exit
from ortmem.util.units import counted


class Shard(Data):
    index: int
    count: int
    of: str
    """A hash of the ids of all trials in the whole run."""


class Unfinished(Data):
    reason: str
    exit_status: int | None = None
    """What the command ended with. None where that depends on the trials that are there."""
    finished: int | None = None
    planned: int | None = None

    @property
    def sentence(self) -> str:
        missing = "Trials are missing"
        if self.planned is not None:
            missing = f"{self.finished} of {counted(self.planned, 'trial')} finished"
        return f"These results are incomplete. {missing}: {self.reason.rstrip('.')}."


INTERRUPTED = Unfinished(reason="the command was interrupted", exit_status=Exit.INTERRUPTED)


class Run(Data):
    """`run.json`."""

    format: int = FORMAT
    workflow: str = "run"
    """The verb whose conclusions it holds, or `pytest`."""
    command: str | None = None
    shard: Shard | None = None
    conclusions: dict[str, JsonValue] = {}
    """Top-level keys of the summary, such as a bisect's `good` and `bad`."""
    unfinished: Unfinished | None = None
    """Set from the first record until the command has succeeded, so that a killed command leaves it set."""

    @property
    def is_whole(self) -> bool:
        """Whether no version can be missing between two others, so that they may be compared."""
        return self.shard is None and self.unfinished is None

    @property
    def summary_keys(self) -> dict[str, JsonValue]:
        return self.conclusions | ({"unfinished": self.unfinished.model_dump()} if self.unfinished else {})
