"""`ortmem report`: stored results again, merged if they are several."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from ortmem.inputs.options import OUT, Paths
from ortmem.util.flags import Request, flag


@dataclass(frozen=True, kw_only=True)
class ReportRequest(Request):
    """Print stored results, and write their report.html again.

    Several folders, such as shards, are merged into a new one. So is a run that was saved from a live page.
    """

    verb = "report"
    folders: Paths = flag(None, "FOLDER...", "Results folders, or runs saved from a page.", list[str], MISSING)
    out: str | Path | None = flag(*OUT)
