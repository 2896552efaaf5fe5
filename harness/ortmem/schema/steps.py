"""What an application's steps did, apart from their memory."""

from typing import Literal

from ortmem.schema.data import Data

DialogAnswer = Literal["accept", "dismiss"]
LoadKind = Literal["script", "wasm file", "model"]


class StepRun(Data):
    first: int
    last: int
    code_ran: bool
    changed: bool
    failed: bool = False
    """An incident that counts happened in each."""

    @property
    def is_idle(self) -> bool:
        return not (self.code_ran or self.changed)


class Incident(Data):
    """An uncaught error, a failed load or a dialog, however often it came."""

    kind: Literal["exception", "load", "dialog"]
    text: str
    step: int
    """The first in which it came; -1 before the steps."""
    count: int = 1
    source: str | None = None
    place: str | None = None
    url: str | None = None
    """The address of a load, without secrets."""
    loaded: LoadKind | None = None
    excuse: Literal["fallback", "ignored"] | None = None

    @property
    def counts(self) -> bool:
        """Whether it shows that a step did not do its work."""
        return self.kind != "dialog" and self.excuse is None

    @property
    def description(self) -> str:
        """Its text with its line or address. `--ignore-error` searches this."""
        if self.kind == "load":
            return f"the {self.loaded} {self.url} {self.text}"
        return f"{self.text}, at {self.place}" if self.place else self.text


class PendingWork(Data):
    """Work that a step started and that was not waited for to its end."""

    step: int
    kinds: list[str] = []
    """The kinds of work that were still going at the limit."""
    seconds: float
    """That limit; or with no kinds, the delay of a timer that was too far off."""


class StepLog(Data):
    runs: list[StepRun] = []
    incidents: list[Incident] = []
    """In the order in which they first came."""
    pending: list[PendingWork] = []
    base_path: str | None = None
    """The start of a failed address, without which it names a file of the served folder."""

    @property
    def failures(self) -> list[Incident]:
        return [incident for incident in self.incidents if incident.counts]
