"""`ortmem isolated`."""

from pathlib import Path
from typing import Annotated

import typer


def isolated(folder: Annotated[Path, typer.Argument(help="Where to write it.", show_default=False)]) -> None:
    """Write out the module for isolated sessions, whose memory comes back when they are released."""
    from ortmem.advice import handover
    from ortmem.cli.output import out
    from ortmem.reports.terminal import plain

    for path in handover.write_isolated(folder.expanduser()):
        out.print(plain(str(path)), soft_wrap=True)
