"""The two consoles."""

import sys

from rich.console import Console

from ortmem.text import printable

# In a pipe or a log, a sentence stays on one line, where it can be searched for.
out = Console(highlight=False, markup=False, emoji=False, width=None if sys.stdout.isatty() else 2000)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)


def tell(message: str) -> None:
    """Print a line to standard error, unwrapped so that it can be searched for and copied."""
    err.print(printable(message), soft_wrap=True)
