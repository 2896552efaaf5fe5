"""`ortmem report`."""

from pathlib import Path
from typing import Annotated

import typer

from ortmem.cli import options as flags
from ortmem.errors import InputError
from ortmem.files import user_path


def report(
    folders: Annotated[
        list[Path],
        typer.Argument(metavar="FOLDER...", help="Results folders, or runs saved from a page.", show_default=False),
    ],
    out: flags.Out = None,
    markdown: Annotated[bool, typer.Option("--markdown", help="Print Markdown and nothing else.")] = False,
    opens: flags.Open = False,
    as_json: flags.Json = False,
    exit_zero: flags.ExitZero = False,
) -> None:
    """Print stored results, and write their report.html again.

    Several folders, such as shards, are merged into a new one. So is a run that was saved from a live page.
    """
    from ortmem import merge, store
    from ortmem.analysis import changes
    from ortmem.cli import output, session
    from ortmem.files import write_text
    from ortmem.live import saved
    from ortmem.reports import html, nightly
    from ortmem.reports import markdown as page
    from ortmem.results import writing

    if markdown and as_json:
        raise InputError("--markdown and --json each take all of standard output. Choose one.")
    paths = [user_path(folder) for folder in folders]
    read = [saved.read(path) if path.is_file() else store.read(path) for path in paths]
    if missing := merge.missing_shards(read):
        output.tell(f"ortmem: these are not all the shards of their run. Missing: {', '.join(missing)}.")
    contents = read[0]
    if len(read) > 1 or out or paths[0].is_file():
        commands = "\n".join(dict.fromkeys(each.run.command for each in read if each.run.command))
        with writing(out, command=commands or None) as joined:
            merge.merge(read, joined)
            joined.describe(shard=contents.run.shard if len(read) == 1 else None, unfinished=merge.unfinished(read))
            if len(read) == 1:
                joined.conclude(contents.run.conclusions)
            else:
                joined.conclude(changes.summary(joined.records) if joined.run.is_whole else {})
        contents = joined.contents
    else:
        try:
            write_text(contents.folder / html.FILE, html.render(contents))
        except OSError as error:
            output.tell(f"ortmem: cannot write {contents.folder / html.FILE}: {error.strerror}. Use --out.")
    night = nightly.Summary.among(contents.run.conclusions)
    if markdown or (night and not as_json):
        typer.echo(nightly.as_markdown(night) if night else page.report(contents), nl=False)
    else:
        session.show(contents, as_json=as_json)
    raise session.leave(contents, opens=opens, exit_zero=exit_zero)
