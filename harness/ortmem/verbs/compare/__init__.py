"""`ortmem compare`: the results of a change, with how they differ from those of its base."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from ortmem.inputs.options import OUT
from ortmem.util.flags import Request, flag


@dataclass(frozen=True, kw_only=True)
class CompareRequest(Request):
    """Say what is worse in HEAD's results than in BASE's, and what is better.

    Writes comparison.md and junit.xml beside report.html. Exits with 1 for a regression, and with 125 if HEAD is
    unfinished or inconclusive, its steps failed, or nothing could be compared.
    """

    verb = "compare"
    base: str | Path = flag(None, "BASE", "The results of what you had.", str, MISSING)
    head: str | Path = flag(None, "HEAD", "Those of the change.", str, MISSING)
    out: str | Path | None = flag(*OUT)
