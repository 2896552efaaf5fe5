"""What a leak consists of: what is kept, where it was made, and what holds it."""

from typing import NamedTuple

from pydantic import Field

from ortmem.schema.data import Data

TRACE = "trace"
EXPORTED = "export "
"""The prefix that marks a variable's name as the name under which its module exports it."""


class ScriptPosition(NamedTuple):
    """A place in a script as the browser has it, counted from 1."""

    script: str
    line: int
    column: int
    function: str = ""


class SourceLine(Data):
    """A frame of a stack, or a declaration, in the source if a map leads there."""

    function: str | None = None
    file: str
    line: int
    column: int | None = None
    """Only in a minified script that has no map, where the line says little."""
    code: str | None = None
    package: str | None = None
    """The library that it belongs to. None for the application's own."""
    bundler: str | None = None
    """A key of `BUNDLERS`, if the line is in a script that a known bundler wrote without a map."""
    within: tuple[str, ...] = Field(default=(), exclude=True, repr=False)
    """The lines that open the blocks around it, innermost first."""

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")


class Origin(Data):
    """Where some things of one kind come from, and what keeps them."""

    id: str | None = None
    """An id that stays the same in another build. All members of a group share it."""
    what: str
    made_at: list[SourceLine] = []
    """Innermost first, from the application's own frame on if it has one."""
    is_exact: bool = False
    """Whether `made_at` has the exact statements. Otherwise it has the lines at which the functions begin."""
    package: str | None = None
    """The library that made it, itself or when the application called it."""
    held_by: list[str] = []
    held_at: SourceLine | None = None
    """The declaration of the variable in `held_by`, if that is the application's."""
    kept_at: SourceLine | None = None
    """The statement that makes the holder grow.

    If a library does that, this is the application's call to the library.
    """
    state: str | None = None
    component: str | None = None
    """`state` and `component` name a holder that is a framework's state."""
    selector: str | None = None
    """The element of the page that gains children along with this leak."""
    keeper: str | None = None
    keeper_version: str | None = None
    """`keeper` is the package that the holder belongs to, if the holder is not the application's."""
    remedy: str | None = None
    group: int | None = None
    """Things with the same holder, or made at the same line, share a group and are reported as one leak."""


class Retained(Origin):
    """What was made during the traced steps and was still there after them."""

    meter: str
    """A meter's name, or `timers`. Timers have no meter, but matter because of what they keep alive."""
    source: str
    steps: frozenset[int]
    """The traced steps in which they were made."""
    count: float
    size: float = 0
    is_rendered: bool = False
    """Only the document, or the tree that a framework renders, holds it."""
    is_endless: bool = False
    """Its holder is still gaining members, and has as many as if it had done so from the first step."""

    def recurs(self, traced_steps: int) -> bool:
        """Whether some were retained in every traced step, or in three steps if the statement is known."""
        least = min(traced_steps, 3) if self.is_exact or self.kept_at else traced_steps
        return self.is_endless or len(self.steps) >= least


class Trace(Data):
    steps: int
    kept: list[Retained] = []
    inspectors: dict[str, dict[str, float]] = {}
    """By source and meter, the growth per step of what only the inspector's handles keep alive."""
    problem: str | None = None
    counted_holders: list[str] = []
    """The sources in which growth of any size was looked for."""
    pace: float = 1
    """The length of a measured step divided by that of a traced step, for a page that is only watched."""
    untraced_realms: int = 0
    """How many of the realms that leak were left out."""
    misses_wasm_calls: bool = False
    """Time ran out in the search for the statements that call a large wasm module."""


class Cause(Origin):
    """One thing that leaks, in one meter and one place."""

    meter: str
    source: str | None
    """The page, a worker, a frame or a process. None if it is spread over several."""
    owner: str | None
    """`application`, a package, or another wasm module's file name. None if the evidence does not say."""
    bytes_per_step: int | float | None = None
    count_per_step: int | float | None = None
    fixed_in: str | None = None
    """The first later release of ort-web in which ortmem has measured no such leak."""
    accepted: bool = False

    @property
    def rate(self) -> float:
        """In its meter's unit."""
        return self.bytes_per_step or self.count_per_step or 0


def is_own(origin: Origin) -> bool:
    """Whether the application's own code is on its stack."""
    return bool(origin.made_at) and not origin.made_at[0].package
