"""`ortmem scenarios`."""

import json

import typer

from ortmem.cli import options as flags


def scenarios(as_json: flags.Json = False) -> None:
    """List the built-in scenarios."""
    from rich import box
    from rich.table import Table

    from ortmem.cli.output import out
    from ortmem.inputs import scenario

    files = {name: scenario.load(name).file for name in scenario.built_in()}
    if as_json:
        shown = {"description", "model", "provider", "params", "expect"}
        listed = [{"name": name, **file.model_dump(include=shown)} for name, file in files.items()]
        typer.echo(json.dumps({"scenarios": listed}, indent=2))
        return
    table = Table("scenario", "expects", "what it does", box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    table.columns[0].no_wrap = table.columns[1].no_wrap = True
    for name, file in files.items():
        table.add_row(name, file.expect.verdict, file.description)
    out.print(table)
