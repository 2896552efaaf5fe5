"""`ortmem advise`: tries the remedies on a model, and hands over the best."""

from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.options import (
    BUNDLE,
    MODEL_HELP,
    ONE_BUILD,
    Actions,
    BrowserOptions,
    Limits,
    ModelSettings,
    Names,
    Recorded,
    Stepping,
)
from ortmem.util.flags import Request, flag, repeated


@dataclass(frozen=True, kw_only=True)
class AdviseRequest(Request):
    """Try the ways to use less memory on a model, and write out the best one.

    Exits with 1 if the best is over a budget or leaks, and with 125 if no variant could be checked.
    """

    verb, unlisted = "advise", ("warmup", "proxy", "reload")
    helps = {"steps": "Runs of each variant, after two to warm up. Default: 6."}
    model: str | Path | None = flag(None, "[MODEL]", f"{MODEL_HELP} Or give --from.")
    ort: str | Path = flag(*ONE_BUILD)
    provider: str = flag("--provider", "NAME", "wasm (default) or webgpu.", str, "wasm")
    bundle: str | None = flag(*BUNDLE)
    tried: Names = repeated("--try", "REMEDY", "Try only this one, such as external-data. Default: all.")
    tolerance: float = flag("--tolerance", "SHARE", "How far a float may be off. Default: 0.001.", float, 0.001)
    recorded: Recorded
    actions: Actions
    stepping: Stepping
    settings: ModelSettings
    limits: Limits
    browser_options: BrowserOptions
