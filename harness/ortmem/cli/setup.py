"""`ortmem setup`."""

import typer

from ortmem.cli import options as flags
from ortmem.errors import UnavailableError


def setup(browser: flags.Browser = None) -> None:
    """Install a browser, unless one works already."""
    from ortmem import health
    from ortmem.browser.find import chosen
    from ortmem.browser.install import install

    def works() -> bool:
        check = health.browser_starts(browser)
        typer.echo(f"{'Browser' if check.ok else 'No working browser'}: {check.detail}")
        return check.ok

    if works():
        return
    if chosen(browser):
        raise UnavailableError("The browser that --browser or ORTMEM_BROWSER names does not start. Name another.")
    if not install(works, typer.echo):
        raise UnavailableError("No browser could be installed. Install Chromium or Chrome, then pass --browser PATH.")
