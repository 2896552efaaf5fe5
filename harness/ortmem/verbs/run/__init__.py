"""`ortmem run`: every combination of scenario, build, provider and bundle."""

from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs import options
from ortmem.inputs.options import BrowserOptions, LeakHandling, Limits, ModelSettings, Recorded, Stepping, Sweep
from ortmem.util.flags import Request, flag, switch


@dataclass(frozen=True, kw_only=True)
class RunRequest(Request):
    """Measure a model's memory, and say whether it leaks.

    --scenario, --ort, --provider, --bundle and --engine may be repeated; every combination is a trial.
    Exits with 0 for nothing unexpected, 1 for a finding, 2 for bad input, 125 if a trial could not be judged.
    """

    verb = "run"
    sweep: Sweep
    leaks: LeakHandling
    recorded: Recorded
    stepping: Stepping
    settings: ModelSettings
    limits: Limits
    browser_options: BrowserOptions
    cdn: bool | str = flag(*options.CDN)
    jobs: int = flag(*options.JOBS)
    shard: str | None = flag("--shard", "I/N", "Measure every Nth trial, from the Ith. Merge with `report`.")
    scheduler: str | None = flag(*options.SCHEDULER)
    resume: bool = switch(*options.RESUME)
    export: str | Path | None = flag(*options.EXPORT)
