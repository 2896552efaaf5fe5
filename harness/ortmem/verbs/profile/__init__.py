"""`ortmem profile`: who allocates."""

from dataclasses import dataclass

from ortmem.inputs.options import (
    HEAP_TEXT,
    METER,
    OTHER_ENGINES,
    Actions,
    BrowserOptions,
    Limits,
    ModelSettings,
    Names,
    Recorded,
    Stepping,
    Sweep,
)
from ortmem.util.flags import Request, repeated, switch


@dataclass(frozen=True, kw_only=True)
class ProfileRequest(Request):
    """Find who allocates: in each step, in a leak, and at the peak of a create or a run.

    Serves a copy of the wasm file with its allocator wrapped. Exits as `run` does. In place of MODEL it takes an
    application with the flags of `app`: a folder, a page, or a URL with --click, --action or --duration.
    """

    verb, unlisted = "profile", ("reload", "idle", *OTHER_ENGINES)
    sweep: Sweep
    actions: Actions
    meter: Names = repeated(*METER)
    heap_text: bool = switch(*HEAP_TEXT)
    recorded: Recorded
    stepping: Stepping
    settings: ModelSettings
    limits: Limits
    browser_options: BrowserOptions
