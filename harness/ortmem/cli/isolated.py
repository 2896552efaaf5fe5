"""`ortmem isolated`."""

from pathlib import Path
from typing import Annotated

import typer

from ortmem.util.files import user_path


def isolated(folder: Annotated[Path, typer.Argument(help="Where to write it.", show_default=False)]) -> None:
    """Write out the module for isolated sessions, whose memory comes back when they are released."""
    from ortmem.cli.output import out
    from ortmem.reports.terminal import plain
    from ortmem.workflows.advise import handover

    for path in handover.write_isolated(user_path(folder)):
        out.print(plain(str(path)), soft_wrap=True)
