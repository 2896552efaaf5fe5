"""`ortmem app`."""

import sys
from contextlib import redirect_stdout
from pathlib import Path
from typing import Annotated

from typer import Argument

from ortmem.cli import options as flags
from ortmem.cli.options import flag


def app(
    address: Annotated[
        str, Argument(metavar="URL|FOLDER", help="The application; a folder is served.", show_default=False)
    ],
    click: Annotated[flags.Many, flag("--click", "SELECTOR", "Click this in each step. May be repeated.")] = None,
    wait_for: Annotated[str | None, flag("--wait-for", "SELECTOR", "Then wait until this is visible.")] = None,
    action: Annotated[Path | None, flag("--action", "FILE.py", "Has step(page), and perhaps setup(page).")] = None,
    duration: Annotated[
        float | None, flag("--duration", "SECONDS", "With no action, watch so long. Default: 30.")
    ] = None,
    isolate: Annotated[bool, flag("--isolate", None, "Serve a folder cross-origin isolated, for threads.")] = False,
    meter: Annotated[flags.Many, flag("--meter", "NAME", "Judge only this meter. May be repeated.")] = None,
    steps: flags.Steps = None,
    warmup: flags.Warmup = None,
    budgets: flags.Budgets = None,
    max_memory: flags.MaxMemory = None,
    timeout: Annotated[float | None, flag("--timeout", "SECONDS", "For loading, and each step. Default: 60.")] = None,
    browser: flags.Browser = None,
    out: flags.Out = None,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Measure your own application, unchanged, while an action is repeated in it. Exits as `run` does."""
    settings = flags.settings(locals())

    from ortmem.apps.measure import Job
    from ortmem.browser.find import chosen
    from ortmem.cli import session
    from ortmem.results import writing

    program = chosen(browser)
    with redirect_stdout(sys.stderr):  # what an action prints is not the result
        job = Job(
            address,
            settings,
            clicks=click or [],
            wait_for=wait_for,
            action=action,
            duration=duration,
            meters=meter or [],
            isolate=isolate,
        )
        with writing(out, command=session.stored_command()) as store:
            session.measuring(store, lambda progress: job.measure(program, store, progress), job.runner)
    session.show(store.contents, as_json=as_json)
    raise session.leave(store.contents, opens=opens, exit_zero=exit_zero)
