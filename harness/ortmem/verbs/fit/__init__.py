"""`ortmem fit`: one trial at the sizes that a search asks for."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs import options
from ortmem.inputs.options import BrowserOptions, Limits, ModelSettings, Recorded, Stepping
from ortmem.util.flags import Request, flag, table


@dataclass(frozen=True, kw_only=True)
class FitRequest(Request):
    """Find the largest size of a dimension that fits a --budget, or else the limits of wasm and the GPU.

    Exits with 0 when it finds one, with 1 when no size fits, and with 125 if that could not be measured.
    """

    verb, unlisted = "fit", ("warmup", "reload")
    helps = {"steps": "Steps at each size. Default: 3; for tokens, 1."}
    model: str | Path | None = flag(None, "[MODEL]", f"{options.MODEL_HELP} Or give --from.")
    grow: str | None = flag("--grow", "DIM", "A named dimension, or `tokens` for a generation. Default: the largest.")
    scenario: str | Path | None = flag("--scenario", "NAME|FILE", "Default: cycle; for tokens, generate.")
    ort: str | Path = flag(*options.ONE_BUILD)
    provider: str | None = flag(*options.PROVIDER)
    bundle: str | None = flag(*options.BUNDLE)
    models: Mapping[str, str | Path] | None = table(*options.WITH_MODELS)
    recorded: Recorded
    stepping: Stepping
    settings: ModelSettings
    limits: Limits
    browser_options: BrowserOptions
