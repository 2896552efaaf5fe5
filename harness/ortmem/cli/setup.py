"""`ortmem setup`."""

import typer

from ortmem.cli import options as flags
from ortmem.util.errors import UnavailableError


def setup(browser: flags.Browser = None) -> None:
    """Install a browser, unless one works already."""
    from ortmem.measure.engines.chromium.find import named_browser
    from ortmem.measure.engines.chromium.install import install
    from ortmem.workflows import doctor

    def works() -> bool:
        check = doctor.browser_starts(browser)
        typer.echo(f"{'Browser' if check.ok else 'No working browser'}: {check.detail}")
        return check.ok

    if works():
        return
    if named_browser(browser):
        raise UnavailableError("The browser that --browser or ORTMEM_BROWSER names does not start. Name another.")
    if not install(works, typer.echo):
        raise UnavailableError("No browser could be installed. Install Chromium or Chrome, then pass --browser PATH.")
