"""`ortmem cache`."""

import json
from datetime import date
from typing import Annotated

import typer

from ortmem.cli import options as flags
from ortmem.util.units import counted, format_size

app = typer.Typer(help="List or prune the cached builds and models.", rich_markup_mode=None)


@app.callback(invoke_without_command=True)
def _list_by_default(context: typer.Context, as_json: flags.Json = False) -> None:
    if context.invoked_subcommand is None:
        list_entries(as_json)


@app.command("list")
def list_entries(as_json: flags.Json = False) -> None:
    """List what is cached. ORTMEM_CACHE moves the cache."""
    from ortmem.util import cache
    from ortmem.util.paths import cache_root

    entries = cache.entries()
    if as_json:
        typer.echo(json.dumps({"folder": str(cache_root()), "entries": [vars(entry) for entry in entries]}, indent=2))
        return
    width = max((len(entry.name) for entry in entries), default=0)
    for entry in entries:
        used = date.fromtimestamp(entry.last_used)
        typer.echo(f"{entry.kind:<9}  {entry.name:<{width}}  {format_size(entry.size):>9}  used {used}")
    typer.echo(f"{format_size(sum(entry.size for entry in entries))} in {cache_root()}")


@app.command()
def prune(
    days: Annotated[float, typer.Option(min=0, metavar="N", help="Keep what was used in the last N days.")] = 30,
    everything: Annotated[bool, typer.Option("--all", help="Keep nothing.")] = False,
) -> None:
    """Remove what has not been used lately, and the remains of interrupted downloads."""
    from ortmem.util import cache

    removed = cache.prune(0 if everything else days)
    rest = "" if everything else f" What was used in the last {counted(days, 'day')} stays; --all removes that too."
    typer.echo(f"Removed {counted(len(removed), 'item')}, {format_size(sum(item.size for item in removed))}.{rest}")
