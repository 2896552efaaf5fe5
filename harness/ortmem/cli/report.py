"""`ortmem report`."""

from pathlib import Path
from typing import Annotated

import typer

from ortmem.cli import options as flags
from ortmem.errors import InputError


def report(
    folders: Annotated[list[Path], typer.Argument(metavar="FOLDER...", help="Results folders.", show_default=False)],
    out: flags.Out = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown and nothing else.")] = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Print stored results again. Several folders, such as shards, are merged into a new one."""
    from ortmem import merge, store
    from ortmem.analysis import changes
    from ortmem.cli import output, session
    from ortmem.reports import markdown as page
    from ortmem.results import Results

    if markdown and as_json:
        raise InputError("--markdown and --json each take all of standard output. Choose one.")
    read = [store.read(folder.expanduser()) for folder in folders]
    if missing := merge.missing_shards(read):
        output.tell(f"ortmem: these are not all the shards of their run. Missing: {', '.join(missing)}.")
    contents = read[0]
    if len(read) > 1 or out:
        commands = "\n".join(dict.fromkeys(each.run.command for each in read if each.run.command))
        with store.Store.create(out, command=commands or None) as joined:
            joined.add_all(read, merge.merged(read))
            joined.conclude(changes.summary(joined.records) if len(read) > 1 else contents.run.conclusions)
        contents = joined.contents
    if markdown:
        typer.echo(page.report(contents.records, contents.run.command), nl=False)
    else:
        session.show(contents, as_json=as_json)
    raise session.leave(Results(contents).exit_status, exit_zero=exit_zero)
