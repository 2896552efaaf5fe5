"""`ortmem record`: makes an action file of what a person does."""

from dataclasses import MISSING, dataclass
from pathlib import Path

from ortmem.inputs.options import KEEP_TEXT
from ortmem.util.flags import Request, flag, switch


@dataclass(frozen=True, kw_only=True)
class RecordRequest(Request):
    """Open the application in a window, and write what you do there as the step to measure.

    Do any set-up and press Enter in the terminal. Then do the step once, and close the window.
    """

    verb, output = "record", None
    address: str | Path = flag(None, "URL|FOLDER", "The application; a folder is served.", str, MISSING)
    out: str | Path = flag("--out", "FILE.py", "The action file to write. Default: action.py.", str, "action.py")
    isolate: bool = switch("--isolate", "Serve a folder cross-origin isolated, for threads.")
    keep_text: bool = switch(*KEEP_TEXT)
    browser: str | Path | None = flag("--browser", "PATH", "A Chromium that has windows; also ORTMEM_BROWSER.")
