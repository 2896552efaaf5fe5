"""`ortmem setup`."""

from typing import Annotated

import typer

from ortmem.cli import options as flags
from ortmem.util.errors import UnavailableError, choose

_Engines = Annotated[
    list[str] | None,
    typer.Option("--engine", metavar="NAME", help="chromium (default), firefox or webkit.", show_default=False),
]
_BY_HAND = {
    "chromium": "Install Chromium or Chrome, then pass --browser PATH.",
    "firefox": "Install Firefox, then set ORTMEM_FIREFOX to its path.",
    "webkit": "WebKitGTK is for Linux, and needs its MiniBrowser and Xvfb. For Safari, use --engine remote.",
}


def setup(browser: flags.Browser = None, engines: _Engines = None) -> None:
    """Install a browser, unless one works already."""
    for engine in [choose("engine", name, (*_BY_HAND, "remote")) for name in engines or ["chromium"]]:
        if engine == "remote":
            typer.echo("A remote browser needs nothing installed.")
        else:
            _set_up(engine, browser)


def _set_up(engine: str, browser: str | None) -> None:
    from ortmem.measure.engines.chromium.find import named_browser
    from ortmem.measure.engines.install import install
    from ortmem.workflows import doctor

    def works() -> bool:
        check = doctor.browser_starts(browser) if engine == "chromium" else doctor.engine_is_there(engine)
        typer.echo(f"{'Browser' if check.ok else 'No working browser'}: {check.detail}")
        return check.ok

    if works():
        return
    if engine == "chromium" and named_browser(browser):
        raise UnavailableError("The browser that --browser or ORTMEM_BROWSER names does not start. Name another.")
    if not install(works, typer.echo, engine):
        raise UnavailableError(f"No browser could be installed. {_BY_HAND[engine]}")
