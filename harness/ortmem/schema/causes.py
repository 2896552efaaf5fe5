"""What a leak consists of: what is kept, where it was made, and what holds it."""

from typing import NamedTuple

from ortmem.schema.data import Data

TRACE = "trace"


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

    @property
    def place(self) -> str:
        return f"{self.file}:{self.line}" + (f":{self.column}" if self.column else "")


class Origin(Data):
    """Where some things of one kind come from, and what keeps them."""

    what: str
    made_at: list[SourceLine] = []
    """Innermost first, from the application's own frame on if it has one."""
    is_exact: bool = False
    """`made_at` has statements. Otherwise it has the lines at which functions begin."""
    package: str | None = None
    """The library that made it, itself or when the application called it."""
    held_by: list[str] = []
    held_at: SourceLine | None = None
    """The declaration of the variable that `held_by` begins with, if that is the application's."""
    kept_at: SourceLine | None = None
    """The line of that file which adds to the variable, if only one does."""
    group: int | None = None
    """Things with one holder, or made at one line, share a group: they are one fault."""


class Kept(Origin):
    """What was made during the traced steps and was still there after them."""

    meter: str
    """Or `timers`, which have none, and matter for what they hold."""
    source: str
    steps: frozenset[int]
    """The traced steps in which they were made."""
    count: float
    size: float = 0


class Trace(Data):
    steps: int
    kept: list[Kept] = []
    inspectors: dict[str, dict[str, float]] = {}
    """By source and meter, the growth per step of what only the inspector's handles keep alive."""
    problem: str | None = None


class Cause(Origin):
    """One thing that leaks, in one meter and one place."""

    meter: str
    source: str | None
    """The page, a worker, a frame or a process. None if it is spread over several."""
    owner: str | None
    """`application`, `onnxruntime-web` or another wasm module's file name. None if the evidence does not say."""
    bytes_per_step: int | float | None = None
    count_per_step: int | float | None = None
    fixed_in: str | None = None
    """The first later release of ort-web in which ortmem has measured no such leak."""
    remedy: str | None = None
