"""What defines a target: a kind of trial, and how to open one as a subject."""

from abc import ABC, abstractmethod
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Generic, TypeVar

from ortmem.measure.engines.chromium.engine import ChromiumEngine
from ortmem.measure.engines.engine import Engine
from ortmem.measure.subject import Subject
from ortmem.schema.trial import Trial

if TYPE_CHECKING:
    from ortmem.measure.server.http import Server

T = TypeVar("T")
TrialType = TypeVar("TrialType", bound=Trial)


@dataclass(frozen=True)
class Resources:
    """What a runner lends to a target."""

    chromium: ChromiumEngine
    engine: Engine
    """The trial's own."""
    server: Callable[[], Awaitable["Server"]]
    max_memory: int


class Target(ABC, Generic[TrialType]):
    """One trial, about to be measured."""

    trial_type: ClassVar[type[Trial]]

    def __init__(self, trial: TrialType, resources: Resources) -> None:
        self.trial, self.resources = trial, resources

    @abstractmethod
    def open(self) -> AbstractAsyncContextManager[Subject]:
        """The subject, for as long as a block lasts. Raises `EndedError` if the trial cannot begin."""

    async def host(self, work: Coroutine[Any, Any, T]) -> T:
        """Run the coroutine that opens and observes it, on whichever event loop it needs."""
        return await work
