"""`ortmem bisect`: one trial on the builds that a search asks for."""

from collections.abc import Mapping
from dataclasses import MISSING, dataclass
from pathlib import Path

from ortmem.inputs import options
from ortmem.inputs.options import Actions, BrowserOptions, Building, Limits, ModelSettings, Names, Stepping
from ortmem.util.flags import Request, flag, repeated, switch, table


@dataclass(frozen=True, kw_only=True)
class BisectRequest(Request):
    """Find the version or commit that brought or fixed a verdict, passed a --budget, or moved a --meter.

    With --app, and --build or --serve, it goes through the versions of --package, or else through git commits.
    Exits with 0 when it finds the pair, 2 when the ends do not differ, 125 when an end cannot be measured.
    """

    verb, helps = "bisect", {"package": "The package whose versions --good and --bad are."}
    good: str = flag("--good", "VERSION", "A version or revision without the problem.", str, MISSING)
    bad: str = flag("--bad", "VERSION", "One with it, older or newer.", str, MISSING)
    model: str | Path | None = flag(*options.OPTIONAL_MODEL)
    scenario: str | Path = flag(*options.SCENARIO, str, "cycle")
    meter: str | None = flag("--meter", "NAME", "Follow a meter's peak, or wasm_max, and not the verdict.")
    dev: bool = switch(*options.DEV)
    provider: str | None = flag(*options.PROVIDER)
    bundle: str | None = flag(*options.BUNDLE)
    models: Mapping[str, str | Path] | None = table(*options.WITH_MODELS)
    app: str | Path | None = flag(
        "--app", "FOLDER|URL", "Bisect the application that --build makes, or --serve serves, there."
    )
    building: Building
    actions: Actions
    accept: Names = repeated(*options.ACCEPT)
    explain: bool = flag(*options.EXPLAIN)
    stepping: Stepping
    settings: ModelSettings
    limits: Limits
    browser_options: BrowserOptions
    cdn: bool | str = flag(*options.CDN)
    scheduler: str | None = flag(*options.SCHEDULER)
    resume: bool = switch(*options.RESUME)
