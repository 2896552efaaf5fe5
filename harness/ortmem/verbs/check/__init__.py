"""`ortmem check`: the checks of a project's file."""

from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.options import JOBS, REBUILD, RESUME, BrowserOptions, Names
from ortmem.util.flags import Request, flag, switch


@dataclass(frozen=True, kw_only=True)
class CheckRequest(Request):
    """Run the checks of ortmem.toml: all, or those that are named. Exits as `run` does."""

    verb = "check"
    name: Names = flag(None, "[NAME]...", "A check of the file.", list[str], ())
    config: str | Path | None = flag("--config", "FILE", "Default: ortmem.toml, here or above.")
    baseline: str | Path | None = flag("--baseline", "FOLDER", "Earlier results. Only what is worse than them fails.")
    browser_options: BrowserOptions
    jobs: int = flag(*JOBS)
    rebuild: bool = switch(*REBUILD)
    resume: bool = switch(*RESUME)
