"""`ortmem nightly`: the unattended job."""

from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.options import CDN, JOBS, REBUILD, BrowserOptions
from ortmem.util.flags import Request, flag, switch


@dataclass(frozen=True, kw_only=True)
class NightlyRequest(Request):
    """Measure the ort-web versions that are new since the last time, and bisect what changed.

    Writes nightly.md and junit.xml beside the results. Exits with 1 only for a new regression.
    """

    verb, output = "nightly", "markdown"
    config: str | Path = flag(
        "--config", "FILE", "What to watch. Default: reports/nightly.toml.", str, "reports/nightly.toml"
    )
    history: str | Path | None = flag("--history", "FOLDER", "The history. Default: as the file says.")
    browser_options: BrowserOptions
    cdn: bool | str = flag(*CDN)
    jobs: int = flag(*JOBS)
    rebuild: bool = switch(*REBUILD)
