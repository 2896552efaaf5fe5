"""`ortmem init`: writes a check into the project's file."""

from dataclasses import dataclass
from pathlib import Path

from ortmem.inputs.options import ACCEPT, KEEP_TEXT, METER, Actions, Building, Limits, Names, Stepping
from ortmem.util.flags import Request, flag, repeated, switch


@dataclass(frozen=True, kw_only=True)
class InitRequest(Request):
    """Write ortmem.toml with a check that has these flags of `app`. A file that is there gains the check.

    In the root of a project, it finds out how to build and serve that.
    """

    verb, output = "init", None
    helps = {"package": "The package whose releases the nightly job follows."}
    app: str | Path = flag(None, "[URL|FOLDER]", "The application. Default: the project in this folder.", str, ".")
    name: str = flag("--name", "NAME", "What the check is called. Default: app.", str, "app")
    building: Building
    actions: Actions
    stepping: Stepping
    accept: Names = repeated(*ACCEPT)
    meter: Names = repeated(*METER)
    limits: Limits
    keep_text: bool = switch(*KEEP_TEXT)
    engine: str | None = flag("--engine", "NAME", "chromium (default), firefox, webkit or remote.")
