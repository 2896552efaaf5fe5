"""`ortmem app`: a trial for each address."""

from dataclasses import MISSING, dataclass

from ortmem.inputs.options import JOBS, OTHER_ENGINES, RESUME, Actions, LeakHandling, Limits, Paths, Stepping, Venue
from ortmem.util.flags import Request, flag, switch


@dataclass(frozen=True, kw_only=True)
class AppRequest(Request):
    """Measure your own application, unchanged, while an action is repeated in it. Exits as `run` does.

    Each of several addresses is a trial.
    """

    verb, unlisted = "app", OTHER_ENGINES
    helps = {"timeout": "For loading, and each step. Default: 60."}
    address: Paths = flag(None, "URL|FOLDER...", "The application; a folder is served.", list[str], MISSING)
    actions: Actions
    stepping: Stepping
    leaks: LeakHandling
    limits: Limits
    venue: Venue
    save_models: bool = switch("--save-models", "Keep each model that no URL serves, for --from.")
    jobs: int = flag(*JOBS)
    resume: bool = switch(*RESUME)
