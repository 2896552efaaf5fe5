"""The commands that measure nothing. Each imports what it needs, so that `ortmem --help` stays quick."""

import sys
from collections.abc import Sequence
from datetime import date
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

from ortmem.cli.options import AsJson, BrowserPath, Verbose
from ortmem.render.blocks import Block, Paragraph, Row, Table
from ortmem.util.errors import Exit, choose
from ortmem.util.files import user_path
from ortmem.util.text import Json, printable, printable_json
from ortmem.util.units import counted, format_size

_Window = Annotated[
    bool, typer.Option("--window", help="Fail unless there is a full Chromium, for extensions and `record`.")
]
_Engines = Annotated[
    list[str] | None, Option("--engine", metavar="NAME", help="chromium (default), firefox or webkit.")
]
cache_commands = typer.Typer(help="List or prune the cached builds and models.", rich_markup_mode=None)


def isolated(folder: Annotated[Path, Argument(help="Where to write it.", show_default=False)]) -> None:
    """Write out the module for isolated sessions, whose memory comes back when they are released."""
    from ortmem.verbs.advise import handover

    for path in handover.write_isolated(user_path(folder)):
        typer.echo(printable(str(path)))


def scenarios(as_json: AsJson = False) -> None:
    """List the built-in scenarios."""
    from ortmem.inputs import scenario

    files = {name: scenario.load(name).file for name in scenario.built_in()}
    shown = {"description", "model", "provider", "params", "expect"}
    listed = [{"name": name, **file.model_dump(include=shown)} for name, file in files.items()]
    rows = [Row([name, file.expect.verdict, file.description]) for name, file in files.items()]
    _print({"scenarios": listed} if as_json else [Table(["scenario", "expects", "what it does"], rows, words=[2])])


def setup(
    browser: BrowserPath = None, engines: _Engines = None, window: _Window = False, verbose: Verbose = False
) -> None:
    """Install a browser, unless one works already."""
    from ortmem.jobs.doctor import set_up, set_up_a_full_browser
    from ortmem.measure.engines.chromium.find import named_browser

    for engine in [
        choose("engine", name, ("chromium", "firefox", "webkit", "remote")) for name in engines or ["chromium"]
    ]:
        set_up(engine, browser, typer.echo)
    if window or not (engines or named_browser(browser)):
        set_up_a_full_browser(typer.echo, is_needed=window)


def doctor(browser: BrowserPath = None, as_json: AsJson = False, verbose: Verbose = False) -> None:
    """Say what works on this machine, and what to do about the rest.

    Exits with 125 if something is missing without which nothing can be measured.
    """
    from ortmem.jobs.doctor import check_all

    checks, lines = check_all(browser), []
    for check in checks:
        word = "ok" if check.ok else "FAIL" if check.needed else "no"
        lines.append(
            Paragraph(f"{word:<5}{check.name:<9}{check.detail}", "" if check.ok else "bad" if check.needed else "doubt")
        )
    _print({"checks": [vars(check) for check in checks]} if as_json else lines)
    if any(check.needed and not check.ok for check in checks):
        raise typer.Exit(Exit.UNMEASURED)


def watch(address: str, target: str, name: str) -> None:
    """For the Playwright Test package: measure a page of a running browser, as JSON on standard input asks."""
    from ortmem.jobs.watch_service import serve
    from ortmem.util.background import run_blocking

    run_blocking(serve(address, target, name, sys.stdin.buffer, sys.stdout.buffer))


@cache_commands.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: AsJson = False) -> None:
    if context.invoked_subcommand is None:
        list_cache(as_json)


@cache_commands.command("list")
def list_cache(as_json: AsJson = False) -> None:
    """List what is cached. ORTMEM_CACHE moves the cache."""
    from ortmem.util import cache

    entries, root = cache.entries(), cache.cache_root()
    rows = [
        Row([each.kind, each.name, format_size(each.size), str(date.fromtimestamp(each.last_used))]) for each in entries
    ]
    table = [Table(["kind", "name", "size", "used"], rows, words=[0, 1])] if rows else []
    total = Paragraph(f"{format_size(sum(entry.size for entry in entries))} in {root}")
    _print({"folder": str(root), "entries": [vars(entry) for entry in entries]} if as_json else [*table, total])


@cache_commands.command()
def prune(
    days: Annotated[float, Option(min=0, metavar="N", help="Keep what was used in the last N days.")] = 30,
    everything: Annotated[bool, Option("--all", help="Keep nothing.")] = False,
) -> None:
    """Remove what has not been used lately, and the remains of interrupted downloads."""
    from ortmem.util import cache

    removed = cache.prune(0 if everything else days)
    rest = "" if everything else f" What was used in the last {counted(days, 'day')} stays; --all removes that too."
    typer.echo(f"Removed {counted(len(removed), 'item')}, {format_size(sum(item.size for item in removed))}.{rest}")


def _print(answer: Json | Sequence[Block]) -> None:
    from ortmem.cli.output import out
    from ortmem.render import terminal

    if isinstance(answer, dict):
        typer.echo(printable_json(answer))
    else:
        terminal.show(out, answer)
