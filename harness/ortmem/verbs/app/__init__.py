"""`ortmem app`: a trial for each address."""

from dataclasses import MISSING, dataclass

from ortmem.inputs.options import (
    DEV,
    JOBS,
    METER,
    RESUME,
    SCHEDULER,
    Actions,
    BrowserOptions,
    Building,
    LeakHandling,
    Limits,
    Names,
    Paths,
    Stepping,
)
from ortmem.util.flags import Request, flag, repeated, switch


@dataclass(frozen=True, kw_only=True)
class AppRequest(Request):
    """Measure your own application, unchanged, while an action is repeated in it. Exits as `run` does.

    Each of several addresses is a trial.
    """

    verb = "app"
    helps = {"timeout": "For loading, and each step. Default: 60."}
    address: Paths = flag(None, "URL|FOLDER...", "The application; a folder is served.", list[str], MISSING)
    actions: Actions
    building: Building
    meter: Names = repeated(*METER)
    dev: bool = switch(*DEV)
    stepping: Stepping
    leaks: LeakHandling
    idle: float | None = flag(
        "--idle", "SECONDS", "After the work, wait so long at most for a quiet CPU. In WebKit: 30.", float
    )
    limits: Limits
    browser_options: BrowserOptions
    save_models: bool = switch("--save-models", "Keep each model that no URL serves, for --from.")
    jobs: int = flag(*JOBS)
    scheduler: str | None = flag(*SCHEDULER)
    resume: bool = switch(*RESUME)
