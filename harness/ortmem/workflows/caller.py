"""Whoever made a request: the command line, or a Python program."""

from collections.abc import Callable
from dataclasses import dataclass

from ortmem.measure.progress import Progress
from ortmem.workflows.flags import Request


@dataclass(frozen=True)
class Caller:
    """How a workflow speaks to them."""

    progress: Progress
    spell: Callable[[Request], str]
    """Writes a request the way that they would make it."""
