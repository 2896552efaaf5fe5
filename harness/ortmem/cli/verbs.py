"""The verbs that have a request: hand it to its workflow, print what comes of it, and exit."""

import sys
from contextlib import redirect_stdout
from typing import TYPE_CHECKING

import typer

from ortmem import workflows
from ortmem.cli import options as flags
from ortmem.util.errors import Exit, InputError
from ortmem.workflows.flags import Request
from ortmem.workflows.requests import ServeRequest

if TYPE_CHECKING:
    from ortmem.storage.store import Contents


def measure(
    request: Request, opens: flags.Open = False, as_json: flags.Json = False, exit_zero: flags.ExitZero = False
) -> None:
    """Any verb that fills a results folder."""
    contents = _perform(request)
    from ortmem.cli import printing

    if as_json:
        printing.as_json(contents)
    else:
        printing.as_text(contents, request)
    _leave(contents, opens=opens, exit_zero=exit_zero)


def report(
    request: Request,
    markdown: flags.Markdown = False,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """The same, or as Markdown."""
    if not markdown:
        return measure(request, opens, as_json, exit_zero)
    if as_json:
        raise InputError("--markdown and --json each take all of standard output. Choose one.")
    from ortmem.cli import printing

    contents = _perform(request)
    printing.as_markdown(contents)
    return _leave(contents, opens=opens, exit_zero=exit_zero)


def serve(request: ServeRequest, opens: flags.Open = False) -> None:
    """Serves until Ctrl-C."""
    from ortmem.cli import output, progress
    from ortmem.workflows.serve import listen

    def on_listening(url: str) -> None:
        typer.echo(f"Serving on {url}")
        output.tell("Press Ctrl-C to stop.")
        if opens:
            output.open_page(url)

    listen.serve(request, progress.Messages(), on_listening)


def _perform(request: Request) -> "Contents":
    from ortmem.cli import output, progress
    from ortmem.workflows.caller import Caller

    # What an action prints is not the result.
    with progress.showing() as shown, redirect_stdout(sys.stderr):
        try:
            return workflows.perform(request, Caller(shown, Request.as_command))
        except KeyboardInterrupt:
            pass
    output.tell(f"ortmem: interrupted. {shown.what_is_kept()}".rstrip())
    raise KeyboardInterrupt


def _leave(contents: "Contents", *, opens: bool, exit_zero: bool) -> None:
    from ortmem.cli import output
    from ortmem.results import Results

    results = Results(contents)
    if opens:
        output.open_page(results.report.absolute().as_uri())
    raise typer.Exit(Exit.OK if exit_zero and results.exit_status == Exit.FINDING else results.exit_status)
