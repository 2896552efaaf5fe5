"""`ortmem doctor`."""

import json

import typer

from ortmem.cli import options as flags
from ortmem.util.errors import Exit


def doctor(browser: flags.Browser = None, as_json: flags.Json = False) -> None:
    """Say what works on this machine, and what to do about the rest.

    Exits with 125 if something is missing without which nothing can be measured.
    """
    from ortmem.util.text import printable
    from ortmem.workflows import doctor

    checks = doctor.check_all(browser)
    if as_json:
        typer.echo(json.dumps({"checks": [vars(check) for check in checks]}, indent=2))
    else:
        for check in checks:
            word, colour = ("ok", "green") if check.ok else ("FAIL", "red") if check.needed else ("no", "yellow")
            typer.echo(f"{typer.style(f'{word:<5}', fg=colour)}{check.name:<9}{printable(check.detail)}")
    if any(check.needed and not check.ok for check in checks):
        raise typer.Exit(Exit.UNMEASURED)
