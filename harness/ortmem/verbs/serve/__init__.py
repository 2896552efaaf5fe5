"""`ortmem serve`: pages that a person opens, served or exported."""

from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.options import CDN, EXPORT, ModelSettings, Stepping, Sweep
from ortmem.util.flags import Request, flag


@dataclass(frozen=True, kw_only=True)
class ServeRequest(Request):
    """Serve pages on which to create, run and release sessions by hand, in any browser.

    Every built-in scenario and release is offered; what is named here comes first. With --export, writes a
    static page and serves nothing.
    """

    verb, unlisted, output, serves = "serve", ("reload", "idle"), None, True
    sweep: Sweep
    stepping: Stepping
    settings: ModelSettings
    cdn: bool | str = flag(*CDN)
    host: str = flag("--host", "ADDRESS", "Listen there; 0.0.0.0 for a phone. Default: 127.0.0.1.", str, "127.0.0.1")
    port: int | None = flag("--port", "N", "0 for any. Default: 8765 if free.", int)
    export: str | Path | None = flag(*EXPORT)
