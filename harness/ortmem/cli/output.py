"""The two consoles."""

from rich.console import Console

from ortmem.text import printable

out = Console(highlight=False, markup=False, emoji=False)
err = Console(highlight=False, markup=False, emoji=False, stderr=True)


def tell(message: str) -> None:
    """Print a line to standard error, unwrapped so that it can be searched for and copied."""
    err.print(printable(message), soft_wrap=True)
