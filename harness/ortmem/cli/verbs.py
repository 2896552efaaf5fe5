"""Hands a request to its verb, prints what comes of it, and exits."""

import sys
from contextlib import redirect_stdout, suppress

import typer

from ortmem.cli import output, progress
from ortmem.render import markdown, terminal
from ortmem.render.blocks import Paragraph, Reach
from ortmem.schema.titles import Titles
from ortmem.storage import summary
from ortmem.storage.store import REPORT_FILE, Contents
from ortmem.util.errors import Exit, InputError
from ortmem.util.flags import Request
from ortmem.util.text import printable_json
from ortmem.verbs import dispatch


def perform_and_print(request: Request, *, opens: bool, as_json: bool, as_markdown: bool, exit_zero: bool) -> None:
    if as_json and as_markdown:
        raise InputError("--markdown and --json each take all of standard output. Choose one.")
    contents = _perform(request)
    status, report = dispatch.exit_status(contents), contents.folder / REPORT_FILE
    if contents.run.unfinished:
        output.tell(f"ortmem: {contents.run.unfinished.sentence}")
    if as_json:
        typer.echo(printable_json(summary.document(contents.records, contents.run.summary_keys)))
        _tell_what_went_wrong(contents, status)
    elif as_markdown or request.output == "markdown":
        typer.echo(markdown.render(dispatch.view_of(contents)), nl=False)
        output.tell(f"Results: {contents.folder}")
    else:
        where = Paragraph(f"Results: {contents.folder}\nReport: {report}", "muted")
        terminal.show(
            output.out, [*dispatch.view_of(contents), where], Reach.MARKDOWN if output.is_verbose() else Reach.TERMINAL
        )
    if opens:
        output.open_page(report.absolute().as_uri())
    raise typer.Exit(Exit.OK if exit_zero and status == Exit.FINDING else status)


def serve(request: Request, *, opens: bool = False) -> None:
    dispatch.perform(request, progress.Messages(opens=opens), Request.as_command)


def _perform(request: Request) -> Contents:
    # What an action prints is not the result.
    with progress.showing() as shown, redirect_stdout(sys.stderr), suppress(KeyboardInterrupt):
        contents = dispatch.perform(request, shown, Request.as_command)
        assert contents
        return contents
    output.tell(f"ortmem: interrupted. {shown.what_is_kept()}".rstrip())
    raise KeyboardInterrupt


def _tell_what_went_wrong(contents: Contents, status: int) -> None:
    """Explain errors on standard error, since the JSON alone does not say what the exit status means."""
    if dispatch.conclusion_of(contents) and status in (Exit.BAD_INPUT, Exit.UNMEASURED):
        terminal.show(output.err, dispatch.view_of(contents))
    names = Titles(contents.records)
    for record in contents.records:
        if record.result.error and not record.result.expected:
            output.tell("\n".join([f"{names.title(record)}:", *record.result.findings]))
